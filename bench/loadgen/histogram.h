/* Durations in whole microseconds: 1 µs wide up to 64 µs, and then 32 buckets to each doubling. */
#ifndef LOADGEN_HISTOGRAM_H
#define LOADGEN_HISTOGRAM_H

#include "base.h"

enum {
    HISTOGRAM_STEP_BITS = 5,
    HISTOGRAM_RANGE_BITS = 31, /* 35 minutes, well past the longest deadline */
    HISTOGRAM_BUCKETS = (HISTOGRAM_RANGE_BITS - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS,
};

struct histogram {
    uint64_t count;
    double min_us, max_us, mean_us, squared_deviations;
    uint64_t *buckets; /* allocated with the first sample */
};

void histogram_add(struct histogram *histogram, int64_t duration);
void histogram_merge(struct histogram *histogram, const struct histogram *other);
double histogram_stddev_us(const struct histogram *histogram);
/* A bucket ends where the next begins. */
uint64_t histogram_bucket_start_us(size_t bucket);
void histogram_release(struct histogram *histogram);

#endif
