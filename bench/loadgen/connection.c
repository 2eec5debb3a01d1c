#include "connection.h"

#include "datagram.h"
#include "sockets.h"

#include <errno.h>
#include <event2/event.h>
#include <string.h>
#include <unistd.h>

enum {
    QUIC_BATCH = 32 /* datagrams in one read */
};

/* Records on their way out. One connection is served at a time, and leaves it empty. */
static struct buffer connection_output;
static struct buffer plain_input, plain_output;

static void on_socket_event(evutil_socket_t fd, short what, void *argument);

static void prepare_tls(struct connection_owner *owner, const struct population_settings *settings)
{
    tls_client_init(&owner->tls, settings, &connection_output);
    if (settings->key_updates)
        key_updates_enable(owner->tls.context);
    const char *host = settings->server_name ? settings->server_name : settings->address;
    snprintf(owner->authority, sizeof owner->authority, strchr(host, ':') ? "[%s]:%d" : "%s:%d",
             host, settings->port);

    const char *cause = NULL;
    SSL *trial = tls_open(&owner->tls, NULL);
    if (tls_handshake(trial, &cause) == TLS_ENDED)
        reject_population(settings, "no client hello can be made of these settings: %s", cause);
    buffer_append(&owner->hello, connection_output.data,
                  connection_output.size / (settings->mode == MODE_HALF_HELLO ? 2 : 1));
    connection_output.size = 0;
    tls_close(trial, false);
    if (settings->transport == TRANSPORT_DOQ)
        doq_prepare(owner->tls.context, settings);
}

void connection_owner_prepare(struct connection_owner *owner,
                              const struct population_settings *settings)
{
    if (uses_tls(settings))
        prepare_tls(owner, settings);
    else
        buffer_append(&owner->hello, "", 1); /* half of the length field */
}

void connection_owner_release(struct connection_owner *owner)
{
    tls_client_release(&owner->tls);
    tokens_release(&owner->tokens);
    buffer_release(&owner->hello);
}

struct connection *connection_new(struct connection_owner *owner, struct exchange *exchange)
{
    struct connection *connection = must(calloc(1, sizeof *connection));
    connection->owner = owner;
    connection->pipeline.exchange = exchange;
    connection->fd = -1;
    connection->readable = must(event_new(owner->events, -1, 0, on_socket_event, NULL));
    connection->writable = must(event_new(owner->events, -1, 0, on_socket_event, NULL));
    if (exchange->settings->transport == TRANSPORT_DOQ)
        connection->timer = must(evtimer_new(owner->events, on_socket_event, connection));
    TAILQ_INIT(&connection->pipeline.waiting);
    return connection;
}

void connection_free(struct connection *connection)
{
    event_free(connection->readable);
    event_free(connection->writable);
    if (connection->timer)
        event_free(connection->timer);
    SSL_SESSION_free(connection->ticket);
    free(connection->pipeline.in_flight.slots);
    free(connection);
}

static void count(struct connection *connection, enum counter counter, size_t amount)
{
    struct exchange *exchange = connection->pipeline.exchange;
    stats_count(&exchange->stats, exchange->now, counter, amount);
}

static void connection_fail(struct connection *connection, int error)
{
    connection_close(connection, socket_is_shortage(error) ? ENDING_SHORTAGE : ENDING_LOST,
                     strerror(error));
}

static void fail_on_error(struct connection *connection, int error)
{
    if (error)
        connection_fail(connection, error);
}

static void close_socket(struct connection *connection, enum ending ending)
{
    const struct population_settings *settings = connection->pipeline.exchange->settings;
    if (uses_datagrams(settings)) {
        if (!connection->single_query)
            datagram_count_drops(connection->fd, &connection->pipeline.exchange->stats);
    } else if (ending == ENDING_FINISHED) {
        if (connection_output.size > 0 && connection->unsent.size == 0 &&
            send(connection->fd, connection_output.data, connection_output.size, MSG_NOSIGNAL) > 0)
            count(connection, BYTES_SENT, connection_output.size);
        if (!settings->graceful_close)
            socket_reset_on_close(connection->fd);
    }
    event_del(connection->readable);
    event_del(connection->writable);
    close(connection->fd);
    connection->fd = -1;
}

