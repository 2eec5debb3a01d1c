#include "config.h"

#include "unbound/accept/door.h"

#include <poll.h>

#include "daemon/worker.h"
#include "services/listen_dnsport.h"

#include "unbound/accept/proxy.h"
#include "unbound/accept/turns.h"
#include "unbound/hooks.h"
#include "unbound/serve/connection.h"

#define ACCEPTS_A_PASS 32
/* Long enough to ride out a slow pass. The kernel caps it at net.core.somaxconn. */
#define LISTEN_BACKLOG 4096
#define PAUSE_NS (10 * ADTLS_MILLISECOND)
/* When the room is full, a guest has this long before it must give way. */
#define GRACE_NS (100 * ADTLS_MILLISECOND)

static void reopen(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct adtls_door *door = argument;
    for (size_t i = 0; i < door->listener_count; i++)
        if (!door->listeners[i].point->event_added)
            comm_point_listen_for_rw(door->listeners[i].point, 1, 0);
}

static bool is_ours(const struct comm_point *point)
{
#ifdef USE_DNSCRYPT
    if (point->dnscrypt)
        return false;
#endif
    return point->type == comm_tcp_accept && point->max_tcp_count > 0;
}

struct adtls_door *adtls_door_create(struct adtls_worker *worker)
{
    size_t points = 1;
    for (const struct listen_list *item = worker->unbound->front->cps; item; item = item->next)
        points++;
    struct adtls_door *door = calloc(1, sizeof *door);
    if (!door)
        return NULL;
    door->worker = worker;
    TAILQ_INIT(&door->silent);
    evtimer_assign(&door->reopen, worker->events, reopen, door);
    adtls_turns_init(door);

    bool whole = (door->listeners = calloc(points, sizeof *door->listeners));
    for (const struct listen_list *item = worker->unbound->front->cps; whole && item;
         item = item->next) {
        if (!is_ours(item->com))
            continue;
        struct adtls_listener *listener = &door->listeners[door->listener_count++];
        listener->door = door;
        listener->point = item->com;
        listener->no_room_from = SIZE_MAX;
        whole = adtls_slots_init(&listener->slots, (size_t)item->com->max_tcp_count);
    }
    if (whole)
        return door;
    adtls_door_delete(door);
    return NULL;
}

void adtls_door_delete(struct adtls_door *door)
{
    if (!door)
        return;
    while (!TAILQ_EMPTY(&door->silent))
        adtls_guest_free(TAILQ_FIRST(&door->silent)); /* NOLINT(clang-analyzer-unix.Malloc) */
    for (struct adtls_waiter *waiter; (waiter = adtls_queue_last(&door->queue));)
        adtls_guest_free(ADTLS_OWNER(waiter, struct adtls_guest, newcomer.waiter));
    event_del(&door->reopen);
    event_del(&door->turns);
    for (size_t i = 0; i < door->listener_count; i++)
        adtls_slots_clear(&door->listeners[i].slots);
    free(door->listeners);
    free(door);
}

static void stop_watching(struct adtls_guest *guest)
{
    if (!guest->silent)
        return;
    guest->silent = false;
    event_del(&guest->io);
    TAILQ_REMOVE(&guest->newcomer.listener->door->silent, guest, silent_link);
}

void adtls_guest_free(struct adtls_guest *guest)
{
    struct adtls_door *door = guest->newcomer.listener->door;
    stop_watching(guest);
    adtls_queue_remove(&door->queue, &guest->newcomer.waiter, door->worker->now_ns);
    adtls_bytes_consume(&guest->proxy_header, guest->proxy_header.size);
    if (guest->fd >= 0)
        close(guest->fd);
    adtls_store(&door->worker->figures->waiting, --door->guests);
    free(guest);
}

bool adtls_guest_has_left(const struct adtls_guest *guest)
{
    struct pollfd socket = {.fd = guest->fd, .events = POLLRDHUP};
    return poll(&socket, 1, 0) > 0;
}

static void give_up_on(struct adtls_guest *guest)
{
    adtls_count(guest->newcomer.listener->door->worker, ADTLS_COUNT_FAILED);
    adtls_guest_free(guest);
}

void adtls_door_tick(struct adtls_door *door)
{
    struct adtls_guest *next = TAILQ_FIRST(&door->silent);
    for (struct adtls_guest *guest; (guest = next);) {
        uint64_t timeout_ms = (uint64_t)adjusted_tcp_timeout(guest->newcomer.listener->point);
        if (adtls_elapsed(guest->accepted_ns, door->worker->now_ns) <
            timeout_ms * ADTLS_MILLISECOND)
            break;
        next = TAILQ_NEXT(guest, silent_link);
        give_up_on(guest);
    }
}

