/* cmocka with the headers that it needs first, and a seeded generator for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* xorshift64*, from 0 up to but not including `bound`. */
static inline uint64_t random_below(uint64_t bound)
{
    static uint64_t seed = 0x9e3779b97f4a7c15;
    seed ^= seed >> 12;
    seed ^= seed << 25;
    seed ^= seed >> 27;
    return (seed * UINT64_C(0x2545f4914f6cdd1d) >> 16) % bound;
}
