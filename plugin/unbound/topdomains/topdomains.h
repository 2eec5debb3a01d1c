/* TopDomains inside a worker: what zones.c and the zones_*.c files share. */
#pragma once

#include <stdio.h>

#include "topdomains/ledger.h"
#include "unbound/context/worker.h"

struct mesh_area;
struct module_env;
struct query_info;
struct reply_info;

struct adtls_topdomains_worker {
    struct adtls_worker *worker;
    struct adtls_topdomains_policy policy;
    bool has_plain_modules; /* none that the short path would bypass */
    uint64_t now_ms;        /* as of the last tick */
    struct adtls_tally tally;
};

/* Null on any other thread, and while TopDomains is off. */
extern _Thread_local struct adtls_topdomains_worker *adtls_topdomains_self;

/* After the worker's options have changed. It owns worker->topdomains, a plain allocation. */
void adtls_topdomains_configure(struct adtls_worker *worker);
void adtls_topdomains_tick(struct adtls_worker *worker);
void adtls_topdomains_print_zones(FILE *out, struct adtls_worker *worker);
void adtls_topdomains_print_status(FILE *out, struct adtls_worker *worker,
                                   const struct adtls_flooded *flooded);

struct adtls_budget *adtls_topdomains_budget(const struct adtls_tallied_zone *zone);

/* Fails the lookups of unknown names that a throttled zone's servers leave unanswered. */
void adtls_topdomains_fail_overdue(struct adtls_topdomains_worker *self, struct mesh_area *mesh);

/* Takes the zone and its signing from a negative answer. False if it has no fitting SOA record. */
bool adtls_topdomains_read_denial(const struct reply_info *reply, const struct query_info *query,
                                  struct adtls_miss *miss);

bool adtls_topdomains_all_validated(const struct reply_info *reply);

bool adtls_topdomains_cache_holds(struct module_env *env, uint8_t *owner, size_t size,
                                  uint16_t type, uint32_t flags, time_t when);
