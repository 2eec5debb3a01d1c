/* The values of the adtls-… options. Their names, ranges and defaults are in table.c. */
#pragma once

#include <stdatomic.h>

#include "base/common.h"
#include "level/rules.h"
#include "tls/suites.h"

#define ADTLS_LONGEST_LIST 1024
#define ADTLS_OPTION_ROOM 64

/* An option that may be repeated. */
struct adtls_list {
    size_t count;
    void *items;
};

/* An option as it was written. */
struct adtls_written {
    struct adtls_written *next;
    char *text;
    char *file;
    int line;
    unsigned order;
};

/* Read-only once the configuration is parsed, and shared between threads from then on. */
struct adtls_options {
    bool enable, dry_run;
    const char *shm_file;

    bool ladder;
    int level, floor;        /* enum adtls_level */
    struct adtls_list rules; /* of struct adtls_rule */
    struct adtls_suite_order suites[ADTLS_LEVELS];

    const char *monitor;
    int signal; /* enum adtls_signal */
    double monitor_timeout, capacity, window, hold;
    double balanced_at, fast_at, strong_below, balanced_below;

    bool stream, stream_servfail, udp_batch;

    bool sources;

    bool admission;
    double handshake_share, max_wait;
    int waiting_room;
    struct adtls_list exempt; /* of struct adtls_netblock */

    const char *second_key, *second_pem;
    bool second_by_level, group_pricing, allow_large_ffdhe, tickets, lean_handshake;

    int topdomains; /* enum adtls_topdomains_mode */
    int topdomains_k, topdomains_rate, topdomains_budget;
    double topdomains_share, topdomains_hold, topdomains_half_life;
    struct adtls_list topdomains_exempt, topdomains_suffixes; /* of struct adtls_name */

    struct adtls_written *written[ADTLS_OPTION_ROOM]; /* by row of the table, oldest first */
    unsigned writes;
    atomic_uint references;
};

/* Whether a mechanism's switch is to have an effect on clients. */
static inline bool adtls_applies(const struct adtls_options *options, bool mechanism)
{
    return options->enable && mechanism && !options->dry_run;
}

/* Whether it is only to count what it would have done. */
static inline bool adtls_in_dry_run(const struct adtls_options *options, bool mechanism)
{
    return options->enable && mechanism && options->dry_run;
}
