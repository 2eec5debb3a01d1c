/* Clients that behave alike: when they connect, what they ask, and what became of it. */
#ifndef LOADGEN_POPULATION_H
#define LOADGEN_POPULATION_H

#include "connection.h"
#include "query_file.h"

struct population {
    const struct population_settings *settings;
    struct event_base *events;
    int64_t now; /* read once for each batch of work */
    int64_t lag_limit;
    int64_t begin, end; /* of its activity, warm-up included; NEVER during set-up */
    struct stats stats;
    struct query_file questions;
    struct tls_client tls;
    struct buffer half_hello;
    char authority[MAX_NAME + 16];
    uint64_t random;

    struct arrivals arrivals;
    int64_t next_due;
    bool started;
    int64_t recent_latency; /* a moving average */

    struct query_list outstanding; /* oldest first, which is also the order of their deadlines */
    struct query_list spare_queries;
    size_t outstanding_count;

    struct connection **connections; /* in a fixed set, the set comes first */
    size_t connection_count, connection_capacity;
    /* Each connection is in one of these, and each is in the order of joining. */
    struct connection_list to_open, opening, ready, spare;
    size_t opening_count, ready_count;
    struct connection *to_serve;
    uint64_t next_source_turn;

    struct connection *ticket_fetcher; /* gets resuming clients their first ticket */
    size_t setup_awaited;
    bool setup_failed;
};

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

/* For connections. */
void population_on_ready(struct connection *connection);
void population_on_closed(struct connection *connection, bool was_ready, enum ending ending,
                          const char *cause);
void population_serve_pending(struct population *population);

/* The life of a query, in exchange.c. */

/* Puts a new query in line on the connection. */
void population_ask(struct connection *connection, int64_t due);
/* Counts a query that never reached a connection. */
void population_skip(struct population *population, int64_t due, enum counter outcome);
/* Gives a query that now counts as in flight, or NULL. */
struct query *population_next_to_send(struct connection *connection);
void population_on_message(struct connection *connection, const uint8_t *message, size_t size);
void population_on_answer(struct query *query, const uint8_t *message, size_t size);
void population_settle(struct query *query, enum counter outcome);
void population_settle_all(struct connection *connection, enum counter outcome);

static inline bool population_has_asked_all(const struct population *population)
{
    return population->settings->once && population->questions.taken == population->questions.count;
}

static inline bool population_is_active(const struct population *population)
{
    return population->now >= population->begin && population->now < population->end;
}

#endif
