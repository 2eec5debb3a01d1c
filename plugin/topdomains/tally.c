#include "topdomains/tally.h"

#include <string.h>

/* This many failures of a signed zone between two merges mark the start of a flood. The worker
 * then selects the zone at once, since until the next merge the whole flood would go upstream. */
#define SUDDEN_FAILURES 64

_Static_assert(ADTLS_TALLY_INDEX_SIZE > 2 * ADTLS_TOPDOMAINS_WATCHED_MAX,
               "probing needs free places");

static uint64_t depth_bit(unsigned labels)
{
    return UINT64_C(1) << (labels < 63 ? labels : 63);
}

static uint16_t *index_place(struct adtls_tally *tally, uint64_t hash)
{
    size_t at = hash % ADTLS_TALLY_INDEX_SIZE;
    while (tally->index[at] != 0 && tally->zones[tally->index[at] - 1].hash != hash)
        at = (at + 1) % ADTLS_TALLY_INDEX_SIZE;
    return &tally->index[at];
}

static struct adtls_tallied_zone *find_by_hash(struct adtls_tally *tally, uint64_t hash)
{
    uint16_t position = *index_place(tally, hash);
    return position != 0 ? &tally->zones[position - 1] : NULL;
}

struct adtls_tallied_zone *adtls_tally_find(struct adtls_tally *tally,
                                            const struct adtls_name *name, unsigned least,
                                            unsigned most)
{
    for (unsigned labels = (most < name->labels ? most : name->labels) + 1; labels-- > least;) {
        if (!(tally->depths & depth_bit(labels)))
            continue;
        struct adtls_tallied_zone *zone =
            find_by_hash(tally, adtls_name_hash(name, labels, tally->key));
        if (zone && adtls_name_is_within(name, &zone->name))
            return zone;
    }
    return NULL;
}

void adtls_tally_forget_zones(struct adtls_tally *tally)
{
    memset(tally->index, 0, sizeof tally->index);
    tally->size = tally->measures = tally->validated = 0;
    tally->depths = 0;
}

static void take_measures(struct adtls_tally *tally, struct adtls_tallied_zone *zone,
                          unsigned measures)
{
    zone->measures |= measures;
    tally->measures |= measures;
    tally->validated += (measures & ADTLS_MEASURE_VALIDATE) != 0;
}

struct adtls_tallied_zone *adtls_tally_add_zone(struct adtls_tally *tally,
                                                const struct adtls_name *name, uint64_t hash,
                                                unsigned measures)
{
    if (tally->size == ADTLS_TOPDOMAINS_WATCHED_MAX)
        return NULL;
    uint16_t *place = index_place(tally, hash);
    struct adtls_tallied_zone *zone = &tally->zones[tally->size++];
    *place = (uint16_t)tally->size;
    *zone = (struct adtls_tallied_zone){
        .hash = hash, .kind = name->labels <= 1 ? ADTLS_ZONE_REGISTRY : ADTLS_ZONE_ORDINARY};
    adtls_name_ancestor(&zone->name, name, name->labels);
    tally->depths |= depth_bit(name->labels);
    take_measures(tally, zone, measures);
    return zone;
}

static void select_early(struct adtls_tally *tally, const struct adtls_name *name, uint64_t hash)
{
    if (tally->validated >= tally->k)
        return;
    struct adtls_tallied_zone *zone = find_by_hash(tally, hash);
    if (!zone)
        adtls_tally_add_zone(tally, name, hash, ADTLS_MEASURE_VALIDATE);
    else if (!(zone->measures & ADTLS_MEASURE_VALIDATE))
        take_measures(tally, zone, ADTLS_MEASURE_VALIDATE);
    else
        return;
    tally->ledger_version = 0; /* so that the next merge replaces this guess */
}

static void count_exactly(struct adtls_tallied_zone *zone, const struct adtls_miss *miss)
{
    zone->counts.outcomes[miss->outcome]++;
    zone->counts.samples += miss->is_sample;
    zone->counts.failed_samples += miss->is_sample && miss->outcome != ADTLS_OUTCOME_ANSWERED;
    if (miss->signing != ADTLS_SIGNING_UNKNOWN) {
        zone->signing = miss->signing;
        zone->signing_is_new = true;
    }
}

void adtls_tally_count(struct adtls_tally *tally, const struct adtls_miss *miss)
{
    uint64_t hash = adtls_name_hash(miss->name, miss->zone_labels, tally->key);
    enum adtls_signing signing = miss->signing;
    uint16_t position = *index_place(tally, hash);
    if (position != 0) {
        count_exactly(&tally->zones[position - 1], miss);
        signing = tally->zones[position - 1].signing;
    }
    if (miss->outcome == ADTLS_OUTCOME_ANSWERED)
        return;

    struct adtls_name name;
    adtls_name_ancestor(&name, miss->name, miss->zone_labels);
    adtls_ranking_add(&tally->failures, tally->k, hash, &name, signing);
    if (tally->selective && adtls_signing_is_signed(signing) &&
        adtls_ranking_add(&tally->signed_failures, tally->k, hash, &name, signing) >=
            SUDDEN_FAILURES)
        select_early(tally, &name, hash);
}
