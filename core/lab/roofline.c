/* Whether a product waits for arithmetic or for memory. */
#include "gpus.h"
#include "lab.h"

#include <math.h>

static const struct parameter parameters[] = {
    {"gpu", "h100",
     "a100-40gb a100-80gb l40s rtx-4090 rtx-5090 h100-pcie h100-nvl h100 h200 mi300x b200 gb200",
     "a GPU from the table"},
    {"size", "512", "1,4096,4096 64 128 256 512 1024 2048 4096 16384",
     "n for a square product, or M,N,K"},
    {"peak", "", "10 100 1000", "your own GPU's TFLOP/s, used for every type"},
    {"bandwidth", "", "100 1000 5000", "your own GPU's memory bandwidth, in GB/s"},
    {0},
};

static const struct {
    const char *name;
    double bytes;
} types[ARITHMETIC_COUNT] = {{"fp32", 4}, {"tf32", 4}, {"fp16", 2}, {"bf16", 2}, {"fp8", 1}};

static int read_gpu(struct gpu *out, const json_t *values)
{
    const struct gpu *listed = find_gpu(json_member_text(values, "gpu"));
    double peak = 0;

    if (!listed)
        return -1;

    *out = *listed;
    if (*json_member_text(values, "bandwidth") &&
        read_number(&out->bandwidth, values, "bandwidth", 1e-3, 1e9) < 0)
        return -1;
    if (*json_member_text(values, "peak") && read_number(&peak, values, "peak", 1e-6, 1e9) < 0)
        return -1;

    for (int i = 0; peak > 0 && i < ARITHMETIC_COUNT; i++)
        out->peaks[i] = peak;
    if (peak > 0 || out->bandwidth != listed->bandwidth) {
        out->name = "your GPU";
        out->source = "the numbers that you gave";
    }
    return 0;
}

static double attainable(const struct gpu *gpu, enum arithmetic type, double intensity)
{
    return fmin(gpu->peaks[type], intensity * gpu->bandwidth / 1e3);
}

static void add_type(struct findings *out, const struct gpu *gpu, enum arithmetic type,
                     double intensity)
{
    struct panel *panel = out->panels.items;
    double balance = gpu_balance(gpu, type);
    const char *bound = intensity > balance ? "compute" : "memory";

    /* A square product does 2n^3 operations on 3n^2 elements. */
    double crossover = ceil(1.5 * types[type].bytes * balance);

    add_row(panel, "%s\t%g\t%.4g\t%.4g\t%s\t%.0f", types[type].name, gpu->peaks[type],
            round(balance * 10) / 10, intensity, bound, crossover);
    add_record(out, "rows",
               json_pack("{s:s, s:f, s:f, s:f, s:s, s:f}", "dtype", types[type].name, "peak",
                         gpu->peaks[type], "intensity", intensity, "balance", balance, "bound",
                         bound, "crossover", crossover));
}

static void draw_roofs(struct panel *panel, const struct gpu *gpu, double per_element)
{
    double least = fmin(per_element / 8, gpu_balance(gpu, IN_FP32) / 4);
    double most =
        2 * fmax(per_element, 2 * fmax(gpu_balance(gpu, IN_BF16), gpu_balance(gpu, IN_FP8)));

    for (enum arithmetic type = 0; type < ARITHMETIC_COUNT; type++) {
        double corners[] = {least, gpu_balance(gpu, type), most};

        if (type == IN_BF16 || gpu->peaks[type] == 0)
            continue;

        struct series *roof =
            add_series(panel, type == IN_FP16 ? "fp16, bf16" : types[type].name, true);
        for (size_t i = 0; i < COUNT(corners); i++)
            add_point(roof, corners[i], attainable(gpu, type, corners[i]));
    }

    struct series *product = add_series(panel, "this product", false);
    for (enum arithmetic type = 0; type < ARITHMETIC_COUNT; type++)
        add_point(product, per_element / types[type].bytes,
                  attainable(gpu, type, per_element / types[type].bytes));
}

static int run(struct findings *out, const json_t *values, struct job *job)
{
    struct gpu gpu;
    long size[3];

    (void)job;
    if (read_gpu(&gpu, values) < 0 || read_sizes(size, 3, values, "size", 1 << 24) < 0)
        return -1;

    double m = (double)size[0];
    double n = (double)size[1];
    double k = (double)size[2];
    double per_element = 2 * m * n * k / (m * k + k * n + m * n);
    struct panel *panel = add_panel(out, (struct axis){"intensity (FLOP/byte)", true},
                                    (struct axis){"attainable TFLOP/s", true});

    json_object_set_new(out->json, "gpu", json_string(gpu.name));
    add_row(panel, "type\tpeak TFLOP/s\tbalance\tintensity\tbound by\tcrosses at n");
    for (enum arithmetic type = 0; type < ARITHMETIC_COUNT; type++)
        if (gpu.peaks[type] > 0)
            add_type(out, &gpu, type, per_element / types[type].bytes);

    draw_roofs(panel, &gpu, per_element);
    panel->conclusion = format_text("%g GB/s%s; from %s.", gpu.bandwidth,
                                    gpu.peaks[IN_FP8] > 0 ? "" : ", and no FP8", gpu.source);
    return 0;
}

const struct experiment roofline_experiment = {
    "roofline",
    "whether a product is compute-bound or memory-bound on a given GPU",
    "Left of a roof's corner a product is memory-bound, and faster arithmetic does not help. The "
    "higher the roof, the larger a product must be to reach it.",
    parameters,
    run,
    NULL,
};
