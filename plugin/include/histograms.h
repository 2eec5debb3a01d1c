/* Distributions of times. The bounds are part of the layout, and cannot change within a version. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The position is part of the layout, so a new one goes at the end. */
enum adtls_histogram_kind {
    ADTLS_HANDSHAKE_WAIT,
    ADTLS_ANSWER_TIME,
    ADTLS_HISTOGRAMS,
};

#define ADTLS_HISTOGRAM_ROOM 4
_Static_assert(ADTLS_HISTOGRAMS <= ADTLS_HISTOGRAM_ROOM, "the layout needs a new version");

/* One more bucket follows these, for all that is longer. */
#define ADTLS_BOUNDS 16
#define ADTLS_BUCKETS (ADTLS_BOUNDS + 1)

struct adtls_histogram {
    uint64_t sum_us;                 /* nanoseconds would wrap within weeks on a busy resolver */
    uint64_t buckets[ADTLS_BUCKETS]; /* each time is in exactly one */
};

/* The longest time that a bucket below ADTLS_BOUNDS holds. */
static inline uint64_t adtls_bound_us(size_t bucket)
{
    static const uint32_t bounds[ADTLS_BOUNDS] = {
        100,   250,    500,    1000,   2500,    5000,    10000,   25000,
        50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000};
    return bounds[bucket];
}

static inline size_t adtls_bucket_of(uint64_t microseconds)
{
    size_t bucket = 0;
    while (bucket < ADTLS_BOUNDS && microseconds > adtls_bound_us(bucket))
        bucket++;
    return bucket;
}
