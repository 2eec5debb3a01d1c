#include "topdomains/known.h"

#define COMPARTMENT_BUCKETS (ADTLS_KNOWN_BUCKETS / ADTLS_KNOWN_COMPARTMENTS)

static size_t compartment_of(const struct adtls_name *name, const uint8_t key[16])
{
    return adtls_name_hash(name, 2, key) % ADTLS_KNOWN_COMPARTMENTS;
}

void adtls_known_add(struct adtls_known_names *known, const struct adtls_name *name,
                     const uint8_t key[16])
{
    uint64_t hash = adtls_name_hash(name, name->labels, key);
    adtls_name_set_add(known->common, ADTLS_KNOWN_BUCKETS, hash);
    adtls_name_set_add(known->compartments[compartment_of(name, key)], COMPARTMENT_BUCKETS, hash);
}

bool adtls_known_holds(const struct adtls_known_names *known, const struct adtls_name *name,
                       const uint8_t key[16])
{
    uint64_t hash = adtls_name_hash(name, name->labels, key);
    return adtls_name_set_holds(known->common, ADTLS_KNOWN_BUCKETS, hash) ||
           adtls_name_set_holds(known->compartments[compartment_of(name, key)], COMPARTMENT_BUCKETS,
                                hash);
}
