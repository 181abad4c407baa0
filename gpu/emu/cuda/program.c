#include "program.h"

#include "../error.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* rounding.h, layout.h and kernels.cu, joined by the build. */
extern const char kernel_source[];

/* Values of CUdevice_attribute. */
enum {
    ATTRIBUTE_MULTIPROCESSORS = 16,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
};

/* All that a program depends on. It has no padding, so it can be compared as bytes. */
struct variant {
    struct fp8emu_grid grid;
    int dtype;
    int sharing;
    int lanes;
    int device;
};

struct entry {
    struct variant variant;
    struct program program;
    struct entry *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *entries;

static struct variant variant_of(const fp8emu_cast *cast, int lanes)
{
    return (struct variant){cast->grid, cast->dtype, cast->sharing, lanes, cast->device};
}

static void report_log(const struct nvrtc *nvrtc, void *unit, int architecture)
{
    size_t size = 0;

    nvrtc->log_size(unit, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        nvrtc->log(unit, log);

    emu_set_error("NVRTC could not compile for sm_%d. Use a PyTorch built for this GPU, or "
                  "--device cpu.\n%s",
                  architecture, log ? log : "");
    free(log);
}

/* Machine code, not PTX, which a driver older than NVRTC would refuse. The caller frees it. */
static int compile(char **cubin, const struct variant *variant, int architecture)
{
    const struct nvrtc *nvrtc = nvrtc_open();
    const struct fp8emu_grid *grid = &variant->grid;
    char text[5][96];
    const char *options[] = {text[0], text[1], text[2], text[3], text[4], "--fmad=false"};
    void *unit = NULL;
    size_t size = 0;

    if (!nvrtc)
        return -1;

    snprintf(text[0], sizeof text[0], "--gpu-architecture=sm_%d", architecture);
    snprintf(text[1], sizeof text[1], "-DGRID=%d,%d,fp8emu_float(%uU),%uU,%uU", grid->mantissa_bits,
             grid->min_exponent, fp8emu_bits(grid->max), grid->beyond, grid->zero_sign);
    snprintf(text[2], sizeof text[2], "-DDTYPE=%d", variant->dtype);
    snprintf(text[3], sizeof text[3], "-DSHARING=%d", variant->sharing);
    snprintf(text[4], sizeof text[4], "-DLANES=%d", variant->lanes);

    if (nvrtc->create(&unit, kernel_source, "kernels.cu", 0, NULL, NULL) != 0)
        return emu_fail("NVRTC could not start a program.");

    *cubin = NULL;
    if (nvrtc->compile(unit, sizeof options / sizeof *options, options) == 0 &&
        nvrtc->cubin_size(unit, &size) == 0)
        *cubin = malloc(size);

    if (*cubin)
        nvrtc->cubin(unit, *cubin);
    else
        report_log(nvrtc, unit, architecture);

    nvrtc->destroy(&unit);
    return *cubin ? 0 : -1;
}

/* Joins the device's primary context, which is the one that PyTorch uses. */
static int open_device(struct program *program, int *architecture, int ordinal)
{
    const struct driver *driver = driver_open();
    int device = 0;
    int major = 0;
    int minor = 0;

    if (!driver || driver_check(driver->init(0), "starting") < 0 ||
        driver_check(driver->device_get(&device, ordinal), "looking for the GPU") < 0 ||
        driver_check(driver->context_retain(&program->context, device), "opening the GPU") < 0)
        return -1;

    driver->device_attribute(&program->multiprocessors, ATTRIBUTE_MULTIPROCESSORS, device);
    driver->device_attribute(&major, ATTRIBUTE_MAJOR, device);
    driver->device_attribute(&minor, ATTRIBUTE_MINOR, device);
    program->driver = driver;
    *architecture = major * 10 + minor;
    return 0;
}

static int load(struct program *program, const struct variant *variant)
{
    int architecture = 0;
    char *cubin = NULL;
    void *module = NULL;
    void *popped = NULL;

    if (open_device(program, &architecture, variant->device) < 0 ||
        compile(&cubin, variant, architecture) < 0)
        return -1;

    const struct driver *driver = program->driver;
    driver->context_push(program->context);

    int result = driver->module_load(&module, cubin);
    if (result == 0)
        result = driver->module_function(&program->cast, module, "cast");
    if (result == 0 && variant->sharing == SHARE_TENSOR)
        result = driver->module_function(&program->measure, module, "measure_tensor");

    driver->context_pop(&popped);
    free(cubin);
    return driver_check(result, "loading the kernels");
}

static struct entry *add_entry(const struct variant *variant)
{
    struct entry *entry = calloc(1, sizeof *entry);

    if (!entry) {
        emu_set_error("Out of memory.");
        return NULL;
    }
    if (load(&entry->program, variant) < 0) {
        free(entry);
        return NULL;
    }

    entry->variant = *variant;
    entry->next = entries;
    entries = entry;
    return entry;
}

int program_get(const struct program **out, const fp8emu_cast *cast, int lanes)
{
    struct variant variant = variant_of(cast, lanes);

    pthread_mutex_lock(&lock);
    struct entry *entry = entries;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the float comes from a table */
    while (entry && memcmp(&entry->variant, &variant, sizeof variant) != 0)
        entry = entry->next;
    if (!entry)
        entry = add_entry(&variant);
    pthread_mutex_unlock(&lock);

    *out = entry ? &entry->program : NULL;
    return entry ? 0 : -1;
}

int fp8emu_cast_compile(const fp8emu_cast *cast, int architecture)
{
    int lanes[] = {1, PACKET_BYTES / (int)cast_element_size(cast)};

    for (int i = 0; i < 2; i++) {
        struct variant variant = variant_of(cast, lanes[i]);
        char *cubin = NULL;

        if (compile(&cubin, &variant, architecture) < 0)
            return -1;
        free(cubin);
    }
    return 0;
}
