#include "unit.h"

#include "core/plan/recipe.h"

static void spellings_become_canonical(void **state)
{
    static const char *const cases[][2] = {
        {"e4m3", "e4m3"},
        {" FP8 ", "e4m3"},
        {"float8_e5m2, Block = ROW", "e5m2,block=row"},
        {"e4m3,block=row", "rowwise"},
        {"mxfp8,scalemode=floor", "mxfp8"},
        {"MXFP4, scalemode=ceil", "e2m1,block=1x32,scale=e8m0,scalemode=ceil"},
        {"hybrid", "hybrid"},
        {"deepseek", "deepseek"},
        {"fa3,icp=pv", "e4m3,block=128x128,icp"},
        {"torch.bfloat16,scale=e8m0", "bf16"},
        {"block=tensor,fp16", "fp16,block=tensor"},
        {"e4m3,b=bf16,a.daz,seed=007", "e4m3,b=bf16,a.daz,seed=7"},
        {"icp", "none,icp"},
        {"rowwise,e5m2", "e5m2,block=row"},
        {"e4m3,block=tensor,overflow=saturate,mask=-9984", "e4m3"},
        {"a=e4m3,b=e5m2,block=none", "a=e4m3,b=e5m2,block=none"},
        {"e4m3,p=none,b.block=row", "e4m3,p=none,b.block=row"},
        {"e5m2,mask=-1e4,overflow=ieee", "e5m2,overflow=ieee,mask=-10000"},
        {"e4m3,mask=none", "e4m3,mask=none"},
        {"none", "none"},
        {"mxfp8,scalemode=rceil", "e4m3,block=1x32,scale=e8m0,scalemode=topbinade"},
        {"te-hybrid,history=1024,margin=0", "te-hybrid"},
        {"fa3-kernel", "fa3-kernel"},
        {"e4m3,history=16,margin=2", "e4m3"},
        {"e4m3,a.amax=delayed,history=016,margin=2", "e4m3,a.amax=delayed,a.history=16,a.margin=2"},
        {"nvfp4,a.amax=static", "e2m1,block=1x16,scale=e4m3,a.amax=static"},
        {"a=e4m3,b=e4m3,amax=static,b.block=row",
         "a=e4m3,b=e4m3,b.block=row,amax=static,b.amax=dynamic"},
        {"rowwise,b.fit=gptq,smooth=.50", "e4m3,block=row,fit=gptq,smooth=0.5"},
        {"e2m1,fit=search,a.fit=search", "e2m1,a.fit=search,fit=search"},
        {"int8,daz,overflow=ieee,smooth=1,smooth=none", "int8"},
        {"int8,smooth_at=all", "int8"},
        {"int8,smooth_at=all,smooth=1", "int8,smooth=1,smooth_at=all"},
        {"mxfp4,quotient=divide", "mxfp4"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        for (int again = 0; again < 2; again++) {
            char *text = NULL;

            assert_int_equal(canonical_recipe(&text, cases[i][again]), 0);
            assert_string_equal(text, cases[i][1]);
            free(text);
        }
    }
}

static void mistakes_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"e4n3", "Did you mean 'e4m3'"},
        {"rowise", "Did you mean 'rowwise'"},
        {"e4m3,blok=row", "Did you mean 'block'"},
        {"e4m3,block=rows", "Did you mean 'row'"},
        {"e4m3,z.block=row", "Unknown operand 'z'"},
        {"e4m3,mask=low", "takes a number"},
        {"e4m3,block=1x48", "power of two"},
        {"e4m3,scale=e5m3", "not emulated"},
        {"e4m3,round", "needs a value"},
        {"e4m3,a.icp", "whole recipe"},
        {"e4m3,seed=-1", "whole number"},
        {"rowwise,amax=static", "has none to set"},
        {"e4m3,amax=delayed,history=0", "from 1 to"},
        {"e4m3,margin=99999999999999999999", "from 0 to 32"},
        {"e4m3,margin", "needs a value"},
        {"e4m3,smooth=nan", "from 0 to 1"},
        {"e4m3,a.smooth=0.5", "whole recipe"},
        {"e4m3,a.fit=gptq", "Write fit=gptq"},
        {"nvfp4,block=head", "cannot have e4m3 scales"},
        {"int8,accum=ada", "e4m3 or e5m2"},
        {"block=row", "names no format"},
        {" , ", "empty"},
        {"e4m3\");import os;(\"", "Unknown format"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        char *text = NULL;

        assert_int_equal(canonical_recipe(&text, cases[i][0]), -1);
        assert_non_null(strstr(last_error(), cases[i][1]));
    }
}

