/* Decides when a population's connections open, ask and close. */
#include "population.h"

#include <string.h>

enum {
    /* Bounds on one tick, so that answers are still read while it catches up. */
    CONNECTIONS_PER_TICK = 16,
    QUERIES_PER_TICK = 512,
    /* Lasting connections open a few at a time, or their own handshakes would be a surge. */
    OPENING_AT_ONCE = 32,
    SETUP_ATTEMPTS = 3,
    MAX_OUTSTANDING = 1000000,
};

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
    struct connection *connection = connection_new(population);
    connection->single_query = population->settings->mode == MODE_PER_QUERY;
    connection->source_turn = population->connection_count;
    population->connections[population->connection_count++] = connection;
    return connection;
}

static void serve_later(struct connection *connection)
{
    if (connection->needs_serving)
        return;
    connection->needs_serving = true;
    connection->next_to_serve = connection->population->to_serve;
    connection->population->to_serve = connection;
}

static void open_connection(struct connection *connection, int64_t due)
{
    struct population *population = connection->population;
    const struct population_settings *settings = population->settings;
    /* A member of a fixed set is one client, and keeps its address. */
    if (connection->single_query || connects_on_arrival(settings))
        connection->source_turn = population->next_source_turn++;
    connection->opened_at = population->now;
    move_to(connection, &population->opening);
    population->opening_count++;
    if (settings->transport != TRANSPORT_UDP)
        stats_count(&population->stats, population->now, CONNECTS, 1);
    if (settings->queries && settings->mode != MODE_PERSISTENT && !stalls(settings))
        population_ask(connection, due);
    connection_open(connection);
}

void population_serve_pending(struct population *population)
{
    for (struct connection *connection; (connection = population->to_serve);) {
        population->to_serve = connection->next_to_serve;
        connection->needs_serving = false;
        if (connection->list == &population->to_open && connection->open_after == 0 &&
            population_is_active(population))
            open_connection(connection, population->now);
        else
            connection_serve(connection);
    }
}

static void stop_awaiting(struct connection *connection, bool succeeded)
{
    if (!connection->awaited_by_setup)
        return;
    connection->awaited_by_setup = false;
    connection->population->setup_awaited--;
    connection->population->setup_failed |= !succeeded;
}

void population_on_ready(struct connection *connection)
{
    struct population *population = connection->population;
    connection->ready_at = population->now;
    move_to(connection, &population->ready);
    population->opening_count--;
    population->ready_count++;
    if (population->settings->transport != TRANSPORT_UDP &&
        window_holds(population->stats.window, population->now))
        histogram_add(&population->stats.handshake_time, population->now - connection->opened_at);
    if (!connection->single_query)
        stop_awaiting(connection, true);
}

static void plan_reopening(struct connection *connection, enum ending ending)
{
    struct population *population = connection->population;
    const struct population_settings *settings = population->settings;
    bool by_choice = ending == ENDING_FINISHED || ending == ENDING_GAVE_UP;
    bool next_turn = connection->single_query && by_choice;
    if (connects_on_arrival(settings) || population->now >= population->end ||
        (settings->no_reconnect && !next_turn && !connection->awaited_by_setup)) {
        move_to(connection, &population->spare);
        return;
    }
    move_to(connection, &population->to_open);
    connection->open_after = next_turn ? 0 : population->now + settings->reconnect_delay;
    if (next_turn)
        serve_later(connection);
}

