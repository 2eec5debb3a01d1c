/* All workers' traffic by subnet at one moment, and the list that adtls_sources makes of it. */
#pragma once

#include <stdio.h>

#include "operator/traffic.h"

#define ADTLS_SURVEY_SETS 8192
#define ADTLS_SURVEY_WAYS 4

struct adtls_survey_row {
    uint64_t subnet; /* 0 while free */
    uint64_t figures[ADTLS_FIGURES];
};

/* It starts zeroed. */
struct adtls_survey {
    uint64_t salt;
    /* Of all workers together. A subnet's weight is the sum of its parts of these. */
    struct adtls_capacity {
        uint64_t microseconds, slots, lookups;
    } capacity;
    uint64_t total_microseconds;
    struct adtls_survey_row sets[ADTLS_SURVEY_SETS][ADTLS_SURVEY_WAYS];
};

/* The capacity must be set first, as a new subnet takes the place of the lightest in its set. */
void adtls_survey_add(struct adtls_survey *survey, uint64_t subnet, enum adtls_figure figure,
                      uint64_t amount);
void adtls_survey_add_traffic(struct adtls_survey *survey, const struct adtls_traffic *traffic,
                              uint64_t now_ns);

/* One line for that subnet, with zeros if nothing is known of it. */
void adtls_survey_print_subnet(FILE *out, struct adtls_survey *survey, uint64_t subnet);
/*
 * The `count` heaviest, a line each. A wider prefix gets a line too where its weight is spread over
 * its subnets, each of which might look light. False if out of memory.
 */
bool adtls_survey_print(FILE *out, const struct adtls_survey *survey, size_t count);
