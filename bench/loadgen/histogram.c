#include "histogram.h"

#include <math.h>
#include <stdlib.h>

enum {
    STEPS = 1 << HISTOGRAM_STEP_BITS
};

static size_t bucket_of(uint64_t microseconds)
{
    if (microseconds < STEPS)
        return microseconds;
    if (microseconds >> HISTOGRAM_RANGE_BITS)
        return HISTOGRAM_BUCKETS - 1;
    int shift = 63 - __builtin_clzll(microseconds) - HISTOGRAM_STEP_BITS;
    return (size_t)shift * STEPS + (microseconds >> shift);
}

uint64_t histogram_bucket_start_us(size_t bucket)
{
    return bucket < STEPS ? bucket : (uint64_t)(STEPS + bucket % STEPS) << (bucket / STEPS - 1);
}

void histogram_add(struct histogram *histogram, int64_t duration)
{
    double value = (double)duration / (double)MICROSECOND;
    if (!histogram->buckets) {
        histogram->buckets = must(calloc(HISTOGRAM_BUCKETS, sizeof *histogram->buckets));
        histogram->min_us = value;
    }
    histogram->buckets[bucket_of((uint64_t)(duration / MICROSECOND))]++;
    if (value < histogram->min_us)
        histogram->min_us = value;
    if (value > histogram->max_us)
        histogram->max_us = value;

    /* Welford's method, since a plain sum of squares loses a small deviation. */
    double distance = value - histogram->mean_us;
    histogram->mean_us += distance / (double)++histogram->count;
    histogram->squared_deviations += distance * (value - histogram->mean_us);
}

double histogram_stddev_us(const struct histogram *histogram)
{
    if (histogram->count < 2)
        return 0;
    return sqrt(histogram->squared_deviations / (double)(histogram->count - 1));
}

void histogram_release(struct histogram *histogram)
{
    free(histogram->buckets);
    *histogram = (struct histogram){0};
}
