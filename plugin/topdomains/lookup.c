#include "topdomains/lookup.h"

struct adtls_tallied_zone *adtls_lookup_zone(struct adtls_tally *tally,
                                             const struct adtls_lookup *lookup)
{
    return adtls_tally_find(tally, &lookup->name, lookup->delegation_labels, lookup->name.labels);
}

/* A forwarder that fails names no zone. Take the closest one that the cache knows, or else the
 * name's parent. */
static unsigned zone_behind_forwarder(const struct adtls_lookup *lookup)
{
    unsigned forward_labels = lookup->delegation_labels;
    if (lookup->name.labels <= forward_labels + 1)
        return forward_labels;
    unsigned parent_labels = lookup->name.labels - 1U;
    for (unsigned labels = parent_labels; labels >= forward_labels && labels > 1; labels--)
        if (lookup->was_cached(lookup, labels, ADTLS_TYPE_NEGATIVE_SOA))
            return labels;
    return forward_labels > 1 ? forward_labels : parent_labels;
}

/* The labels of the zone to blame for a failure that carries no SOA record. */
static unsigned failing_zone(struct adtls_tally *tally, const struct adtls_lookup *lookup)
{
    const struct adtls_tallied_zone *zone = adtls_lookup_zone(tally, lookup);
    if (!lookup->is_forwarded)
        return zone ? zone->name.labels : lookup->delegation_labels;
    if (zone && zone->kind != ADTLS_ZONE_REGISTRY)
        return zone->name.labels;
    return zone_behind_forwarder(lookup);
}

static void mark_counted(const struct adtls_lookup *lookup)
{
    *lookup->flags = (*lookup->flags & ~ADTLS_LOOKUP_OPEN) | ADTLS_LOOKUP_COUNTED;
}

static void count(struct adtls_tally *tally, const struct adtls_lookup *lookup,
                  unsigned zone_labels, enum adtls_outcome outcome, enum adtls_signing signing)
{
    if (!(*lookup->flags & ADTLS_LOOKUP_OPEN))
        return;
    mark_counted(lookup);
    bool is_sample =
        (*lookup->flags & ADTLS_LOOKUP_SAMPLE) && zone_labels == *lookup->paid_zone_labels;
    adtls_tally_count(
        tally, &(struct adtls_miss){&lookup->name, zone_labels, outcome, signing, is_sample});
}

static void count_answer(struct adtls_tally *tally, const struct adtls_lookup *lookup,
                         unsigned most_labels)
{
    const struct adtls_tallied_zone *zone =
        adtls_tally_find(tally, &lookup->name, lookup->delegation_labels, most_labels);
    if (zone)
        count(tally, lookup, zone->name.labels, ADTLS_OUTCOME_ANSWERED, ADTLS_SIGNING_UNKNOWN);
    mark_counted(lookup);
}

static void count_negative(struct adtls_tally *tally, const struct adtls_lookup *lookup,
                           const struct adtls_denial *denial)
{
    bool names_zone = denial->has_soa && denial->zone_labels >= lookup->delegation_labels;
    count(tally, lookup, names_zone ? denial->zone_labels : failing_zone(tally, lookup),
          ADTLS_OUTCOME_FAILED, denial->signing);
}

/* A referral is the parent's answer. The child zone's outcome is counted separately. */
static void count_referral(struct adtls_tally *tally, const struct adtls_lookup *lookup,
                           unsigned child_labels)
{
    if (child_labels > 0)
        count_answer(tally, lookup, child_labels - 1);
    *lookup->flags &= ~(ADTLS_LOOKUP_OPEN | ADTLS_LOOKUP_COUNTED);
}

static bool is_attacked(struct adtls_tally *tally, const struct adtls_lookup *lookup)
{
    const struct adtls_tallied_zone *zone = adtls_lookup_zone(tally, lookup);
    return zone && zone->attacked;
}

bool adtls_lookup_count_response(struct adtls_tally *tally, const struct adtls_lookup *lookup,
                                 const struct adtls_response *response)
{
    switch (response->kind) {
    case ADTLS_RESPONSE_REFERRAL:
        count_referral(tally, lookup, response->child_labels);
        return false;
    case ADTLS_RESPONSE_NAME_ERROR:
        count_negative(tally, lookup, &response->denial);
        return false;
    case ADTLS_RESPONSE_NO_DATA:
        if (!response->is_for_name || !response->is_for_type)
            return false;
        count_negative(tally, lookup, &response->denial);
        /* Some servers give this answer for every name, so during an attack it proves nothing. */
        return !is_attacked(tally, lookup);
    default:
        if (!response->is_for_name)
            return false;
        count_answer(tally, lookup, lookup->name.labels);
        if (response->kind == ADTLS_RESPONSE_ALIAS)
            *lookup->flags = 0;
        return true;
    }
}

void adtls_lookup_count_failure(struct adtls_tally *tally, const struct adtls_lookup *lookup)
{
    if (*lookup->flags & ADTLS_LOOKUP_OPEN)
        count(tally, lookup, failing_zone(tally, lookup), ADTLS_OUTCOME_FAILED,
              ADTLS_SIGNING_UNKNOWN);
}

void adtls_lookup_count_refusal(struct adtls_tally *tally, const struct adtls_lookup *lookup,
                                const struct adtls_tallied_zone *zone)
{
    count(tally, lookup, zone->name.labels, ADTLS_OUTCOME_REFUSED, ADTLS_SIGNING_UNKNOWN);
}
