/*
 * libfp8emu rounds tensors to low-precision formats, on the CPU or on an NVIDIA GPU.
 *
 * Parse a recipe, prepare a cast for one shape, then run it as often as you like:
 *
 *     fp8emu_recipe_parse(&recipe, "e4m3,block=row");
 *     fp8emu_cast_new(&cast, recipe, FP8EMU_FACTOR_A, FP8EMU_QUANTIZE, &tensor);
 *     fp8emu_cast_run(cast, input, output, scratch, stream, NULL);
 *
 * A function that returns int gives 0, or -1 with the reason in fp8emu_error().
 * Recipes and casts never change once made, so any thread may use them.
 * On a GPU, work is queued on the given stream; no call waits for it or allocates device memory.
 * The CPU and the GPU give the same bits.
 */
#ifndef FP8EMU_H
#define FP8EMU_H

#include "rounding.h"
#include "scaling.h"
#include "statistics.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FP8EMU_API __attribute__((visibility("default")))

/* Why the last call on this thread failed. */
FP8EMU_API const char *fp8emu_error(void);

/* ---- Formats ---- */

/* All that it points to lives as long as the library. */
struct fp8emu_format {
    const char *name;
    const char *help;        /* one line */
    struct fp8emu_grid grid; /* for rounding.h, codes.h and scaling.h */
    int bits;
    int code_size; /* the bytes that FP8EMU_ENCODE writes for each value: 1, 2 or 4 */
    float max;
    float least_normal;
    float least_subnormal;
};

/* Counts from 0, and gives false after the last. */
FP8EMU_API bool fp8emu_format_at(struct fp8emu_format *out, int index);

/* Takes any name or alias of a format, in lower case. */
FP8EMU_API int fp8emu_format_find(struct fp8emu_format *out, const char *name);

/* ---- Recipes ---- */

typedef struct fp8emu_recipe fp8emu_recipe;

/* The part that a tensor plays. It picks the recipe's settings, and only addends can be masks. */
enum fp8emu_role {
    FP8EMU_FACTOR_A,
    FP8EMU_FACTOR_B,
    FP8EMU_ADDEND_A,
    FP8EMU_ADDEND_B,
    FP8EMU_QUERY,
    FP8EMU_KEY,
    FP8EMU_VALUE,
    FP8EMU_PROBABILITY,
    FP8EMU_GRADIENT,
    FP8EMU_OUTPUT_GRADIENT,
    FP8EMU_SCORE_GRADIENT,
};

FP8EMU_API int fp8emu_recipe_parse(fp8emu_recipe **out, const char *text);
FP8EMU_API void fp8emu_recipe_free(fp8emu_recipe *recipe);

/* The canonical spelling, owned by the recipe. It holds no quote, backslash or space. */
FP8EMU_API const char *fp8emu_recipe_text(const fp8emu_recipe *recipe);

/* The same, without `skip=` and `only=`. */
FP8EMU_API const char *fp8emu_recipe_numerics(const fp8emu_recipe *recipe);

/* The two products of a layer's backward pass, which `dgrad.` and `wgrad.` reach. */
enum fp8emu_backward {
    FP8EMU_DGRAD, /* the gradient and b give a's gradient */
    FP8EMU_WGRAD, /* the gradient and a give b's gradient */
    FP8EMU_BACKWARD_COUNT,
};

/* The recipe to cast that product's factors with, owned by this one; "" if it is this one. */
FP8EMU_API const char *fp8emu_recipe_backward(const fp8emu_recipe *recipe,
                                              enum fp8emu_backward product);

/* Where the recipe differs from the shipped kernels that it resembles, in sentences; or "". */
FP8EMU_API const char *fp8emu_recipe_note(const fp8emu_recipe *recipe);

/* False where the recipe neither rounds nor rotates that tensor. */
FP8EMU_API bool fp8emu_recipe_casts(const fp8emu_recipe *recipe, enum fp8emu_role role);

/* Whether the tensor is multiplied by the orthogonal matrix of incoherence processing. */
FP8EMU_API bool fp8emu_recipe_rotates(const fp8emu_recipe *recipe, enum fp8emu_role role);

/*
 * Whether `accum=` sums the product of these two, which it does where both are codes that it takes.
 * A recipe is refused unless that holds for its products, but for those of attention's gradients.
 */
FP8EMU_API bool fp8emu_recipe_accumulates(const fp8emu_recipe *recipe, enum fp8emu_role a,
                                          enum fp8emu_role b);

