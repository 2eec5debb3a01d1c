/* A forgetful set of names, kept as fingerprints of their keyed hashes. Any thread may add or
 * ask, without a lock. A full set forgets a random name for each new one, and mistakes about one
 * name in 500 million for a member. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ADTLS_NAME_SET_WAYS 8

/* A set is an array of these, zeroed when empty. */
struct adtls_name_bucket {
    _Alignas(32) _Atomic uint32_t fingerprints[ADTLS_NAME_SET_WAYS];
};

void adtls_name_set_add(struct adtls_name_bucket *set, size_t buckets, uint64_t hash);
bool adtls_name_set_holds(const struct adtls_name_bucket *set, size_t buckets, uint64_t hash);
