#include "replay.h"

#include "pool.h"

#include <inttypes.h>

enum {
    HISTORY_AT_ONCE = 32,
    CLOSED_PER_TICK = 16
};

/* Members are made in order, which gives each the source address of its number. */
static struct connection *client_of(struct population *population, const struct timed_query *query)
{
    size_t member = query->client / population->exchange.settings->shares;
    while (population->connection_count <= member)
        pool_add(population);
    return population->connections[member];
}

void replay_prepare(struct population *population, int64_t warmup)
{
    const struct population_settings *settings = population->exchange.settings;
    struct timing *timing = &population->timing;
    timing_read(timing, settings);
    if (timing->count_in_file != population->exchange.questions.count)
        reject_population(settings, "%s has %" PRIu64 " queries, but %s has times for %" PRIu64,
                          settings->queries, population->exchange.questions.count, settings->timing,
                          timing->count_in_file);
    timing->history_end = -warmup;
    for (size_t index = 0; index < timing->count; index++) {
        client_of(population, &timing->queries[index]);
        timing->history += timing->queries[index].time < timing->history_end;
    }
    population->setup_awaited = timing->history > 0;
}

static void ask(struct population *population, const struct timed_query *query, int64_t due,
                bool then_close)
{
    struct connection *client = client_of(population, query);
    client->single_query = then_close;
    pool_set_idle_since(client, NEVER);
    population->exchange.next_question = query->number;
    exchange_ask(&client->pipeline, due)->question.flags = query->flags;
    pool_serve_later(client);
}

static void play_history(struct population *population)
{
    struct exchange *exchange = &population->exchange;
    struct timing *timing = &population->timing;
    while (timing->taken < timing->history && exchange->outstanding_count < HISTORY_AT_ONCE) {
        const struct timed_query *query = &timing->queries[timing->taken++];
        ask(population, query, exchange->now,
            query->time + exchange->settings->idle_timeout <= timing->history_end);
    }
    population->setup_awaited = exchange->outstanding_count > 0;
}

static int64_t close_idle(struct population *population)
{
    for (int closed = 0; closed < CLOSED_PER_TICK; closed++) {
        struct connection *client = TAILQ_FIRST(&population->idle);
        int64_t due =
            client ? client->idle_since + population->exchange.settings->idle_timeout : NEVER;
        if (due > population->exchange.now)
            return due;
        connection_close(client, ENDING_FINISHED, NULL);
    }
    return population->exchange.now;
}

int64_t replay_tick(struct population *population)
{
    if (population->exchange.begin != NEVER)
        return close_idle(population);
    play_history(population);
    return NEVER;
}

static int64_t due_time(const struct population *population, const struct timed_query *query)
{
    const struct exchange *exchange = &population->exchange;
    return exchange->stats.window->start + exchange->settings->start + query->time;
}

void replay_end_history(struct population *population)
{
    struct timing *timing = &population->timing;
    for (size_t index = 0; index < timing->taken; index++) {
        struct connection *client = client_of(population, &timing->queries[index]);
        if (client->is_idle)
            pool_set_idle_since(client, due_time(population, &timing->queries[index]));
    }
    timing->taken = timing->history;
}

int64_t replay_draw(struct population *population)
{
    struct timing *timing = &population->timing;
    return timing->taken < timing->count ? due_time(population, &timing->queries[timing->taken++])
                                         : NEVER;
}

void replay_ask(struct population *population, int64_t due)
{
    const struct timed_query *query = &population->timing.queries[population->timing.taken - 1];
    struct connection *client = client_of(population, query);
    /* Idle connections are swept only now and then, and that must not decide which is reused. */
    if (client->is_idle && client->idle_since + population->exchange.settings->idle_timeout <= due)
        connection_close(client, ENDING_FINISHED, NULL);
    ask(population, query, due, false);
}
