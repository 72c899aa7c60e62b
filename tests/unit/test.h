/*
 * Check tests that register themselves, so that none can be left out of its suite. Each file is a
 * suite and each test a case: CK_RUN_CASE=name runs one.
 */
#pragma once

#include <check.h>
#include <string.h>

void test_register(const TTest *test, int repeats);

/* The body runs `repeats` times, with `_i` counting from zero. */
#define TEST_REPEATED(name, repeats)                                 \
    static void name(int _i);                                        \
    __attribute__((constructor)) static void register_##name(void)   \
    {                                                                \
        static const TTest test = {#name, name, __FILE__, __LINE__}; \
        test_register(&test, repeats);                               \
    }                                                                \
    static void name(int _i __attribute__((unused)))

#define TEST(name) TEST_REPEATED(name, 1)

#define assert_contains(text, part) test_assert_contains((text), (part), __FILE__, __LINE__)
void test_assert_contains(const char *text, const char *part, const char *file, int line);