enum fp8emu_block {
    FP8EMU_BLOCK_TENSOR,
    FP8EMU_BLOCK_NONE,
    FP8EMU_BLOCK_ROW,
    FP8EMU_BLOCK_HEAD,
    FP8EMU_BLOCK_SIZED, /* 1xN or NxN */
};

enum fp8emu_amax {
    FP8EMU_AMAX_DYNAMIC,
    FP8EMU_AMAX_STATIC,
    FP8EMU_AMAX_DELAYED,
};

enum fp8emu_fit {
    FP8EMU_FIT_NEAREST,
    FP8EMU_FIT_SEARCH,
    FP8EMU_FIT_GPTQ, /* this and the next go by the layer's inputs */
    FP8EMU_FIT_WEIGHTED,
};

enum fp8emu_sums {
    FP8EMU_SUMS_FP32,
    FP8EMU_SUMS_EMULATED, /* by fp8emu_multiply */
    FP8EMU_SUMS_NATIVE,   /* by the caller, on tensor cores */
};

enum {
    FP8EMU_SCALE_MATCH = FP8EMU_SCALE_E4M3 + 1 /* the tensor's own dtype */
};

/* How a recipe casts one tensor. It stays valid after the recipe is freed. */
struct fp8emu_description {
    struct fp8emu_format format; /* if it is not rounded: "none", with 0 bits and BLOCK_NONE */
    enum fp8emu_block block;
    int block_rows; /* both are 0 unless the block is SIZED */
    int block_columns;
    int scale; /* an enum fp8emu_scale_type, or FP8EMU_SCALE_MATCH */
    enum fp8emu_rounding rounding;
    enum fp8emu_amax amax;
    enum fp8emu_fit fit;

    /* These are the same for every role. */
    enum fp8emu_sums sums;
    bool sums_fast;   /* partial sums never leave the tensor core's accumulator */
    bool smooths_all; /* every layer, and not only those after a norm */
    double smooth;    /* SmoothQuant's alpha; negative for none */
};

FP8EMU_API void fp8emu_recipe_describe(struct fp8emu_description *out, const fp8emu_recipe *recipe,
                                       enum fp8emu_role role);

/*
 * For showing and writing recipes: "format", or a setting such as "block" or "seed", as a recipe
 * spells it. It is owned by the recipe, and NULL for an unknown name. "skip" and "only" give their
 * globs in lower case, with | between them.
 */
FP8EMU_API const char *fp8emu_recipe_get(const fp8emu_recipe *recipe, enum fp8emu_role role,
                                         const char *setting);

/*
 * Calls `visit` with each word of the recipe language and a line that explains it: the values of
 * `setting` (such as "round" or "a.block"), or for NULL, all that can follow a comma.
 */
typedef void fp8emu_visitor(void *context, const char *word, const char *help);
FP8EMU_API void fp8emu_recipe_words(const char *setting, fp8emu_visitor *visit, void *context);

/* ---- Casts ---- */

typedef struct fp8emu_cast fp8emu_cast;