void population_on_closed(struct connection *connection, bool was_ready, enum ending ending,
                          const char *cause)
{
    static const enum counter outcomes[] = {[ENDING_FINISHED] = UNSENT,
                                            [ENDING_GAVE_UP] = TIMEOUTS,
                                            [ENDING_LOST] = REFUSED,
                                            [ENDING_SHORTAGE] = UNSENT};
    struct population *population = connection->population;
    struct stats *stats = &population->stats;
    bool had_its_answer = connection->single_query && !connection->in_flight.count &&
                          TAILQ_EMPTY(&connection->waiting) && !connection->timed_out;
    if (had_its_answer)
        ending = ENDING_FINISHED;
    population_settle_all(connection, outcomes[ending]);
    --*(was_ready ? &population->ready_count : &population->opening_count);

    if (ending != ENDING_FINISHED)
        stats->last_error = cause;
    if (ending == ENDING_SHORTAGE)
        stats_count_shortage(stats, cause, 1);
    else if (!was_ready && ending != ENDING_FINISHED)
        stats_count(stats, population->now, CONNECT_FAILURES, 1);
    else if (ending == ENDING_LOST && population->settings->transport != TRANSPORT_UDP)
        stats_count(stats, population->now, CLOSED_BY_SERVER, 1);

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
    const struct population_settings *settings = population->settings;
    if (population->now >= population->end ||
        (population->now < population->begin && !is_established_early(settings)))
        return NEVER;
    bool lasting = settings->mode == MODE_PERSISTENT || settings->mode == MODE_IDLE;
    for (int opened = 0; opened < CONNECTIONS_PER_TICK; opened++) {
        struct connection *connection = TAILQ_FIRST(&population->to_open);
        if (!connection || connection->open_after > population->now ||
            (lasting && population->opening_count >= OPENING_AT_ONCE))
            return NEVER;
        open_connection(connection, population->now);
    }
    return population->now;
}

static void admit_newcomer(struct population *population, int64_t due)
{
    const struct population_settings *settings = population->settings;
    if (settings->mode == MODE_HOARD &&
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
        population_skip(population, due, REFUSED);
        return;
    }
    population_ask(connection, due);
    /* A stub with a question reconnects at once. */
    if (connection->state == CONNECTION_CLOSED)
        open_connection(connection, due);
    else
        serve_later(connection);
}

static void start_arrival(struct population *population, int64_t due)
{
    const struct population_settings *settings = population->settings;
    struct stats *stats = &population->stats;
    int64_t lag = population->now - due;
    if (window_holds(stats->window, due)) {
        histogram_add(&stats->send_lag, lag);
        stats->late_arrivals += lag > population->lag_limit || lag >= settings->deadline;
    }
    bool full = population->outstanding_count >= MAX_OUTSTANDING;
    if (full)
        stats_count_shortage(stats, "a million queries were outstanding", 1);
    if (full || lag >= settings->deadline) {
        if (settings->queries)
            population_skip(population, due, UNSENT);
    } else if (connects_on_arrival(settings)) {
        admit_newcomer(population, due);
    } else {
        ask_on_any_connection(population, due);
    }
}

static void draw_next_arrival(struct population *population)
{
    int64_t due = arrivals_next(&population->arrivals);
    population->next_due = due < population->end ? due : NEVER;
}

static void start_due_arrivals(struct population *population)
{
    const struct population_settings *settings = population->settings;
    int budget = connects_on_arrival(settings) ? CONNECTIONS_PER_TICK : QUERIES_PER_TICK;
    while (population->next_due <= population->now && budget > 0) {
        /* Those past their deadline are only counted, which is cheap. */
        budget -= population->now - population->next_due < settings->deadline;
        start_arrival(population, population->next_due);
        draw_next_arrival(population);
    }
}

