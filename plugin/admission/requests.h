/*
 * Who gives way when the request list is full. Nothing is counted while there is room. Once there
 * is none, the caller takes a census of the list now and then, and asks about single lookups.
 */
#pragma once

#include "admission/resource.h"

#define ADTLS_CENSUS_SIZE 1024

struct adtls_census {
    struct adtls_resource resource;
    struct adtls_claim claims[ADTLS_CENSUS_SIZE];
    uint64_t taken_ns;
};

bool adtls_census_init(struct adtls_census *census);
bool adtls_census_is_stale(const struct adtls_census *census, uint64_t now_ns);
/* Returns N: of the list's `size` entries, every Nth is then to be added. */
size_t adtls_census_begin(struct adtls_census *census, size_t size, uint64_t now_ns);
void adtls_census_add(struct adtls_census *census, const struct adtls_source *source);

/* Whether the holder's lookup is dropped for the newcomer's, however young it is. */
bool adtls_census_gives_way(const struct adtls_census *census, const struct adtls_source *holder,
                            const struct adtls_source *newcomer);
/* False saves a search of the list. */
bool adtls_census_anyone_gives_way(const struct adtls_census *census,
                                   const struct adtls_source *newcomer);
/* Whether the newcomer may push out the holder's lookup under Unbound's own rule, by age. */
bool adtls_census_may_jostle(const struct adtls_census *census, const struct adtls_source *holder,
                             const struct adtls_source *newcomer);
