#include "config.h"

#include "unbound/accept/turns.h"

#include <sys/ioctl.h>

#include "daemon/worker.h"
#include "util/ub_event.h"

#include "unbound/serve/connection.h"

#define REFUSALS_A_PASS 64
/* How soon to look again when those who wait all lack a slot. */
#define RETRY_NS (10 * ADTLS_MILLISECOND)
#define VICTIM_ATTEMPTS 4

static struct adtls_newcomer *newcomer_of(struct adtls_waiter *waiter)
{
    return ADTLS_OWNER(waiter, struct adtls_newcomer, waiter);
}

static struct adtls_guest *guest_of(struct adtls_newcomer *newcomer)
{
    return ADTLS_OWNER(newcomer, struct adtls_guest, newcomer);
}

static void start_taking_turns(struct adtls_door *door)
{
    if (door->taking_turns)
        return;
    door->taking_turns = true;
    adtls_share_resume(&door->share, door->worker->options->handshake_share, door->worker->now_ns);
    /* Still in this pass, behind the events that are already due. */
    event_del(&door->turns);
    event_active(&door->turns, EV_TIMEOUT, 0);
}

void adtls_turns_join(struct adtls_newcomer *newcomer, enum adtls_errand errand)
{
    struct adtls_door *door = newcomer->listener->door;
    newcomer->waiter.errand = errand;
    adtls_queue_add(&door->queue, &newcomer->waiter, door->worker->now_ns);
    start_taking_turns(door);
}

void adtls_turns_slot_freed(struct adtls_newcomer *leaving)
{
    struct adtls_door *door = leaving->listener->door;
    adtls_queue_remove(&door->queue, &leaving->waiter, door->worker->now_ns);
    if (door->queue.size > 0)
        start_taking_turns(door);
}

void adtls_turns_refuse(struct adtls_waiter *waiter)
{
    struct adtls_newcomer *newcomer = newcomer_of(waiter);
    struct adtls_listener *listener = newcomer->listener;
    bool lacks_slot = !newcomer->connection && !listener->point->tcp_free;
    adtls_count_refusal(listener->door->worker,
                        lacks_slot ? ADTLS_COUNT_REFUSED_NO_SLOT : ADTLS_COUNT_REFUSED_OVERLOAD);
    if (newcomer->connection) {
        newcomer->connection->refused = true;
        adtls_connection_close(newcomer->connection);
    } else {
        adtls_guest_free(guest_of(newcomer));
    }
}

/* A query that has arrived and is not read yet is outstanding too. */
static struct adtls_slot *find_victim(struct adtls_listener *listener, size_t held)
{
    uint64_t now_ns = listener->door->worker->now_ns;
    for (int attempt = 0; attempt < VICTIM_ATTEMPTS; attempt++) {
        struct adtls_slot *slot =
            adtls_slots_victim(&listener->slots, held, now_ns, adtls_connection_is_busy);
        if (!slot)
            return NULL;
        const struct adtls_connection *connection = slot->owner;
        if (slot->state != ADTLS_SLOT_OPEN) {
            if (!adtls_connection_is_past_handshake(connection))
                return slot;
            slot->state = ADTLS_SLOT_OPEN;
            continue;
        }
        int unread = 0;
        if (ioctl(connection->point->fd, FIONREAD, &unread) != 0 || unread == 0)
            return slot;
        slot->active_ns = now_ns;
    }
    return NULL;
}

static void close_victim(struct adtls_listener *listener, const struct adtls_slot *slot)
{
    adtls_count(listener->door->worker, slot->state == ADTLS_SLOT_OPEN
                                            ? ADTLS_COUNT_CLOSED_IDLE
                                            : ADTLS_COUNT_CLOSED_STALLED);
    adtls_connection_close(slot->owner);
}

bool adtls_turns_close_one_for(struct adtls_listener *listener, uint64_t source)
{
    struct adtls_slot *slot = find_victim(listener, adtls_slots_held_by(&listener->slots, source));
    if (slot)
        close_victim(listener, slot);
    return slot;
}

static bool can_start(struct adtls_waiter *waiter)
{
    struct adtls_listener *listener = newcomer_of(waiter)->listener;
    if (newcomer_of(waiter)->connection || listener->point->tcp_free)
        return true;
    size_t held = adtls_slots_held_by(&listener->slots, waiter->source.keys[ADTLS_ADDRESS]);
    /* A reload may have turned admission off while this one waited. */
    if (held >= listener->no_room_from || !adtls_admits(listener->door->worker))
        return false;
    listener->victim = find_victim(listener, held);
    if (!listener->victim)
        listener->no_room_from = held;
    return listener->victim;
}

