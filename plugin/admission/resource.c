#include "admission/resource.h"

#include <assert.h>
#include <stdlib.h>

bool adtls_resource_init(struct adtls_resource *resource, size_t capacity)
{
    *resource = (struct adtls_resource){
        .capacity = capacity,
        .claims = reallocarray(NULL, capacity, sizeof(struct adtls_claim *)),
        .accounts = reallocarray(NULL, capacity, ADTLS_PREFIXES * sizeof(struct adtls_account)),
        .buckets = calloc(capacity, sizeof(struct adtls_account *)),
    };
    if (resource->claims && resource->accounts && resource->buckets)
        return true;
    adtls_resource_clear(resource);
    return false;
}

void adtls_resource_clear(struct adtls_resource *resource)
{
    free(resource->claims);
    free(resource->accounts);
    free(resource->buckets);
    *resource = (struct adtls_resource){0};
}

static struct adtls_account **place_of(const struct adtls_resource *resource, uint64_t key)
{
    struct adtls_account **place = &resource->buckets[key % resource->capacity];
    while (*place && (*place)->key != key)
        place = &(*place)->next_in_bucket;
    return place;
}

static struct adtls_account *open_account(struct adtls_resource *resource, uint64_t key,
                                          struct adtls_account *wider)
{
    struct adtls_account **place = place_of(resource, key), *account = *place;
    if (account)
        return account;
    if ((account = resource->free_accounts))
        resource->free_accounts = account->next_in_bucket;
    else
        account = &resource->accounts[resource->accounts_touched++];
    *account = (struct adtls_account){.key = key, .wider = wider};
    return *place = account;
}

void adtls_resource_take(struct adtls_resource *resource, struct adtls_claim *claim,
                         const struct adtls_source *source)
{
    assert(resource->used < resource->capacity);
    *claim = (struct adtls_claim){.position = resource->used};
    resource->claims[resource->used++] = claim;
    for (size_t i = ADTLS_PREFIXES; i-- > 0 && source->keys[i];)
        claim->account = open_account(resource, source->keys[i], claim->account);
    for (struct adtls_account *account = claim->account; account; account = account->wider)
        account->count++;
}

void adtls_resource_release(struct adtls_resource *resource, struct adtls_claim *claim)
{
    assert(claim->position < resource->used && resource->claims[claim->position] == claim);
    struct adtls_claim *last = resource->claims[--resource->used];
    resource->claims[claim->position] = last;
    last->position = claim->position;
    for (struct adtls_account *account = claim->account; account; account = account->wider) {
        if (--account->count > 0)
            continue;
        *place_of(resource, account->key) = account->next_in_bucket;
        account->next_in_bucket = resource->free_accounts;
        resource->free_accounts = account;
    }
    claim->account = NULL;
}

struct adtls_holding adtls_holding_of_source(const struct adtls_resource *resource,
                                             const struct adtls_source *source)
{
    struct adtls_holding holding = {0};
    for (size_t i = 0; i < ADTLS_PREFIXES && source->keys[i]; i++) {
        const struct adtls_account *account = *place_of(resource, source->keys[i]);
        holding.keys[i] = source->keys[i];
        holding.counts[i] = account ? account->count : 0;
    }
    return holding;
}

struct adtls_holding adtls_holding_of_claim(const struct adtls_claim *claim)
{
    struct adtls_holding holding = {.counts = {1, 1, 1, 1}};
    const struct adtls_account *account = claim->account;
    for (size_t i = 0; i < ADTLS_PREFIXES && account; i++, account = account->wider) {
        holding.keys[i] = account->key;
        holding.counts[i] = account->count;
    }
    return holding;
}

struct adtls_rivalry adtls_holding_against(const struct adtls_holding *own,
                                           const struct adtls_holding *other)
{
    for (size_t i = ADTLS_NETWORK + 1; i-- > 0;)
        if (own->keys[i] != other->keys[i])
            return (struct adtls_rivalry){own->counts[i], other->counts[i]};
    return (struct adtls_rivalry){0};
}
