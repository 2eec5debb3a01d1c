#include "topdomains/demand.h"

#include "base/clock.h"

/* Usage is kept as time. At this price it holds 40 million lookups, and fractions of one. */
#define LOOKUP_NS 100000
/* A steady rate adds up to about this many seconds' worth of usage. */
#define REMEMBERED_SECONDS 3
/* The widest prefix adds only a little weight. A flood can be any multiple of the budget, and would
 * otherwise make the networks next to it heavier than a source that spends the whole budget. */
#define REGION_MOST_NS (UINT64_C(512) * LOOKUP_NS)

static double weigh(uint64_t use[ADTLS_PREFIXES], unsigned per_second)
{
    if (use[ADTLS_REGION] > REGION_MOST_NS)
        use[ADTLS_REGION] = REGION_MOST_NS;
    uint64_t weight_ns = adtls_weigh(use) / ADTLS_WEIGHT_SCALE;
    /* Up to the whole budget a network is one party, or it could take all of it and still look
     * light by using many addresses. Above that, a flooding address outweighs its neighbours. */
    uint64_t budget_ns = (uint64_t)per_second * REMEMBERED_SECONDS * LOOKUP_NS;
    uint64_t network_ns = use[ADTLS_NETWORK] < budget_ns ? use[ADTLS_NETWORK] : budget_ns;
    return (double)(weight_ns > network_ns ? weight_ns : network_ns) / LOOKUP_NS;
}

double adtls_demand_add(struct adtls_demand *demand, struct adtls_source source, uint64_t zone_hash,
                        unsigned per_second, uint64_t now_ms)
{
    for (size_t i = 0; i < ADTLS_PREFIXES; i++)
        source.keys[i] ^= zone_hash;
    uint64_t now_ns = now_ms * ADTLS_MILLISECOND;
    pthread_mutex_lock(&demand->lock);
    /* Workers' clocks differ a little, and usage would halve again if time went back. */
    if (now_ns > demand->now_ns)
        demand->now_ns = now_ns;
    adtls_usage_charge(&demand->usage, &source, LOOKUP_NS, demand->now_ns);
    uint64_t use[ADTLS_PREFIXES];
    for (size_t i = 0; i < ADTLS_PREFIXES; i++)
        use[i] = adtls_usage_ns(&demand->usage, source.keys[i], demand->now_ns);
    pthread_mutex_unlock(&demand->lock);
    return weigh(use, per_second);
}
