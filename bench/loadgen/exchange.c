/* The life of a query: due, in line, in flight, and settled with exactly one outcome. */
#include "doh.h"
#include "population.h"

void population_ask(struct connection *connection, int64_t due)
{
    struct population *population = connection->population;
    struct query *query = TAILQ_FIRST(&population->spare_queries);
    if (query)
        TAILQ_REMOVE(&population->spare_queries, query, by_due);
    else
        query = must(calloc(1, sizeof *query));
    query->connection = connection;
    query->due = due;
    query->sent = query->doh.status_ok = false;
    query->doh.stream = 0;
    query->doh.request_bytes_sent = query->doh.body.size = 0;
    query_file_next(&population->questions, &query->question);
    TAILQ_INSERT_TAIL(&population->outstanding, query, by_due);
    TAILQ_INSERT_TAIL(&connection->waiting, query, in_line);
    population->outstanding_count++;
    stats_count(&population->stats, due, QUERIES, 1);
}

void population_skip(struct population *population, int64_t due, enum counter outcome)
{
    stats_count(&population->stats, due, QUERIES, 1);
    stats_count_outcome(&population->stats, outcome, due, population->now);
}

struct query *population_next_to_send(struct connection *connection)
{
    struct population *population = connection->population;
    const struct population_settings *settings = population->settings;
    if (connection->in_flight.count >= (size_t)settings->in_flight)
        return NULL;
    if (settings->mode == MODE_PERSISTENT && !is_open_loop(settings) &&
        population_is_active(population) && !population_has_asked_all(population))
        population_ask(connection, population->now);
    struct query *query = TAILQ_FIRST(&connection->waiting);
    if (query) {
        TAILQ_REMOVE(&connection->waiting, query, in_line);
        query_table_add(&connection->in_flight, query);
        query->sent = true;
    }
    return query;
}

static bool is_overdue(const struct query *query)
{
    const struct population *population = query->connection->population;
    return population->now - query->due >= population->settings->deadline;
}

void population_settle(struct query *query, enum counter outcome)
{
    struct connection *connection = query->connection;
    struct population *population = connection->population;
    /* Deadlines are swept only now and then, and that must not decide an outcome. */
    if (outcome != UNSENT && is_overdue(query))
        outcome = TIMEOUTS;
    connection->timed_out = outcome == TIMEOUTS;
    stats_count_outcome(&population->stats, outcome, query->due, population->now);

    doh_cancel(query);
    if (query->sent)
        query_table_remove(&connection->in_flight, query);
    else
        TAILQ_REMOVE(&connection->waiting, query, in_line);
    TAILQ_REMOVE(&population->outstanding, query, by_due);
    TAILQ_INSERT_HEAD(&population->spare_queries, query, by_due);
    population->outstanding_count--;
}

void population_settle_all(struct connection *connection, enum counter outcome)
{
    for (struct query *query; (query = TAILQ_FIRST(&connection->waiting));)
        population_settle(query, outcome);
    for (size_t index = 0; connection->in_flight.count > 0; index++)
        if (connection->in_flight.slots[index])
            population_settle(connection->in_flight.slots[index], outcome);
}

void population_on_answer(struct query *query, const uint8_t *message, size_t size)
{
    static const enum counter outcomes[] = {
        [VERDICT_GOOD] = ANSWERED, [VERDICT_ERROR] = FAILED, [VERDICT_WRONG] = WRONG};
    struct population *population = query->connection->population;
    stats_count(&population->stats, population->now, RESPONSES, 1);
    if (is_overdue(query)) {
        stats_count(&population->stats, population->now, UNMATCHED, 1);
        population_settle(query, TIMEOUTS);
        return;
    }
    population->recent_latency += (population->now - query->due - population->recent_latency) / 16;
    struct answer answer = message_judge(message, size, &query->question, population->settings);
    stats_count_answer(&population->stats, &answer, query->due);
    population_settle(query, outcomes[answer.verdict]);
}

void population_on_message(struct connection *connection, const uint8_t *message, size_t size)
{
    struct population *population = connection->population;
    struct query *query =
        size >= 2 ? query_table_find(&connection->in_flight, read_u16(message)) : NULL;
    if (query) {
        population_on_answer(query, message, size);
    } else {
        stats_count(&population->stats, population->now, RESPONSES, 1);
        stats_count(&population->stats, population->now, UNMATCHED, 1);
    }
}
