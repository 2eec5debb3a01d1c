#include "unbound/accept/driver.h"

#include "unbound/accept/handshake.h"
#include "unbound/accept/hello.h"
#include "unbound/context/sightings.h"
#include "unbound/serve/answers.h"
#include "unbound/serve/serving.h"

/* One connection's time in one pass of the event loop. The message that ends it may overrun. */
#define PASS_NS (500 * ADTLS_MICROSECOND)

enum cause {
    SOCKET_IS_READY,
    WOKEN, /* by a late answer */
    SCHEDULED,
};

static struct adtls_next work(struct adtls_connection *connection, enum cause cause)
{
    switch (connection->client.state) {
    case ADTLS_ARRIVING:
        if (adtls_port_tls_context(&connection->listener->port))
            return adtls_look_for_hello(connection);
        adtls_serving_choose_path(connection);
        return adtls_next_is_admission(ADTLS_SLOT_ONLY);
    case ADTLS_HANDSHAKING:
    case ADTLS_HANDSHAKING_IN_SLOT:
        return adtls_step_handshake(connection, cause == SCHEDULED);
    default:
        return cause == SCHEDULED ? adtls_serving_begin(connection)
                                  : adtls_serving_continue(connection, cause == SOCKET_IS_READY);
    }
}

static void watch(struct adtls_connection *connection, short events)
{
    if (!adtls_connection_watch(connection, events))
        adtls_connection_close(connection, ADTLS_OUT_OF_MEMORY);
}

static void act(struct adtls_connection *connection, struct adtls_next next)
{
    struct adtls_worker *worker = connection->worker;
    switch (next.need) {
    case ADTLS_NEEDS_INPUT:
        watch(connection, EV_READ);
        break;
    case ADTLS_NEEDS_MORE_OF_HELLO:
        watch(connection, EV_READ | EV_ET);
        break;
    case ADTLS_NEEDS_ROOM_TO_WRITE:
        watch(connection, EV_WRITE);
        break;
    case ADTLS_NEEDS_ANOTHER_PASS:
        adtls_scheduler_defer(&worker->scheduler, &connection->client, worker->now_ns);
        break;
    case ADTLS_NEEDS_ADMISSION:
        adtls_connection_watch(connection, 0);
        adtls_scheduler_request(&worker->scheduler, &connection->client, next.work, worker->now_ns);
        break;
    case ADTLS_NEEDS_CLOSING:
        adtls_connection_close(connection, next.reason);
        break;
    case ADTLS_NEEDS_NOTHING:
        break;
    }
}

static void charge(struct adtls_connection *connection, uint64_t spent_ns, uint64_t handshake_ns)
{
    spent_ns = adtls_charge(connection->worker, &connection->client, spent_ns, handshake_ns,
                            connection->stream.received);
    uint32_t lot = adtls_lot_to_sight(&connection->unsighted_ns, spent_ns);
    if (lot > 0)
        adtls_connection_sight(connection, ADTLS_MICROSECONDS, lot);
}

static bool must_close_for_asking_nothing(struct adtls_connection *connection)
{
    struct adtls_worker *worker = connection->worker;
    const struct adtls_client *client = &connection->client;
    if (!adtls_asks_nothing(client->bytes_since_query) || client->source.standing == ADTLS_EXEMPT)
        return false;
    if (adtls_admission_in_dry_run(worker) &&
        !adtls_asks_nothing(client->bytes_since_query - connection->stream.received))
        adtls_count(worker, ADTLS_COUNT_DRY_NO_QUERY);
    return adtls_admits(worker);
}

