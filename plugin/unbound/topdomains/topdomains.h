/* TopDomains inside a worker. */
#pragma once

#include <stdio.h>

#include "topdomains/throttle.h"
#include "unbound/context/worker.h"

struct adtls_topdomains_worker {
    struct adtls_worker *worker;
    struct adtls_zone_lists lists;
    struct adtls_topdomains_policy policy;
    struct adtls_throttle throttle;
    bool may_bypass_modules; /* on the short path */
    uint64_t now_ms;         /* as of the last tick */
    struct adtls_tally tally;
};

/* Null on any other thread, and while TopDomains is off. */
extern _Thread_local struct adtls_topdomains_worker *adtls_topdomains_self;

/* After the worker's options have changed. Allocates worker->topdomains, for the caller to free. */
void adtls_topdomains_configure(struct adtls_worker *worker);
void adtls_topdomains_follow_orders(struct adtls_worker *worker);
void adtls_topdomains_tick(struct adtls_worker *worker);
void adtls_topdomains_print_zones(FILE *out, struct adtls_worker *worker);
void adtls_topdomains_print_status(FILE *out, struct adtls_worker *worker,
                                   const struct adtls_flooded *listed);
