#include "gpus.h"

#include <math.h>
#include <strings.h>

/* clang-format off */
const struct gpu gpus[] = {
    {"h100", "H100", 3350, {67, 495, 989, 989, 1979}, "NVIDIA's H100 data sheet, SXM"},
    {"h200", "H200", 4800, {67, 495, 989, 989, 1979}, "NVIDIA's H200 data sheet, SXM"},
    {"a100-40gb", "-40GB", 1555, {19.5, 156, 312, 312, 0}, "NVIDIA's A100 data sheet"},
    {"a100-80gb", "A100", 2039, {19.5, 156, 312, 312, 0}, "NVIDIA's A100 data sheet, SXM"},
    {"l40s", "L40S", 864, {91.6, 183, 362, 362, 733}, "NVIDIA's L40S data sheet"},
    {"rtx-4090", "4090", 1008, {82.6, 82.6, 165.2, 165.2, 330.3}, "NVIDIA's Ada architecture white paper"},
    {"mi300x", "MI300X", 5300, {163.4, 653.7, 1307.4, 1307.4, 2614.9}, "AMD's Instinct MI300X data sheet"},
    {0},
};
/* clang-format on */

/* Letter case, spaces and hyphens do not matter. */
static bool reads_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " -_");
        b += strspn(b, " -_");
        if (strncasecmp(a, b, 1) != 0 || !*a)
            return !*a && !*b;
    }
}

const struct gpu *find_gpu(const char *name)
{
    for (const struct gpu *gpu = gpus; gpu->name; gpu++)
        if (reads_alike(gpu->name, name))
            return gpu;

    set_error("There is no GPU '%s' in the table. It has", name);
    for (const struct gpu *gpu = gpus; gpu->name; gpu++)
        add_to_error(gpu->name, !gpu[1].name);
    return NULL;
}

const struct gpu *guess_gpu(const char *device_name)
{
    for (const struct gpu *gpu = gpus; device_name && gpu->name; gpu++)
        if (strstr(device_name, gpu->mark))
            return gpu;
    return gpus;
}

struct speed_bound bound_speed(const struct activity *activity, const struct gpu *gpu)
{
    const struct traffic *traffic = &activity->traffic;
    enum arithmetic arithmetic =
        traffic->operand_bytes > 3 * traffic->operand_count ? IN_FP32 : IN_BF16;
    double per_byte = 1e-9 / gpu->bandwidth;
    double computing = 1e-12 * activity->flops / gpu->peaks[arithmetic];
    double moving = per_byte * (traffic->operand_bytes + traffic->result_bytes);

    /* A cast reads the operands and writes a byte for each, which the product then reads. */
    double casting = per_byte * (traffic->operand_bytes + traffic->operand_count);
    double fp8_computing =
        gpu->peaks[IN_FP8] > 0 ? 1e-12 * activity->flops / gpu->peaks[IN_FP8] : INFINITY;
    double fp8_moving = per_byte * (traffic->operand_count + traffic->result_bytes);

    return (struct speed_bound){
        activity->flops / fmax(1, traffic->operand_bytes + traffic->result_bytes),
        computing > moving, fmax(computing, moving), casting + fmax(fp8_computing, fp8_moving)};
}