/* worker->now_ns must be fresh. Returns the time at which it was done. */
static uint64_t run(struct adtls_connection *connection, enum cause cause)
{
    struct adtls_worker *worker = connection->worker;
    /* Among many connections it is cold, and can load while the kernel reads. */
    if (connection->handler)
        adtls_handler_prefetch(connection->handler);
    uint64_t began_ns = worker->now_ns, handshake_ns = connection->handshake_cpu_ns;
    /* A hello has one timeout to arrive in, however it trickles. */
    if (connection->client.state != ADTLS_ARRIVING)
        connection->io_ns = began_ns;
    worker->pass_ends_ns = began_ns + PASS_NS;
    connection->stream.received = 0;
    adtls_answers_begin_round(worker, began_ns);
    struct adtls_next next = work(connection, cause);
    worker->now_ns = adtls_now();
    adtls_answers_end_round(worker, worker->now_ns);
    charge(connection, worker->now_ns - began_ns, connection->handshake_cpu_ns - handshake_ns);

    if (next.need != ADTLS_NEEDS_CLOSING && must_close_for_asking_nothing(connection))
        next = adtls_next_is_closing(ADTLS_EVICTED_ASKS_NOTHING);
    struct adtls_victim victim = {0};
    if (next.need != ADTLS_NEEDS_CLOSING)
        victim = adtls_serving_buffer_victim(connection);
    if (victim.client == &connection->client)
        next = adtls_next_is_closing(victim.reason);
    else if (victim.client)
        adtls_connection_close(adtls_connection_of(victim.client), victim.reason);
    act(connection, next);
    return worker->now_ns;
}

void adtls_driver_on_io(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    struct adtls_connection *connection = argument;
    struct adtls_worker *worker = connection->worker;
    if (connection->client.waiter.queue) {
        if (connection->watching && connection->client.weight_ns >= ADTLS_HEAVY_NS) {
            adtls_count(worker, ADTLS_COUNT_DEFERRED);
            if (adtls_backlog_is_too_long_to_poll(&worker->scheduler.backlog, worker->now_ns))
                adtls_connection_watch(connection, 0);
        }
        return;
    }
    worker->now_ns = adtls_now();
    if (adtls_scheduler_must_wait(&worker->scheduler, &connection->client, worker->now_ns)) {
        adtls_scheduler_defer(&worker->scheduler, &connection->client, worker->now_ns);
        return;
    }
    adtls_thread_update_clock(worker->unbound);
    run(connection, what & (EV_READ | EV_WRITE) ? SOCKET_IS_READY : WOKEN);
}

void adtls_driver_begin(struct adtls_connection *connection)
{
    adtls_connection_start_timer(connection);
    if (connection->client.state == ADTLS_HANDSHAKING_IN_SLOT)
        watch(connection, EV_READ);
    else
        run(connection, SCHEDULED);
}

static uint64_t start(struct adtls_client *client)
{
    struct adtls_connection *connection = adtls_connection_of(client);
    /* What the scheduler did meanwhile, such as closing another, is not this client's cost. */
    connection->worker->now_ns = adtls_now();
    if (client->state == ADTLS_HANDSHAKING)
        adtls_observe(connection->worker, ADTLS_HANDSHAKE_WAIT,
                      adtls_elapsed(client->requested_ns, connection->worker->now_ns), 1);
    return run(connection, SCHEDULED);
}

static uint64_t resume(struct adtls_client *client)
{
    return run(adtls_connection_of(client), SOCKET_IS_READY);
}

static void close_client(struct adtls_client *client, enum adtls_reason reason)
{
    adtls_connection_close(adtls_connection_of(client), reason);
}

/* Still in this pass, behind the events that are already due. */
static void wake(struct adtls_scheduler *scheduler)
{
    struct adtls_worker *worker = ADTLS_OWNER(scheduler, struct adtls_worker, scheduler);
    event_del(&worker->run_scheduler);
    event_active(&worker->run_scheduler, EV_TIMEOUT, 0);
}

static void run_scheduler(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct adtls_worker *worker = argument;
    worker->now_ns = adtls_now();
    adtls_thread_update_clock(worker->unbound);
    uint64_t delay_ns = adtls_scheduler_run(&worker->scheduler, worker->now_ns);
    if (delay_ns != ADTLS_NEVER)
        adtls_set_timer(&worker->run_scheduler, delay_ns);
}

bool adtls_driver_init(struct adtls_worker *worker)
{
    static const struct adtls_transport transport = {
        .probes = &adtls_connection_probes,
        .start = start,
        .resume = resume,
        .close = close_client,
        .wake = wake,
    };
    evtimer_assign(&worker->run_scheduler, worker->thread.events, run_scheduler, worker);
    return adtls_scheduler_init(&worker->scheduler, &transport);
}

void adtls_driver_clear(struct adtls_worker *worker)
{
    const struct adtls_resource *room = &worker->scheduler.room.resource;
    while (room->used > 0)
        close_client(adtls_client_claiming(room->claims[0]), ADTLS_SHUT_DOWN);
    event_del(&worker->run_scheduler);
    adtls_scheduler_clear(&worker->scheduler);
}
