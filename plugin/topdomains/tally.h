/* One worker's side of TopDomains: what it has counted since its last merge, and its copy
 * of the ledger's verdicts. Only that worker touches it, so a query takes no lock. */
#pragma once

#include "topdomains/ranking.h"
#include "topdomains/watch.h"

#define ADTLS_TALLY_INDEX_SIZE 1024

struct adtls_tallied_zone {
    uint64_t hash;
    unsigned measures;
    unsigned ledger_slot; /* of its budget */
    bool attacked;
    enum adtls_zone_kind kind;
    enum adtls_signing signing;
    bool signing_is_new;
    struct adtls_zone_counts counts;
    struct adtls_name name;
};

struct adtls_tally {
    uint8_t key[16];
    unsigned k;
    bool selective;
    uint64_t ledger_version;

    struct adtls_ranking failures;
    struct adtls_ranking signed_failures; /* only when selective */

    unsigned measures; /* of all zones together */
    unsigned validated;
    uint64_t depths; /* bit n: a zone has n labels, or for bit 63, at least as many */
    unsigned size;
    uint16_t index[ADTLS_TALLY_INDEX_SIZE]; /* by hash: a position in zones[] plus one, or 0 */
    struct adtls_tallied_zone zones[ADTLS_TOPDOMAINS_WATCHED_MAX];
};

/* How a cache miss for `name` ended. The zone is the name's ancestor with `zone_labels`. */
struct adtls_miss {
    const struct adtls_name *name;
    unsigned zone_labels;
    enum adtls_outcome outcome;
    enum adtls_signing signing;
    bool is_sample;
};

void adtls_tally_count(struct adtls_tally *tally, const struct adtls_miss *miss);

/* The deepest watched zone that holds the name and has from `least` to `most` labels, or null. */
struct adtls_tallied_zone *adtls_tally_find(struct adtls_tally *tally,
                                            const struct adtls_name *name, unsigned least,
                                            unsigned most);

/* For the ledger. Adding returns null when the tally is full. */
void adtls_tally_forget_zones(struct adtls_tally *tally);
struct adtls_tallied_zone *adtls_tally_add_zone(struct adtls_tally *tally,
                                                const struct adtls_name *name, uint64_t hash,
                                                unsigned measures);
