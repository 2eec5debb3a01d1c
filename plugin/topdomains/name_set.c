#include "topdomains/name_set.h"

/* Zero marks a free way. */
static uint32_t fingerprint_of(uint64_t hash)
{
    uint32_t fingerprint = (uint32_t)(hash >> 32);
    return fingerprint != 0 ? fingerprint : 1;
}

void adtls_name_set_add(struct adtls_name_bucket *set, size_t buckets, uint64_t hash)
{
    _Atomic uint32_t *ways = set[(uint32_t)hash % buckets].fingerprints;
    uint32_t fingerprint = fingerprint_of(hash);
    /* The victim depends on all members, so that no two names keep evicting each other. */
    uint32_t victim = fingerprint;
    for (unsigned i = 0; i < ADTLS_NAME_SET_WAYS; i++) {
        uint32_t held = atomic_load_explicit(&ways[i], memory_order_relaxed);
        if (held == fingerprint)
            return;
        if (held == 0) {
            victim = i;
            break;
        }
        victim += held >> (3 * i + 3);
    }
    atomic_store_explicit(&ways[victim % ADTLS_NAME_SET_WAYS], fingerprint, memory_order_relaxed);
}

bool adtls_name_set_holds(const struct adtls_name_bucket *set, size_t buckets, uint64_t hash)
{
    const _Atomic uint32_t *ways = set[(uint32_t)hash % buckets].fingerprints;
    uint32_t fingerprint = fingerprint_of(hash);
    for (unsigned i = 0; i < ADTLS_NAME_SET_WAYS; i++)
        if (atomic_load_explicit(&ways[i], memory_order_relaxed) == fingerprint)
            return true;
    return false;
}