static void expire(struct population *population)
{
    int64_t cutoff = population->now - population->settings->deadline;
    for (struct query *query;
         (query = TAILQ_FIRST(&population->outstanding)) && query->due <= cutoff;) {
        serve_later(query->connection);
        population_settle(query, TIMEOUTS);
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
    return population->now >= population->end && population->next_due == NEVER &&
           population->outstanding_count == 0;
}

int64_t population_tick(struct population *population)
{
    population->now = clock_now();
    if (!population->started && population_is_active(population)) {
        population->started = true;
        if (population->settings->mode == MODE_PERSISTENT && !is_open_loop(population->settings))
            for (size_t index = 0; index < population->connection_count; index++)
                serve_later(population->connections[index]);
    }
    expire(population);
    start_due_arrivals(population);
    int64_t next = earlier(population->next_due, open_waiting_connections(population));
    population_serve_pending(population);

    bool stops_early = population->end < population->stats.window->end;
    if (stops_early && population_is_drained(population) &&
        close_some(population, CONNECTIONS_PER_TICK))
        return population->now;
    return population->now < population->begin ? earlier(next, population->begin) : next;
}

void population_schedule(struct population *population, int64_t warmup)
{
    const struct population_settings *settings = population->settings;
    int64_t window_start = population->stats.window->start;
    if (settings->start > 0)
        warmup = 0;
    population->begin = window_start + settings->start - warmup;
    population->end = window_start + settings->stop;
    if (is_open_loop(settings)) {
        arrivals_init(&population->arrivals, &settings->schedule, settings->even_arrivals,
                      random_next(&population->random), window_start + settings->start, warmup);
        draw_next_arrival(population);
    }
}

static void prepare_tls(struct population *population)
{
    const struct population_settings *settings = population->settings;
    tls_client_init(&population->tls, settings, &connection_output);
    const char *host = settings->server_name ? settings->server_name : settings->address;
    snprintf(population->authority, sizeof population->authority,
             strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, settings->port);

    const char *cause = NULL;
    SSL *trial = tls_open(&population->tls);
    if (tls_handshake(trial, &cause) == TLS_ENDED)
        reject_population(settings, "no client hello can be made of these settings: %s", cause);
    buffer_append(&population->half_hello, connection_output.data, connection_output.size / 2);
    connection_output.size = 0;
    tls_close(trial, false);
}

static void await_in_setup(struct connection *connection)
{
    connection->awaited_by_setup = true;
    connection->population->setup_awaited++;
}

static void prepare_connections(struct population *population)
{
    const struct population_settings *settings = population->settings;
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
    population->now = clock_now();
    if (population->ticket_fetcher)
        open_connection(population->ticket_fetcher, population->now);
}

void population_init(struct population *population, const struct population_settings *settings,
                     const struct settings *run, const struct window *window,
                     struct event_base *events, uint64_t seed)
{
    *population = (struct population){.settings = settings,
                                      .events = events,
                                      .lag_limit = run->lag_limit,
                                      .begin = NEVER,
                                      .end = NEVER,
                                      .next_due = NEVER,
                                      .random = seed};
    TAILQ_INIT(&population->outstanding);
    TAILQ_INIT(&population->spare_queries);
    TAILQ_INIT(&population->to_open);
    TAILQ_INIT(&population->opening);
    TAILQ_INIT(&population->ready);
    TAILQ_INIT(&population->spare);
    stats_init(&population->stats, window, bin_count(run));
    if (settings->latencies)
        stats_log_latencies(&population->stats, settings->latencies);
    if (settings->queries)
        query_file_open(&population->questions, settings->queries, settings->random_subdomains,
                        random_next(&population->random));
    if (uses_tls(settings))
        prepare_tls(population);
    else
        buffer_append(&population->half_hello, "", 1); /* half of the length field */
    prepare_connections(population);
}

void population_finish(struct population *population)
{
    population->now = clock_now();
    population->end = earlier(population->end, population->now);
    close_some(population, SIZE_MAX);
}

void population_release(struct population *population)
{
    for (struct query *query = TAILQ_FIRST(&population->spare_queries), *next; query;
         query = next) {
        next = TAILQ_NEXT(query, by_due);
        buffer_release(&query->doh.body);
        free(query);
    }
    for (size_t index = 0; index < population->connection_count; index++)
        connection_free(population->connections[index]);
    free(population->connections);
    tls_client_release(&population->tls);
    buffer_release(&population->half_hello);
    query_file_close(&population->questions);
    stats_release(&population->stats);
}
