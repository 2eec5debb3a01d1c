#include "admission/source.h"

#include "include/keyed_hash.h"

struct adtls_source adtls_source_of(const uint8_t hash_key[16], const struct adtls_address *client,
                                    bool proven)
{
    static const uint8_t ipv4_bits[ADTLS_PREFIXES] = {32, 24, 20, 16};
    static const uint8_t ipv6_bits[ADTLS_PREFIXES] = {64, 56, 48, 32};
    bool ipv4 = adtls_address_is_ipv4(client);
    struct adtls_source source = {.standing = ADTLS_ORDINARY};
    for (size_t i = 0; i < ADTLS_PREFIXES; i++) {
        uint8_t bits = ipv4 ? ADTLS_IPV4_OFFSET_BITS + ipv4_bits[i] : ipv6_bits[i];
        struct {
            struct adtls_address block;
            uint8_t bits, proven;
        } input = {adtls_address_masked(*client, bits), bits, proven};
        uint64_t key = adtls_keyed_hash(hash_key, &input, sizeof input);
        source.keys[i] = key ? key : 1;
    }
    return source;
}
