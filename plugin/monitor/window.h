/* A moving average of busy time, over samples that may come at uneven intervals. */
#pragma once

#include "include/shared.h"

#define ADTLS_WINDOW_SAMPLES                                                                       \
    (ADTLS_MAX_WINDOW_SECONDS * UINT64_C(1000000000) / ADTLS_SAMPLE_INTERVAL_NS + 2)

struct adtls_window {
    size_t added;
    struct {
        uint64_t span_ns;
        double share;
    } samples[ADTLS_WINDOW_SAMPLES];
};

void adtls_window_add(struct adtls_window *window, uint64_t span_ns, double share);
/* The time before the first sample counts as idle, so a busy start-up is no overload. */
double adtls_window_average(const struct adtls_window *window, uint64_t length_ns);
