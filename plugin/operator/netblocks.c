#include "operator/netblocks.h"

#include <string.h>

static int compare(const struct adtls_netblock *one, const struct adtls_netblock *other)
{
    int order = adtls_address_is_ipv4(&other->first) - adtls_address_is_ipv4(&one->first);
    if (order == 0)
        order = memcmp(one->first.bytes, other->first.bytes, sizeof one->first.bytes);
    return order != 0 ? order : (int)one->bits - (int)other->bits;
}

/* The number of entries that do not come after it. */
static size_t count_up_to(const struct adtls_netblocks *list, const struct adtls_netblock *netblock)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(&list->entries[middle].netblock, netblock) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Two netblocks never overlap in part, so those within an entry follow it directly. */
static void find_widest(struct adtls_netblocks *list)
{
    for (size_t i = 0, widest = 0; i < list->count; i++) {
        if (!adtls_netblock_contains(&list->entries[widest].netblock,
                                     &list->entries[i].netblock.first))
            widest = i;
        list->entries[i].widest = widest;
    }
}

static bool is_last_of(const struct adtls_netblocks *list, size_t count,
                       const struct adtls_netblock *netblock)
{
    return count > 0 && compare(&list->entries[count - 1].netblock, netblock) == 0;
}

bool adtls_netblocks_add(struct adtls_netblocks *list, const struct adtls_netblock *netblock,
                         uint64_t ends_ns)
{
    size_t at = count_up_to(list, netblock);
    if (is_last_of(list, at, netblock)) {
        list->entries[at - 1].ends_ns = ends_ns;
        return true;
    }
    if (list->count == ADTLS_MOST_NETBLOCKS)
        return false;
    memmove(list->entries + at + 1, list->entries + at,
            (list->count++ - at) * sizeof *list->entries);
    list->entries[at] = (struct adtls_listed_netblock){*netblock, ends_ns, 0};
    find_widest(list);
    return true;
}

bool adtls_netblocks_remove(struct adtls_netblocks *list, const struct adtls_netblock *netblock)
{
    size_t after = count_up_to(list, netblock);
    if (!is_last_of(list, after, netblock))
        return false;
    memmove(list->entries + after - 1, list->entries + after,
            (list->count-- - after) * sizeof *list->entries);
    find_widest(list);
    return true;
}

const struct adtls_listed_netblock *adtls_netblocks_find(const struct adtls_netblocks *list,
                                                         const struct adtls_address *address)
{
    size_t count = count_up_to(list, &(struct adtls_netblock){*address, 128});
    if (count == 0)
        return NULL;
    const struct adtls_listed_netblock *widest = &list->entries[list->entries[count - 1].widest];
    return adtls_netblock_contains(&widest->netblock, address) ? widest : NULL;
}
