/* Decides when a population's connections open, ask and close. */
#include "population.h"

#include <stdlib.h>

enum {
    /* Bounds on one tick, so that answers are still read while it catches up. */
    CONNECTIONS_PER_TICK = 16,
    QUERIES_PER_TICK = 512,
    /* Lasting connections open a few at a time, or their own handshakes would be a surge. */
    OPENING_AT_ONCE = 32,
    SETUP_ATTEMPTS = 3,
    MAX_OUTSTANDING = 1000000,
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

static struct connection *add_connection(struct population *population)
{
    if (population->connection_count == population->connection_capacity) {
        population->connection_capacity = 2 * population->connection_capacity + 16;
        population->connections =
            must(realloc(population->connections,
                         population->connection_capacity * sizeof(struct connection *)));
    }
    struct connection *connection = connection_new(&population->owner, &population->exchange);
    connection->single_query = population->exchange.settings->mode == MODE_PER_QUERY;
    connection->source_turn = population->connection_count;
    population->connections[population->connection_count++] = connection;
    return connection;
}

static void serve_later(struct connection *connection)
{
    if (connection->needs_serving)
        return;
    connection->needs_serving = true;
    connection->next_to_serve = population_of(connection)->to_serve;
    population_of(connection)->to_serve = connection;
}

static void open_connection(struct connection *connection, int64_t due)
{
    struct population *population = population_of(connection);
    const struct population_settings *settings = population->exchange.settings;
    /* A member of a fixed set is one client, and keeps its address. */
    if (connection->single_query || connects_on_arrival(settings))
        connection->source_turn = population->next_source_turn++;
    connection->opened_at = population->exchange.now;
    move_to(connection, &population->opening);
    population->opening_count++;
    if (settings->transport != TRANSPORT_UDP)
        stats_count(&population->exchange.stats, population->exchange.now, CONNECTS, 1);
    if (settings->queries && settings->mode != MODE_PERSISTENT && !stalls(settings))
        exchange_ask(&connection->pipeline, due);
    connection_open(connection);
}

static void serve_pending(struct population *population)
{
    for (struct connection *connection; (connection = population->to_serve);) {
        population->to_serve = connection->next_to_serve;
        connection->needs_serving = false;
        if (connection->list == &population->to_open && connection->open_after == 0 &&
            exchange_is_active(&population->exchange))
            open_connection(connection, population->exchange.now);
        else
            connection_serve(connection);
    }
}

static void after_event(struct connection *connection)
{
    serve_pending(population_of(connection));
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
    if (connects_on_arrival(settings) || population->exchange.now >= population->exchange.end ||
        (settings->no_reconnect && !next_turn && !connection->awaited_by_setup)) {
        move_to(connection, &population->spare);
        return;
    }
    move_to(connection, &population->to_open);
    connection->open_after = next_turn ? 0 : population->exchange.now + settings->reconnect_delay;
    if (next_turn)
        serve_later(connection);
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
    exchange_settle_all(&connection->pipeline, outcomes[ending]);
    --*(was_ready ? &population->ready_count : &population->opening_count);

    if (ending != ENDING_FINISHED)
        stats->last_error = cause;
    if (ending == ENDING_SHORTAGE)
        stats_count_shortage(stats, cause, 1);
    else if (!was_ready && ending != ENDING_FINISHED)
        stats_count(stats, population->exchange.now, CONNECT_FAILURES, 1);
    else if (ending == ENDING_LOST && population->exchange.settings->transport != TRANSPORT_UDP)
        stats_count(stats, population->exchange.now, CLOSED_BY_SERVER, 1);

    if (connection->single_query || ++connection->setup_attempts >= SETUP_ATTEMPTS)
        stop_awaiting(connection, had_its_answer);
    plan_reopening(connection, ending);
}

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
        open_connection(connection, population->exchange.now);
    }
    return population->exchange.now;
}

static void admit_newcomer(struct population *population, int64_t due)
{
    const struct population_settings *settings = population->exchange.settings;
    if (accumulates(settings) &&
        population->opening_count + population->ready_count >= (size_t)settings->connections)
        return;
    struct connection *connection = TAILQ_FIRST(&population->spare);
    if (!connection)
        connection = add_connection(population);
    connection->single_query = settings->mode == MODE_PER_QUERY;
    open_connection(connection, due);
}

