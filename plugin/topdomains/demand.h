/* How many upstream queries each source has lately wanted in each throttled zone.
 *
 * A budget is one for all workers, so this is too: with a table each, a flood that reaches the
 * workers unevenly would look light to some of them. Only a throttled lookup takes the lock. */
#pragma once

#include <pthread.h>

#include "admission/usage.h"

/* Initialise the lock, and zero the rest. */
struct adtls_demand {
    pthread_mutex_t lock;
    uint64_t now_ns;
    struct adtls_usage usage;
};

/* Counts one lookup, and returns the source's weight in that zone, in lookups.
 * `per_second` is the zone's budget. */
double adtls_demand_add(struct adtls_demand *demand, struct adtls_source source, uint64_t zone_hash,
                        unsigned per_second, uint64_t now_ms);
