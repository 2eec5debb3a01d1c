#include "stat/histograms.h"

const struct adtls_histogram_names adtls_histogram_names[ADTLS_HISTOGRAMS] = {
    [ADTLS_HANDSHAKE_WAIT] = {"handshake_wait_seconds", "hello wait",
                              "from a whole hello to the start of its handshake"},
    [ADTLS_ANSWER_TIME] = {"answer_seconds", "answer time",
                           "from a worker taking up a query to handing over its answer"},
};

bool adtls_snapshot_has_histogram(const struct adtls_snapshot *snapshot,
                                  enum adtls_histogram_kind kind)
{
    return snapshot->size >=
           offsetof(struct adtls_snapshot, histograms) + (kind + 1) * sizeof *snapshot->histograms;
}

uint64_t adtls_histogram_up_to(const struct adtls_histogram *histogram, size_t bucket)
{
    uint64_t count = 0;
    for (size_t i = 0; i <= bucket; i++)
        count += histogram->buckets[i];
    return count;
}

size_t adtls_histogram_reaching(const struct adtls_histogram *histogram, double share)
{
    double wanted = share * (double)adtls_histogram_count(histogram);
    size_t bucket = 0;
    while (bucket < ADTLS_BOUNDS && (double)adtls_histogram_up_to(histogram, bucket) < wanted)
        bucket++;
    return bucket;
}
