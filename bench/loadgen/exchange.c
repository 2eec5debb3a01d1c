#include "exchange.h"

#include <stdlib.h>

void exchange_init(struct exchange *exchange, const struct population_settings *settings)
{
    *exchange = (struct exchange){.settings = settings, .begin = NEVER, .end = NEVER};
    /* An arrival takes the question of its own number, unless several arrivals ask each name. */
    bool numbered = is_open_loop(settings) && settings->repeat == 1;
    exchange->next_question = numbered ? 0 : settings->share;
    exchange->question_step = numbered ? 1 : settings->shares;
    TAILQ_INIT(&exchange->outstanding);
    TAILQ_INIT(&exchange->spare_queries);
}

void exchange_release(struct exchange *exchange)
{
    for (struct query *query = TAILQ_FIRST(&exchange->spare_queries), *next; query; query = next) {
        next = TAILQ_NEXT(query, by_due);
        buffer_release(&query->doh.body);
        free(query);
    }
    query_file_close(&exchange->questions);
    stats_release(&exchange->stats);
}

static void next_question(struct exchange *exchange, struct question *question)
{
    if (exchange->repeats_left > 0) {
        exchange->repeats_left--;
        *question = exchange->repeated;
        return;
    }
    do
        query_file_next(&exchange->questions, question);
    while (exchange->questions.taken <= exchange->next_question);
    exchange->next_question = exchange->questions.taken - 1 + exchange->question_step;
    exchange->repeats_left = exchange->settings->repeat - 1;
    if (exchange->repeats_left > 0)
        exchange->repeated = *question;
}

static void put_in_line(struct query *query)
{
    query->sent = query->doh.status_ok = query->doh.is_whole = false;
    query->doh.stream = 0;
    query->doh.request_bytes_sent = query->doh.body.size = 0;
    TAILQ_INSERT_TAIL(&query->pipeline->waiting, query, in_line);
}

struct query *exchange_ask(struct pipeline *pipeline, int64_t due)
{
    struct exchange *exchange = pipeline->exchange;
    struct query *query = TAILQ_FIRST(&exchange->spare_queries);
    if (query)
        TAILQ_REMOVE(&exchange->spare_queries, query, by_due);
    else
        query = must(calloc(1, sizeof *query));
    query->pipeline = pipeline;
    query->due = due;
    next_question(exchange, &query->question);
    TAILQ_INSERT_TAIL(&exchange->outstanding, query, by_due);
    put_in_line(query);
    exchange->outstanding_count++;
    stats_count(&exchange->stats, due, QUERIES, 1);
    return query;
}

void exchange_ask_again(struct pipeline *pipeline)
{
    for (size_t index = 0; pipeline->in_flight.count > 0; index++) {
        struct query *query = pipeline->in_flight.slots[index];
        if (query) {
            query_table_remove(&pipeline->in_flight, query);
            put_in_line(query);
        }
    }
}

void exchange_skip(struct exchange *exchange, int64_t due, enum counter outcome)
{
    stats_count(&exchange->stats, due, QUERIES, 1);
    stats_count_outcome(&exchange->stats, outcome, due, exchange->now);
}

struct query *exchange_next_to_send(struct pipeline *pipeline)
{
    struct exchange *exchange = pipeline->exchange;
    const struct population_settings *settings = exchange->settings;
    if (pipeline->in_flight.count >= (size_t)settings->in_flight)
        return NULL;
    if (settings->mode == MODE_PERSISTENT && !is_open_loop(settings) &&
        exchange_is_active(exchange) && !exchange_has_asked_all(exchange))
        exchange_ask(pipeline, exchange->now);
    struct query *query = TAILQ_FIRST(&pipeline->waiting);
    if (query) {
        TAILQ_REMOVE(&pipeline->waiting, query, in_line);
        query_table_add(&pipeline->in_flight, query);
        query->sent = true;
    }
    return query;
}

static bool is_overdue(const struct query *query)
{
    const struct exchange *exchange = query->pipeline->exchange;
    return exchange->now - query->due >= exchange->settings->deadline;
}

void exchange_settle(struct query *query, enum counter outcome)
{
    struct pipeline *pipeline = query->pipeline;
    struct exchange *exchange = pipeline->exchange;
    /* Deadlines are swept only now and then, and that must not decide an outcome. */
    if (outcome != UNSENT && is_overdue(query))
        outcome = TIMEOUTS;
    pipeline->timed_out = outcome == TIMEOUTS;
    stats_count_outcome(&exchange->stats, outcome, query->due, exchange->now);

    if (pipeline->on_settled)
        pipeline->on_settled(pipeline->transport, query);
    if (query->sent)
        query_table_remove(&pipeline->in_flight, query);
    else
        TAILQ_REMOVE(&pipeline->waiting, query, in_line);
    TAILQ_REMOVE(&exchange->outstanding, query, by_due);
    TAILQ_INSERT_HEAD(&exchange->spare_queries, query, by_due);
    exchange->outstanding_count--;
}

void exchange_settle_all(struct pipeline *pipeline, enum counter outcome)
{
    for (struct query *query; (query = TAILQ_FIRST(&pipeline->waiting));)
        exchange_settle(query, outcome);
    for (size_t index = 0; pipeline->in_flight.count > 0; index++)
        if (pipeline->in_flight.slots[index])
            exchange_settle(pipeline->in_flight.slots[index], outcome);
}

void exchange_on_answer(struct query *query, const uint8_t *message, size_t size)
{
    static const enum counter outcomes[] = {
        [VERDICT_GOOD] = ANSWERED, [VERDICT_ERROR] = FAILED, [VERDICT_WRONG] = WRONG};
    struct exchange *exchange = query->pipeline->exchange;
    stats_count(&exchange->stats, exchange->now, RESPONSES, 1);
    query->pipeline->has_answered = true;
    if (is_overdue(query)) {
        stats_count(&exchange->stats, exchange->now, UNMATCHED, 1);
        exchange_settle(query, TIMEOUTS);
        return;
    }
    exchange->recent_latency += (exchange->now - query->due - exchange->recent_latency) / 16;
    struct answer answer = message_judge(message, size, &query->question, exchange->settings);
    stats_count_answer(&exchange->stats, &answer, query->due);
    exchange_settle(query, outcomes[answer.verdict]);
}

void exchange_on_message(struct pipeline *pipeline, const uint8_t *message, size_t size)
{
    struct exchange *exchange = pipeline->exchange;
    struct query *query =
        size >= 2 ? query_table_find(&pipeline->in_flight, read_u16(message)) : NULL;
    if (query) {
        exchange_on_answer(query, message, size);
    } else {
        stats_count(&exchange->stats, exchange->now, RESPONSES, 1);
        stats_count(&exchange->stats, exchange->now, UNMATCHED, 1);
    }
}
