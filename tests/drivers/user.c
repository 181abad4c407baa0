/* A user's program: encodes and decodes through the library, then rounds with the header alone. */
#include <fp8emu/fp8emu.h>

#include <stdio.h>

static int run(const fp8emu_recipe *recipe, enum fp8emu_operation operation, const void *input,
               void *output, const struct fp8emu_extras *extras)
{
    const int64_t shape[] = {2};
    const int64_t strides[] = {1};
    struct fp8emu_tensor tensor = {.device = FP8EMU_CPU,
                                   .rank = 1,
                                   .shape = shape,
                                   .input_strides = strides,
                                   .output_strides = strides};
    fp8emu_cast *cast = NULL;

    if (fp8emu_cast_new(&cast, recipe, FP8EMU_FACTOR_A, operation, &tensor) < 0)
        return -1;

    int status = fp8emu_cast_run(cast, input, output, NULL, NULL, extras);
    fp8emu_cast_free(cast);
    return status;
}

int main(void)
{
    float values[] = {500.0F, 1.0F};
    unsigned char codes[2] = {0};
    float scale = 0.0F;
    struct fp8emu_extras extras = {.scales = &scale};
    struct fp8emu_rule rule = {FP8EMU_E5M2, FP8EMU_ROUND_AWAY, 0, 0};
    fp8emu_recipe *recipe = NULL;

    if (fp8emu_recipe_parse(&recipe, "mxfp8") < 0 ||
        run(recipe, FP8EMU_ENCODE, values, codes, &extras) < 0 ||
        run(recipe, FP8EMU_DECODE, codes, values, &extras) < 0) {
        fprintf(stderr, "%s\n", fp8emu_error());
        return 1;
    }

    printf("%x %x %g\n%g %g\n", codes[0], codes[1], scale, values[0], values[1]);
    printf("%g\n", fp8emu_round(1.125F, rule, 0));
    fp8emu_recipe_free(recipe);
    return 0;
}