/* Behind a proxy whose header is yet to come, all clients look alike, so none is charged. */
static struct adtls_source source_of(const struct adtls_listener *listener,
                                     struct comm_reply *addresses, bool has_proxy_header)
{
    const struct adtls_worker *worker = listener->door->worker;
    if (listener->point->pp2_enabled && !has_proxy_header &&
        adtls_proxy_is_allowed(listener, addresses))
        return (struct adtls_source){0};
    struct adtls_address client = adtls_address_of(&addresses->client_addr);
    const struct adtls_netblock *exempt = worker->options->exempt.items;
    for (size_t i = 0; i < worker->options->exempt.count; i++)
        if (adtls_netblock_contains(&exempt[i], &client))
            return (struct adtls_source){.standing = ADTLS_EXEMPT};
    return adtls_source_of(worker->hash_key, &client, true);
}

/* Or clients from before adtls was enabled could never be made to give way, and others would. */
static void track_earlier_clients(struct adtls_listener *listener)
{
    for (int i = 0; i < listener->point->max_tcp_count; i++) {
        struct comm_point *handler = listener->point->tcp_handlers[i];
        bool has_proxy_header = handler->pp2_header_state == pp2_header_done;
        if (handler->fd >= 0 && !handler->adtls)
            adtls_connection_track(listener, handler,
                                   source_of(listener, &handler->repinfo, has_proxy_header));
    }
}

void adtls_door_configure(struct adtls_door *door)
{
    if (!adtls_admits(door->worker))
        return;
    door->worker->now_ns = adtls_now();
    for (size_t i = 0; i < door->listener_count; i++) {
        listen(door->listeners[i].point->fd, LISTEN_BACKLOG);
        track_earlier_clients(&door->listeners[i]);
    }
    /* Unbound stops listening while its slots are full, and we do not. */
    reopen(-1, 0, door);
}

static void join_queue(struct adtls_guest *guest, enum adtls_errand errand)
{
    stop_watching(guest);
    guest->newcomer.waiter.source =
        source_of(guest->newcomer.listener, &guest->addresses, guest->has_proxy_header);
    adtls_turns_join(&guest->newcomer, errand);
}

static void on_guest_io(evutil_socket_t fd, short what, void *argument);

/* Edge-triggered, because the bytes that were only peeked at keep the socket readable. */
static void wait_for_more(struct adtls_guest *guest, bool no_more_comes)
{
    struct adtls_door *door = guest->newcomer.listener->door;
    if (!guest->silent && !no_more_comes) {
        guest->silent = true;
        TAILQ_INSERT_TAIL(&door->silent, guest, silent_link);
        event_assign(&guest->io, door->worker->events, guest->fd, EV_READ | EV_ET | EV_PERSIST,
                     on_guest_io, guest);
        no_more_comes = event_add(&guest->io, NULL) != 0;
    }
    if (no_more_comes)
        give_up_on(guest);
}

static void look_for_hello(struct adtls_guest *guest)
{
    struct adtls_listener *listener = guest->newcomer.listener;
    if (guest->may_get_proxy_header) {
        enum adtls_proxy_progress progress = adtls_proxy_read_before_tls(
            listener, guest->fd, &guest->proxy_header, &guest->addresses);
        if (progress == ADTLS_PROXY_REFUSED) {
            adtls_guest_free(guest);
            return;
        }
        if (progress == ADTLS_PROXY_PENDING || progress == ADTLS_PROXY_GONE) {
            wait_for_more(guest, progress == ADTLS_PROXY_GONE);
            return;
        }
        guest->may_get_proxy_header = false;
        guest->has_proxy_header = progress == ADTLS_PROXY_READ;
    }

    uint8_t *peeked = listener->door->peeked;
    ssize_t size = recv(guest->fd, peeked, ADTLS_LONGEST_PEEK, MSG_PEEK);
    if (size <= 0) {
        wait_for_more(guest, size == 0 || (errno != EAGAIN && errno != EINTR));
        return;
    }
    struct adtls_hello hello;
    enum adtls_greeting greeting = adtls_hello_from_records(peeked, (size_t)size, &hello);
    if (greeting == ADTLS_GREETING_GARBAGE)
        give_up_on(guest);
    else if (greeting == ADTLS_GREETING_PARTIAL && size < ADTLS_LONGEST_PEEK)
        wait_for_more(guest, adtls_guest_has_left(guest));
    else
        join_queue(guest, hello.has_ticket ? ADTLS_RESUMPTION : ADTLS_FULL_HANDSHAKE);
}

static void on_guest_io(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct adtls_guest *guest = argument;
    guest->newcomer.listener->door->worker->now_ns = adtls_now();
    look_for_hello(guest);
}

static void welcome(struct adtls_listener *listener, int fd, const struct comm_reply *addresses)
{
    struct adtls_door *door = listener->door;
    struct adtls_guest *guest = calloc(1, sizeof *guest);
    if (!guest) {
        close(fd);
        return;
    }
    adtls_store(&door->worker->figures->waiting, ++door->guests);
    guest->newcomer.listener = listener;
    guest->fd = fd;
    guest->addresses = *addresses;
    guest->accepted_ns = door->worker->now_ns;
    guest->may_get_proxy_header = listener->point->pp2_enabled;
    if (listener->point->ssl)
        look_for_hello(guest);
    else
        join_queue(guest, ADTLS_SLOT_ONLY);
}

