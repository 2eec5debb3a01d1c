/* What a population keeps, for population.c and for the modules that it calls. */
#ifndef LOADGEN_POPULATION_STATE_H
#define LOADGEN_POPULATION_STATE_H

#include "connection.h"
#include "timing.h"

struct population {
    struct exchange exchange;
    struct connection_owner owner;
    int64_t lag_limit;
    uint64_t random;

    struct arrivals arrivals;
    struct timing timing; /* a replay's arrivals */
    int64_t next_due;
    uint64_t arrivals_drawn; /* the next one and other processes' included */
    size_t next_member;      /* of a fixed set: who will ask, among this process's */
    bool started;

    struct connection **connections; /* in a fixed set, the set comes first */
    size_t connection_count, connection_capacity;
    /* Each connection is in one of these, and each is in the order of joining. */
    struct connection_list to_open, opening, ready, spare;
    struct connection_list idle; /* ready ones of a replay that wait for no answer */
    size_t opening_count, ready_count;
    struct connection *to_serve;
    uint64_t next_source_turn;

    struct connection *ticket_fetcher; /* gets resuming clients their first ticket */
    size_t setup_awaited;
    bool setup_failed;
};

#endif
