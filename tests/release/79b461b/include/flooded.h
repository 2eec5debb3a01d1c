/* The zones under attack, as other programs see them. No other zone is ever named here. */
#pragma once

#include <stdint.h>

#define ADTLS_FLOODED_ROOM 32

/* Each text ends in a zero byte. */
struct adtls_flooded_zone {
    char name[1008];   /* ends in a dot; any byte but a-z, 0-9, '-' and '_' is written as \DDD */
    char signing[16];  /* unknown, unsigned, nsec or nsec3 */
    char action[16];   /* report, validate, synthesize or throttle */
    uint64_t rate;     /* negative or failed lookups a second */
    uint64_t percent;  /* of the zone's cache misses */
    uint64_t since_ns; /* CLOCK_MONOTONIC */
};

struct adtls_flooded {
    uint64_t attacked;  /* how many zones; the heaviest ADTLS_FLOODED_ROOM are listed, in order */
    uint64_t protected; /* those of them that are throttled or on the short path */
    struct adtls_flooded_zone zones[ADTLS_FLOODED_ROOM];
};
