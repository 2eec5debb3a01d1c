/* The histograms' names in each output, and what can be read from one. */
#pragma once

#include <stdbool.h>

#include "include/snapshot.h"

struct adtls_histogram_names {
    const char *name;  /* in JSON, and of the metric */
    const char *title; /* of the row */
    const char *help;
};

extern const struct adtls_histogram_names adtls_histogram_names[ADTLS_HISTOGRAMS];

/* False for a daemon that is older than this histogram. */
bool adtls_snapshot_has_histogram(const struct adtls_snapshot *snapshot,
                                  enum adtls_histogram_kind kind);

/* The times in this bucket and all before it. */
uint64_t adtls_histogram_up_to(const struct adtls_histogram *histogram, size_t bucket);
/* The first bucket by which this share of the times is reached. */
size_t adtls_histogram_reaching(const struct adtls_histogram *histogram, double share);

static inline uint64_t adtls_histogram_count(const struct adtls_histogram *histogram)
{
    return adtls_histogram_up_to(histogram, ADTLS_BOUNDS);
}
