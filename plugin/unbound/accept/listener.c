#include "config.h"

#include "unbound/accept/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "unbound/accept/driver.h"
#include "unbound/adapter/buffer.h"
#include "unbound/context/runtime.h"
#include "unbound/hooks.h"
#include "unbound/serve/serving.h"
#include "util/log.h"

#define ACCEPTS_A_PASS 32
/* Long enough to ride out a slow pass. The kernel caps it at net.core.somaxconn. */
#define LISTEN_BACKLOG 4096
#define PAUSE_NS (10 * ADTLS_MILLISECOND)

static void resume_accepting(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct adtls_worker *worker = argument;
    for (size_t i = 0; i < worker->listener_count; i++) {
        struct adtls_listener *listener = &worker->listeners[i];
        if (listener->is_shut)
            continue;
        listener->takes_leftovers =
            listener->port.is_shared && adtls_port_has_waiting_client(&listener->port);
        adtls_port_resume(&listener->port);
    }
}

static bool add_listeners(struct adtls_worker *worker, const struct adtls_port *ports, size_t count)
{
    while (worker->listener_count < count) {
        struct adtls_listener *listener = &worker->listeners[worker->listener_count];
        listener->worker = worker;
        listener->port = ports[worker->listener_count++];
        /* A full reload keeps the sockets as they are. */
        listener->is_shut = !adtls_port_is_listening(&listener->port);
        if (!adtls_scheduler_add_slots(&worker->scheduler, &listener->slots, listener->port.slots))
            return false;
    }
    return true;
}

bool adtls_listeners_init(struct adtls_worker *worker)
{
    evtimer_assign(&worker->resume_accepting, worker->thread.events, resume_accepting, worker);
    size_t count = adtls_list_ports(worker->unbound, NULL, 0);
    struct adtls_port *ports = calloc(count + 1, sizeof *ports);
    worker->listeners = calloc(count + 1, sizeof *worker->listeners);
    bool whole = adtls_driver_init(worker) && ports && worker->listeners &&
                 add_listeners(worker, ports, adtls_list_ports(worker->unbound, ports, count));
    free(ports);
    return whole;
}

void adtls_listeners_clear(struct adtls_worker *worker)
{
    adtls_driver_clear(worker);
    event_del(&worker->resume_accepting);
    free(worker->listeners);
}

static struct adtls_peer new_peer(const struct adtls_port *port, struct adtls_endpoint remote)
{
    enum adtls_proxying proxying = !port->is_proxied              ? ADTLS_DIRECT
                                   : adtls_port_tls_context(port) ? ADTLS_HEADER_MAY_PRECEDE_TLS
                                                                  : ADTLS_HEADER_IS_IN_STREAM;
    return (struct adtls_peer){.remote = remote, .client = remote, .proxying = proxying};
}

static void track(struct adtls_listener *listener, struct comm_point *handler)
{
    struct adtls_arrival arrival = {.fd = adtls_handler_fd(handler),
                                    .peer = adtls_handler_peer(handler),
                                    .handler = handler,
                                    .state = ADTLS_OPEN,
                                    .on_io = adtls_driver_on_io};
    arrival.source = adtls_identify(listener, &arrival.peer).source;
    struct adtls_connection *connection = adtls_connection_create(listener, &arrival);
    if (!connection)
        adtls_report_error(listener->worker, ADTLS_COUNT_MEMORY_ERRORS, "cannot track a connection",
                           ENOMEM);
    else if (!adtls_handler_has_whole_timeout(handler))
        adtls_handler_restore_timeout(handler);
    else if (adtls_handler_has_told_timeout(handler))
        adtls_slots_promise(&listener->slots, &connection->client);
}

