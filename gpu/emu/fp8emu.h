/*
 * libfp8emu rounds tensors to low-precision formats, on the CPU or on an NVIDIA GPU.
 *
 * Parse a recipe, plan a cast for one shape, then run the plan as often as you like:
 *
 *     fp8emu_recipe_parse(&recipe, "e4m3,block=row");
 *     fp8emu_cast_new(&cast, recipe, FP8EMU_FACTOR_A, &tensor);
 *     fp8emu_cast_run(cast, input, output, scratch, stream);
 *
 * A function that returns int gives 0, or -1 with the reason in fp8emu_error().
 * Recipes and casts never change once made, so any thread may use them.
 */
#ifndef FP8EMU_H
#define FP8EMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FP8EMU_API __attribute__((visibility("default")))

typedef struct fp8emu_recipe fp8emu_recipe;
typedef struct fp8emu_cast fp8emu_cast;

/* The part that a tensor plays. It picks the recipe's format, and only addends can be masks. */
enum fp8emu_role {
    FP8EMU_FACTOR_A,
    FP8EMU_FACTOR_B,
    FP8EMU_ADDEND_A,
    FP8EMU_ADDEND_B,
    FP8EMU_QUERY,
    FP8EMU_KEY,
    FP8EMU_VALUE,
    FP8EMU_PROBABILITY,
};

enum fp8emu_dtype {
    FP8EMU_F32,
    FP8EMU_BF16,
    FP8EMU_F16,
};

enum {
    FP8EMU_CPU = -1,     /* as a device; GPUs count from 0 */
    FP8EMU_MAX_RANK = 8, /* of dimensions that cannot be merged with a neighbour */
};

/* The input and the output of a cast: one shape and type, with strides counted in elements. */
struct fp8emu_tensor {
    enum fp8emu_dtype dtype;
    int device;
    int rank;
    int axis; /* the dimension that a row runs along */
    const int64_t *shape;
    const int64_t *input_strides;
    const int64_t *output_strides;
};

/* Why the last call on this thread failed. */
FP8EMU_API const char *fp8emu_error(void);

FP8EMU_API int fp8emu_recipe_parse(fp8emu_recipe **out, const char *text);
FP8EMU_API void fp8emu_recipe_free(fp8emu_recipe *recipe);

/* The canonical spelling, owned by the recipe. It holds no quote, backslash or space. */
FP8EMU_API const char *fp8emu_recipe_text(const fp8emu_recipe *recipe);

/* False where the recipe leaves that tensor as it is. No cast can be planned for it then. */
FP8EMU_API bool fp8emu_recipe_casts(const fp8emu_recipe *recipe, enum fp8emu_role role);

/* The cast keeps no pointer into its arguments. */
FP8EMU_API int fp8emu_cast_new(fp8emu_cast **out, const fp8emu_recipe *recipe,
                               enum fp8emu_role role, const struct fp8emu_tensor *tensor);
FP8EMU_API void fp8emu_cast_free(fp8emu_cast *cast);

/* Bytes of device memory that each run needs for itself. Often 0. */
FP8EMU_API size_t fp8emu_cast_scratch(const fp8emu_cast *cast);

/*
 * Writes the rounded values of `input` to `output`, which may be the same memory.
 * On a GPU the work is queued on `stream`; the call neither waits nor allocates.
 */
FP8EMU_API int fp8emu_cast_run(const fp8emu_cast *cast, const void *input, void *output,
                               void *scratch, void *stream);

/* Compiles the cast's kernels for an architecture such as 90. Needs NVRTC, but no GPU. */
FP8EMU_API int fp8emu_cast_compile(const fp8emu_cast *cast, int architecture);

/* The most CPU threads that one run may use. The default is one for each processor. */
FP8EMU_API void fp8emu_set_threads(int count);

/* Names a folder to try for NVRTC when the process has not loaded it already. */
FP8EMU_API void fp8emu_set_nvrtc_folder(const char *folder);

/* The version of the NVRTC that would be used, such as 130 for 13.0, or -1. */
FP8EMU_API int fp8emu_nvrtc_version(void);

#ifdef __cplusplus
}
#endif

#endif
