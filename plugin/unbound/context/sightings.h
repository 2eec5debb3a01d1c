/* What a worker notes of its clients for the operator, unless adtls-sources is off. */
#pragma once

#include "unbound/context/worker.h"

/* After the worker's options have changed. */
void adtls_sightings_configure(struct adtls_worker *worker);
void adtls_sightings_clear(struct adtls_worker *worker);
void adtls_sightings_tick(struct adtls_worker *worker);

static inline void adtls_sight(struct adtls_worker *worker, const struct adtls_address *client,
                               enum adtls_figure figure, uint32_t amount)
{
    if (worker->sightings)
        adtls_traffic_add(&worker->sightings->traffic, adtls_subnet_of(client), figure, amount,
                          worker->now_ns);
}

/* Time is noted in lots, and not for each query. Returns microseconds, or 0 until a lot is full. */
static inline uint32_t adtls_lot_to_sight(uint32_t *unsighted_ns, uint64_t spent_ns)
{
    spent_ns += *unsighted_ns;
    *unsighted_ns = spent_ns < 100 * ADTLS_MICROSECOND ? (uint32_t)spent_ns : 0;
    return (uint32_t)((spent_ns - *unsighted_ns) / ADTLS_MICROSECOND);
}

void adtls_sight_incident(struct adtls_worker *worker, const struct adtls_address *client,
                          enum adtls_reason reason);
struct adtls_incident adtls_last_incident(const struct adtls_worker *worker,
                                          const struct adtls_address *client);