/* Gives 0 or an errno. */
static int send_datagram(struct connection *connection, const uint8_t *datagram, size_t size)
{
    if (send(connection->fd, datagram, size, 0) < 0)
        return errno;
    count(connection, BYTES_SENT, size);
    return 0;
}

/* A client that gives up on a handshake leaves without a word. */
static void close_quic(struct connection *connection, bool notify)
{
    uint8_t datagram[MAX_DOQ_DATAGRAM];
    size_t size = notify ? doq_write_goodbye(connection->doq, datagram) : 0;
    if (size > 0)
        send_datagram(connection, datagram, size);
    event_del(connection->timer);
    doq_close(connection->doq);
    connection->doq = NULL;
    tls_close(connection->ssl, false);
    connection->ssl = NULL;
}

void connection_close(struct connection *connection, enum ending ending, const char *cause)
{
    bool was_ready = connection->state == CONNECTION_READY;
    if (connection->doq)
        close_quic(connection, was_ready);
    if (connection->doh.session)
        doh_close(&connection->doh);
    if (connection->ssl)
        tls_close(connection->ssl, was_ready && ending == ENDING_FINISHED &&
                                       !connection->pipeline.exchange->settings->key_updates);
    if (connection->fd >= 0)
        close_socket(connection, ending);
    connection->ssl = NULL;
    connection->state = CONNECTION_CLOSED;
    connection_output.size = 0;
    buffer_release(&connection->unsent);
    buffer_release(&connection->partial);
    connection->owner->on_closed(connection, was_ready, ending, cause);
}

/* Says whether the connection is still open. */
static bool flush(struct connection *connection)
{
    struct buffer *pending = &connection_output;
    if (connection->unsent.size > 0) {
        buffer_append(&connection->unsent, pending->data, pending->size);
        pending->size = 0;
        pending = &connection->unsent;
    }
    if (pending->size == 0)
        return true;
    ssize_t sent = send(connection->fd, pending->data, pending->size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINPROGRESS) {
        connection_fail(connection, errno);
        return false;
    }
    if (sent > 0) {
        count(connection, BYTES_SENT, (size_t)sent);
        buffer_drop_front(pending, (size_t)sent);
    }
    buffer_append(&connection->unsent, connection_output.data, connection_output.size);
    connection_output.size = 0;
    if (connection->unsent.size > 0)
        event_add(connection->writable, NULL);
    return true;
}

/* A stub makes one system call for each query. What fails here, flush tries again and reports. */
static void send_alone(struct connection *connection)
{
    ssize_t sent =
        send(connection->fd, connection_output.data, connection_output.size, MSG_NOSIGNAL);
    if (sent > 0) {
        count(connection, BYTES_SENT, (size_t)sent);
        buffer_drop_front(&connection_output, (size_t)sent);
    }
}

static bool write_requests(struct connection *connection)
{
    bool record_per_query = connection->pipeline.exchange->settings->record_per_query;
    for (bool asked = true; asked;) {
        if (!doh_write(&connection->doh, &plain_output, &asked))
            return false;
        if (asked && !record_per_query)
            continue;
        if (!tls_write(connection->ssl, plain_output.data, plain_output.size))
            return false;
        plain_output.size = 0;
        if (asked)
            send_alone(connection);
    }
    return true;
}

