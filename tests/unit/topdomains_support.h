/* Names and seeded random numbers for the tests of plugin/topdomains. */
#pragma once

#include "unit.h"

#include "topdomains/name.h"

#include <stdio.h>
#include <string.h>

/* SplitMix64. */
static inline uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

/* From labels that each end in a dot. The empty text is the root. */
static inline struct adtls_name name_of(const char *text)
{
    uint8_t wire[ADTLS_NAME_WIRE_MAX] = {0};
    size_t size = 0;
    for (const char *dot; (dot = strchr(text, '.')) != NULL; text = dot + 1) {
        wire[size++] = (uint8_t)(dot - text);
        while (text < dot)
            wire[size++] = (uint8_t)*text++;
    }
    struct adtls_name name;
    assert_true(adtls_name_from_wire(&name, wire, sizeof wire));
    return name;
}

static inline struct adtls_name numbered_zone(unsigned number)
{
    char text[32];
    snprintf(text, sizeof text, "z%u.test.", number);
    return name_of(text);
}
