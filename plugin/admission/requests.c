#include "admission/requests.h"

#include "base/clock.h"

#define CENSUS_LASTS_NS (50 * ADTLS_MILLISECOND)
/* A source with a large part of the list shows up in a sample this small. */
#define GLANCE_SIZE 32

bool adtls_census_init(struct adtls_census *census)
{
    census->taken_ns = 0;
    return adtls_resource_init(&census->resource, ADTLS_CENSUS_SIZE);
}

bool adtls_census_is_stale(const struct adtls_census *census, uint64_t now_ns)
{
    return !census->taken_ns || adtls_elapsed(census->taken_ns, now_ns) >= CENSUS_LASTS_NS;
}

size_t adtls_census_begin(struct adtls_census *census, size_t size, uint64_t now_ns)
{
    struct adtls_resource *resource = &census->resource;
    while (resource->used > 0)
        adtls_resource_release(resource, &census->claims[resource->used - 1]);
    census->taken_ns = now_ns;
    /* Odd, as a list that two sources fill alternately would otherwise show only one. */
    return (size + ADTLS_CENSUS_SIZE - 1) / ADTLS_CENSUS_SIZE | 1;
}

void adtls_census_add(struct adtls_census *census, const struct adtls_source *source)
{
    struct adtls_resource *resource = &census->resource;
    if (resource->used < resource->capacity)
        adtls_resource_take(resource, &census->claims[resource->used], source);
}

static bool is_a_large_part(const struct adtls_census *census, uint64_t count)
{
    return count >= 2 && count > census->resource.used / 8;
}

/* The margins keep the noise of the census from setting like sources against each other. */
static bool gives_way(const struct adtls_census *census, const struct adtls_holding *holder,
                      const struct adtls_holding *newcomer)
{
    struct adtls_rivalry counts = adtls_holding_against(holder, newcomer);
    return is_a_large_part(census, counts.own) && 2 * counts.own >= counts.other &&
           (counts.own > 4 * counts.other ||
            adtls_holding_weight(holder) > 2 * adtls_holding_weight_with_one_more(newcomer));
}

bool adtls_census_gives_way(const struct adtls_census *census, const struct adtls_source *holder,
                            const struct adtls_source *newcomer)
{
    struct adtls_holding own = adtls_holding_of_source(&census->resource, holder);
    struct adtls_holding other = adtls_holding_of_source(&census->resource, newcomer);
    return gives_way(census, &own, &other);
}

bool adtls_census_anyone_gives_way(const struct adtls_census *census,
                                   const struct adtls_source *newcomer)
{
    struct adtls_holding other = adtls_holding_of_source(&census->resource, newcomer);
    const struct adtls_claim *claim;
    for (size_t i = 0;
         (claim = adtls_resource_sample(&census->resource, GLANCE_SIZE - 1, census->taken_ns, i));
         i++) {
        struct adtls_holding own = adtls_holding_of_claim(claim);
        if (gives_way(census, &own, &other))
            return true;
    }
    return false;
}

bool adtls_census_may_jostle(const struct adtls_census *census, const struct adtls_source *holder,
                             const struct adtls_source *newcomer)
{
    struct adtls_holding own = adtls_holding_of_source(&census->resource, newcomer);
    struct adtls_holding other = adtls_holding_of_source(&census->resource, holder);
    struct adtls_rivalry counts = adtls_holding_against(&own, &other);
    return !is_a_large_part(census, counts.own) || counts.own <= counts.other;
}
