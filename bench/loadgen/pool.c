#include "pool.h"

#include <stdlib.h>

enum {
    SETUP_ATTEMPTS = 3
};

static struct population *population_of(const struct connection *connection)
{
    return CONTAINER_OF(connection->owner, struct population, owner);
}

static void move_to(struct connection *connection, struct connection_list *list)
{
    if (connection->list)
        TAILQ_REMOVE(connection->list, connection, in_list);
    connection->list = list;
    TAILQ_INSERT_TAIL(list, connection, in_list);
}

/* Counts through all processes, so that no two clients get the same address. */
static uint64_t source_turn(const struct population *population, uint64_t own_turn)
{
    const struct population_settings *settings = population->exchange.settings;
    return own_turn * settings->shares + settings->share;
}

static bool replays(const struct connection *connection)
{
    return connection->pipeline.exchange->settings->mode == MODE_REPLAY;
}

struct connection *pool_add(struct population *population)
{
    if (population->connection_count == population->connection_capacity) {
        population->connection_capacity = 2 * population->connection_capacity + 16;
        population->connections =
            must(realloc(population->connections,
                         population->connection_capacity * sizeof(struct connection *)));
    }
    struct connection *connection = connection_new(&population->owner, &population->exchange);
    connection->single_query = population->exchange.settings->mode == MODE_PER_QUERY;
    connection->source_turn = source_turn(population, population->connection_count);
    population->connections[population->connection_count++] = connection;
    return connection;
}

void pool_plan_opening(struct connection *connection)
{
    move_to(connection, &population_of(connection)->to_open);
}

void pool_set_idle_since(struct connection *connection, int64_t time)
{
    struct connection_list *idle = &population_of(connection)->idle;
    if (connection->is_idle)
        TAILQ_REMOVE(idle, connection, in_idle);
    connection->is_idle = time != NEVER;
    connection->idle_since = time;
    if (connection->is_idle)
        TAILQ_INSERT_TAIL(idle, connection, in_idle);
}

static void note_if_idle(struct connection *connection)
{
    if (replays(connection) && !connection->is_idle && connection->state == CONNECTION_READY &&
        pipeline_is_empty(&connection->pipeline))
        pool_set_idle_since(connection, connection->pipeline.exchange->now);
}

void pool_serve_later(struct connection *connection)
{
    if (connection->needs_serving)
        return;
    connection->needs_serving = true;
    connection->next_to_serve = population_of(connection)->to_serve;
    population_of(connection)->to_serve = connection;
}

void pool_open(struct connection *connection, int64_t due)
{
    struct population *population = population_of(connection);
    const struct population_settings *settings = population->exchange.settings;
    /* A member of a fixed set is one client, and keeps its address. */
    if (settings->mode == MODE_PER_QUERY || connects_on_arrival(settings))
        connection->source_turn = source_turn(population, population->next_source_turn++);
    connection->opened_at = population->exchange.now;
    move_to(connection, &population->opening);
    population->opening_count++;
    if (settings->transport != TRANSPORT_UDP)
        stats_count(&population->exchange.stats, population->exchange.now, CONNECTS, 1);
    if (settings->queries && settings->mode != MODE_PERSISTENT && !stalls(settings) &&
        !replays(connection))
        exchange_ask(&connection->pipeline, due);
    connection_open(connection);
}

void pool_serve_pending(struct population *population)
{
    for (struct connection *connection; (connection = population->to_serve);) {
        population->to_serve = connection->next_to_serve;
        connection->needs_serving = false;
        bool has_its_turn = connection->list == &population->to_open &&
                            connection->open_after == 0 &&
                            exchange_is_active(&population->exchange);
        bool must_ask = replays(connection) && connection->state == CONNECTION_CLOSED &&
                        !pipeline_is_empty(&connection->pipeline);
        if (has_its_turn || must_ask)
            pool_open(connection, population->exchange.now);
        else
            connection_serve(connection);
        note_if_idle(connection);
    }
}

static void after_event(struct connection *connection)
{
    note_if_idle(connection);
    pool_serve_pending(population_of(connection));
}

