/* TopDomains(k) of Cochavi and Einziger: a count-min sketch, and a heap of the k heaviest zones.
 * A zeroed ranking is empty. It belongs to one thread at a time. */
#pragma once

#include "topdomains/policy.h"
#include "topdomains/sketch.h"

struct adtls_ranked_zone {
    struct adtls_name name;
    enum adtls_signing signing;
};

struct adtls_rank {
    uint64_t hash;
    uint32_t count;
    uint32_t slot; /* in zones[], whose names are too large to move about */
};

struct adtls_ranking {
    struct adtls_sketch sketch;
    unsigned size;
    struct adtls_rank heap[ADTLS_TOPDOMAINS_K_MAX]; /* the lightest first */
    bool slot_taken[ADTLS_TOPDOMAINS_K_MAX];
    struct adtls_ranked_zone zones[ADTLS_TOPDOMAINS_K_MAX];
};

/* Counts one failure of the zone with that hash, and returns its estimate. */
uint32_t adtls_ranking_add(struct adtls_ranking *ranking, unsigned k, uint64_t hash,
                           const struct adtls_name *zone, enum adtls_signing signing);

/* Moves the counts of `from`, which must use the same hash key, into `into`. */
void adtls_ranking_drain(struct adtls_ranking *into, struct adtls_ranking *from, unsigned k);

/* Keeps at most k zones, and none with a count under `threshold`. */
void adtls_ranking_prune(struct adtls_ranking *ranking, unsigned k, uint32_t threshold);

void adtls_ranking_halve(struct adtls_ranking *ranking);
void adtls_ranking_clear(struct adtls_ranking *ranking);
bool adtls_ranking_holds(const struct adtls_ranking *ranking, uint64_t hash);