static bool write_queries(struct connection *connection)
{
    const struct population_settings *settings = connection->pipeline.exchange->settings;
    struct buffer *out = connection->ssl ? &plain_output : &connection_output;
    plain_output.size = 0;
    if (connection->doh.session)
        return write_requests(connection);

    for (struct query *query; (query = exchange_next_to_send(&connection->pipeline));) {
        uint8_t *frame = buffer_reserve(out, 2 + MAX_QUERY);
        size_t size = message_write(frame + 2, query->id, &query->question, settings);
        write_u16(frame, size);
        if (!connection->ssl || !settings->record_per_query)
            out->size += 2 + size;
        else if (!tls_write(connection->ssl, frame, 2 + size))
            return false;
        if (settings->record_per_query)
            send_alone(connection);
    }
    return !connection->ssl || tls_write(connection->ssl, out->data, out->size);
}

static void send_key_updates(struct connection *connection)
{
    if (!key_updates_write(&connection->key_updates, connection->ssl, &connection_output))
        connection_close(connection, ENDING_LOST, "key updates need AES-GCM or ChaCha20");
    else if (flush(connection) && connection->key_updates.left > 0)
        event_add(connection->writable, NULL);
}

static void set_quic_timer(struct connection *connection)
{
    int64_t due = doq_timeout(connection->doq);
    if (due == NEVER) {
        event_del(connection->timer);
        return;
    }
    /* Rounded up, or the timer could fire again and again just too early. */
    int64_t wait = later(due - connection->pipeline.exchange->now, 0) + MICROSECOND;
    event_add(connection->timer, &(struct timeval){wait / SECOND, wait % SECOND / MICROSECOND});
}

static void send_quic(struct connection *connection)
{
    uint8_t datagram[MAX_DOQ_DATAGRAM];
    const char *cause = NULL;
    size_t size = 0;
    int error = 0;
    while (!error && !(cause = doq_write(connection->doq, datagram, &size)) && size > 0)
        error = send_datagram(connection, datagram, size);
    if (error)
        connection_fail(connection, error);
    else if (cause)
        connection_close(connection, ENDING_LOST, cause);
    else if (!stalls(connection->pipeline.exchange->settings))
        set_quic_timer(connection);
}

void connection_serve(struct connection *connection)
{
    const struct population_settings *settings = connection->pipeline.exchange->settings;
    if (connection->state == CONNECTION_CLOSED)
        return;
    if (connection->single_query && pipeline_is_empty(&connection->pipeline)) {
        if (connection->pipeline.timed_out)
            connection_close(connection, ENDING_GAVE_UP, "no answer by the deadline");
        else
            connection_close(connection, ENDING_FINISHED, NULL);
        return;
    }
    if (settings->transport == TRANSPORT_UDP) {
        fail_on_error(connection, datagram_send(connection->fd, &connection->pipeline));
        return;
    }
    if (connection->doq) {
        send_quic(connection);
        return;
    }
    /* While the server does not read, queries wait in line, where they can still time out. */
    if (connection->unsent.size > 0 && (!flush(connection) || connection->unsent.size > 0))
        return;
    if (connection->state == CONNECTION_READY && connection->key_updates.left > 0)
        send_key_updates(connection);
    else if (connection->state == CONNECTION_READY && !stalls(settings) &&
             !write_queries(connection))
        connection_close(connection, ENDING_LOST, "the server ended the session");
    else
        flush(connection);
}

static void become_ready(struct connection *connection)
{
    struct exchange *exchange = connection->pipeline.exchange;
    const struct population_settings *settings = exchange->settings;
    if (connection->ssl) {
        if (settings->transport == TRANSPORT_DOH && !tls_speaks_http2(connection->ssl)) {
            connection_close(connection, ENDING_LOST, "the server does not offer HTTP/2");
            return;
        }
        tls_tally(connection->ssl, &exchange->stats);
        count(connection,
              SSL_session_reused(connection->ssl) ? RESUMED_HANDSHAKES : FULL_HANDSHAKES, 1);
        if (settings->transport == TRANSPORT_DOH)
            doh_open(&connection->doh, &connection->pipeline, connection->owner->authority);
    }
    if (settings->never_read)
        event_del(connection->readable);
    if (settings->mode == MODE_HALF_HELLO)
        buffer_append(&connection_output, connection->owner->hello.data,
                      connection->owner->hello.size);
    connection->state = CONNECTION_READY;
    connection->owner->on_ready(connection);
}

