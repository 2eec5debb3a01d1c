/* Which NSEC record is likely to cover a name. This flat index is quicker to search than Unbound's
 * tree, and only a hint: the record must still be fetched from the cache, and checked. */
#pragma once

#include "zones/name.h"

#define ADTLS_GAPS_BITS 13
#define ADTLS_GAPS_MAX (1U << ADTLS_GAPS_BITS)
#define ADTLS_GAP_OWNER_MAX 64

/* Zeroed when empty. */
struct adtls_gaps {
    unsigned count;
    /* Sorted. From the top: some of the zone's hash, the start of the label below the zone, and
     * a place in owners[]. */
    uint64_t entries[ADTLS_GAPS_MAX];
    uint8_t owners[ADTLS_GAPS_MAX][ADTLS_GAP_OWNER_MAX];
};

struct adtls_gap_zone {
    uint64_t hash;
    unsigned labels;
};

/* Replaces an owner that starts alike, and leaves out a long one. A full index starts afresh. */
void adtls_gaps_add(struct adtls_gaps *gaps, struct adtls_gap_zone zone,
                    const struct adtls_name *owner);

/* The last owner that does not sort after the name, as far as their starts tell. */
bool adtls_gaps_guess(const struct adtls_gaps *gaps, struct adtls_gap_zone zone,
                      const struct adtls_name *name, struct adtls_name *owner);
