#include "monitor/window.h"

void adtls_window_add(struct adtls_window *window, uint64_t span_ns, double share)
{
    size_t at = window->added++ % ADTLS_WINDOW_SAMPLES;
    window->samples[at].span_ns = span_ns;
    window->samples[at].share = share;
}

double adtls_window_average(const struct adtls_window *window, uint64_t length_ns)
{
    size_t kept = window->added < ADTLS_WINDOW_SAMPLES ? window->added : ADTLS_WINDOW_SAMPLES;
    uint64_t left_ns = length_ns;
    double busy_ns = 0;
    for (size_t age = 1; age <= kept && left_ns > 0; age++) {
        size_t at = (window->added - age) % ADTLS_WINDOW_SAMPLES;
        uint64_t span_ns = window->samples[at].span_ns;
        if (span_ns > left_ns)
            span_ns = left_ns;
        busy_ns += window->samples[at].share * (double)span_ns;
        left_ns -= span_ns;
    }
    return length_ns ? busy_ns / (double)length_ns : 0;
}
