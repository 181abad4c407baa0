/* What the unit tests share. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* cmocka's would hide ours. */
#undef fail

#include "base/error.h"
#include "base/text.h"

int test_recipes(void);
int test_sites(void);
int test_edits(void);
int test_plans(void);
int test_addresses(void);
int test_rules(void);
int test_stored(void);
int test_schemes(void);
int test_results(void);
int test_tuning(void);
int test_system(void);
int test_cost(void);
int test_export(void);

/* A view of a string, which must not be freed or written to. */
static inline struct buffer buffer_of(const char *text)
{
    return (struct buffer){(char *)text, strlen(text), 0};
}

#endif
