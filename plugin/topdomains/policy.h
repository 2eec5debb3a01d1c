/* What the operator has chosen, and the words that the parts of TopDomains share. */
#pragma once

#include "topdomains/name.h"

#define ADTLS_TOPDOMAINS_K_MAX 128
/* The top k, the top k signed, and zones whose attack outlasts their rank. */
#define ADTLS_TOPDOMAINS_WATCHED_MAX (3 * ADTLS_TOPDOMAINS_K_MAX)

#define ADTLS_SELECTIVE_WARNING                                                                    \
    "adtls-topdomains: selective validates only the signed zones with the most failed lookups; "   \
    "all other zones go unvalidated, without DNSSEC's protection"

enum adtls_topdomains_mode {
    ADTLS_TOPDOMAINS_OFF,
    ADTLS_TOPDOMAINS_REPORT,
    ADTLS_TOPDOMAINS_PROTECT,
    ADTLS_TOPDOMAINS_SELECTIVE,
};

/* As the zone's negative answers show it, whether they validate or not. */
enum adtls_signing {
    ADTLS_SIGNING_UNKNOWN,
    ADTLS_SIGNING_UNSIGNED,
    ADTLS_SIGNING_NSEC,
    ADTLS_SIGNING_NSEC3,
};

enum adtls_zone_kind {
    ADTLS_ZONE_ORDINARY,
    ADTLS_ZONE_REGISTRY,  /* the root, a TLD or a public suffix: never throttled */
    ADTLS_ZONE_EXEMPT,    /* never under attack */
    ADTLS_ZONE_PROTECTED, /* by hand: throttled in any mode, attacked or not */
};

#define ADTLS_MOST_ORDERED_ZONES 64

/* From adtls_zone. An exemption also covers the zones below it. */
struct adtls_ordered_zones {
    size_t count;
    struct adtls_ordered_zone {
        struct adtls_name name;
        enum adtls_zone_kind kind;
        uint64_t ends_ns; /* 0 until it is lifted */
    } entries[ADTLS_MOST_ORDERED_ZONES];
};

/* What is done about a zone: a set of these bits. */
enum adtls_zone_measure {
    ADTLS_MEASURE_VALIDATE = 1,   /* selective mode validates it */
    ADTLS_MEASURE_SYNTHESIZE = 2, /* cached proofs answer on the short path */
    ADTLS_MEASURE_THROTTLE = 4,   /* unknown names share a budget */
};

struct adtls_topdomains_policy {
    enum adtls_topdomains_mode mode;
    unsigned k;
    unsigned attack_rate;    /* failures a second */
    unsigned attack_percent; /* of the zone's cache misses */
    unsigned budget;         /* upstream queries a second */
    uint64_t hold_ms;
    uint64_t half_life_ms;
    bool can_prove; /* the resolver validates, and uses NSEC aggressively */
    /* Looks a zone up in the operator's lists. May be null. */
    enum adtls_zone_kind (*classify)(const struct adtls_name *zone, const void *lists);
    const void *lists;
    const struct adtls_ordered_zones *ordered; /* outranks those lists. May be null */
    uint64_t orders_version;
};

struct adtls_zone_lists {
    const struct adtls_name *exempt, *suffixes;
    size_t exempt_count, suffix_count;
};

/* A policy's `classify`, for `lists` that are a struct adtls_zone_lists. */
enum adtls_zone_kind adtls_zone_lists_classify(const struct adtls_name *zone, const void *lists);

enum adtls_topdomains_mode adtls_topdomains_mode_in_force(enum adtls_topdomains_mode chosen,
                                                          bool enabled, bool dry_run);

static inline bool adtls_signing_is_signed(enum adtls_signing signing)
{
    return signing == ADTLS_SIGNING_NSEC || signing == ADTLS_SIGNING_NSEC3;
}
