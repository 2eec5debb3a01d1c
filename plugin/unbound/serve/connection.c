#include "config.h"

#include "unbound/serve/connection.h"

#include <inttypes.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "util/log.h"

#include "unbound/adapter/buffer.h"
#include "unbound/context/runtime.h"
#include "unbound/context/sightings.h"
#include "unbound/hooks.h"

static const struct report {
    enum {
        UNCOUNTED,
        COUNTED,
        REFUSAL, /* counted in handshakes.refused as well */
    } kind;
    enum adtls_counter counter;
    const char *text;
} reports[ADTLS_REASONS] = {
    [ADTLS_TIMED_OUT] = {UNCOUNTED, 0, "closed, timed out"},
    [ADTLS_DENIED] = {COUNTED, ADTLS_COUNT_DENIED, "refused, denied by access control"},
    [ADTLS_BLOCKED] = {COUNTED, ADTLS_COUNT_BLOCKED, "refused, blocked"},
    [ADTLS_DRAINED] = {COUNTED, ADTLS_COUNT_CLOSED_DRAINED, "closed, draining"},
    [ADTLS_BROKE_OFF] = {UNCOUNTED, 0, "closed, its handshake failed or broke off"},
    [ADTLS_OVER_CONNECTION_LIMIT] = {COUNTED, ADTLS_COUNT_OVER_LIMIT,
                                     "refused, over tcp-connection-limit"},
    [ADTLS_REFUSED_OVERLOAD] = {REFUSAL, ADTLS_COUNT_REFUSED_OVERLOAD, "refused, overload"},
    [ADTLS_REFUSED_NO_SLOT] = {REFUSAL, ADTLS_COUNT_REFUSED_NO_SLOT, "refused, no slot"},
    [ADTLS_REFUSED_NO_DESCRIPTOR] = {REFUSAL, ADTLS_COUNT_REFUSED_NO_DESCRIPTOR,
                                     "refused, no descriptor"},
    [ADTLS_REFUSED_GROUP] = {REFUSAL, ADTLS_COUNT_REFUSED_GROUP,
                             "refused, only large finite-field groups"},
    [ADTLS_REFUSED_PROXY] = {REFUSAL, ADTLS_COUNT_REFUSED_PROXY, "refused, proxy"},
    [ADTLS_EVICTED_UNWELCOME] = {COUNTED, ADTLS_COUNT_UNWELCOME_CLOSED,
                                 "evicted, refused by access control"},
    [ADTLS_EVICTED_STALLED] = {COUNTED, ADTLS_COUNT_CLOSED_STALLED, "evicted, stalled"},
    [ADTLS_EVICTED_IDLE] = {COUNTED, ADTLS_COUNT_CLOSED_IDLE, "evicted, idle"},
    [ADTLS_EVICTED_BUSY] = {COUNTED, ADTLS_COUNT_CLOSED_BUSY, "evicted, its source holds most"},
    [ADTLS_EVICTED_UNREAD] = {COUNTED, ADTLS_COUNT_CLOSED_UNREAD, "evicted, holds the buffers"},
    [ADTLS_EVICTED_ASKS_NOTHING] = {COUNTED, ADTLS_COUNT_CLOSED_NO_QUERY,
                                    "evicted, sends much and asks nothing"},
    [ADTLS_OUT_OF_MEMORY] = {UNCOUNTED, 0, "closed, out of memory"},
};

const char *adtls_reason_text(enum adtls_reason reason)
{
    return reports[reason].text;
}

void adtls_count_close(struct adtls_worker *worker, enum adtls_reason reason)
{
    const struct report *report = &reports[reason];
    if (report->kind != UNCOUNTED)
        adtls_count(worker, report->counter);
    if (report->kind == REFUSAL)
        adtls_count(worker, ADTLS_COUNT_REFUSED);
    if (reason == ADTLS_OUT_OF_MEMORY)
        adtls_report_error(worker, ADTLS_COUNT_MEMORY_ERRORS, "a connection was closed", ENOMEM);
}

