#include "zones/gaps.h"

#include <string.h>

#define PLACE_MASK ((uint64_t)ADTLS_GAPS_MAX - 1)
#define LABEL_BYTES 5
#define ZONE_SHIFT (ADTLS_GAPS_BITS + 8 * LABEL_BYTES)

static uint64_t key_of(struct adtls_gap_zone zone, const struct adtls_name *name)
{
    const uint8_t *label = name->wire + adtls_name_offset(name, zone.labels + 1);
    unsigned size = name->labels > zone.labels ? label[0] : 0;
    uint64_t key = zone.hash;
    for (unsigned i = 1; i <= LABEL_BYTES; i++)
        key = key << 8 | (i <= size ? label[i] : 0);
    return key << ADTLS_GAPS_BITS;
}

static unsigned count_up_to(const struct adtls_gaps *gaps, uint64_t key)
{
    unsigned low = 0, high = gaps->count;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (gaps->entries[middle] <= (key | PLACE_MASK))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void adtls_gaps_add(struct adtls_gaps *gaps, struct adtls_gap_zone zone,
                    const struct adtls_name *owner)
{
    if (owner->size > ADTLS_GAP_OWNER_MAX)
        return;
    uint64_t key = key_of(zone, owner);
    unsigned at = count_up_to(gaps, key);
    if (at > 0 && (gaps->entries[at - 1] & ~PLACE_MASK) == key) {
        at--;
    } else {
        if (gaps->count == ADTLS_GAPS_MAX)
            at = gaps->count = 0;
        memmove(gaps->entries + at + 1, gaps->entries + at, (gaps->count - at) * sizeof key);
        gaps->entries[at] = key | gaps->count++;
    }
    memcpy(gaps->owners[gaps->entries[at] & PLACE_MASK], owner->wire, owner->size);
}

bool adtls_gaps_guess(const struct adtls_gaps *gaps, struct adtls_gap_zone zone,
                      const struct adtls_name *name, struct adtls_name *owner)
{
    uint64_t key = key_of(zone, name);
    unsigned count = count_up_to(gaps, key);
    if (count == 0)
        return false;
    uint64_t entry = gaps->entries[count - 1];
    return entry >> ZONE_SHIFT == key >> ZONE_SHIFT &&
           adtls_name_from_wire(owner, gaps->owners[entry & PLACE_MASK], ADTLS_GAP_OWNER_MAX);
}
