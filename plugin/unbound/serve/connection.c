#include "config.h"

#include "unbound/serve/connection.h"

#include "daemon/daemon.h"
#include "daemon/worker.h"
#include "services/listen_dnsport.h"
#include "util/config_file.h"
#include "util/ub_event.h"

#include "unbound/accept/turns.h"
#include "unbound/hooks.h"

static uint64_t timeout_of(struct adtls_connection *connection)
{
    return (uint64_t)adjusted_tcp_timeout(connection->point) * ADTLS_MILLISECOND;
}

void adtls_connection_close(struct adtls_connection *connection)
{
    comm_point_drop_reply(&connection->point->repinfo);
}

static void on_io(evutil_socket_t fd, short what, void *argument);

bool adtls_connection_watch(struct adtls_connection *connection, short events)
{
    if (connection->watching == events)
        return true;
    connection->watching = events;
    event_del(&connection->io);
    event_assign(&connection->io, connection->worker->events, connection->point->fd,
                 (short)(events | EV_PERSIST), on_io, connection);
    if (!events || event_add(&connection->io, NULL) == 0)
        return true;
    adtls_connection_close(connection);
    return false;
}

static void serve(struct adtls_connection *connection, bool socket_is_ready)
{
    enum adtls_stream_next next = adtls_stream_serve(&connection->stream, socket_is_ready);
    if (next == ADTLS_STREAM_CLOSE) {
        adtls_connection_close(connection);
        return;
    }
    if (next == ADTLS_STREAM_AGAIN) {
        connection->again = true;
        adtls_set_timer(&connection->timer, 0);
    }
    adtls_connection_watch(connection, next == ADTLS_STREAM_WAIT_WRITE ? EV_WRITE : EV_READ);
}

static void note_event(struct adtls_connection *connection)
{
    connection->io_ns = connection->worker->now_ns = adtls_now();
    ub_comm_base_now(connection->worker->unbound->base);
}

static void on_io(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    struct adtls_connection *connection = argument;
    /* Among many connections these are cold, and can load while the kernel reads. */
    __builtin_prefetch(connection->point);
    __builtin_prefetch(&connection->point->repinfo.client_addr);
    __builtin_prefetch(&connection->point->pp2_enabled);
    __builtin_prefetch(&connection->point->callback);
    __builtin_prefetch(connection->slot);
    note_event(connection);
    if (connection->phase == ADTLS_HANDSHAKING)
        adtls_handshake_continue(connection);
    else if (!connection->again) /* else the timer is about to, and one budget a pass is enough */
        serve(connection, what & (EV_READ | EV_WRITE));
}

/* The timer is not moved at each query. When it fires, it works out what is left. */
static void on_timer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct adtls_connection *connection = argument;
    if (connection->again) {
        connection->again = false;
        note_event(connection);
        adtls_set_timer(&connection->timer, timeout_of(connection));
        serve(connection, true);
        return;
    }
    uint64_t left_ns = adtls_elapsed(adtls_now(), connection->io_ns + timeout_of(connection));
    if (left_ns > 0) {
        adtls_set_timer(&connection->timer, left_ns + ADTLS_MILLISECOND);
        return;
    }
    verbose(VERB_QUERY, "%s took too long, dropped", connection->point->use_h2 ? "http" : "tcp");
    adtls_connection_close(connection);
}

static void wake(struct adtls_stream *stream)
{
    event_active(&adtls_connection_of(stream)->io, EV_TIMEOUT, 0);
}

static bool reserve(size_t size)
{
    return tcp_req_info_reserve(size);
}

void adtls_connections_init(struct adtls_worker *worker)
{
    worker->streams.reserve = reserve;
    worker->streams.release = tcp_req_info_release;
    worker->streams.wake = wake;
    TAILQ_INIT(&worker->streams.backlogged);
}

/* A worker can close only its own clients, so another's must not be able to use up all the room. */
void adtls_connections_configure(struct adtls_worker *worker)
{
    size_t part = stream_wait_max / (size_t)worker->unbound->daemon->num;
    worker->streams.unsent_limit = part > 2 * ADTLS_LONGEST_SEND ? part : 2 * ADTLS_LONGEST_SEND;
}

static struct adtls_connection *track(struct adtls_listener *listener, struct comm_point *handler,
                                      struct adtls_source source)
{
    struct adtls_worker *worker = listener->door->worker;
    struct adtls_connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->slot =
        adtls_slots_take(&listener->slots, source.keys[ADTLS_ADDRESS], connection, worker->now_ns);
    if (!connection->slot) {
        free(connection);
        return NULL;
    }
    handler->adtls = connection;
    connection->point = handler;
    connection->worker = worker;
    connection->io_ns = worker->now_ns;
    connection->newcomer.listener = listener;
    connection->newcomer.connection = connection;
    connection->newcomer.waiter.source = source;
    connection->stream.wire = (struct adtls_wire){.fd = handler->fd, .ssl = handler->ssl};
    connection->stream.pool = &worker->streams;
    connection->stream.protocol =
        handler->type == comm_http ? &adtls_doh_protocol : &adtls_dns_protocol;
    event_assign(&connection->io, worker->events, handler->fd, 0, on_io, connection);
    evtimer_assign(&connection->timer, worker->events, on_timer, connection);
    adtls_add(&worker->figures->connections, 1);
    return connection;
}