void adtls_report_close(struct adtls_worker *worker, const struct adtls_peer *peer,
                        enum adtls_reason reason, uint64_t waited_ns)
{
    const struct report *report = &reports[reason];
    adtls_count_close(worker, reason);
    struct adtls_address client = adtls_endpoint_address(&peer->client);
    if (report->text)
        adtls_sight_incident(worker, &client, reason);
    if (report->kind != UNCOUNTED && reason != ADTLS_DRAINED)
        adtls_sight(worker, &client, ADTLS_REFUSALS, 1);
    if (verbosity < VERB_ALGO || !report->text)
        return;
    char text[128];
    snprintf(text, sizeof text, "adtls: %s, after %" PRIu64 " ms:", report->text,
             waited_ns / ADTLS_MILLISECOND);
    adtls_endpoint_log(VERB_ALGO, text, &peer->client);
}

void adtls_publish_gauges(struct adtls_worker *worker)
{
    uint64_t open = worker->quic_open;
    for (size_t i = 0; i < worker->listener_count; i++)
        open += worker->listeners[i].slots.resource.used;
    adtls_store(&worker->figures->connections, open);
    adtls_store(&worker->figures->waiting,
                worker->scheduler.room.resource.used + worker->quic_pending);
    if (worker->quic)
        adtls_store(&adtls_runtime.shared->quic[worker->thread.number].connections,
                    worker->quic_open);
}

static void visit_claims(const struct adtls_resource *resource,
                         void (*visit)(struct adtls_connection *connection, void *context),
                         void *context)
{
    /* Downwards, as the last takes the place of one that goes. */
    for (size_t i = resource->used; i-- > 0;)
        visit(adtls_connection_of(adtls_client_claiming(resource->claims[i])), context);
}

void adtls_each_connection(struct adtls_worker *worker,
                           void (*visit)(struct adtls_connection *connection, void *context),
                           void *context)
{
    visit_claims(&worker->scheduler.room.resource, visit, context);
    for (size_t i = 0; i < worker->listener_count; i++)
        visit_claims(&worker->listeners[i].slots.resource, visit, context);
}

void adtls_connection_sight(struct adtls_connection *connection, enum adtls_figure figure,
                            uint32_t amount)
{
    struct adtls_address client = adtls_endpoint_address(&connection->peer.client);
    adtls_sight(connection->worker, &client, figure, amount);
}

static bool is_blocked(const struct adtls_worker *worker, const struct adtls_peer *peer)
{
    /* One that happens to hold the proxy must not shut out its clients, or its health checks. */
    if (peer->proxying != ADTLS_DIRECT && !peer->is_proxied)
        return false;
    struct adtls_address client = adtls_endpoint_address(&peer->client);
    return adtls_is_blocked(worker, &client);
}

/* Unbound asks access control about the proxy first, and then about the client. */
struct adtls_identity adtls_identify_on(const struct adtls_worker *worker,
                                        const struct adtls_port *port,
                                        const struct adtls_peer *peer)
{
    if (is_blocked(worker, peer))
        return (struct adtls_identity){{.standing = ADTLS_UNWELCOME}, .is_blocked = true};
    enum adtls_access access = adtls_port_access(port, &peer->remote);
    if (access == ADTLS_ACCESS_SOME && peer->is_proxied)
        access = adtls_port_access(port, &peer->client);
    if (access != ADTLS_ACCESS_SOME)
        return (struct adtls_identity){{.standing = ADTLS_UNWELCOME},
                                       .is_denied = access == ADTLS_ACCESS_DENIED};
    /* Until its header has come, a proxy's clients all look alike, so none is charged. */
    if (peer->proxying != ADTLS_DIRECT && peer->proxying != ADTLS_HEADER_READ)
        return (struct adtls_identity){.source.standing = ADTLS_UNKNOWN};
    struct adtls_address client = adtls_endpoint_address(&peer->client);
    return (struct adtls_identity){.source = adtls_worker_source_of(worker, &client, true)};
}

