/* Decides when a population's connections open, ask and close. */
#include "population.h"

#include "pool.h"
#include "replay.h"

#include <stdlib.h>

enum {
    /* Bounds on one tick, so that answers are still read while it catches up. */
    CONNECTIONS_PER_TICK = 16,
    QUERIES_PER_TICK = 512,
    /* Lasting connections open a few at a time, or their own handshakes would be a surge. */
    OPENING_AT_ONCE = 32,
    MAX_OUTSTANDING = 1000000,
};

/* These connect during set-up. */
static bool is_established_early(const struct population_settings *settings)
{
    return settings->start == 0 &&
           (settings->mode == MODE_PERSISTENT || settings->mode == MODE_IDLE);
}

static int64_t open_waiting_connections(struct population *population)
{
    const struct population_settings *settings = population->exchange.settings;
    if (population->exchange.now >= population->exchange.end ||
        (population->exchange.now < population->exchange.begin && !is_established_early(settings)))
        return NEVER;
    bool lasting = settings->mode == MODE_PERSISTENT || settings->mode == MODE_IDLE;
    for (int opened = 0; opened < CONNECTIONS_PER_TICK; opened++) {
        struct connection *connection = TAILQ_FIRST(&population->to_open);
        if (!connection || connection->open_after > population->exchange.now ||
            (lasting && population->opening_count >= OPENING_AT_ONCE))
            return NEVER;
        pool_open(connection, population->exchange.now);
    }
    return population->exchange.now;
}

static void admit_newcomer(struct population *population, int64_t due)
{
    const struct population_settings *settings = population->exchange.settings;
    if (accumulates(settings) &&
        population->opening_count + population->ready_count >= settings->own_connections)
        return;
    struct connection *connection = TAILQ_FIRST(&population->spare);
    if (!connection)
        connection = pool_add(population);
    connection->single_query = settings->mode == MODE_PER_QUERY;
    pool_open(connection, due);
}

static void ask_on_chosen_connection(struct population *population, int64_t due)
{
    struct connection *connection = population->connections[population->next_member];
    if (connection->list == &population->spare) {
        exchange_skip(&population->exchange, due, REFUSED);
        return;
    }
    exchange_ask(&connection->pipeline, due);
    /* A stub with a question reconnects at once. */
    if (connection->state == CONNECTION_CLOSED)
        pool_open(connection, due);
    else
        pool_serve_later(connection);
}

static void start_arrival(struct population *population, int64_t due)
{
    const struct population_settings *settings = population->exchange.settings;
    struct stats *stats = &population->exchange.stats;
    int64_t lag = population->exchange.now - due;
    if (window_holds(stats->window, due)) {
        histogram_add(&stats->send_lag, lag);
        stats->late_arrivals += lag > population->lag_limit || lag >= settings->deadline;
    }
    if (settings->repeat == 1 && settings->mode != MODE_REPLAY)
        population->exchange.next_question = population->arrivals_drawn - 1;
    bool full = population->exchange.outstanding_count >= MAX_OUTSTANDING;
    if (full)
        stats_count_shortage(stats, "a million queries were outstanding", 1);
    if (full || lag >= settings->deadline) {
        if (settings->queries)
            exchange_skip(&population->exchange, due, UNSENT);
    } else if (settings->mode == MODE_REPLAY) {
        replay_ask(population, due);
    } else if (connects_on_arrival(settings)) {
        admit_newcomer(population, due);
    } else {
        ask_on_chosen_connection(population, due);
    }
}

/* Every process draws the same arrivals, and keeps those that fall to its share. */
static int64_t draw_own_arrival(struct population *population)
{
    const struct population_settings *settings = population->exchange.settings;
    for (int64_t due; (due = arrivals_next(&population->arrivals)) < population->exchange.end;) {
        uint64_t number = population->arrivals_drawn++;
        if (!connects_on_arrival(settings))
            number = random_next(&population->random) % (uint64_t)settings->connections;
        population->next_member = number / settings->shares;
        if (number % settings->shares == settings->share)
            return due;
    }
    return NEVER;
}

static void draw_next_arrival(struct population *population)
{
    int64_t due = population->exchange.settings->mode == MODE_REPLAY ? replay_draw(population)
                                                                     : draw_own_arrival(population);
    population->next_due = due < population->exchange.end ? due : NEVER;
}

static void start_due_arrivals(struct population *population)
{
    const struct population_settings *settings = population->exchange.settings;
    bool connects = connects_on_arrival(settings) || settings->mode == MODE_REPLAY;
    int budget = connects ? CONNECTIONS_PER_TICK : QUERIES_PER_TICK;
    while (population->next_due <= population->exchange.now && budget > 0) {
        /* Those past their deadline are only counted, which is cheap. */
        budget -= population->exchange.now - population->next_due < settings->deadline;
        start_arrival(population, population->next_due);
        draw_next_arrival(population);
    }
}

