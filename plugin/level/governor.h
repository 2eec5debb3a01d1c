/* Decides the level from the monitor's reading, the options and an override, and keeps history. */
#pragma once

#include <time.h>

#include "include/shared.h"
#include "level/rules.h"
#include "options/options.h"

#define ADTLS_HISTORY_LENGTH 64

struct adtls_override {
    bool active;
    enum adtls_level level; /* ADTLS_AUTO follows the monitor in spite of a pinned level */
    uint64_t ends_ns;       /* 0 for never */
};

struct adtls_change {
    time_t when;
    struct adtls_verdict from, to;
    double load;
};

struct adtls_governor {
    struct adtls_reading reading; /* the last sound one */
    struct adtls_override override;
    bool monitor_is_stale;
    struct adtls_verdict wanted;   /* before any floor; rules start from this */
    struct adtls_verdict in_force; /* for a client that no rule matches */
    uint64_t changes;
    struct adtls_change history[ADTLS_HISTORY_LENGTH];
};

/* A monitor gets one timeout from `now_ns` for its first reading. 0 says that there is none. */
void adtls_governor_expect_monitor(struct adtls_governor *governor, uint64_t now_ns);
/* Ignores a reading that makes no sense, so a faulty monitor counts as a stale one. */
void adtls_governor_hear(struct adtls_governor *governor, const struct adtls_reading *reading,
                         uint64_t now_ns);
/* Returns the change, if there was one. */
const struct adtls_change *adtls_governor_decide(struct adtls_governor *governor,
                                                 const struct adtls_options *options,
                                                 uint64_t now_ns, time_t wall_time);

/* From the arguments of adtls_level. */
bool adtls_override_parse(const char *arguments, uint64_t now_ns, struct adtls_override *override,
                          struct adtls_error *error);

const char *adtls_verdict_name(struct adtls_verdict verdict);
void adtls_change_describe(const struct adtls_change *change, char *text, size_t size);