void adtls_connection_track(struct adtls_listener *listener, struct comm_point *handler,
                            struct adtls_source source)
{
    struct adtls_connection *connection = track(listener, handler, source);
    if (!connection)
        return;
    connection->phase = ADTLS_HANDED_BACK;
    handler->tcp_timeout_msec = listener->point->tcp_timeout_msec;
    if (adtls_connection_is_past_handshake(connection))
        connection->slot->state = ADTLS_SLOT_OPEN;
}

struct adtls_connection *adtls_connection_create(struct adtls_listener *listener,
                                                 struct comm_point *handler,
                                                 struct adtls_source source)
{
    struct adtls_connection *connection = track(listener, handler, source);
    if (!connection)
        return NULL;
    struct adtls_worker *worker = connection->worker;
    connection->streams = worker->options->stream && adtls_stream_start(&connection->stream);
    if (handler->ssl && adtls_applies(worker->options, worker->options->lean_handshake)) {
        adtls_handshake_make_lean(handler->ssl);
    }
    adtls_set_timer(&connection->timer, timeout_of(connection));
    return connection;
}

void adtls_connection_start_serving(struct adtls_connection *connection)
{
    struct comm_point *point = connection->point;
    connection->slot->state = ADTLS_SLOT_OPEN;
    connection->slot->active_ns = connection->worker->now_ns;
    point->ssl_shake_state = comm_ssl_shake_none;
    if (connection->streams) {
        connection->phase = ADTLS_STREAMING;
        serve(connection, adtls_wire_has_pending(&connection->stream.wire));
        return;
    }
    connection->phase = ADTLS_HANDED_BACK;
    event_del(&connection->io);
    event_del(&connection->timer);
    comm_point_start_listening(point, point->fd, adjusted_tcp_timeout(point));
}

bool adtls_connection_is_past_handshake(const struct adtls_connection *connection)
{
    const struct ssl_st *ssl = connection->point->ssl;
    return !ssl || adtls_handshake_is_finished(ssl);
}

bool adtls_connection_is_busy(void *argument)
{
    const struct adtls_connection *connection = argument;
    const struct comm_point *point = connection->point;
    const struct tcp_req_info *requests = point->tcp_req_info;
    if (connection->stream.unsent.size > 0 || connection->stream.has_more_input ||
        !point->tcp_is_reading)
        return true;
    if (requests)
        return requests->num_open_req > 0 || requests->num_done_req > 0;
    for (const struct http2_stream *h2 = point->h2_session->first_stream; h2; h2 = h2->next)
        if (h2->mesh_state || h2->rbuffer)
            return true;
    return false;
}

int adtls_hook_send_reply(struct comm_point *handler)
{
    struct adtls_connection *connection = handler->adtls;
    if (!connection)
        return 0;
    connection->slot->active_ns = connection->io_ns = connection->worker->now_ns;
    if (connection->phase != ADTLS_STREAMING)
        return 0;
    struct adtls_stream *stream = &connection->stream;
    if (handler->tcp_req_info) {
        sldns_buffer *answer = handler->tcp_req_info->spool_buffer;
        adtls_stream_send_frame(stream, sldns_buffer_begin(answer), sldns_buffer_limit(answer));
    } else if (stream->pool->serving != stream) {
        /* Sending would free HTTP/2 streams that the caller may still point to. */
        wake(stream);
    }
    return 1;
}

int adtls_hook_defer_close(struct comm_point *handler)
{
    struct adtls_connection *connection = handler->adtls;
    if (!connection || connection->worker->streams.serving != &connection->stream)
        return 0;
    adtls_stream_end(&connection->stream);
    return 1;
}

void adtls_hook_closed(struct comm_point *point)
{
    struct adtls_connection *connection = point->adtls;
    if (!connection)
        return;
    struct adtls_worker *worker = connection->worker;
    if (connection->phase == ADTLS_HANDSHAKING && !connection->refused)
        adtls_count(worker, ADTLS_COUNT_FAILED);
    if (connection->stream.crowded_out)
        adtls_count(worker, ADTLS_COUNT_CLOSED_UNREAD);
    adtls_add(&worker->figures->connections, -1);
    event_del(&connection->io);
    event_del(&connection->timer);
    adtls_stream_clear(&connection->stream);
    adtls_slots_release(&connection->newcomer.listener->slots, connection->slot);
    adtls_turns_slot_freed(&connection->newcomer);
    point->adtls = NULL;
    free(connection);
}
