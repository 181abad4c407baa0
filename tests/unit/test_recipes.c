#include "unit.h"

#include "core/plan/plan.h"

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

int test_recipes(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(spellings_become_canonical),
                                       cmocka_unit_test(mistakes_are_explained)};

    return cmocka_run_group_tests_name("recipes", tests, NULL, NULL);
}
