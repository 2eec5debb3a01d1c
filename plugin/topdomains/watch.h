/* One heavy zone: its exact counts over the last second, and the verdict on them.
 * The sketch only nominates zones, so its errors never cause an attack to be declared. */
#pragma once

#include "topdomains/policy.h"

#define ADTLS_WATCH_STEP_MS 100
#define ADTLS_WATCH_STEPS 10

/* How a cache miss ended. */
enum adtls_outcome {
    ADTLS_OUTCOME_ANSWERED, /* with data, an alias or a referral */
    ADTLS_OUTCOME_FAILED,   /* upstream: a negative answer, an error or a timeout */
    ADTLS_OUTCOME_PROVEN,   /* a negative answer made from cached NSEC records */
    ADTLS_OUTCOME_REFUSED,  /* by the budget */
    ADTLS_OUTCOMES,
};

struct adtls_zone_counts {
    uint32_t outcomes[ADTLS_OUTCOMES];
    /* Lookups that the budget let through, from sources like those it refuses. They are in
     * outcomes[] too. */
    uint32_t samples;
    uint32_t failed_samples;
};

enum adtls_watch_event {
    ADTLS_WATCH_NO_CHANGE,
    ADTLS_WATCH_ATTACK_BEGAN,
    ADTLS_WATCH_ATTACK_ENDED,
};

struct adtls_watch {
    struct adtls_name name;
    uint64_t hash;
    enum adtls_signing signing;
    enum adtls_zone_kind kind;
    bool selected; /* among the top k signed zones */

    struct adtls_zone_counts pending; /* since the last step */
    struct adtls_zone_counts steps[ADTLS_WATCH_STEPS];
    uint64_t step_lengths_ms[ADTLS_WATCH_STEPS];
    unsigned next_step;
    uint64_t stepped_ms;
    double refused_failing; /* the share of refused lookups that would have failed */

    uint32_t rate;    /* failures a second */
    uint32_t percent; /* of cache misses */
    bool attacked;
    bool needs_budget; /* proofs do not absorb the flood */
    uint64_t since_ms; /* when it was listed, or its attack began or ended */
    uint64_t flooded_ms;
    uint64_t proofs_worked_ms;

    /* Of the present attack, or the last. */
    uint64_t lasted_ms;
    uint32_t peak_rate;
    uint64_t refused;
};

void adtls_watch_init(struct adtls_watch *watch, const struct adtls_name *zone, uint64_t hash,
                      uint64_t now_ms);
void adtls_zone_counts_add(struct adtls_zone_counts *sum, const struct adtls_zone_counts *more);

/* Judges the last second. Call it about every ADTLS_WATCH_STEP_MS; time must not go back. */
enum adtls_watch_event adtls_watch_step(struct adtls_watch *watch,
                                        const struct adtls_topdomains_policy *policy,
                                        uint64_t now_ms);

/* A set of adtls_zone_measure bits. */
unsigned adtls_watch_measures(const struct adtls_watch *watch,
                              const struct adtls_topdomains_policy *policy);

/* One word each, for people and programs. */
const char *adtls_watch_action(const struct adtls_watch *watch,
                               const struct adtls_topdomains_policy *policy);
const char *adtls_signing_name(enum adtls_signing signing);
