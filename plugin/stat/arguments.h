#pragma once

#include "stat/endpoint.h"
#include "stat/source.h"

enum adtls_stat_mode {
    ADTLS_STAT_SUMMARY,
    ADTLS_STAT_WATCH,
    ADTLS_STAT_JSON,
    ADTLS_STAT_PROMETHEUS,
    ADTLS_STAT_SERVE,
    ADTLS_STAT_HELP,
    ADTLS_STAT_VERSION,
};

struct adtls_stat_arguments {
    enum adtls_stat_mode mode;
    struct adtls_source source;
    uint64_t interval_ns, count;
    struct adtls_endpoint http, agent;
};

extern const char adtls_stat_usage[];

bool adtls_stat_arguments_parse(struct adtls_stat_arguments *arguments, int count, char **words,
                                struct adtls_error *error);