/* Otherwise clients from before adtls was enabled would never give way, and others would. */
static void track_earlier_clients(struct adtls_listener *listener)
{
    /* Those with the whole timeout go first, so that they become the seniors. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < listener->port.slots; i++) {
            struct comm_point *handler = adtls_port_handler_in_use(&listener->port, i);
            if (handler && !adtls_handler_connection(handler) &&
                (pass > 0 || adtls_handler_has_whole_timeout(handler)))
                track(listener, handler);
        }
    }
}

static void forget_outdated_limits(struct adtls_worker *worker)
{
    const struct adtls_resource *room = &worker->scheduler.room.resource;
    for (size_t i = 0; i < room->used; i++) {
        struct adtls_connection *connection =
            adtls_connection_of(adtls_client_claiming(room->claims[i]));
        if (adtls_connection_limit_is_outdated(&connection->listener->port, connection->limit))
            connection->limit = NULL;
    }
}

/* Unbound makes this check only when it opens its ports, and a reload keeps them open. */
static void report_proxied_doh(const struct adtls_worker *worker)
{
    for (size_t i = 0; i < worker->listener_count; i++) {
        if (worker->listeners[i].port.is_http && worker->listeners[i].port.is_proxied) {
            log_err("adtls: PROXYv2 on a DoH port needs adtls-enable: yes; its clients will fail");
            return;
        }
    }
}

void adtls_listeners_configure(struct adtls_worker *worker)
{
    const struct adtls_options *options = worker->options;
    worker->now_ns = adtls_now();
    forget_outdated_limits(worker);
    adtls_scheduler_configure(&worker->scheduler,
                              (struct adtls_admission){
                                  .enforced = adtls_admits(worker),
                                  .handshake_share = options->handshake_share,
                                  .max_wait_ns = adtls_nanoseconds(options->max_wait),
                                  .waiting_room = adtls_admits(worker)
                                                      ? worker->policy->waiting_room
                                                      : (size_t)options->waiting_room,
                              });
    if (!options->enable && adtls_thread_number(worker->unbound) == 0)
        report_proxied_doh(worker);
    if (!adtls_admits(worker))
        return;
    for (size_t i = 0; i < worker->listener_count; i++) {
        if (!worker->listeners[i].is_shut)
            listen(worker->listeners[i].port.fd, LISTEN_BACKLOG);
        track_earlier_clients(&worker->listeners[i]);
    }
    /* Unbound stops listening while its slots are full, and we do not. */
    resume_accepting(-1, 0, worker);
}

/* The last descriptors are for the control socket, so a newcomer gets one only in exchange. */
static bool move_below_ceiling(struct adtls_listener *listener, struct adtls_arrival *arrival)
{
    struct adtls_worker *worker = listener->worker;
    int ceiling = worker->policy->descriptor_ceiling;
    if (arrival->fd < ceiling)
        return true;
    if (!adtls_scheduler_free_descriptor(&worker->scheduler, &listener->slots, &arrival->source,
                                         worker->now_ns))
        return false;
    int lower = dup(arrival->fd);
    if (lower < 0)
        return false;
    close(arrival->fd);
    arrival->fd = lower;
    return lower < ceiling;
}

static void reject(struct adtls_worker *worker, const struct adtls_arrival *arrival,
                   enum adtls_reason reason)
{
    uint64_t began_ns = worker->now_ns;
    close(arrival->fd);
    adtls_report_close(worker, &arrival->peer, reason, 0);
    worker->now_ns = adtls_now();
    if (arrival->source.standing == ADTLS_UNWELCOME)
        adtls_count_unwelcome_time(worker, worker->now_ns - began_ns);
}

static void admit(struct adtls_listener *listener, int fd, struct adtls_endpoint remote)
{
    struct adtls_worker *worker = listener->worker;
    struct adtls_arrival arrival = {.fd = fd,
                                    .peer = new_peer(&listener->port, remote),
                                    .state = ADTLS_ARRIVING,
                                    .on_io = adtls_driver_on_io};
    struct adtls_identity identity = adtls_identify(listener, &arrival.peer);
    arrival.source = identity.source;
    struct tcl_addr *limit = NULL;
    struct adtls_connection *connection = NULL;
    if (identity.is_blocked)
        reject(worker, &arrival, ADTLS_BLOCKED);
    else if (identity.is_denied)
        reject(worker, &arrival, ADTLS_DENIED);
    else if (!adtls_connection_limit_take(&listener->port, &remote, &limit))
        reject(worker, &arrival, ADTLS_OVER_CONNECTION_LIMIT);
    else if (!adtls_scheduler_make_room(&worker->scheduler, &arrival.source, worker->now_ns))
        reject(worker, &arrival,
               arrival.source.standing == ADTLS_UNWELCOME ? ADTLS_EVICTED_UNWELCOME
                                                          : ADTLS_REFUSED_OVERLOAD);
    else if (!move_below_ceiling(listener, &arrival))
        reject(worker, &arrival, ADTLS_REFUSED_NO_DESCRIPTOR);
    else if (!(connection = adtls_connection_create(listener, &arrival)))
        reject(worker, &arrival, ADTLS_OUT_OF_MEMORY);
    if (!connection) {
        adtls_connection_limit_release(limit);
        return;
    }
    connection->limit = limit;
    adtls_driver_begin(connection);
}

/* False if the listener must pause. */
static bool after_failed_accept(struct adtls_listener *listener, int error)
{
    struct adtls_worker *worker = listener->worker;
    if (error == EAGAIN || error == EINTR || error == ECONNABORTED || error == EPROTO)
        return true;
    /* Another worker has shut the socket that we share, and we are about to hear of the drain. */
    if (error == EINVAL)
        return false;
    adtls_report_error(worker, ADTLS_COUNT_ACCEPT_ERRORS, "accept failed", error);
    return adtls_scheduler_free_descriptor(&worker->scheduler, &listener->slots, NULL,
                                           worker->now_ns);
}

/* Another worker may have a slot to spare, so a full one takes only what is left after a pause. */
static bool lets_other_workers_go_first(const struct adtls_listener *listener)
{
    const struct adtls_resource *slots = &listener->slots.resource;
    return listener->port.is_shared && !listener->takes_leftovers &&
           slots->used + listener->worker->scheduler.room.resource.used >= slots->capacity;
}

/* False if the listener must pause. */
static bool accept_some(struct adtls_listener *listener)
{
    struct adtls_worker *worker = listener->worker;
    for (int i = 0; i < ACCEPTS_A_PASS; i++) {
        if (lets_other_workers_go_first(listener) ||
            !adtls_scheduler_can_make_room(&worker->scheduler, worker->now_ns))
            return false;
        struct adtls_endpoint remote = {.size = sizeof remote.largest};
        int fd = accept4(listener->port.fd, &remote.any, &remote.size, SOCK_NONBLOCK);
        if (fd < 0) {
            listener->takes_leftovers = false;
            return after_failed_accept(listener, errno);
        }
        admit(listener, fd, remote);
    }
    return true;
}

/* Shut twice, a socket would pass its shut state on to every client that it accepts later. */
static bool owns_socket(const struct adtls_listener *listener)
{
    return !listener->port.is_shared || listener->worker->thread.number == 0;
}

/* Those whom the kernel has taken on already would get a reset, so they are still served. */
static void shut(struct adtls_listener *listener)
{
    const struct adtls_port *port = &listener->port;
    for (int i = 0; i < LISTEN_BACKLOG / ACCEPTS_A_PASS && adtls_admits(listener->worker) &&
                    adtls_port_has_waiting_client(port);
         i++) {
        listener->takes_leftovers = true;
        if (!accept_some(listener))
            break;
    }
    adtls_port_pause(port);
    /* The socket stays bound, so that it needs no privilege to listen again. */
    if (owns_socket(listener))
        shutdown(port->fd, SHUT_RD);
    listener->is_shut = true;
}

static void reopen(struct adtls_listener *listener)
{
    if (owns_socket(listener) && listen(listener->port.fd, LISTEN_BACKLOG) != 0) {
        adtls_report_error(listener->worker, ADTLS_COUNT_ACCEPT_ERRORS, "cannot listen again",
                           errno);
        return;
    }
    listener->is_shut = false;
    adtls_port_resume(&listener->port);
}

void adtls_listeners_follow_drain(struct adtls_worker *worker)
{
    for (size_t i = 0; i < worker->listener_count; i++)
        if (worker->listeners[i].is_shut != adtls_is_draining(worker))
            (adtls_is_draining(worker) ? shut : reopen)(&worker->listeners[i]);
}

int adtls_hook_accept(struct comm_point *point)
{
    struct adtls_worker *worker = adtls_this_worker;
    for (size_t i = 0; worker && i < worker->listener_count; i++) {
        struct adtls_listener *listener = &worker->listeners[i];
        if (listener->port.point != point)
            continue;
        worker->now_ns = adtls_now();
        if (listener->is_shut) {
            adtls_port_pause(&listener->port);
        } else if (!adtls_admits(worker)) {
            /* Admission may have just gone off, and left a full port listening. */
            if (adtls_port_has_free_handler(&listener->port))
                return 0;
            adtls_port_pause(&listener->port);
        } else if (!accept_some(listener)) {
            adtls_port_pause(&listener->port);
            adtls_set_timer(&worker->resume_accepting, PAUSE_NS);
        }
        return 1;
    }
    return 0;
}

static void adopt(struct adtls_listener *listener, struct comm_point *handler, int fd)
{
    struct adtls_worker *worker = listener->worker;
    struct adtls_arrival arrival = {
        .fd = fd,
        .peer = new_peer(&listener->port, adtls_handler_peer(handler).remote),
        .handler = handler,
        .state = adtls_handler_tls(handler) ? ADTLS_HANDSHAKING_IN_SLOT : ADTLS_OPEN,
        .on_io = adtls_driver_on_io,
    };
    struct adtls_identity identity = adtls_identify(listener, &arrival.peer);
    arrival.source = identity.source;
    if (adtls_admission_in_dry_run(worker) && identity.is_denied)
        adtls_count(worker, ADTLS_COUNT_DRY_DENIED);
    if (adtls_admission_in_dry_run(worker) && !adtls_port_has_free_handler(&listener->port))
        adtls_count(worker, ADTLS_COUNT_DRY_SLOTS_FULL);

    adtls_handler_set_fd(handler, fd);
    adtls_handler_set_peer(handler, &arrival.peer);
    struct adtls_connection *connection =
        identity.is_blocked ? NULL : adtls_connection_create(listener, &arrival);
    if (!connection) {
        adtls_report_close(worker, &arrival.peer,
                           identity.is_blocked ? ADTLS_BLOCKED : ADTLS_OUT_OF_MEMORY, 0);
        adtls_handler_close(handler);
        return;
    }
    adtls_serving_choose_path(connection);
    adtls_driver_begin(connection);
}

/* Without admission, Unbound has accepted the connection and filled the handler itself. */
int adtls_hook_adopt(struct comm_point *handler, int fd)
{
    struct adtls_worker *worker = adtls_this_worker;
    if (adtls_handler_connection(handler))
        return 1;
    for (size_t i = 0; worker && worker->options->enable && i < worker->listener_count; i++) {
        if (adtls_handler_is_of(handler, &worker->listeners[i].port)) {
            adopt(&worker->listeners[i], handler, fd);
            return 1;
        }
    }
    if (adtls_buffer_provide(handler))
        return 0;
    log_err("adtls: a connection was closed: out of memory");
    adtls_handler_set_fd(handler, fd);
    adtls_handler_close(handler);
    return 1;
}

void adtls_hook_new_handler(struct comm_point *handler, struct sldns_buffer *shared)
{
    struct adtls_policy *policy = adtls_current_policy();
    if (policy && policy->options->enable)
        adtls_buffer_give_up(handler, shared);
    adtls_policy_release(policy);
}
