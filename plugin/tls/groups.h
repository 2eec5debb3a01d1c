/* Key-exchange groups: their prices, and when to steer a TLS 1.3 client to another. */
#pragma once

#include "include/counters.h"
#include "tls/hello.h"

enum adtls_price {
    ADTLS_CHEAP,
    ADTLS_DEAR,  /* several times the whole of a cheap handshake's public-key work */
    ADTLS_LARGE, /* finite fields above 3072 bits: hundreds of handshakes' worth */
    ADTLS_POST_QUANTUM,
};

struct adtls_group {
    uint16_t id;
    const char *name; /* as both libraries spell it */
    enum adtls_price price;
    enum adtls_counter counter;
};

#define ADTLS_KNOWN_GROUPS 20
extern const struct adtls_group adtls_groups[ADTLS_KNOWN_GROUPS];

/* The known groups that a server accepts, in its order of preference. */
struct adtls_accepted_groups {
    size_t count;
    const struct adtls_group *groups[ADTLS_KNOWN_GROUPS];
};

/* With neither field set, the choice is left to the library. */
struct adtls_group_choice {
    const struct adtls_group *only;
    bool refuse;
};

const struct adtls_group *adtls_group_of(unsigned id);
/* Prices aside: a post-quantum one, or else one that saves a round trip. NULL if none is common. */
const struct adtls_group *adtls_group_preferred(const struct adtls_accepted_groups *accepted,
                                                const struct adtls_hello *hello, bool tls13);
struct adtls_group_choice adtls_group_choose(const struct adtls_accepted_groups *accepted,
                                             const struct adtls_hello *hello, bool avoid_dear,
                                             bool allow_large);