/* A signature for a client that has stopped waiting is the waste that makes an overload last. */
static bool gave_up(const struct adtls_guest *guest, uint64_t now_ns)
{
    const struct adtls_waiter *waiter = &guest->newcomer.waiter;
    return waiter->errand != ADTLS_SLOT_ONLY &&
           adtls_elapsed(waiter->arrived_ns, now_ns) > ADTLS_STANDING_NS &&
           adtls_guest_has_left(guest);
}

static struct adtls_connection *seat(struct adtls_guest *guest)
{
    struct adtls_listener *listener = guest->newcomer.listener;
    struct adtls_worker *worker = listener->door->worker;
    if (gave_up(guest, worker->now_ns)) {
        adtls_count(worker, ADTLS_COUNT_FAILED);
        adtls_guest_free(guest);
        return NULL;
    }
    /* First, so that nobody gives way to a newcomer who is then turned away. */
    if (!adtls_guest_passes_connection_limit(guest)) {
        adtls_guest_free(guest);
        return NULL;
    }
    if (!listener->point->tcp_free)
        close_victim(listener, listener->victim);
    return adtls_guest_seat(guest);
}

static void give_turn(struct adtls_door *door, struct adtls_newcomer *newcomer)
{
    adtls_queue_remove(&door->queue, &newcomer->waiter, door->worker->now_ns);
    struct adtls_connection *connection =
        newcomer->connection ? newcomer->connection : seat(guest_of(newcomer));
    if (!connection)
        return;
    if (!connection->point->ssl) {
        adtls_connection_start_serving(connection);
        return;
    }
    connection->slot->state = ADTLS_SLOT_HANDSHAKE;
    connection->slot->active_ns = door->worker->now_ns;
    connection->has_turn = true;
    adtls_handshake_continue(connection);
}

static void refuse_the_hopeless(struct adtls_door *door)
{
    const struct adtls_worker *worker = door->worker;
    uint64_t max_wait_ns = adtls_nanoseconds(worker->options->max_wait);
    struct adtls_waiter *waiter;
    for (int i = 0; i < REFUSALS_A_PASS &&
                    (waiter = adtls_queue_hopeless(&door->queue, worker->now_ns, max_wait_ns));
         i++)
        adtls_turns_refuse(waiter);
}

static void take_turns(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct adtls_door *door = argument;
    struct adtls_worker *worker = door->worker;
    double share = worker->options->handshake_share;
    uint64_t start_ns = worker->now_ns = adtls_now();
    ub_comm_base_now(worker->unbound->base);
    if (!door->taking_turns) {
        door->taking_turns = true;
        adtls_share_resume(&door->share, share, start_ns);
    }

    uint64_t queries = adtls_load(&worker->figures->counters[ADTLS_COUNT_QUERIES]);
    uint64_t slice_ns =
        adtls_share_slice(&door->share, share, queries == door->queries_seen, start_ns);
    door->queries_seen = queries;
    refuse_the_hopeless(door);

    bool stuck = false;
    while (door->queue.size > 0 && !stuck && worker->now_ns - start_ns < slice_ns) {
        struct adtls_waiter *waiter = adtls_queue_next(&door->queue, worker->now_ns, can_start);
        stuck = !waiter;
        if (waiter)
            give_turn(door, newcomer_of(waiter));
        worker->now_ns = adtls_now();
    }
    adtls_share_spend(&door->share, worker->now_ns);

    for (size_t i = 0; i < door->listener_count; i++)
        door->listeners[i].no_room_from = SIZE_MAX;
    door->taking_turns = door->queue.size > 0 && !stuck;
    if (door->queue.size > 0)
        adtls_set_timer(&door->turns, stuck ? RETRY_NS : 0);
}

void adtls_turns_init(struct adtls_door *door)
{
    adtls_queue_init(&door->queue);
    evtimer_assign(&door->turns, door->worker->events, take_turns, door);
}

bool adtls_turn_allows_hello(const struct adtls_connection *connection)
{
    return connection->has_turn || !adtls_admits(connection->worker);
}

bool adtls_turn_allows_signature(struct adtls_connection *connection)
{
    struct adtls_worker *worker = connection->worker;
    return connection->newcomer.waiter.errand != ADTLS_RESUMPTION ||
           worker->door->queue.size == 0 || !adtls_admits(worker);
}

void adtls_turn_charge(struct adtls_connection *connection, uint64_t cpu_ns, bool finished)
{
    struct adtls_worker *worker = connection->worker;
    struct adtls_queue *queue = &worker->door->queue;
    adtls_usage_charge(&queue->usage, &connection->newcomer.waiter.source, (int64_t)cpu_ns,
                       worker->now_ns);
    if (connection->has_turn)
        connection->turns_cpu_ns += cpu_ns;
    /* From whole handshakes only, or cheap false starts could talk the estimate down. */
    if (finished && connection->turns_cpu_ns)
        adtls_queue_learn_cost(
            queue, adtls_handshake_agreement(connection->point->ssl, worker->policy->tls).resumed,
            connection->turns_cpu_ns);
}