enum fp8emu_operation {
    FP8EMU_QUANTIZE,    /* values to rounded values; a rotation is undone afterwards */
    FP8EMU_OPERAND,     /* the same but left rotated, ready to meet the other factor */
    FP8EMU_ENCODE,      /* values to codes and scales, left rotated */
    FP8EMU_DECODE,      /* codes and scales to values, rotated back */
    FP8EMU_ROTATE,      /* the recipe's signs and Hadamard transform alone */
    FP8EMU_ROTATE_BACK, /* and their inverse */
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

/* The input and the output of a cast: one shape, with strides counted in their own elements. */
struct fp8emu_tensor {
    enum fp8emu_dtype dtype; /* of the values */
    int device;
    int rank;
    int axis; /* what rows, 1xN blocks and rotations run along; NxN adds the last other dimension */
    const int64_t *shape;
    const int64_t *input_strides;
    const int64_t *output_strides;
    bool from_f32; /* the input values are f32, whatever `dtype` is */
    bool packed;   /* two 4-bit codes share a byte along `axis`, the first in the low half */
};

/*
 * What some runs need besides. Leave the rest as zeros. Pointers are to the device's memory.
 *
 * `amax` saves the pass that measures the tensor. It may be calibrated, come from earlier steps, or
 * be that of a whole tensor of which this is a piece. It must be finite, and the cast applies
 * `margin=` to it. With `block=head` there is one for each scale, in row-major order.
 *
 * What needs data or a history is the caller's part: `amax=`, `history=`, `fit=gptq`,
 * `fit=weighted` and `smooth=`.
 */
struct fp8emu_extras {
    float *scales; /* written by ENCODE and read by DECODE, in row-major order */
    struct fp8emu_statistics *statistics;  /* added to */
    const float *amax;                     /* used in place of the tensor's own */
    const unsigned long long *draw_offset; /* added to `draw` as the work runs, as graphs need */
    unsigned long long draw;               /* stochastic rounding repeats unless this differs */
    unsigned long long first_index; /* of this piece in the whole tensor, for the same noise */
};

/* The cast keeps no pointer into its arguments. */
FP8EMU_API int fp8emu_cast_new(fp8emu_cast **out, const fp8emu_recipe *recipe,
                               enum fp8emu_role role, enum fp8emu_operation operation,
                               const struct fp8emu_tensor *tensor);
FP8EMU_API void fp8emu_cast_free(fp8emu_cast *cast);

/* Bytes of device memory that each run needs for itself. Often 0. */
FP8EMU_API size_t fp8emu_cast_scratch(const fp8emu_cast *cast);

/* How many scales there are along one dimension of the tensor. */
FP8EMU_API int64_t fp8emu_cast_scales(const fp8emu_cast *cast, int dimension);

/* `output` may be `input` where both have the same type and strides. `extras` may be NULL. */
FP8EMU_API int fp8emu_cast_run(const fp8emu_cast *cast, const void *input, void *output,
                               void *scratch, void *stream, const struct fp8emu_extras *extras);

/* Two casts on one device, such as of a layer's input and its weight, that one call runs. */
typedef struct fp8emu_pair fp8emu_pair;

/*
 * The pair keeps all four pointers, and reads the extras at each run, so they may change between
 * runs. Any of the four may be NULL. A cast that is NULL is left out, and its tensors are ignored.
 */
FP8EMU_API int fp8emu_pair_new(fp8emu_pair **out, const fp8emu_cast *a,
                               const struct fp8emu_extras *a_extras, const fp8emu_cast *b,
                               const struct fp8emu_extras *b_extras);
FP8EMU_API void fp8emu_pair_free(fp8emu_pair *pair);
FP8EMU_API size_t fp8emu_pair_scratch(const fp8emu_pair *pair);

/* Neither cast may read or write what the other writes. */
FP8EMU_API int fp8emu_pair_run(const fp8emu_pair *pair, const void *a_input, void *a_output,
                               const void *b_input, void *b_output, void *scratch, void *stream);

/* ---- Products ---- */

/* Dense codes [batches][lines][depth] and their scales, as FP8EMU_ENCODE writes them. */
struct fp8emu_factor {
    enum fp8emu_role role;
    const unsigned char *codes;
    const float *scales;
    int64_t batches; /* the product's, or 1 to use one matrix for all */
    int64_t lines;
};

struct fp8emu_product {
    int device;
    int64_t batches;
    int64_t depth;
    struct fp8emu_factor a;
    struct fp8emu_factor b;
    float *output; /* dense, [batches][a.lines][b.lines] */
};

/* a times b transposed, summed by the recipe's emulated accumulator, such as `accum=hopper`. */
FP8EMU_API int fp8emu_multiply(const fp8emu_recipe *recipe, const struct fp8emu_product *product,
                               void *stream);

/* Attention's scores on a GPU: dense rows, with one peak and one total for each. */
struct fp8emu_scores {
    int device;
    int64_t rows;
    int64_t width;
    float *values;
    float *peaks;
    float *totals;
};

/* Replaces each score by exp(score * factor - peak), in one pass. A row of -inf has the peak 0. */
FP8EMU_API int fp8emu_exponentiate(const struct fp8emu_scores *scores, float factor, void *stream);

/* ---- The machine ---- */

/* The most CPU threads that one run may use. The default is one for each processor. */
FP8EMU_API void fp8emu_set_threads(int count);

/* The CPU kernels in use: "avx512", "avx2" or "portable". The default is the best that can run. */
FP8EMU_API const char *fp8emu_cpu_path(void);
FP8EMU_API int fp8emu_set_cpu_path(const char *name);

/* Compiles a cast's kernels, or those of products, for an architecture such as 90, with no GPU. */
FP8EMU_API int fp8emu_cast_compile(const fp8emu_cast *cast, int architecture);
FP8EMU_API int fp8emu_products_compile(int architecture);

/* Names a folder to try for NVRTC when the process has not loaded it already. */
FP8EMU_API void fp8emu_set_nvrtc_folder(const char *folder);

/* The version of the NVRTC that would be used, such as 130 for 13.0, or -1. */
FP8EMU_API int fp8emu_nvrtc_version(void);

#ifdef __cplusplus
}
#endif

#endif
