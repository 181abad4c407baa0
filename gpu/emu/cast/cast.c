/* Plans a cast from a recipe and a tensor, and hands each run to a back end. */
#include "cast.h"

#include "error.h"
#include "recipe/recipe.h"

#include <math.h>
#include <stdlib.h>

/* A rotation can make a value 16 times larger. Below this, none can overflow f32 there and back. */
#define ROTATION_CEILING 0x1p118F

/* The stream of noise that gives the signs. No count of calls comes near it. */
/* TransformerEngine's +++-+------+-+--, twice, with the first in the lowest bit. */
#define TE_SIGNS 0xD7E8D7E8U

#define SIGN_DRAW (1ULL << 63)

static int check_tensor(const struct fp8emu_tensor *tensor)
{
    long long count = 1;

    if ((unsigned)tensor->dtype > FP8EMU_F16)
        return emu_fail("Only f32, bf16 and f16 tensors can be cast.");
    if (tensor->rank < 0 || tensor->rank > MOST_DIMENSIONS)
        return emu_fail("A tensor has 0 to %d dimensions, not %d.", MOST_DIMENSIONS, tensor->rank);
    if (tensor->rank > 0 && (tensor->axis < 0 || tensor->axis >= tensor->rank))
        return emu_fail("Axis %d is not one of %d dimensions.", tensor->axis, tensor->rank);

    for (int i = 0; i < tensor->rank; i++)
        if (tensor->shape[i] < 0 || __builtin_mul_overflow(count, tensor->shape[i], &count))
            return emu_fail("Dimension %d has an impossible size.", i);
    return 0;
}

static int choose_storage(struct cast_spec *spec, enum fp8emu_operation operation,
                          const struct fp8emu_tensor *tensor)
{
    int bits = grid_bits(spec->rule.grid);
    int codes = bits <= 8 ? STORAGE_CODE8 : bits <= 16 ? STORAGE_CODE16 : STORAGE_CODE32;
    int values = tensor->from_f32 ? STORAGE_F32 : (int)tensor->dtype;
    bool has_codes = operation == FP8EMU_ENCODE || operation == FP8EMU_DECODE;

    if (has_codes && !spec->rounds)
        return emu_fail("The recipe gives this tensor no format, so it has no codes.");
    if (tensor->packed && !(has_codes && bits == 4))
        return emu_fail("Only the codes of a 4-bit format, such as e2m1, can be packed.");

    codes = tensor->packed ? STORAGE_CODE4 : codes;
    spec->input = operation == FP8EMU_DECODE ? codes : values;
    spec->output = operation == FP8EMU_ENCODE ? codes : (int)tensor->dtype;
    if (operation == FP8EMU_DECODE)
        *spec = (struct cast_spec){.rule = spec->rule,
                                   .input = spec->input,
                                   .output = spec->output,
                                   .has_blocks = spec->has_blocks};
    return 0;
}

static struct cast_spec read_treatment(const struct treatment *treatment, enum fp8emu_dtype dtype)
{
    static const int matching[] = {FP8EMU_SCALE_F32, FP8EMU_SCALE_BF16, FP8EMU_SCALE_F16};
    const int *choices = treatment->choices;
    int scale =
        choices[SETTING_SCALE] == FP8EMU_SCALE_MATCH ? matching[dtype] : choices[SETTING_SCALE];
    int block = choices[SETTING_BLOCK];
    int quotient = choices[SETTING_QUOTIENT];

    return (struct cast_spec){
        .rule = {formats[treatment->format].grid, choices[SETTING_ROUND], choices[SETTING_OVERFLOW],
                 choices[SETTING_DAZ]},
        .scaling = {scale, choices[SETTING_SCALE_MODE]},
        .rounds = true,
        .has_blocks = block >= FP8EMU_BLOCK_ROW,
        .needs_tensor_amax = block == FP8EMU_BLOCK_TENSOR || scale == FP8EMU_SCALE_E4M3,
        .is_by_head = block == FP8EMU_BLOCK_HEAD,
        .searches = choices[SETTING_FIT] == FP8EMU_FIT_SEARCH,
        .quotient = quotient,
        .quotient_storage = quotient == QUOTIENT_MATCH ? (int)dtype : STORAGE_F32,
    };
}

static struct grouping choose_grouping(const struct cast_spec *spec, int block)
{
    int size = block_size(block) ? block_size(block) : WHOLE;
    bool is_square = block >= BLOCK_2X2 || block == FP8EMU_BLOCK_HEAD;

    if (!spec->has_blocks)
        return (struct grouping){0, 1, spec->rotation};
    return (struct grouping){size, is_square ? size : 1, spec->rotation};
}

static void plan_rotation(fp8emu_cast *cast, const int *choices, enum fp8emu_operation operation,
                          enum fp8emu_dtype dtype)
{
    struct cast_spec *spec = &cast->spec;
    bool starts_rotated = operation == FP8EMU_DECODE || operation == FP8EMU_ROTATE_BACK;
    float norm = (float)sqrt(1.0 / spec->rotation);

