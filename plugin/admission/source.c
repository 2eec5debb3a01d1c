#include "admission/source.h"

#include "include/keyed_hash.h"

struct adtls_netblock adtls_prefix_of(const struct adtls_address *client, enum adtls_prefix prefix)
{
    static const uint8_t ipv4_bits[ADTLS_PREFIXES] = {32, 24, 20, 16};
    static const uint8_t ipv6_bits[ADTLS_PREFIXES] = {64, 56, 48, 32};
    unsigned bits = adtls_address_is_ipv4(client) ? ADTLS_IPV4_OFFSET_BITS + ipv4_bits[prefix]
                                                  : ipv6_bits[prefix];
    return (struct adtls_netblock){adtls_address_masked(*client, bits), bits};
}

struct adtls_source adtls_source_of(const uint8_t hash_key[16], const struct adtls_address *client,
                                    bool proven)
{
    struct adtls_source source = {.standing = ADTLS_ORDINARY};
    for (enum adtls_prefix i = 0; i < ADTLS_PREFIXES; i++) {
        struct adtls_netblock prefix = adtls_prefix_of(client, i);
        struct {
            struct adtls_address block;
            uint8_t bits, proven;
        } input = {prefix.first, prefix.bits, proven};
        uint64_t key = adtls_keyed_hash(hash_key, &input, sizeof input);
        source.keys[i] = key ? key : 1;
    }
    return source;
}