static void stop_awaiting(struct connection *connection, bool succeeded)
{
    if (!connection->awaited_by_setup)
        return;
    connection->awaited_by_setup = false;
    population_of(connection)->setup_awaited--;
    population_of(connection)->setup_failed |= !succeeded;
}

static void on_ready(struct connection *connection)
{
    struct population *population = population_of(connection);
    connection->ready_at = population->exchange.now;
    move_to(connection, &population->ready);
    population->opening_count--;
    population->ready_count++;
    if (population->exchange.settings->transport != TRANSPORT_UDP &&
        window_holds(population->exchange.stats.window, population->exchange.now))
        histogram_add(&population->exchange.stats.handshake_time,
                      population->exchange.now - connection->opened_at);
    if (!connection->single_query)
        stop_awaiting(connection, true);
}

static void plan_reopening(struct connection *connection, enum ending ending)
{
    struct population *population = population_of(connection);
    const struct population_settings *settings = population->exchange.settings;
    bool by_choice = ending == ENDING_FINISHED || ending == ENDING_GAVE_UP;
    bool next_turn = connection->single_query && by_choice;
    if (replays(connection) || connects_on_arrival(settings) ||
        population->exchange.now >= population->exchange.end ||
        (settings->no_reconnect && !next_turn && !connection->awaited_by_setup)) {
        move_to(connection, &population->spare);
        return;
    }
    move_to(connection, &population->to_open);
    connection->open_after = next_turn ? 0 : population->exchange.now + settings->reconnect_delay;
    if (next_turn)
        pool_serve_later(connection);
}

static void on_closed(struct connection *connection, bool was_ready, enum ending ending,
                      const char *cause)
{
    static const enum counter outcomes[] = {[ENDING_FINISHED] = UNSENT,
                                            [ENDING_GAVE_UP] = TIMEOUTS,
                                            [ENDING_LOST] = REFUSED,
                                            [ENDING_SHORTAGE] = UNSENT};
    struct population *population = population_of(connection);
    struct stats *stats = &population->exchange.stats;
    bool had_its_answer = connection->single_query && pipeline_is_empty(&connection->pipeline) &&
                          !connection->pipeline.timed_out;
    if (had_its_answer)
        ending = ENDING_FINISHED;
    /* A server may close a used connection just as a query sets out. A stub then asks again. */
    if (replays(connection) && ending == ENDING_LOST && connection->pipeline.has_answered) {
        exchange_ask_again(&connection->pipeline);
        pool_serve_later(connection);
    } else {
        exchange_settle_all(&connection->pipeline, outcomes[ending]);
    }
    pool_set_idle_since(connection, NEVER);
    --*(was_ready ? &population->ready_count : &population->opening_count);

    if (ending != ENDING_FINISHED)
        stats->last_error = cause;
    if (ending == ENDING_SHORTAGE)
        stats_count_shortage(stats, cause, 1);
    else if (!was_ready && ending != ENDING_FINISHED)
        stats_count(stats, population->exchange.now, CONNECT_FAILURES, 1);
    else if (ending == ENDING_LOST && population->exchange.settings->transport != TRANSPORT_UDP)
        stats_count(stats, population->exchange.now, CLOSED_BY_SERVER, 1);

    if (replays(connection) && !was_ready && population->exchange.begin == NEVER)
        population->setup_failed = true;
    if (connection->single_query || ++connection->setup_attempts >= SETUP_ATTEMPTS)
        stop_awaiting(connection, had_its_answer);
    plan_reopening(connection, ending);
}

void pool_await_in_setup(struct connection *connection)
{
    connection->awaited_by_setup = true;
    population_of(connection)->setup_awaited++;
}

void pool_init(struct population *population, struct event_base *events)
{
    population->owner = (struct connection_owner){
        .events = events, .on_ready = on_ready, .on_closed = on_closed, .after_event = after_event};
    TAILQ_INIT(&population->to_open);
    TAILQ_INIT(&population->opening);
    TAILQ_INIT(&population->ready);
    TAILQ_INIT(&population->spare);
    TAILQ_INIT(&population->idle);
}
