/* How much time each source has used lately. A table belongs to one thread, and starts zeroed. */
#pragma once

#include "admission/source.h"

#define ADTLS_USAGE_SETS 4096
#define ADTLS_USAGE_WAYS 4

/* An entry belongs to one prefix, so a light source never inherits a stranger's usage. */
struct adtls_usage {
    struct adtls_usage_entry {
        uint64_t key;
        uint32_t microseconds, epoch;
    } sets[ADTLS_USAGE_SETS][ADTLS_USAGE_WAYS];
};

/* A negative amount is a refund. Usage halves every two seconds. */
void adtls_usage_charge(struct adtls_usage *usage, const struct adtls_source *source,
                        int64_t cost_ns, uint64_t now_ns);
/* What is left of a charge from that time. */
uint64_t adtls_usage_faded(uint64_t cost_ns, uint64_t charged_ns, uint64_t now_ns);
uint64_t adtls_usage_ns(const struct adtls_usage *usage, uint64_t key, uint64_t now_ns);
/* In nanoseconds, over all of the source's prefixes. 0 for a source that is never charged. */
uint64_t adtls_usage_weight(const struct adtls_usage *usage, const struct adtls_source *source,
                            uint64_t now_ns);
