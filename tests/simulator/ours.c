/* The real scheduler, with a transport that does what plugin/unbound/accept does. */
#include <assert.h>
#include <string.h>

#include "simulator/world.h"

#define IDLE_TIMEOUT_NS (30 * SECONDS)
#define PASS_NS (500 * ADTLS_MICROSECOND)
#define MESSAGES_A_PASS 64
#define ACCEPTS_A_PASS 32
#define PAUSE_NS (10 * MS)
#define TICK_NS (50 * MS)

static struct adtls_scheduler scheduler;
static struct adtls_slots slots;
static uint64_t run_ns, tick_ns, accept_ns;

static struct connection *connection_of(const struct adtls_client *client)
{
    return ADTLS_OWNER(client, struct connection, client);
}

static void close_one(struct connection *connection, enum adtls_reason reason)
{
    adtls_scheduler_remove(&scheduler, &connection->client, world.now_ns);
    close_connection(connection, reason);
}

static void request(struct connection *connection, enum adtls_work work)
{
    connection->is_watched = false;
    adtls_scheduler_request(&scheduler, &connection->client, work, world.now_ns);
}

static uint64_t charge(struct connection *connection, uint64_t since_ns)
{
    adtls_scheduler_charge(&scheduler, &connection->client, world.now_ns - since_ns, 0,
                           world.now_ns);
    return world.now_ns;
}

static void serve(struct connection *connection)
{
    uint64_t began_ns = world.now_ns, fitting = PASS_NS / answer_cost(connection) + 1;
    if (connection->queries) {
        adtls_scheduler_note_query(&scheduler, &connection->client, world.now_ns);
        answer_queries(connection, fitting < MESSAGES_A_PASS ? fitting : MESSAGES_A_PASS);
    }
    charge(connection, began_ns);
    if (connection->has_eof)
        close_one(connection, ADTLS_ENDED);
    else if (connection->queries)
        adtls_scheduler_defer(&scheduler, &connection->client, world.now_ns);
    else
        watch_connection(connection);
}

static void finish_handshake(struct connection *connection)
{
    bool resumed = population_of(connection)->ticket == GOOD_TICKET;
    uint64_t cost_ns = resumed ? world.scenario.resumption_ns : world.scenario.handshake_ns;
    connection->has_finished = false;
    if (adtls_scheduler_finish_handshake(&scheduler, &connection->client, resumed, cost_ns,
                                         world.now_ns))
        serve(connection);
    else
        request(connection, ADTLS_SLOT_ONLY);
}

static uint64_t resume(struct adtls_client *client)
{
    struct connection *connection = connection_of(client);
    if (client->state == ADTLS_OPEN)
        serve(connection);
    else if (connection->has_eof)
        close_one(connection, ADTLS_ENDED);
    else if (connection->has_finished)
        finish_handshake(connection);
    else if (connection->has_hello)
        request(connection,
                population_of(connection)->ticket ? ADTLS_RESUMPTION : ADTLS_FULL_HANDSHAKE);
    else
        watch_connection(connection);
    return world.now_ns;
}

static uint64_t start(struct adtls_client *client)
{
    struct connection *connection = connection_of(client);
    if (client->state == ADTLS_OPEN)
        return resume(client);
    bool resumed = population_of(connection)->ticket == GOOD_TICKET;
    if (!resumed && !adtls_scheduler_may_sign(&scheduler, client)) {
        world.result.false_tickets++;
        request(connection, ADTLS_FULL_HANDSHAKE);
        return world.now_ns += 50 * ADTLS_MICROSECOND;
    }
    uint64_t began_ns = world.now_ns;
    answer_hello(connection, resumed);
    watch_connection(connection);
    return charge(connection, began_ns);
}

static void read_one(struct connection *connection)
{
    struct adtls_client *client = &connection->client;
    if (client->waiter.queue)
        return;
    if (adtls_scheduler_must_wait(&scheduler, client, world.now_ns))
        adtls_scheduler_defer(&scheduler, client, world.now_ns);
    else
        resume(client);
}

