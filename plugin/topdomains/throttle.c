#include "topdomains/throttle.h"

#include <arpa/nameser.h>

#include "base/common.h"

/* A client's wait for an unknown name ends before Unbound would drop the reply as too old
 * (discard-timeout, 1.9 s). */
#define PATIENCE_MS 1500
/* For lookups that began before the throttle, while the request list is crowded. */
#define CROWDED_PATIENCE_MS 200
#define CROWDED_LIST_USAGE 0.5

#define PAID (ADTLS_LOOKUP_COMMON | ADTLS_LOOKUP_RESERVE)

enum {
    TYPE_SVCB = 64,
    TYPE_HTTPS = 65
};

bool adtls_throttle_is_active(const struct adtls_throttle *throttle)
{
    return throttle->tally->measures & ADTLS_MEASURE_THROTTLE;
}

static const struct adtls_tallied_zone *throttled_zone(const struct adtls_throttle *throttle,
                                                       const struct adtls_lookup *lookup)
{
    /* Failing one of the resolver's own lookups could break a delegation or a chain of trust. */
    if (!adtls_throttle_is_active(throttle) || lookup->is_internal)
        return NULL;
    const struct adtls_tallied_zone *zone = adtls_lookup_zone(throttle->tally, lookup);
    return zone && (zone->measures & ADTLS_MEASURE_THROTTLE) ? zone : NULL;
}

/* Each of 65,000 types would miss the cache, so a known name is free only for those in use. */
static bool is_usual_type(uint16_t type)
{
    static const uint16_t usual[] = {
        ns_t_a,   ns_t_aaaa,   TYPE_HTTPS, TYPE_SVCB,  ns_t_mx,    ns_t_txt,
        ns_t_srv, ns_t_ptr,    ns_t_ns,    ns_t_soa,   ns_t_cname, ns_t_caa,
        ns_t_ds,  ns_t_dnskey, ns_t_tlsa,  ns_t_naptr, ns_t_sshfp, ns_t_any,
    };
    for (size_t i = 0; i < ADTLS_LENGTH(usual); i++)
        if (type == usual[i])
            return true;
    return false;
}

static bool is_known(const struct adtls_throttle *throttle, const struct adtls_lookup *lookup,
                     const struct adtls_tallied_zone *zone)
{
    unsigned labels = lookup->name.labels;
    if (lookup->is_prefetch || lookup->was_cached(lookup, labels, lookup->type))
        return true;
    return is_usual_type(lookup->type) &&
           (labels == zone->name.labels ||
            adtls_known_holds(&throttle->tables->known, &lookup->name, throttle->tally->key) ||
            lookup->was_cached(lookup, labels, ns_t_cname) ||
            (lookup->type != ns_t_a && lookup->was_cached(lookup, labels, ns_t_a)));
}

struct claimants {
    const struct adtls_throttle *throttle;
    uint64_t zone_hash, now_ms;
    struct adtls_budget_claim best;
};

/* Every waiting client is charged, and the lightest decides, so that a heavy source cannot spoil
 * a lookup by joining it. */
static void add_claimant(void *context, const struct adtls_address *address, bool is_proven)
{
    struct claimants *claimants = context;
    const struct adtls_throttle *throttle = claimants->throttle;
    struct adtls_budget_claim claim = {.is_exempt = throttle->is_exempt(throttle->context, address),
                                       .is_proven = is_proven};
    if (!claim.is_exempt)
        claim.weight = adtls_demand_add(
            &throttle->tables->demand, adtls_source_of(throttle->tally->key, address, is_proven),
            claimants->zone_hash, throttle->per_second, claimants->now_ms);
    struct adtls_budget_claim *best = &claimants->best;
    if (!best->is_exempt && (best->weight <= 0 || claim.weight < best->weight))
        *best = claim;
}

static struct adtls_budget_claim charge_clients(const struct adtls_throttle *throttle,
                                                const struct adtls_lookup *lookup,
                                                const struct adtls_tallied_zone *zone,
                                                uint64_t now_ms)
{
    struct claimants claimants = {.throttle = throttle, .zone_hash = zone->hash, .now_ms = now_ms};
    lookup->each_client(lookup, add_claimant, &claimants);
    return claimants.best;
}

