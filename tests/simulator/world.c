/* The event loop, and the clients. */
#include "simulator/world.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#define PASS_NS (5 * ADTLS_MICROSECOND)
#define ACCEPT_NS (10 * ADTLS_MICROSECOND)
#define ANSWER_NS (20 * ADTLS_MICROSECOND)
#define DEADLINE_NS (2 * SECONDS)
#define RECONNECT_NS (100 * MS)
#define FLOOD_IN_FLIGHT 128
/* Far enough from 0, which the scheduler takes for "never". */
#define EPOCH_NS (100 * SECONDS)

enum event_kind {
    ARRIVAL,
    CONNECT,
    FINISHED,
    QUERY,
    MORE_QUERIES,
    DEADLINE,
    CLIENT_CLOSES,
    IDLE_TIMER,
};

struct event {
    uint64_t at_ns;
    enum event_kind kind;
    struct connection *connection;
    size_t number; /* of a population, or of queries */
};

struct world world;

static struct loop {
    const struct server *server;
    uint64_t seed;
    struct event *events; /* a heap, from index 1 */
    size_t event_count, event_room, listening, ready_count;
    TAILQ_HEAD(, connection) listen_queue, ready;
    struct connection *newest;
    struct adtls_netblock netblocks[MOST_POPULATIONS];
    uint64_t *latencies[MOST_POPULATIONS];
} loop;

