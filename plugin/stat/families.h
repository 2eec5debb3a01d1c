/* Counters whose names share a prefix are shown together: as one row, and as one metric. */
#pragma once

#include <stddef.h>

#include "include/counters.h"

struct adtls_family {
    const char *prefix; /* of the counters' names */
    const char *title;  /* of the row */
    const char *metric, *label, *help;
};

extern const struct adtls_family adtls_families[];
extern const size_t adtls_family_count;

/* The counter's name within the family; NULL if it is not a member. */
const char *adtls_family_member(const struct adtls_family *family, enum adtls_counter counter);
/* NULL for a counter that stands alone. */
const struct adtls_family *adtls_family_of(enum adtls_counter counter);
const char *adtls_counter_meaning(enum adtls_counter counter);