static bool has_had_grace(const struct adtls_door *door, uint64_t since_ns)
{
    return adtls_elapsed(since_ns, door->worker->now_ns) >= GRACE_NS;
}

static bool close_a_silent_guest(struct adtls_door *door)
{
    struct adtls_guest *oldest = TAILQ_FIRST(&door->silent);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that a freed guest is unlinked. */
    if (!oldest || !has_had_grace(door, oldest->accepted_ns))
        return false;
    adtls_count(door->worker, ADTLS_COUNT_CLOSED_STALLED);
    give_up_on(oldest);
    return true;
}

static bool has_room(struct adtls_door *door)
{
    size_t room = door->worker->policy->waiting_room;
    if (door->guests < room || close_a_silent_guest(door))
        return true;
    struct adtls_waiter *last = adtls_queue_last(&door->queue);
    if (door->queue.size <= room / 2 || !has_had_grace(door, last->arrived_ns))
        return false;
    adtls_turns_refuse(last);
    return true;
}

/* The last descriptors are for the control socket, so a newcomer gets one only in exchange. */
static int below_ceiling(struct adtls_listener *listener, int fd, struct comm_reply *addresses)
{
    struct adtls_door *door = listener->door;
    int ceiling = door->worker->policy->descriptor_ceiling;
    if (fd < ceiling)
        return fd;
    bool made_room = close_a_silent_guest(door) ||
                     adtls_turns_close_one_for(
                         listener, source_of(listener, addresses, false).keys[ADTLS_ADDRESS]);
    int lower = made_room ? dup(fd) : -1;
    close(fd);
    if (lower >= 0 && lower < ceiling)
        return lower;
    if (lower >= 0)
        close(lower);
    adtls_count_refusal(door->worker, ADTLS_COUNT_REFUSED_NO_DESCRIPTOR);
    return -1;
}

/* False if the listener must rest. */
static bool accept_some(struct adtls_listener *listener)
{
    for (int i = 0; i < ACCEPTS_A_PASS; i++) {
        if (!has_room(listener->door))
            return false;
        struct comm_reply addresses = {.remote_addrlen = sizeof addresses.remote_addr};
        int fd = accept4(listener->point->fd, (struct sockaddr *)&addresses.remote_addr,
                         &addresses.remote_addrlen, SOCK_NONBLOCK);
        if (fd < 0)
            return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED ||
                   close_a_silent_guest(listener->door);
        addresses.client_addr = addresses.remote_addr;
        addresses.client_addrlen = addresses.remote_addrlen;
        fd = below_ceiling(listener, fd, &addresses);
        if (fd >= 0)
            welcome(listener, fd, &addresses);
    }
    return true;
}

static struct adtls_listener *listener_of(const struct comm_point *point)
{
    struct adtls_door *door = adtls_this_worker ? adtls_this_worker->door : NULL;
    for (size_t i = 0; door && i < door->listener_count; i++)
        if (door->listeners[i].point == point)
            return &door->listeners[i];
    return NULL;
}

int adtls_hook_accept(struct comm_point *point)
{
    struct adtls_listener *listener = listener_of(point);
    if (!listener)
        return 0;
    struct adtls_door *door = listener->door;
    door->worker->now_ns = adtls_now();
    if (!adtls_admits(door->worker)) {
        /* Admission may have just gone off, leaving a full listener where Unbound expects none. */
        if (!point->tcp_free)
            comm_point_stop_listening(point);
        return !point->tcp_free;
    }
    if (!accept_some(listener)) {
        comm_point_stop_listening(point);
        adtls_set_timer(&door->reopen, PAUSE_NS);
    }
    return 1;
}

/* Without admission, Unbound has accepted the connection and filled the handler itself. */
int adtls_hook_adopt(struct comm_point *handler, int fd)
{
    struct adtls_listener *listener = listener_of(handler->tcp_parent);
    if (!listener || !listener->door->worker->options->enable)
        return 0;
    struct adtls_worker *worker = listener->door->worker;
    if (!listener->point->tcp_free && adtls_in_dry_run(worker->options, worker->options->admission))
        adtls_count(worker, ADTLS_COUNT_DRY_SLOTS_FULL);

    handler->fd = fd;
    struct adtls_connection *connection =
        adtls_connection_create(listener, handler, source_of(listener, &handler->repinfo, false));
    if (!connection) {
        comm_point_drop_reply(&handler->repinfo);
    } else if (handler->ssl) {
        connection->may_get_proxy_header = listener->point->pp2_enabled;
        adtls_connection_watch(connection, EV_READ);
    } else {
        adtls_connection_start_serving(connection);
    }
    return 1;
}