static void advance_handshake(struct connection *connection)
{
    const char *cause = NULL;
    enum tls_status status = tls_handshake(connection->ssl, &cause);
    connection->pipeline.exchange->now = clock_now();
    if (status == TLS_DONE)
        become_ready(connection);
    else if (status == TLS_ENDED)
        connection_close(connection, ENDING_LOST, cause);
}

/* Hands on each whole answer, and gives the number of bytes that they took. */
static size_t split_answers(struct connection *connection, const uint8_t *data, size_t size)
{
    size_t used = 0;
    while (size - used >= 2 && size - used - 2 >= read_u16(data + used)) {
        size_t length = read_u16(data + used);
        exchange_on_message(&connection->pipeline, data + used + 2, length);
        used += 2 + length;
    }
    return used;
}

static void take_stream(struct connection *connection, const uint8_t *data, size_t size)
{
    struct buffer *partial = &connection->partial;
    if (partial->size > 0) {
        buffer_append(partial, data, size);
        buffer_drop_front(partial, split_answers(connection, partial->data, partial->size));
    } else if (size > 0) {
        size_t used = split_answers(connection, data, size);
        buffer_append(partial, data + used, size - used);
    }
}

static void take_records(struct connection *connection, const uint8_t *data, size_t size)
{
    tls_give_input(&connection->owner->tls, data, size);
    if (connection->state == CONNECTION_HANDSHAKING)
        advance_handshake(connection);
    if (connection->state != CONNECTION_READY)
        return;

    const char *cause = NULL;
    plain_input.size = 0;
    tls_read_all(connection->ssl, &plain_input, &cause);
    if (!connection->doh.session)
        take_stream(connection, plain_input.data, plain_input.size);
    else if (!doh_read(&connection->doh, plain_input.data, plain_input.size))
        cause = "HTTP/2 protocol error";
    if (cause)
        connection_close(connection, ENDING_LOST, cause);
}

static void receive(struct connection *connection)
{
    static uint8_t data[128 * 1024];
    const struct population_settings *settings = connection->pipeline.exchange->settings;
    ssize_t size = recv(connection->fd, data, sizeof data, 0);
    if (size <= 0) {
        if (size == 0)
            connection_close(connection, ENDING_LOST, "closed by the server");
        else if (errno != EAGAIN)
            connection_fail(connection, errno);
        return;
    }
    connection->pipeline.exchange->now = clock_now();
    count(connection, BYTES_RECEIVED, (size_t)size);
    if (settings->fast_open && !connection->heard_from && socket_syn_carried_data(connection->fd))
        count(connection, FAST_OPENS, 1);
    connection->heard_from = true;
    if (connection->ssl)
        take_records(connection, data, (size_t)size);
    else if (!stalls(settings))
        take_stream(connection, data, (size_t)size);
}

/* A stalling client only counts what comes. */
static void receive_quic(struct connection *connection)
{
    struct exchange *exchange = connection->pipeline.exchange;
    const struct iovec *datagrams;
    int received = datagram_read(connection->fd, QUIC_BATCH, exchange, &datagrams);
    if (received < 0) {
        connection_fail(connection, errno);
        return;
    }
    for (int index = 0; index < received && !stalls(exchange->settings); index++) {
        const char *cause =
            doq_read(connection->doq, datagrams[index].iov_base, datagrams[index].iov_len);
        if (cause) {
            connection_close(connection, ENDING_LOST, cause);
            return;
        }
        if (connection->state == CONNECTION_HANDSHAKING && doq_is_ready(connection->doq)) {
            exchange->now = clock_now();
            become_ready(connection);
        }
    }
}

