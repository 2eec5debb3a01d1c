/* A population's connections: the list that each is in, and what follows when one opens or closes.
 */
#ifndef LOADGEN_POOL_H
#define LOADGEN_POOL_H

#include "population_state.h"

void pool_init(struct population *population, struct event_base *events);
struct connection *pool_add(struct population *population);
void pool_plan_opening(struct connection *connection);
void pool_await_in_setup(struct connection *connection);
/* A client that asks once on each connection does so now, with a query that was due at `due`. */
void pool_open(struct connection *connection, int64_t due);

void pool_serve_later(struct connection *connection);
void pool_serve_pending(struct population *population);

/* Makes it the last in the list of idle ones. NEVER takes it out. */
void pool_set_idle_since(struct connection *connection, int64_t time);

#endif
