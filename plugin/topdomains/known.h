/* The names that are known to exist. Any thread may add or ask, without a lock.
 *
 * Anyone can have endless names under a wildcard answered, which would push all others out of one
 * common set. Each name is therefore also kept in one of several compartments, chosen by its last
 * two labels. */
#pragma once

#include "topdomains/name.h"
#include "topdomains/name_set.h"

#define ADTLS_KNOWN_BUCKETS 65536
#define ADTLS_KNOWN_COMPARTMENTS 64

/* Zeroed when empty. */
struct adtls_known_names {
    struct adtls_name_bucket common[ADTLS_KNOWN_BUCKETS];
    struct adtls_name_bucket compartments[ADTLS_KNOWN_COMPARTMENTS]
                                         [ADTLS_KNOWN_BUCKETS / ADTLS_KNOWN_COMPARTMENTS];
};

void adtls_known_add(struct adtls_known_names *known, const struct adtls_name *name,
                     const uint8_t key[16]);
bool adtls_known_holds(const struct adtls_known_names *known, const struct adtls_name *name,
                       const uint8_t key[16]);
