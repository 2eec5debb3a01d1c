#include "admission/sources.h"

#include "base/clock.h"
#include "include/keyed_hash.h"

#define HALF_LIFE_NS (2 * ADTLS_SECOND)

static uint64_t key_of(const uint8_t hash_key[16], const struct adtls_address *client, uint8_t bits)
{
    struct {
        struct adtls_address block;
        uint8_t bits;
    } input = {adtls_address_masked(*client, bits), bits};
    uint64_t key = adtls_keyed_hash(hash_key, &input, sizeof input);
    return key ? key : 1;
}

struct adtls_source adtls_source_of(const uint8_t hash_key[16], const struct adtls_address *client)
{
    bool ipv4 = adtls_address_is_ipv4(client);
    return (struct adtls_source){
        .address = key_of(hash_key, client, ipv4 ? 128 : 64),
        .prefix = key_of(hash_key, client, ipv4 ? ADTLS_IPV4_OFFSET_BITS + 24 : 56),
    };
}

static uint32_t epoch_at(uint64_t now_ns)
{
    return (uint32_t)(now_ns / HALF_LIFE_NS);
}

static uint32_t decayed(const struct adtls_usage_entry *entry, uint32_t epoch)
{
    uint32_t halvings = epoch - entry->epoch;
    return halvings < 32 ? entry->microseconds >> halvings : 0;
}

/* A new source takes the place of the lightest, so heavy ones cannot be flushed out. */
static void charge(struct adtls_usage *usage, uint64_t key, int64_t microseconds, uint32_t epoch)
{
    struct adtls_usage_entry *set = usage->sets[key % ADTLS_USAGE_SETS], *entry = &set[0];
    for (size_t i = 1; i < ADTLS_USAGE_WAYS && entry->key != key; i++)
        if (set[i].key == key || decayed(&set[i], epoch) < decayed(entry, epoch))
            entry = &set[i];
    if (entry->key != key && microseconds <= 0)
        return;
    int64_t total = microseconds + (entry->key == key ? decayed(entry, epoch) : 0);
    if (total < 0)
        total = 0;
    *entry =
        (struct adtls_usage_entry){key, total < UINT32_MAX ? (uint32_t)total : UINT32_MAX, epoch};
}

void adtls_usage_charge(struct adtls_usage *usage, const struct adtls_source *source,
                        int64_t cost_ns, uint64_t now_ns)
{
    if (!source->address)
        return;
    charge(usage, source->address, cost_ns / 1000, epoch_at(now_ns));
    charge(usage, source->prefix, cost_ns / 1000, epoch_at(now_ns));
}

uint64_t adtls_usage_ns(const struct adtls_usage *usage, uint64_t key, uint64_t now_ns)
{
    const struct adtls_usage_entry *set = usage->sets[key % ADTLS_USAGE_SETS];
    for (size_t i = 0; i < ADTLS_USAGE_WAYS; i++)
        if (set[i].key == key)
            return decayed(&set[i], epoch_at(now_ns)) * UINT64_C(1000);
    return 0;
}
