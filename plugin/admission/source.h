/* A source is a client's address and the prefixes around it. Every resource is shared by source. */
#pragma once

#include <stddef.h>

#include "base/address.h"

/* Positions in a source's keys. */
enum adtls_prefix {
    ADTLS_ADDRESS, /* IPv4 /32, IPv6 /64 */
    ADTLS_SUBNET,  /* /24, /56 */
    ADTLS_NETWORK, /* /20, /48: the most that one party is taken to control */
    ADTLS_REGION,  /* /16, /32 */
    ADTLS_PREFIXES,
};

enum adtls_standing {
    ADTLS_ORDINARY,
    ADTLS_UNKNOWN,   /* behind a proxy that has yet to name it */
    ADTLS_EXEMPT,    /* by adtls-exempt */
    ADTLS_UNWELCOME, /* access control owes it REFUSED and nothing else */
    ADTLS_DOUBTED,   /* its address may be forged */
};

struct adtls_source {
    uint64_t keys[ADTLS_PREFIXES]; /* keyed hashes; all 0 unless the standing is ordinary */
    enum adtls_standing standing;
};

struct adtls_netblock adtls_prefix_of(const struct adtls_address *client, enum adtls_prefix prefix);

/* An unproven address, as on UDP, gets other keys, so that a forger cannot harm its streams. */
struct adtls_source adtls_source_of(const uint8_t hash_key[16], const struct adtls_address *client,
                                    bool proven);

/* Weights are in these parts of what they measure, so that they need no fractions. */
#define ADTLS_WEIGHT_SCALE 128

/*
 * The use at each prefix length, divided by that length's allowance, and summed. The allowances
 * keep a provider's many customers from being taken for one party. With the sum, and not the
 * greatest term, ten neighbours that hold one slot each still outweigh a stranger.
 */
static inline uint64_t adtls_weigh(const uint64_t use[ADTLS_PREFIXES])
{
    static const unsigned allowances[ADTLS_PREFIXES] = {1, 4, 8, ADTLS_WEIGHT_SCALE};
    uint64_t weight = 0;
    for (size_t i = 0; i < ADTLS_PREFIXES; i++)
        weight += use[i] * (ADTLS_WEIGHT_SCALE / allowances[i]);
    return weight;
}