static void expire(struct population *population)
{
    int64_t cutoff = population->exchange.now - population->exchange.settings->deadline;
    for (struct query *query;
         (query = TAILQ_FIRST(&population->exchange.outstanding)) && query->due <= cutoff;) {
        pool_serve_later(CONTAINER_OF(query->pipeline, struct connection, pipeline));
        exchange_settle(query, TIMEOUTS);
    }
    for (struct connection *connection;
         (connection = TAILQ_FIRST(&population->opening)) && connection->opened_at <= cutoff;)
        connection_close(connection, ENDING_GAVE_UP, "not connected by the deadline");
}

/* Says whether any is left. */
static bool close_some(struct population *population, size_t most)
{
    for (; most > 0; most--) {
        struct connection *connection = TAILQ_FIRST(&population->ready);
        if (!connection && !(connection = TAILQ_FIRST(&population->opening)))
            return false;
        connection_close(connection, ENDING_FINISHED, NULL);
    }
    return true;
}

bool population_is_drained(const struct population *population)
{
    return population->exchange.now >= population->exchange.end && population->next_due == NEVER &&
           population->exchange.outstanding_count == 0;
}

int64_t population_tick(struct population *population)
{
    population->exchange.now = clock_now();
    if (!population->started && exchange_is_active(&population->exchange)) {
        population->started = true;
        if (population->exchange.settings->mode == MODE_PERSISTENT &&
            !is_open_loop(population->exchange.settings))
            for (size_t index = 0; index < population->connection_count; index++)
                pool_serve_later(population->connections[index]);
    }
    expire(population);
    start_due_arrivals(population);
    int64_t next = earlier(population->next_due, open_waiting_connections(population));
    if (population->exchange.settings->mode == MODE_REPLAY)
        next = earlier(next, replay_tick(population));
    pool_serve_pending(population);

    bool stops_early = population->exchange.end < population->exchange.stats.window->end;
    if (stops_early && population_is_drained(population) &&
        close_some(population, CONNECTIONS_PER_TICK))
        return population->exchange.now;
    return population->exchange.now < population->exchange.begin
               ? earlier(next, population->exchange.begin)
               : next;
}

void population_schedule(struct population *population, int64_t warmup)
{
    const struct population_settings *settings = population->exchange.settings;
    int64_t window_start = population->exchange.stats.window->start;
    if (settings->start > 0)
        warmup = 0;
    population->exchange.begin = window_start + settings->start - warmup;
    population->exchange.end = window_start + settings->stop;
    if (settings->mode == MODE_REPLAY) {
        replay_end_history(population);
        draw_next_arrival(population);
    } else if (is_open_loop(settings) && has_share(settings)) {
        arrivals_init(&population->arrivals, &settings->schedule, settings->even_arrivals,
                      random_next(&population->random), window_start + settings->start, warmup);
        draw_next_arrival(population);
    }
}

static void prepare_connections(struct population *population)
{
    const struct population_settings *settings = population->exchange.settings;
    for (size_t index = 0; index < settings->own_connections && !connects_on_arrival(settings);
         index++) {
        struct connection *connection = pool_add(population);
        pool_plan_opening(connection);
        if (is_established_early(settings))
            pool_await_in_setup(connection);
    }
    if (settings->resume && settings->queries && has_share(settings) &&
        (settings->mode == MODE_PER_QUERY || settings->mode == MODE_HOARD)) {
        struct connection *ticket_fetcher =
            population->connection_count ? population->connections[0] : pool_add(population);
        ticket_fetcher->single_query = true;
        pool_await_in_setup(ticket_fetcher);
        population->ticket_fetcher = ticket_fetcher;
    }
}

void population_connect(struct population *population)
{
    population->exchange.now = clock_now();
    if (population->ticket_fetcher)
        pool_open(population->ticket_fetcher, population->exchange.now);
}

void population_init(struct population *population, const struct population_settings *settings,
                     const struct settings *run, const struct window *window,
                     struct event_base *events, uint64_t seed)
{
    *population = (struct population){
        .lag_limit = run->lag_limit,
        .next_due = NEVER,
        .random = seed,
    };
    exchange_init(&population->exchange, settings);
    pool_init(population, events);
    stats_init(&population->exchange.stats, window, bin_count(run));
    if (settings->latencies)
        stats_log_latencies(&population->exchange.stats, settings->latencies, run->processes > 1);
    if (settings->queries)
        query_file_open(&population->exchange.questions, settings->queries,
                        settings->random_subdomains, random_next(&population->random));
    connection_owner_prepare(&population->owner, settings);
    if (!has_share(settings))
        population->exchange.next_question = UINT64_MAX;
    if (settings->mode == MODE_REPLAY)
        replay_prepare(population, settings->start > 0 ? 0 : run->warmup);
    prepare_connections(population);
}

void population_finish(struct population *population)
{
    population->exchange.now = clock_now();
    population->exchange.end = earlier(population->exchange.end, population->exchange.now);
    close_some(population, SIZE_MAX);
}

void population_release(struct population *population)
{
    for (size_t index = 0; index < population->connection_count; index++)
        connection_free(population->connections[index]);
    free(population->connections);
    timing_release(&population->timing);
    connection_owner_release(&population->owner);
    exchange_release(&population->exchange);
}
