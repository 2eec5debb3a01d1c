/* TopDomains inside a worker: what zones.c and the zones_*.c files share. */
#pragma once

#include <stdio.h>

#include "unbound/context/worker.h"
#include "zones/ledger.h"

struct mesh_area;
struct module_env;
struct query_info;
struct reply_info;

struct adtls_zones_worker {
    struct adtls_worker *worker;
    struct adtls_zones_policy policy;
    bool has_plain_modules; /* none that the short path would bypass */
    uint64_t now_ms;        /* as of the last tick */
    struct adtls_tally tally;
};

/* Null on any other thread, and while TopDomains is off. */
extern _Thread_local struct adtls_zones_worker *adtls_zones_self;

/* After the worker's options have changed. It owns worker->zones, a plain allocation. */
void adtls_zones_configure(struct adtls_worker *worker);
void adtls_zones_tick(struct adtls_worker *worker);
void adtls_zones_print_status(FILE *out, struct adtls_worker *worker,
                              const struct adtls_flooded *flooded);

struct adtls_budget *adtls_zones_budget(const struct adtls_tallied_zone *zone);

/* Fails the lookups of unknown names that a throttled zone's servers leave unanswered. */
void adtls_zones_fail_overdue(struct adtls_zones_worker *self, struct mesh_area *mesh);

/* Takes the zone and its signing from a negative answer. False if it has no fitting SOA record. */
bool adtls_zones_read_denial(const struct reply_info *reply, const struct query_info *query,
                             struct adtls_miss *miss);

bool adtls_zones_all_validated(const struct reply_info *reply);

bool adtls_zones_cache_holds(struct module_env *env, uint8_t *owner, size_t size, uint16_t type,
                             uint32_t flags, time_t when);