static void ask_on_any_connection(struct population *population, int64_t due)
{
    uint64_t index = random_next(&population->random) % population->connection_count;
    struct connection *connection = population->connections[index];
    if (connection->list == &population->spare) {
        exchange_skip(&population->exchange, due, REFUSED);
        return;
    }
    exchange_ask(&connection->pipeline, due);
    /* A stub with a question reconnects at once. */
    if (connection->state == CONNECTION_CLOSED)
        open_connection(connection, due);
    else
        serve_later(connection);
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
    bool full = population->exchange.outstanding_count >= MAX_OUTSTANDING;
    if (full)
        stats_count_shortage(stats, "a million queries were outstanding", 1);
    if (full || lag >= settings->deadline) {
        if (settings->queries)
            exchange_skip(&population->exchange, due, UNSENT);
    } else if (connects_on_arrival(settings)) {
        admit_newcomer(population, due);
    } else {
        ask_on_any_connection(population, due);
    }
}

static void draw_next_arrival(struct population *population)
{
    int64_t due = arrivals_next(&population->arrivals);
    population->next_due = due < population->exchange.end ? due : NEVER;
}

static void start_due_arrivals(struct population *population)
{
    const struct population_settings *settings = population->exchange.settings;
    int budget = connects_on_arrival(settings) ? CONNECTIONS_PER_TICK : QUERIES_PER_TICK;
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
        serve_later(CONTAINER_OF(query->pipeline, struct connection, pipeline));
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
                serve_later(population->connections[index]);
    }
    expire(population);
    start_due_arrivals(population);
    int64_t next = earlier(population->next_due, open_waiting_connections(population));
    serve_pending(population);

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
    if (is_open_loop(settings)) {
        arrivals_init(&population->arrivals, &settings->schedule, settings->even_arrivals,
                      random_next(&population->random), window_start + settings->start, warmup);
        draw_next_arrival(population);
    }
}

static void await_in_setup(struct connection *connection)
{
    connection->awaited_by_setup = true;
    population_of(connection)->setup_awaited++;
}

static void prepare_connections(struct population *population)
{
    const struct population_settings *settings = population->exchange.settings;
    for (int index = 0; index < settings->connections && !connects_on_arrival(settings); index++) {
        struct connection *connection = add_connection(population);
        move_to(connection, &population->to_open);
        if (is_established_early(settings))
            await_in_setup(connection);
    }
    if (settings->resume && settings->queries &&
        (settings->mode == MODE_PER_QUERY || settings->mode == MODE_HOARD)) {
        struct connection *ticket_fetcher =
            population->connection_count ? population->connections[0] : add_connection(population);
        ticket_fetcher->single_query = true;
        await_in_setup(ticket_fetcher);
        population->ticket_fetcher = ticket_fetcher;
    }
}

void population_connect(struct population *population)
{
    population->exchange.now = clock_now();
    if (population->ticket_fetcher)
        open_connection(population->ticket_fetcher, population->exchange.now);
}

void population_init(struct population *population, const struct population_settings *settings,
                     const struct settings *run, const struct window *window,
                     struct event_base *events, uint64_t seed)
{
    *population = (struct population){
        .owner = {.events = events,
                  .on_ready = on_ready,
                  .on_closed = on_closed,
                  .after_event = after_event},
        .lag_limit = run->lag_limit,
        .next_due = NEVER,
        .random = seed,
    };
    exchange_init(&population->exchange, settings);
    TAILQ_INIT(&population->to_open);
    TAILQ_INIT(&population->opening);
    TAILQ_INIT(&population->ready);
    TAILQ_INIT(&population->spare);
    stats_init(&population->exchange.stats, window, bin_count(run));
    if (settings->latencies)
        stats_log_latencies(&population->exchange.stats, settings->latencies);
    if (settings->queries)
        query_file_open(&population->exchange.questions, settings->queries,
                        settings->random_subdomains, random_next(&population->random));
    connection_owner_prepare(&population->owner, settings);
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
    connection_owner_release(&population->owner);
    exchange_release(&population->exchange);
}