bool adtls_connection_identify(struct adtls_connection *connection, enum adtls_reason *reason)
{
    struct adtls_worker *worker = connection->worker;
    struct adtls_identity identity = adtls_identify(connection->listener, &connection->peer);
    adtls_scheduler_identify(&worker->scheduler, &connection->client, identity.source,
                             worker->now_ns);
    if (identity.is_denied && adtls_admission_in_dry_run(worker))
        adtls_count(worker, ADTLS_COUNT_DRY_DENIED);
    *reason = identity.is_blocked ? ADTLS_BLOCKED : ADTLS_DENIED;
    return !identity.is_blocked && (!identity.is_denied || !adtls_admits(worker));
}

static uint64_t timeout_of(const struct adtls_connection *connection)
{
    return ADTLS_MILLISECOND * (connection->handler
                                    ? adtls_handler_timeout_ms(connection->handler)
                                    : adtls_port_timeout_ms(&connection->listener->port));
}

static bool waits_for_us(const struct adtls_connection *connection)
{
    return connection->client.waiter.queue ||
           (connection->handler && connection->stream.unsent.size == 0 &&
            adtls_handler_may_wait(connection->handler));
}

/* The timer is not moved at each query. When it fires, it works out what is left. */
static void on_timer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct adtls_connection *connection = argument;
    uint64_t now_ns = connection->worker->now_ns = adtls_now();
    if (waits_for_us(connection))
        connection->io_ns = now_ns;
    uint64_t left_ns = adtls_elapsed(now_ns, connection->io_ns + timeout_of(connection));
    if (left_ns > 0) {
        adtls_set_timer(&connection->timer, left_ns + ADTLS_MILLISECOND);
        return;
    }
    verbose(VERB_QUERY, "%s took too long, dropped",
            connection->listener->port.is_http ? "http" : "tcp");
    adtls_connection_close(connection, ADTLS_TIMED_OUT);
}

void adtls_connection_start_timer(struct adtls_connection *connection)
{
    adtls_set_timer(&connection->timer, timeout_of(connection));
}

struct adtls_connection *adtls_connection_create(struct adtls_listener *listener,
                                                 const struct adtls_arrival *arrival)
{
    struct adtls_worker *worker = listener->worker;
    struct adtls_connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->worker = worker;
    connection->listener = listener;
    connection->peer = arrival->peer;
    connection->io_ns = worker->now_ns;
    connection->stream.wire.fd = arrival->fd;
    connection->stream.pool = &worker->streams;
    if ((connection->handler = arrival->handler)) {
        connection->stream.wire.ssl = adtls_handler_tls(arrival->handler);
        adtls_handler_set_connection(arrival->handler, connection);
    }
    event_assign(&connection->io, worker->thread.events, arrival->fd, 0, arrival->on_io,
                 connection);
    evtimer_assign(&connection->timer, worker->thread.events, on_timer, connection);
    adtls_scheduler_add(&worker->scheduler, &connection->client, &listener->slots, arrival->source,
                        arrival->state, worker->now_ns);
    adtls_publish_gauges(worker);
    return connection;
}

bool adtls_connection_watch(struct adtls_connection *connection, short events)
{
    if (connection->watching == events)
        return true;
    connection->watching = events;
    struct event *io = &connection->io;
    event_del(io);
    event_assign(io, event_get_base(io), event_get_fd(io), (short)(events | EV_PERSIST),
                 event_get_callback(io), connection);
    return !events || event_add(io, NULL) == 0;
}

static void destroy(struct adtls_connection *connection)
{
    struct adtls_worker *worker = connection->worker;
    adtls_connection_sight(connection, ADTLS_MICROSECONDS,
                           connection->unsighted_ns / ADTLS_MICROSECOND);
    event_del(&connection->io);
    event_del(&connection->timer);
    adtls_stream_clear(&connection->stream);
    adtls_scheduler_remove(&worker->scheduler, &connection->client, worker->now_ns);
    adtls_publish_gauges(worker);
    free(connection);
}

