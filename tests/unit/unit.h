/* What every unit test includes: cmocka, a way to declare a test, and seeded random numbers. */
#ifndef MAYFLY_TESTS_UNIT_H
#define MAYFLY_TESTS_UNIT_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "fixtures.h"

/* The product has a macro of this name. */
#undef fail

void add_test(const char *name, CMUnitTestFunction function);

/* Defines a test and adds it to those that run, so that none can be forgotten. */
#define TEST(name)                                                                                 \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        add_test(#name, name);                                                                     \
    }                                                                                              \
    static void name(void **state __attribute__((unused)))

/* Passes if `text` contains `part`, and shows both if it does not. */
#define assert_says(text, part) assert_string_equal(part_or_whole(text, part), part)
const char *part_or_whole(const char *text, const char *part);

/* Every test starts from the same seed. */
uint64_t random_u64(void);
uint32_t random_below(uint32_t limit);
void random_fill(void *data, size_t size);

#endif
