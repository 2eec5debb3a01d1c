#include "admission/usage.h"

#include "base/clock.h"

#define HALF_LIFE_NS (2 * ADTLS_SECOND)

static uint32_t epoch_at(uint64_t now_ns)
{
    return (uint32_t)(now_ns / HALF_LIFE_NS);
}

static uint32_t decayed(const struct adtls_usage_entry *entry, uint32_t epoch)
{
    uint32_t halvings = epoch > entry->epoch ? epoch - entry->epoch : 0;
    return halvings < 32 ? entry->microseconds >> halvings : 0;
}

/* A new prefix takes the place of the lightest, so heavy ones cannot be flushed out. */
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
    for (size_t i = 0; i < ADTLS_PREFIXES && source->keys[i]; i++)
        charge(usage, source->keys[i], cost_ns / 1000, epoch_at(now_ns));
}

uint64_t adtls_usage_faded(uint64_t cost_ns, uint64_t charged_ns, uint64_t now_ns)
{
    struct adtls_usage_entry charge = {0, (uint32_t)(cost_ns / 1000), epoch_at(charged_ns)};
    return decayed(&charge, epoch_at(now_ns)) * UINT64_C(1000);
}

uint64_t adtls_usage_ns(const struct adtls_usage *usage, uint64_t key, uint64_t now_ns)
{
    const struct adtls_usage_entry *set = usage->sets[key % ADTLS_USAGE_SETS];
    for (size_t i = 0; i < ADTLS_USAGE_WAYS; i++)
        if (set[i].key == key)
            return decayed(&set[i], epoch_at(now_ns)) * UINT64_C(1000);
    return 0;
}

uint64_t adtls_usage_weight(const struct adtls_usage *usage, const struct adtls_source *source,
                            uint64_t now_ns)
{
    uint64_t use[ADTLS_PREFIXES] = {0};
    for (size_t i = 0; i < ADTLS_PREFIXES && source->keys[i]; i++)
        use[i] = adtls_usage_ns(usage, source->keys[i], now_ns);
    return adtls_weigh(use) / ADTLS_WEIGHT_SCALE;
}
