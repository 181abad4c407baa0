#include "format.h"

const struct format formats[] = {
    {{"e4m3", "e4m3fn", "fp8", "float8_e4m3fn"}, 3, 7, 448.0F, SPECIALS_NAN},
    {{"e5m2", "bf8", "float8_e5m2"}, 2, 15, 57344.0F, SPECIALS_IEEE},
    {{"e4m3fnuz", "fp8n", "float8_e4m3fnuz"}, 3, 8, 240.0F, SPECIALS_FNUZ},
    {{"e5m2fnuz", "bf8n", "float8_e5m2fnuz"}, 2, 16, 57344.0F, SPECIALS_FNUZ},
    {{"e4m3ieee"}, 3, 7, 240.0F, SPECIALS_IEEE},
    {{"e3m4"}, 4, 3, 30.0F, SPECIALS_NAN},
    {{"e3m2"}, 2, 3, 28.0F, SPECIALS_NONE},
    {{"e2m3"}, 3, 1, 7.5F, SPECIALS_NONE},
    {{"e2m1"}, 1, 1, 6.0F, SPECIALS_NONE},
    {{0}, 0, 0, 0.0F, SPECIALS_NONE},
};

static unsigned beyond_max(const struct format *format, bool saturate)
{
    if (saturate || format->specials == SPECIALS_NONE)
        return fp8emu_bits(format->max);
    return format->specials == SPECIALS_IEEE ? FP8EMU_INFINITY : FP8EMU_NAN;
}

struct fp8emu_grid format_grid(const struct format *format, bool saturate)
{
    return (struct fp8emu_grid){
        .mantissa_bits = format->mantissa_bits,
        .min_exponent = 1 - format->bias,
        .max = format->max,
        .beyond = beyond_max(format, saturate),
        .zero_sign = format->specials == SPECIALS_FNUZ ? 0 : FP8EMU_SIGN,
    };
}