static void admit(struct connection *connection, uint64_t began_ns)
{
    static const uint8_t hash_key[16] = {1};
    struct adtls_source source = {.standing = population_of(connection)->standing};
    if (source.standing == ADTLS_ORDINARY)
        source = adtls_source_of(hash_key, &connection->address, true);
    if (!adtls_scheduler_make_room(&scheduler, &source, world.now_ns)) {
        close_connection(connection, ADTLS_REFUSED_OVERLOAD);
        return;
    }
    adtls_scheduler_add(&scheduler, &connection->client, &slots, source, ADTLS_ARRIVING,
                        world.now_ns);
    start_idle_timer(connection, IDLE_TIMEOUT_NS);
    charge(connection, began_ns);
    if (world.scenario.plain_tcp)
        request(connection, ADTLS_SLOT_ONLY);
    else
        resume(&connection->client);
}

static void accept_some(void)
{
    for (int i = 0; i < ACCEPTS_A_PASS && world.now_ns >= accept_ns; i++) {
        uint64_t began_ns = world.now_ns;
        struct connection *connection;
        if (!adtls_scheduler_can_make_room(&scheduler, world.now_ns))
            accept_ns = world.now_ns + PAUSE_NS;
        else if ((connection = accept_connection()))
            admit(connection, began_ns);
        else
            return;
    }
}

static uint64_t end_pass(void)
{
    if (world.now_ns >= tick_ns) {
        adtls_scheduler_tick(&scheduler, world.now_ns);
        tick_ns = world.now_ns + TICK_NS;
    }
    if (world.now_ns >= run_ns) {
        uint64_t delay_ns = adtls_scheduler_run(&scheduler, world.now_ns);
        run_ns = delay_ns == ADTLS_NEVER ? ADTLS_NEVER : world.now_ns + delay_ns;
    }
    if (scheduler.room.resource.used > world.result.most_pending)
        world.result.most_pending = scheduler.room.resource.used;
    if (scheduler.room.handshakes > world.result.most_handshakes)
        world.result.most_handshakes = scheduler.room.handshakes;
    uint64_t next_ns = run_ns < tick_ns ? run_ns : tick_ns;
    return accept_ns > world.now_ns && accept_ns < next_ns ? accept_ns : next_ns;
}

static enum adtls_activity activity_of(const struct adtls_client *client)
{
    return connection_of(client)->owes_answer || client->waiter.queue ? ADTLS_OWED_AN_ANSWER
                                                                      : ADTLS_OWED_NOTHING;
}

static bool has_unread_input(const struct adtls_client *client)
{
    return connection_of(client)->queries > 0;
}

static bool has_left(const struct adtls_client *client)
{
    return connection_of(client)->has_eof;
}

static void close_client(struct adtls_client *client, enum adtls_reason reason)
{
    close_one(connection_of(client), reason);
}

static void wake(struct adtls_scheduler *woken)
{
    assert(woken == &scheduler);
    run_ns = 0;
}

static void begin(void)
{
    static const struct adtls_probes probes = {activity_of, has_unread_input, has_left};
    static const struct adtls_transport transport = {&probes, start, resume, close_client, wake};
    memset(&scheduler, 0, sizeof scheduler);
    bool whole = adtls_scheduler_init(&scheduler, &transport) &&
                 adtls_scheduler_add_slots(&scheduler, &slots, world.scenario.slots);
    assert(whole);
    adtls_scheduler_configure(
        &scheduler, (struct adtls_admission){.enforced = true,
                                             .handshake_share = 0.25,
                                             .max_wait_ns = world.scenario.max_wait_ns,
                                             .waiting_room = world.scenario.waiting_room});
    run_ns = ADTLS_NEVER;
    tick_ns = accept_ns = 0;
}

/* With every connection closed, nothing may be left over. */
static void end(void)
{
    assert(slots.resource.used + slots.seniors + slots.queued + slots.awaiting == 0);
    assert(scheduler.room.resource.used + scheduler.room.handshakes == 0);
    assert(scheduler.for_handshake.queue.size + scheduler.for_slot.queue.size == 0);
    assert(scheduler.backlog.queue.size == 0);
    adtls_scheduler_clear(&scheduler);
}

const struct server ours = {4096, begin, accept_some, read_one, end_pass, close_one, end};