static void settings_globs_and_notes_can_be_read(void **state)
{
    fp8emu_recipe *recipe = recipe_open("mxfp8,skip=LM_head,only=a.*,skip=b");

    (void)state;
    assert_string_equal(fp8emu_recipe_numerics(recipe), "mxfp8");
    assert_string_equal(fp8emu_recipe_get(recipe, FP8EMU_FACTOR_A, "skip"), "lm_head|b");
    assert_non_null(strstr(fp8emu_recipe_note(recipe), "scalemode=rceil"));
    fp8emu_recipe_free(recipe);

    recipe = recipe_open("te-hybrid,grad.history=16,fit=gptq");
    assert_string_equal(fp8emu_recipe_get(recipe, FP8EMU_GRADIENT, "history"), "16");
    assert_string_equal(fp8emu_recipe_get(recipe, FP8EMU_FACTOR_A, "history"), "1024");
    assert_string_equal(fp8emu_recipe_get(recipe, FP8EMU_FACTOR_A, "fit"), "nearest");
    assert_string_equal(fp8emu_recipe_get(recipe, FP8EMU_FACTOR_B, "fit"), "gptq");
    assert_string_equal(fp8emu_recipe_get(recipe, FP8EMU_FACTOR_B, "smooth"), "none");
    assert_string_equal(fp8emu_recipe_note(recipe), "");
    fp8emu_recipe_free(recipe);
}

static void each_cast_is_described(void **state)
{
    const char *recipe = "e2m1,block=1x16,b.block=32x32,scale=e4m3,a.amax=static,fit=gptq,smooth=0";
    struct fp8emu_description input = cast_in(recipe, FP8EMU_FACTOR_A);
    struct fp8emu_description weight = cast_in(recipe, FP8EMU_FACTOR_B);
    struct fp8emu_description gradient = cast_in(recipe, FP8EMU_GRADIENT);

    (void)state;
    assert_true(input.format.bits == 4 && input.scale == FP8EMU_SCALE_E4M3 && input.smooth == 0);
    assert_true(input.block_rows == 1 && input.block_columns == 16);
    assert_true(weight.block == FP8EMU_BLOCK_SIZED && weight.block_rows == 32);
    assert_true(input.amax == FP8EMU_AMAX_STATIC && weight.amax == FP8EMU_AMAX_DYNAMIC);
    assert_true(input.fit == FP8EMU_FIT_NEAREST && weight.fit == FP8EMU_FIT_GPTQ);
    assert_string_equal(gradient.format.name, "none");
    assert_true(!gradient.format.bits && gradient.block == FP8EMU_BLOCK_NONE);

    input = cast_in("rowwise,scale=match,accum=native-fast", FP8EMU_FACTOR_A);
    assert_true(input.block == FP8EMU_BLOCK_ROW && !input.block_rows && input.smooth < 0);
    assert_true(input.scale == FP8EMU_SCALE_MATCH);
    assert_true(input.sums == FP8EMU_SUMS_NATIVE && input.sums_fast);
    input = cast_in("e4m3,accum=hopper", FP8EMU_FACTOR_A);
    assert_true(input.sums == FP8EMU_SUMS_EMULATED && !input.sums_fast);
}

int test_recipes(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(spellings_become_canonical),
                                       cmocka_unit_test(mistakes_are_explained),
                                       cmocka_unit_test(each_cast_is_described),
                                       cmocka_unit_test(settings_globs_and_notes_can_be_read)};

    return cmocka_run_group_tests_name("recipes", tests, NULL, NULL);
}
