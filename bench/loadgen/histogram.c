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

void histogram_merge(struct histogram *histogram, const struct histogram *other)
{
    if (other->count == 0)
        return;
    if (!histogram->buckets) {
        histogram->buckets = must(calloc(HISTOGRAM_BUCKETS, sizeof *histogram->buckets));
        histogram->min_us = other->min_us;
    }
    for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        histogram->buckets[bucket] += other->buckets[bucket];
    histogram->min_us = fmin(histogram->min_us, other->min_us);
    histogram->max_us = fmax(histogram->max_us, other->max_us);

    /* Chan's formula: the distance between the two means adds to the deviation. */
    double distance = other->mean_us - histogram->mean_us;
    double weight = (double)other->count / (double)(histogram->count + other->count);
    histogram->squared_deviations +=
        other->squared_deviations + distance * distance * weight * (double)histogram->count;
    histogram->mean_us += distance * weight;
    histogram->count += other->count;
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
