/* A list of netblocks, each with an end, that can be searched for every datagram. */
#pragma once

#include <stddef.h>

#include "base/address.h"

#define ADTLS_MOST_NETBLOCKS 1024

struct adtls_netblocks {
    size_t count;
    /* By family, then by first address, and the wider first. */
    struct adtls_listed_netblock {
        struct adtls_netblock netblock;
        uint64_t ends_ns; /* 0 until it is lifted */
        size_t widest;    /* the position of the widest entry that holds this one, or its own */
    } entries[ADTLS_MOST_NETBLOCKS];
};

/* Gives one that is listed already the new end. False if the list is full. */
bool adtls_netblocks_add(struct adtls_netblocks *list, const struct adtls_netblock *netblock,
                         uint64_t ends_ns);
/* False unless exactly this one was listed. */
bool adtls_netblocks_remove(struct adtls_netblocks *list, const struct adtls_netblock *netblock);
/* The widest entry that holds the address, or NULL. */
const struct adtls_listed_netblock *adtls_netblocks_find(const struct adtls_netblocks *list,
                                                         const struct adtls_address *address);
