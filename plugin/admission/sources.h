/* How much handshake CPU each source has used lately. One table per worker. */
#pragma once

#include <stddef.h>

#include "base/address.h"

#define ADTLS_USAGE_SETS 4096
#define ADTLS_USAGE_WAYS 4

/* Keyed hashes of a client's IPv4 address and /24, or IPv6 /64 and /56. */
struct adtls_source {
    uint64_t address, prefix; /* both 0 for a client that is exempt or not known */
    bool exempt;
};

/* An entry belongs to one source, so a light one never inherits a heavy one's usage. */
struct adtls_usage {
    struct adtls_usage_entry {
        uint64_t key;
        uint32_t microseconds, epoch;
    } sets[ADTLS_USAGE_SETS][ADTLS_USAGE_WAYS];
};

struct adtls_source adtls_source_of(const uint8_t hash_key[16], const struct adtls_address *client);

/* A negative amount is a refund. Usage halves every two seconds. */
void adtls_usage_charge(struct adtls_usage *usage, const struct adtls_source *source,
                        int64_t cost_ns, uint64_t now_ns);
uint64_t adtls_usage_ns(const struct adtls_usage *usage, uint64_t key, uint64_t now_ns);