    spec->rotates_in = spec->rotation > 1 && !starts_rotated;
    spec->rotates_out = spec->rotation > 1 && (starts_rotated || operation == FP8EMU_QUANTIZE);
    spec->rotated_storage = spec->rotates_in && choices[SETTING_ICP_MATH] ? (int)dtype : FP8EMU_F32;

    cast->shape.sign_key = fp8emu_noise_key(cast->shape.seed, SIGN_DRAW);
    cast->shape.fixed_signs = choices[SETTING_ICP_SIGNS] ? TE_SIGNS : 0;
    cast->shape.norm = storage_round(norm, choices[SETTING_ICP_DTYPE]);
    cast->shape.norm_error = norm / cast->shape.norm;
}

static void plan_mending(fp8emu_cast *cast, float mask)
{
    const struct cast_spec *spec = &cast->spec;
    struct cast_shape *shape = &cast->shape;
    bool decodes = storage_is_code(spec->input);
    bool rotates = spec->rotation > 1;

    shape->ceiling = rotates && !decodes ? ROTATION_CEILING : INFINITY;
    shape->mask = decodes || storage_is_code(spec->output) ? -INFINITY : mask;
    shape->floor = fmaxf(shape->mask, -shape->ceiling);
    shape->alarm = fminf(storage_max(spec->output) / (4.0F * (float)spec->rotation), -shape->floor);

    /* Here a result can go wrong though its own input is small. */
    if (decodes || spec->rule.overflows || (rotates && spec->output == STORAGE_F16) ||
        shape->alarm < 0.0F)
        shape->alarm = 0.0F;
}

int fp8emu_cast_new(fp8emu_cast **out, const fp8emu_recipe *recipe, enum fp8emu_role role,
                    enum fp8emu_operation operation, const struct fp8emu_tensor *tensor)
{
    const struct treatment *treatment = recipe_treatment(recipe, role);
    bool is_addend = role == FP8EMU_ADDEND_A || role == FP8EMU_ADDEND_B;
    fp8emu_cast cast = {.shape.seed = recipe->seed, .device = tensor->device};

    if ((unsigned)operation > FP8EMU_ROTATE_BACK)
        return emu_fail("There is no operation %d.", operation);
    if (check_tensor(tensor) < 0)
        return -1;

    if (treatment->format != FORMAT_NONE && operation < FP8EMU_ROTATE)
        cast.spec = read_treatment(treatment, tensor->dtype);
    if (choose_storage(&cast.spec, operation, tensor) < 0)
        return -1;

    cast.shape.margin = ldexpf(1.0F, treatment->choices[SETTING_MARGIN]);
    cast.spec.rotation =
        recipe_rotation(recipe, role, tensor->rank ? tensor->shape[tensor->axis] : 1);
    plan_rotation(&cast, treatment->choices, operation, tensor->dtype);
    cast.takes_statistics = cast.spec.rounds || (cast.spec.rotates_in && operation < FP8EMU_ENCODE);
    plan_mending(&cast, is_addend ? recipe->mask : -INFINITY);
    if (cast_arrange(&cast, tensor,
                     choose_grouping(&cast.spec, treatment->choices[SETTING_BLOCK])) < 0)
        return -1;

    *out = malloc(sizeof cast);
    if (!*out)
        return emu_fail("Out of memory.");
    **out = cast;
    return 0;
}

void fp8emu_cast_free(fp8emu_cast *cast)
{
    free(cast);
}

size_t fp8emu_cast_scratch(const fp8emu_cast *cast)
{
    return cast->device == FP8EMU_CPU ? 0 : cuda_cast_scratch(cast);
}

int64_t fp8emu_cast_scales(const fp8emu_cast *cast, int dimension)
{
    return (unsigned)dimension < MOST_DIMENSIONS ? cast->scales[dimension] : 0;
}

int fp8emu_cast_run(const fp8emu_cast *cast, const void *input, void *output, void *scratch,
                    void *stream, const struct fp8emu_extras *extras)
{
    static const struct fp8emu_extras none;
    const struct fp8emu_extras *more = extras ? extras : &none;
    struct cast_call call = {
        .input = input,
        .output = output,
        .scales = more->scales,
        .amax = more->amax,
        .statistics = cast->takes_statistics ? more->statistics : NULL,
        .draw_offset = more->draw_offset,
        .draw = more->draw,
        .first_index = more->first_index,
    };

    if (layout_count(&cast->shape.layout) == 0)
        return 0;
    if (!input || !output)
        return emu_fail(
            "The tensor has no memory. If it is sharded or offloaded, gather it first.");
    if (!call.scales && (storage_is_code(cast->spec.input) || storage_is_code(cast->spec.output)))
        return emu_fail("Encoding and decoding need `scales` among the extras.");
    if (cast->device != FP8EMU_CPU)
        return cuda_cast(cast, &call, scratch, stream);

    cpu_cast(cast, &call);
    return 0;
}