/* splitmix64. */
static uint64_t next_random(void)
{
    uint64_t bits = loop.seed += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static void *grown(void *memory, size_t size)
{
    memory = realloc(memory, size);
    assert(memory);
    return memory;
}

static void schedule(struct event event)
{
    if (loop.event_count + 2 > loop.event_room)
        loop.events =
            grown(loop.events, (loop.event_room = 2 * loop.event_room + 64) * sizeof event);
    size_t at = ++loop.event_count;
    for (; at > 1 && loop.events[at / 2].at_ns > event.at_ns; at /= 2)
        loop.events[at] = loop.events[at / 2];
    loop.events[at] = event;
}

static struct event take_event(void)
{
    struct event first = loop.events[1], last = loop.events[loop.event_count--];
    size_t at = 1;
    for (size_t child; (child = 2 * at) <= loop.event_count; at = child) {
        child +=
            child < loop.event_count && loop.events[child + 1].at_ns < loop.events[child].at_ns;
        if (loop.events[child].at_ns >= last.at_ns)
            break;
        loop.events[at] = loop.events[child];
    }
    loop.events[at] = last;
    return first;
}

static void after(uint64_t delay_ns, enum event_kind kind, struct connection *connection,
                  size_t number)
{
    schedule((struct event){world.now_ns + delay_ns, kind, connection, number});
}

static struct outcome *outcome_of(const struct connection *connection)
{
    return &world.result.of[connection->population];
}

static bool floods(const struct population *population)
{
    return population->behaviour == KEEPS_ASKING && population->interval_ns == 0;
}

void watch_connection(struct connection *connection)
{
    connection->is_watched = true;
    if (connection->is_ready || connection->server_closed ||
        !(connection->has_hello || connection->has_finished || connection->has_eof ||
          connection->queries))
        return;
    connection->is_ready = true;
    loop.ready_count++;
    TAILQ_INSERT_TAIL(&loop.ready, connection, link);
}

static void input_arrives(struct connection *connection)
{
    if (connection->is_watched)
        watch_connection(connection);
}

static void begin_query(struct connection *connection, uint64_t at_ns)
{
    connection->asked_ns = at_ns;
    outcome_of(connection)->asked++;
    if (population_of(connection)->behaviour <= KEEPS_ASKING)
        schedule((struct event){at_ns + DEADLINE_NS, DEADLINE, connection, 0});
}

static void send_first_query(struct connection *connection)
{
    connection->queries = floods(population_of(connection)) ? FLOOD_IN_FLIGHT : 1;
}

static void open_connection(size_t population, uint64_t at_ns)
{
    struct connection *connection = grown(NULL, sizeof *connection);
    const struct adtls_netblock *netblock = &loop.netblocks[population];
    *connection = (struct connection){
        .population = population, .address = netblock->first, .older = loop.newest};
    loop.newest = connection;
    for (unsigned bit = netblock->bits; bit < 128; bit++)
        connection->address.bytes[bit / 8] |= (uint8_t)((next_random() & 1) << (7 - bit % 8));
    enum behaviour behaviour = population_of(connection)->behaviour;
    connection->has_hello = !world.scenario.plain_tcp && behaviour != SENDS_NOTHING;
    if (world.scenario.plain_tcp && behaviour <= ASKS_IN_VAIN)
        send_first_query(connection);
    begin_query(connection, at_ns);
    if (loop.listening == loop.server->listen_queue) {
        connection->server_closed = true;
        if (population_of(connection)->connections)
            after(SECONDS, CONNECT, NULL, population);
        return;
    }
    loop.listening++;
    TAILQ_INSERT_TAIL(&loop.listen_queue, connection, link);
}

struct connection *accept_connection(void)
{
    struct connection *connection = TAILQ_FIRST(&loop.listen_queue);
    if (!connection)
        return NULL;
    TAILQ_REMOVE(&loop.listen_queue, connection, link);
    loop.listening--;
    connection->is_accepted = true;
    connection->io_ns = world.now_ns += ACCEPT_NS;
    return connection;
}

void start_idle_timer(struct connection *connection, uint64_t timeout_ns)
{
    connection->timeout_ns = timeout_ns;
    after(timeout_ns, IDLE_TIMER, connection, 0);
}

void answer_hello(struct connection *connection, bool resumed)
{
    connection->has_hello = false;
    connection->io_ns = world.now_ns +=
        resumed ? world.scenario.resumption_ns : world.scenario.handshake_ns;
    outcome_of(connection)->resumed += resumed;
    if (population_of(connection)->behaviour != NEVER_FINISHES)
        after(world.scenario.round_trip_ns, FINISHED, connection, 0);
}

uint64_t answer_cost(const struct connection *connection)
{
    return population_of(connection)->answer_ns ? population_of(connection)->answer_ns : ANSWER_NS;
}

static void record_answer(struct connection *connection)
{
    struct outcome *outcome = outcome_of(connection);
    uint64_t **latencies = &loop.latencies[connection->population];
    if ((outcome->answered & (outcome->answered - 1)) == 0)
        *latencies = grown(*latencies, (2 * outcome->answered + 1) * sizeof **latencies);
    (*latencies)[outcome->answered++] = world.now_ns - connection->asked_ns;
    connection->asked_ns = 0;
    connection->was_answered = true;
}

void answer_queries(struct connection *connection, unsigned most)
{
    const struct population *population = population_of(connection);
    unsigned count = connection->queries < most ? connection->queries : most;
    connection->queries -= count;
    connection->io_ns = world.now_ns += count * answer_cost(connection);
    connection->owes_answer = population->behaviour == ASKS_IN_VAIN;
    if (connection->owes_answer || connection->client_closed)
        return;
    if (connection->asked_ns)
        record_answer(connection);
    if (population->behaviour == ASKS_ONCE)
        after(world.scenario.round_trip_ns, CLIENT_CLOSES, connection, 0);
    else if (floods(population))
        after(world.scenario.round_trip_ns, MORE_QUERIES, connection, count);
    else if (population->behaviour == KEEPS_ASKING)
        after(population->interval_ns / 2 + next_random() % population->interval_ns, QUERY,
              connection, 0);
}

static void replace(const struct connection *connection)
{
    const struct population *population = population_of(connection);
    if (population->connections && population->behaviour != STAYS_IDLE)
        after(RECONNECT_NS, CONNECT, NULL, connection->population);
}

void close_connection(struct connection *connection, enum adtls_reason reason)
{
    assert(connection->is_accepted && !connection->server_closed);
    connection->server_closed = true;
    connection->is_watched = false;
    world.now_ns += ACCEPT_NS;
    world.result.closed[reason]++;
    if (connection->client_closed)
        return;
    connection->client_closed = true;
    struct outcome *outcome = outcome_of(connection);
    if (!connection->was_answered) {
        outcome->refused++;
        if (world.now_ns - connection->asked_ns > outcome->slowest_refusal_ns)
            outcome->slowest_refusal_ns = world.now_ns - connection->asked_ns;
    }
    replace(connection);
}

static void close_as_client(struct connection *connection)
{
    connection->client_closed = connection->has_eof = true;
    if (!connection->server_closed)
        replace(connection);
}

static void check_idle_timer(struct connection *connection)
{
    uint64_t ends_ns = connection->io_ns + connection->timeout_ns;
    if (connection->is_ready || connection->client.waiter.queue)
        ends_ns = world.now_ns + connection->timeout_ns;
    if (ends_ns > world.now_ns)
        schedule((struct event){ends_ns, IDLE_TIMER, connection, 0});
    else
        loop.server->close(connection, ADTLS_TIMED_OUT);
}

static void arrive(struct event event)
{
    const struct population *population = &world.scenario.populations[event.number];
    if (event.at_ns >= EPOCH_NS + population->stop_ns)
        return;
    open_connection(event.number, event.at_ns);
    if (event.kind == CONNECT)
        return;
    double uniform = (double)((next_random() >> 11) + 1) / (double)(UINT64_C(1) << 53);
    event.at_ns += (uint64_t)(-log(uniform) / population->rate * 1e9);
    schedule(event);
}

static void handle(struct event event)
{
    struct connection *connection = event.connection;
    if (!connection) {
        arrive(event);
        return;
    }
    if (event.kind == IDLE_TIMER && !connection->server_closed)
        check_idle_timer(connection);
    if (connection->client_closed)
        return;
    bool goes_on = event.at_ns < EPOCH_NS + population_of(connection)->stop_ns;
    if (event.kind == FINISHED) {
        connection->has_finished = true;
        send_first_query(connection);
    } else if (event.kind == QUERY && goes_on) {
        begin_query(connection, event.at_ns);
        connection->queries++;
    } else if (event.kind == MORE_QUERIES && goes_on) {
        if (!connection->asked_ns)
            begin_query(connection, event.at_ns);
        connection->queries += event.number;
    } else if (event.kind == CLIENT_CLOSES ||
               (event.kind == DEADLINE && connection->asked_ns + DEADLINE_NS == event.at_ns)) {
        close_as_client(connection);
    }
    input_arrives(connection);
}

static void run_loop(void)
{
    uint64_t end_ns = EPOCH_NS + world.scenario.length_ns + DEADLINE_NS;
    while (world.now_ns < end_ns) {
        while (loop.event_count > 0 && loop.events[1].at_ns <= world.now_ns)
            handle(take_event());
        size_t listening = loop.listening, ready = loop.ready_count;
        loop.server->accept();
        for (; ready > 0; ready--, loop.ready_count--) {
            struct connection *connection = TAILQ_FIRST(&loop.ready);
            TAILQ_REMOVE(&loop.ready, connection, link);
            connection->is_ready = false;
            if (connection->is_watched)
                loop.server->read(connection);
        }
        uint64_t next_ns = loop.server->end_pass();
        world.now_ns += PASS_NS;
        if (loop.event_count > 0 && loop.events[1].at_ns < next_ns)
            next_ns = loop.events[1].at_ns;
        if (loop.ready_count == 0 && loop.listening == listening && next_ns > world.now_ns)
            world.now_ns = next_ns < end_ns ? next_ns : end_ns;
    }
}

static void populate(void)
{
    for (size_t i = 0; i < MOST_POPULATIONS; i++) {
        struct population *population = &world.scenario.populations[i];
        if (!population->netblock)
            continue;
        bool parsed = adtls_netblock_parse(population->netblock, &loop.netblocks[i]);
        assert(parsed);
        if (!population->stop_ns)
            population->stop_ns = world.scenario.length_ns;
        if (population->rate > 0)
            after(population->start_ns, ARRIVAL, NULL, i);
        for (unsigned n = 0; n < population->connections; n++)
            after(population->start_ns + n * world.scenario.handshake_ns * 2, CONNECT, NULL, i);
    }
}

static int ascending(const void *one, const void *other)
{
    return (*(const uint64_t *)one > *(const uint64_t *)other) -
           (*(const uint64_t *)one < *(const uint64_t *)other);
}

static void conclude(void)
{
    for (struct connection *each = loop.newest; each; each = each->older)
        outcome_of(each)->kept += each->was_answered && !each->client_closed;
    struct result result = world.result;
    for (struct connection *each = loop.newest; each; each = each->older)
        if (each->is_accepted && !each->server_closed)
            loop.server->close(each, ADTLS_SHUT_DOWN);
    loop.server->end();
    world.result = result;
    for (size_t i = 0; i < MOST_POPULATIONS; i++) {
        struct outcome *outcome = &world.result.of[i];
        if (!outcome->answered)
            continue;
        qsort(loop.latencies[i], outcome->answered, sizeof(uint64_t), ascending);
        outcome->median_ns = loop.latencies[i][outcome->answered / 2];
        outcome->p99_ns = loop.latencies[i][(size_t)outcome->answered * 99 / 100];
        free(loop.latencies[i]);
    }
    for (struct connection *each; (each = loop.newest); free(each))
        loop.newest = each->older;
    free(loop.events);
}

static uint64_t or_else(uint64_t value, uint64_t fallback)
{
    return value ? value : fallback;
}

struct result simulate(const struct scenario *scenario, const struct server *server)
{
    world = (struct world){.scenario = *scenario, .now_ns = EPOCH_NS};
    world.scenario.waiting_room = or_else(scenario->waiting_room, 4096);
    world.scenario.max_wait_ns = or_else(scenario->max_wait_ns, 1500 * MS);
    world.scenario.handshake_ns = or_else(scenario->handshake_ns, MS / 2);
    world.scenario.resumption_ns = or_else(scenario->resumption_ns, 400 * ADTLS_MICROSECOND);
    world.scenario.round_trip_ns = or_else(scenario->round_trip_ns, MS / 10);
    loop = (struct loop){.server = server, .seed = scenario->seed};
    TAILQ_INIT(&loop.listen_queue);
    TAILQ_INIT(&loop.ready);
    server->begin();
    populate();
    run_loop();
    conclude();
    return world.result;
}
