#pragma once

#include <stddef.h>
#include <stdint.h>

/* SipHash-2-4, from Unbound's util/siphash.c. */
int siphash(const uint8_t *in, size_t inlen, const uint8_t *k, uint8_t *out, size_t outlen);

/* For tables whose keys come from the network: without the key, no collision can be aimed. */
static inline uint64_t adtls_keyed_hash(const uint8_t key[16], const void *data, size_t size)
{
    uint64_t hash;
    siphash(data, size, key, (uint8_t *)&hash, sizeof hash);
    return hash;
}