static enum adtls_grant pay(const struct adtls_throttle *throttle,
                            const struct adtls_lookup *lookup,
                            const struct adtls_tallied_zone *zone, uint64_t now_ms)
{
    struct adtls_budget_claim claim = charge_clients(throttle, lookup, zone, now_ms);
    struct adtls_name_bucket *refused = throttle->tables->refused;
    uint64_t hash = adtls_name_hash(&lookup->name, lookup->name.labels, throttle->tally->key);
    claim.asked_before = adtls_name_set_holds(refused, ADTLS_REFUSED_BUCKETS, hash);
    enum adtls_grant grant = adtls_budget_take(&throttle->budgets[zone->ledger_slot],
                                               throttle->per_second, claim, now_ms);
    if (grant == ADTLS_GRANT_NONE)
        adtls_name_set_add(refused, ADTLS_REFUSED_BUCKETS, hash);
    return grant;
}

enum adtls_throttle_verdict adtls_throttle_judge(const struct adtls_throttle *throttle,
                                                 const struct adtls_lookup *lookup, uint64_t now_ms)
{
    /* Its first try was allowed and counted. */
    if (lookup->is_retry)
        return ADTLS_THROTTLE_ALLOWED;
    if (!(*lookup->flags & ADTLS_LOOKUP_COUNTED))
        *lookup->flags |= ADTLS_LOOKUP_OPEN;
    /* A lookup that awaits the policy can send nothing yet, and is judged again when it can. */
    if ((*lookup->flags & (PAID | ADTLS_LOOKUP_KNOWN)) || lookup->awaits_policy)
        return ADTLS_THROTTLE_ALLOWED;
    const struct adtls_tallied_zone *zone = throttled_zone(throttle, lookup);
    if (!zone)
        return ADTLS_THROTTLE_ALLOWED;
    if (is_known(throttle, lookup, zone)) {
        *lookup->flags |= ADTLS_LOOKUP_KNOWN;
        return ADTLS_THROTTLE_ALLOWED;
    }
    enum adtls_grant grant = pay(throttle, lookup, zone, now_ms);
    if (grant == ADTLS_GRANT_NONE) {
        adtls_lookup_count_refusal(throttle->tally, lookup, zone);
        return ADTLS_THROTTLE_REFUSED;
    }
    *lookup->flags |= ADTLS_LOOKUP_PREPAID |
                      (grant == ADTLS_GRANT_RESERVE ? ADTLS_LOOKUP_RESERVE : ADTLS_LOOKUP_COMMON) |
                      (grant == ADTLS_GRANT_COMMON ? ADTLS_LOOKUP_SAMPLE : 0);
    *lookup->paid_zone_labels = zone->name.labels;
    return grant == ADTLS_GRANT_PREFERRED ? ADTLS_THROTTLE_PREFERRED : ADTLS_THROTTLE_ALLOWED;
}

void adtls_throttle_charge(const struct adtls_throttle *throttle, const struct adtls_lookup *lookup,
                           uint64_t now_ms)
{
    unsigned flags = *lookup->flags;
    *lookup->flags &= ~ADTLS_LOOKUP_PREPAID;
    if (!(flags & PAID) || (flags & ADTLS_LOOKUP_PREPAID))
        return;
    const struct adtls_tallied_zone *zone = throttled_zone(throttle, lookup);
    if (zone)
        adtls_budget_charge(&throttle->budgets[zone->ledger_slot], throttle->per_second,
                            flags & ADTLS_LOOKUP_RESERVE ? ADTLS_GRANT_RESERVE : ADTLS_GRANT_COMMON,
                            charge_clients(throttle, lookup, zone, now_ms), now_ms);
}

void adtls_throttle_learn(const struct adtls_throttle *throttle, const struct adtls_lookup *lookup,
                          const struct adtls_response *response)
{
    if (adtls_lookup_count_response(throttle->tally, lookup, response))
        adtls_known_add(&throttle->tables->known, &lookup->name, throttle->tally->key);
}

bool adtls_throttle_is_overdue(const struct adtls_throttle *throttle,
                               const struct adtls_lookup *lookup, int64_t waited_ms,
                               double list_usage)
{
    unsigned flags = *lookup->flags;
    bool hurry = list_usage > CROWDED_LIST_USAGE && !(flags & PAID);
    if (!(flags & (ADTLS_LOOKUP_OPEN | ADTLS_LOOKUP_COUNTED)) || (flags & ADTLS_LOOKUP_KNOWN) ||
        waited_ms < (hurry ? CROWDED_PATIENCE_MS : PATIENCE_MS))
        return false;
    const struct adtls_tallied_zone *zone = throttled_zone(throttle, lookup);
    return zone && !is_known(throttle, lookup, zone);
}
