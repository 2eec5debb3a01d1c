/* Who holds how much of something that is counted, such as a listener's slots. */
#pragma once

#include <stdbool.h>

#include "admission/source.h"

struct adtls_account {
    uint64_t key;
    size_t count;
    struct adtls_account *wider, *next_in_bucket;
};

/* One unit, embedded in whatever holds it. */
struct adtls_claim {
    struct adtls_account *account; /* of its address; NULL for a source that is not counted */
    size_t position;
};

struct adtls_resource {
    size_t capacity, used;
    struct adtls_claim **claims; /* the first `used` of them */
    struct adtls_account *accounts, *free_accounts, **buckets;
    size_t accounts_touched; /* the rest cost no memory yet */
};

bool adtls_resource_init(struct adtls_resource *resource, size_t capacity);
void adtls_resource_clear(struct adtls_resource *resource);

/* There must be a free unit. */
void adtls_resource_take(struct adtls_resource *resource, struct adtls_claim *claim,
                         const struct adtls_source *source);
void adtls_resource_release(struct adtls_resource *resource, struct adtls_claim *claim);

/*
 * A search looks at no more than `most` claims, evenly spaced, so that its cost does not grow with
 * the resource. Returns the nth of them, or NULL past the last. Another `round` gives other claims.
 */
static inline struct adtls_claim *adtls_resource_sample(const struct adtls_resource *resource,
                                                        size_t most, uint64_t round, size_t nth)
{
    size_t stride = resource->used > most ? (resource->used + most - 1) / most : 1;
    size_t position = (size_t)(round % stride) + nth * stride;
    return position < resource->used ? resource->claims[position] : NULL;
}

/* What one source holds at each prefix length. */
struct adtls_holding {
    uint64_t keys[ADTLS_PREFIXES], counts[ADTLS_PREFIXES];
};

struct adtls_holding adtls_holding_of_source(const struct adtls_resource *resource,
                                             const struct adtls_source *source);
/* A claim that is not counted stands alone. */
struct adtls_holding adtls_holding_of_claim(const struct adtls_claim *claim);

static inline uint64_t adtls_holding_weight(const struct adtls_holding *holding)
{
    return adtls_weigh(holding->counts);
}

static inline uint64_t adtls_holding_weight_with_one_more(const struct adtls_holding *holding)
{
    static const uint64_t one[ADTLS_PREFIXES] = {1, 1, 1, 1};
    return adtls_weigh(holding->counts) + adtls_weigh(one);
}

/*
 * Two sources compare as the widest prefixes that tell them apart: strangers as networks, and
 * neighbours as subnets or addresses. Both counts are 0 for one and the same address.
 */
struct adtls_rivalry {
    uint64_t own, other;
};

struct adtls_rivalry adtls_holding_against(const struct adtls_holding *own,
                                           const struct adtls_holding *other);
