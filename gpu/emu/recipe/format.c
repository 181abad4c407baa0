#include "format.h"

#include "arithmetic.h"
#include "error.h"
#include "fp8emu.h"

/* clang-format off */
const struct format formats[] = {
    {{"none"}, {0}, "not rounded"},
    {{"e4m3", "e4m3fn", "fp8", "float8_e4m3fn"}, FP8EMU_E4M3, "8 bits, up to 448: the usual FP8 for weights and activations"},
    {{"e5m2", "bf8", "float8_e5m2"}, FP8EMU_E5M2, "8 bits, up to 57344: more range, half the precision"},
    {{"e4m3fnuz", "fp8n", "float8_e4m3fnuz"}, {4, 3, 8, FP8EMU_FNUZ}, "8 bits, up to 240, no -0: AMD MI300's e4m3"},
    {{"e5m2fnuz", "bf8n", "float8_e5m2fnuz"}, {5, 2, 16, FP8EMU_FNUZ}, "8 bits, up to 57344, no -0: AMD MI300's e5m2"},
    {{"e4m3ieee"}, {4, 3, 7, FP8EMU_IEEE}, "8 bits, up to 240, with infinities"},
    {{"e3m4"}, {3, 4, 3, FP8EMU_NAN_ONLY}, "8 bits, up to 30: more precision, little range"},
    {{"e3m2", "float6_e3m2fn"}, {3, 2, 3, FP8EMU_ALL_FINITE}, "6 bits, up to 28"},
    {{"e2m3", "float6_e2m3fn"}, {2, 3, 1, FP8EMU_ALL_FINITE}, "6 bits, up to 7.5"},
    {{"e2m1", "float4_e2m1fn"}, {2, 1, 1, FP8EMU_ALL_FINITE}, "4 bits: 0, 0.5, 1, 1.5, 2, 3, 4 and 6"},
    {{"fp16", "f16", "float16"}, FP8EMU_FP16, "16 bits with 10 of mantissa, for comparison"},
    {{"bf16", "bfloat16"}, FP8EMU_BFLOAT16, "16 bits with 7 of mantissa, for comparison"},
    {{"tf32"}, {8, 10, 127, FP8EMU_IEEE}, "19 bits: bf16's range and fp16's precision, for comparison"},
    {{"int8", "i8"}, FP8EMU_INT8, "whole numbers from -128 to 127: the usual rival of FP8"},
    {{"int4", "i4"}, FP8EMU_INT4, "whole numbers from -8 to 7: the usual 4-bit format for weights"},
    {{"int8sym"}, FP8EMU_INT8_SYMMETRIC, "whole numbers from -127 to 127, as engines round inputs"},
    {{0}, {0}, 0},
};
/* clang-format on */

int format_look_up(struct lookup *lookup)
{
    for (int row = 0; formats[row].names[0]; row++)
        for (int i = 0; i < FORMAT_NAMES; i++)
            if (lookup_offer(lookup, formats[row].names[i]))
                return row;
    return -1;
}

bool fp8emu_format_at(struct fp8emu_format *out, int index)
{
    if (index < 0 || index >= COUNT_OF(formats) - 2)
        return false;

    const struct format *format = &formats[index + 1];
    int bits = grid_bits(format->grid);

    *out = (struct fp8emu_format){
        .name = format->names[0],
        .help = format->help,
        .grid = format->grid,
        .bits = bits,
        .code_size = bits > 16 ? 4 : (bits + 7) / 8,
        .max = fp8emu_max(format->grid),
        .least_normal = fp8emu_is_integer(format->grid) ? 1.0F : fp8emu_least_normal(format->grid),
        .least_subnormal = fp8emu_least_subnormal(format->grid),
    };
    return true;
}

int fp8emu_format_find(struct fp8emu_format *out, const char *name)
{
    struct lookup lookup = {.word = name};
    int row = format_look_up(&lookup);

    if (row == FORMAT_NONE)
        return emu_fail("'none' has no values. Name a format, such as e4m3.");
    if (row < 0)
        return lookup_fail(&lookup, "format");

    fp8emu_format_at(out, row - 1);
    return 0;
}
