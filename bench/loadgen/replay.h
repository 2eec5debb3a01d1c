/* Clients that ask when a timing file says so, each with its own address, connection and ticket.
 *
 * Queries from before the warm-up are the history. Set-up plays them as fast as they are answered,
 * which leaves each client with the ticket and the connection that it would have had by then. */
#ifndef LOADGEN_REPLAY_H
#define LOADGEN_REPLAY_H

#include "population_state.h"

/* Exits if the timing file is bad, or does not fit the query file. */
void replay_prepare(struct population *population, int64_t warmup);
/* Plays some history, or closes idle connections. Gives the time at which more will be due. */
int64_t replay_tick(struct population *population);
/* The window's times are known by now. */
void replay_end_history(struct population *population);

/* Moves on to the next query, and gives the time at which it is due, or NEVER. */
int64_t replay_draw(struct population *population);
/* Asks the query that was drawn last. */
void replay_ask(struct population *population, int64_t due);

#endif
