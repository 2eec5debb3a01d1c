/* The three TLS 1.3 suites of the ladder, and the choice between them. */
#pragma once

#include "base/common.h"
#include "base/cursor.h"
#include "include/level.h"

enum adtls_suite {
    ADTLS_AES256,
    ADTLS_CHACHA20,
    ADTLS_AES128,
    ADTLS_SUITES,
    ADTLS_OTHER_SUITE = ADTLS_SUITES,
};

struct adtls_suite_facts {
    uint16_t id;
    size_t hash_size;
    const char *name;
    const char *cipher; /* the libraries' name for the AEAD alone */
};

extern const struct adtls_suite_facts adtls_suites[ADTLS_SUITES];

/* Best first. An empty order stands for the level's own. */
struct adtls_suite_order {
    size_t count;
    enum adtls_suite suites[ADTLS_SUITES];
};

/* Nanoseconds to seal one record; 0 where unknown. */
struct adtls_suite_costs {
    uint64_t ns[ADTLS_SUITES];
};

#define ADTLS_MEASURED_RECORD_SIZE 532

/* `allowed` has bit (1 << suite) for each suite. */
static inline bool adtls_suites_leave_a_choice(unsigned allowed)
{
    return (allowed & (allowed - 1)) != 0;
}

enum adtls_suite adtls_suite_of(uint16_t id);
bool adtls_suite_order_parse(const char *text, struct adtls_suite_order *order,
                             struct adtls_error *error);

/* All three suites: the configured ones, and then the rest in the level's own order. */
struct adtls_suite_order adtls_suite_order_for(enum adtls_level level,
                                               const struct adtls_suite_order *configured,
                                               const struct adtls_suite_costs *costs);

/*
 * `usable` has bit (1 << suite) for each suite that both the operator and the client allow.
 * One that keeps a ticket with this hash size usable comes first. ADTLS_OTHER_SUITE if none is
 * left.
 */
enum adtls_suite adtls_suite_choose(const struct adtls_suite_order *order, unsigned usable,
                                    size_t ticket_hash_size);

/* A suite in the last two bits of a random byte. */
static inline void adtls_mark_suite(uint8_t *byte, enum adtls_suite suite)
{
    *byte = (uint8_t)((*byte & ~3U) | (suite == ADTLS_OTHER_SUITE ? 0 : suite + 1));
}

static inline enum adtls_suite adtls_marked_suite(uint8_t byte)
{
    return byte & 3 ? (enum adtls_suite)((byte & 3) - 1) : ADTLS_OTHER_SUITE;
}