/* An answer that waits in the socket must not pass for a lost one, so a timeout reads first. */
static void on_quic_event(struct connection *connection, short what)
{
    receive_quic(connection);
    const char *cause =
        connection->doq && (what & EV_TIMEOUT) ? doq_on_timeout(connection->doq) : NULL;
    if (cause)
        connection_close(connection, ENDING_LOST, cause);
}

static void open_quic(struct connection *connection)
{
    const struct population_settings *settings = connection->pipeline.exchange->settings;
    union address source = {.any.sa_family = settings->server.any.sa_family};
    if (settings->sources.networks)
        source = sources_pick(&settings->sources, connection->source_turn);
    connection->doq =
        doq_open(&connection->pipeline, connection->ssl, &connection->owner->tokens, &source);
}

/* It never becomes ready, and so is given up at the deadline. */
static void send_only_hello(struct connection *connection)
{
    const struct buffer *hello = &connection->owner->hello;
    buffer_append(&connection_output, hello->data, hello->size);
    connection->state = CONNECTION_HANDSHAKING;
}

static void finish_connecting(struct connection *connection)
{
    int error = 0;
    getsockopt(connection->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error)
        connection_fail(connection, error);
    else if (connection->pipeline.exchange->settings->mode == MODE_FULL_HELLO)
        send_only_hello(connection);
    else
        become_ready(connection);
}

static void on_socket_event(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    struct connection *connection = argument;
    struct exchange *exchange = connection->pipeline.exchange;
    exchange->now = clock_now();
    if (connection->state == CONNECTION_CONNECTING)
        finish_connecting(connection);
    else if (exchange->settings->transport == TRANSPORT_UDP)
        fail_on_error(connection, datagram_receive(connection->fd, &connection->pipeline));
    else if (connection->doq)
        on_quic_event(connection, what);
    else if (what & EV_READ)
        receive(connection);
    connection_serve(connection);
    connection->owner->after_event(connection);
}

/* Gives 0 or an errno. */
static int connect_socket(struct connection *connection)
{
    const struct population_settings *settings = connection->pipeline.exchange->settings;
    int error = socket_connect(&connection->fd, settings, connection->source_turn);
    if (error)
        return error;
    int fd = connection->fd;
    if (uses_datagrams(settings) && !connection->single_query)
        datagram_widen_buffer(fd);

    struct event_base *events = connection->owner->events;
    event_assign(connection->readable, events, fd, EV_READ | EV_PERSIST, on_socket_event,
                 connection);
    event_assign(connection->writable, events, fd, EV_WRITE, on_socket_event, connection);
    return event_add(connection->readable, NULL) == 0 ? 0 : ENOMEM;
}

void connection_open(struct connection *connection)
{
    struct exchange *exchange = connection->pipeline.exchange;
    const struct population_settings *settings = exchange->settings;
    connection->state = CONNECTION_CONNECTING;
    connection->heard_from = connection->pipeline.has_answered = false;
    int error = connect_socket(connection);
    if (error) {
        connection_fail(connection, error);
    } else if (settings->transport == TRANSPORT_UDP) {
        become_ready(connection);
    } else if (settings->transport == TRANSPORT_DOQ || (uses_tls(settings) && !stalls(settings))) {
        /* On loopback the connection is up by now, so the hello need not wait for an event. */
        connection->state = CONNECTION_HANDSHAKING;
        connection->ssl = tls_open(&connection->owner->tls,
                                   settings->mode == MODE_REPLAY ? &connection->ticket : NULL);
        if (settings->key_updates)
            key_updates_attach(&connection->key_updates, connection->ssl,
                               (size_t)settings->key_updates);
        if (settings->transport == TRANSPORT_DOQ)
            open_quic(connection);
        else
            advance_handshake(connection);
    } else {
        event_add(connection->writable, NULL);
    }
    connection_serve(connection);
}
