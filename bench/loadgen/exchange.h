/* The life of a query: due, in line, in flight, and settled with exactly one outcome. It knows no
 * socket and no transport. */
#ifndef LOADGEN_EXCHANGE_H
#define LOADGEN_EXCHANGE_H

#include "query.h"
#include "query_file.h"
#include "stats.h"

/* The queries of one population, with its clock and its counts. */
struct exchange {
    const struct population_settings *settings;
    int64_t now;        /* read once for each batch of work */
    int64_t begin, end; /* of its activity, warm-up included; NEVER during set-up */
    struct stats stats;
    struct query_file questions;
    uint64_t next_question, question_step; /* those between are other processes' */
    struct question repeated;
    int repeats_left;
    int64_t recent_latency; /* a moving average */

    struct query_list outstanding; /* oldest first, which is also the order of their deadlines */
    struct query_list spare_queries;
    size_t outstanding_count;
};

/* The queries on one connection. */
struct pipeline {
    struct exchange *exchange;
    struct query_list waiting;
    struct query_table in_flight;
    bool timed_out;    /* the query that was settled last */
    bool has_answered; /* since its connection was opened */
    /* Set by a transport that must hear of each query that is settled. */
    void (*on_settled)(void *transport, struct query *query);
    void *transport;
};

void exchange_init(struct exchange *exchange, const struct population_settings *settings);
void exchange_release(struct exchange *exchange);

/* Puts a new query in line. */
struct query *exchange_ask(struct pipeline *pipeline, int64_t due);
/* Puts the queries in flight back in line, for the next connection. */
void exchange_ask_again(struct pipeline *pipeline);
/* Counts a query that never reached a connection. */
void exchange_skip(struct exchange *exchange, int64_t due, enum counter outcome);
/* Gives a query that now counts as in flight, or NULL. */
struct query *exchange_next_to_send(struct pipeline *pipeline);
void exchange_on_message(struct pipeline *pipeline, const uint8_t *message, size_t size);
void exchange_on_answer(struct query *query, const uint8_t *message, size_t size);
void exchange_settle(struct query *query, enum counter outcome);
void exchange_settle_all(struct pipeline *pipeline, enum counter outcome);

static inline bool exchange_has_asked_all(const struct exchange *exchange)
{
    return exchange->settings->once && exchange->next_question >= exchange->questions.count;
}

static inline bool exchange_is_active(const struct exchange *exchange)
{
    return exchange->now >= exchange->begin && exchange->now < exchange->end;
}

static inline bool pipeline_is_empty(const struct pipeline *pipeline)
{
    return pipeline->in_flight.count == 0 && TAILQ_EMPTY(&pipeline->waiting);
}

#endif