static bool breaks_off_a_handshake(const struct adtls_client *client, enum adtls_reason reason)
{
    return client->state != ADTLS_OPEN && client->state != ADTLS_AWAITING_SLOT &&
           adtls_fails_a_handshake(reason);
}

/* Without a handler there is no HTTP/2 session to say that no request was acted on. */
static void send_goaway_without_session(struct adtls_connection *connection)
{
    /* What is left zero means no flags, no settings, no last stream and no error. */
    static const struct {
        struct {
            uint8_t length[3], type, flags, stream[4];
        } settings, goaway;
        uint8_t last_stream[4], error[4];
    } frames = {.settings = {.type = NGHTTP2_SETTINGS},
                .goaway = {.length = {0, 0, 8}, .type = NGHTTP2_GOAWAY}};
    if (adtls_stream_begin_closing(&connection->stream))
        adtls_stream_send(&connection->stream, (const uint8_t *)&frames, sizeof frames);
}

void adtls_connection_close(struct adtls_connection *connection, enum adtls_reason reason)
{
    struct adtls_worker *worker = connection->worker;
    const struct adtls_client *client = &connection->client;
    if (breaks_off_a_handshake(client, reason)) {
        adtls_count(worker, ADTLS_COUNT_FAILED);
        if (reason == ADTLS_ENDED)
            reason = ADTLS_BROKE_OFF;
    }
    uint64_t since_ns = adtls_is_pending(client) ? client->accepted_ns : client->active_ns;
    adtls_report_close(worker, &connection->peer, reason, adtls_elapsed(since_ns, worker->now_ns));
    if (connection->handler) {
        adtls_handler_close(connection->handler);
        return;
    }
    if (connection->listener->port.is_http && !connection->lacks_http2 &&
        (client->state == ADTLS_AWAITING_SLOT || client->state == ADTLS_OPEN))
        send_goaway_without_session(connection);
    int fd = connection->stream.wire.fd;
    adtls_tls_close(connection->stream.wire.ssl);
    adtls_connection_limit_release(connection->limit);
    destroy(connection);
    close(fd);
}

void adtls_hook_closed(struct comm_point *point)
{
    struct adtls_connection *connection = adtls_handler_connection(point);
    if (!connection)
        return;
    adtls_handler_set_connection(point, NULL);
    if (connection->own_buffer)
        adtls_buffer_restore(point, connection->own_buffer);
    destroy(connection);
}

static enum adtls_activity activity_of(const struct adtls_client *client)
{
    const struct adtls_connection *connection = adtls_connection_of(client);
    const struct adtls_stream *stream = &connection->stream;
    /* Unbound does not tell when a handshake in its own hands ends, so the library is asked. */
    if (client->state == ADTLS_HANDSHAKING_IN_SLOT ||
        (!stream->protocol && stream->wire.ssl && !adtls_handshake_was_finished(stream->wire.ssl)))
        return ADTLS_STILL_IN_HANDSHAKE;
    bool owes = stream->unsent.size > 0 || stream->input.size > 0 || stream->has_more_input ||
                client->waiter.queue || adtls_handler_owes_answer(connection->handler);
    return owes ? ADTLS_OWED_AN_ANSWER : ADTLS_OWED_NOTHING;
}

static bool has_unread_input(const struct adtls_client *client)
{
    int unread = 0;
    return ioctl(adtls_connection_of(client)->stream.wire.fd, FIONREAD, &unread) == 0 && unread > 0;
}

/* By a close or a reset, which a peek does not show while unread bytes remain. */
static bool has_left(const struct adtls_client *client)
{
    struct pollfd socket = {.fd = adtls_connection_of(client)->stream.wire.fd, .events = POLLRDHUP};
    return poll(&socket, 1, 0) > 0;
}

const struct adtls_probes adtls_connection_probes = {activity_of, has_unread_input, has_left};
