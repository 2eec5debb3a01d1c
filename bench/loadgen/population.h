/* Clients that behave alike: when they connect, what they ask, and what became of it. */
#ifndef LOADGEN_POPULATION_H
#define LOADGEN_POPULATION_H

#include "population_state.h"

void population_init(struct population *population, const struct population_settings *settings,
                     const struct settings *run, const struct window *window,
                     struct event_base *events, uint64_t seed);
/* Begins set-up. Nothing is sent before this. */
void population_connect(struct population *population);
/* Ends set-up. The window's times are known by now. */
void population_schedule(struct population *population, int64_t warmup);
/* Does a bounded share of what is due, and gives the time at which more will be. */
int64_t population_tick(struct population *population);
bool population_is_drained(const struct population *population);
/* Closes every connection. What is still outstanding counts as unsent. */
void population_finish(struct population *population);
void population_release(struct population *population);

#endif
