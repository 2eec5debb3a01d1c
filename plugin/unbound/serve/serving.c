#include "unbound/serve/serving.h"

#include "unbound/adapter/buffer.h"
#include "unbound/hooks.h"
#include "unbound/serve/answers.h"
#include "unbound/serve/protocols.h"

static void wake(struct adtls_stream *stream)
{
    event_active(&adtls_connection_of_stream(stream)->io, EV_TIMEOUT, 0);
}

static bool has_time(struct adtls_stream *stream)
{
    return adtls_now() < adtls_connection_of_stream(stream)->worker->pass_ends_ns;
}

void adtls_serving_init(struct adtls_worker *worker)
{
    worker->streams.reserve = adtls_stream_wait_reserve;
    worker->streams.release = adtls_stream_wait_release;
    worker->streams.wake = wake;
    worker->streams.has_time = has_time;
    TAILQ_INIT(&worker->streams.stuck);
}

/* A worker can close only its own clients, so another's must not be able to use up all the room. */
void adtls_serving_configure(struct adtls_worker *worker)
{
    size_t part = adtls_stream_wait_limit() / worker->thread.count;
    worker->streams.unsent_limit = part > 2 * ADTLS_LONGEST_SEND ? part : 2 * ADTLS_LONGEST_SEND;
}

void adtls_serving_choose_path(struct adtls_connection *connection)
{
    struct adtls_stream *stream = &connection->stream;
    if (connection->worker->options->stream && adtls_stream_start(stream))
        stream->protocol = !connection->listener->port.is_http ? &adtls_dns_protocol
                           : stream->wire.ssl                  ? &adtls_doh_protocol
                                                               : &adtls_unknown_http_protocol;
}

void adtls_serving_refuse_http1(struct adtls_connection *connection)
{
    connection->lacks_http2 = true;
    if (connection->stream.protocol)
        connection->stream.protocol = &adtls_http1_protocol;
}

static bool take_handler(struct adtls_connection *connection)
{
    const struct adtls_wire *wire = &connection->stream.wire;
    connection->handler = adtls_handler_take(&connection->listener->port, connection, wire->fd,
                                             wire->ssl, &connection->peer, connection->limit);
    if (connection->handler)
        connection->limit = NULL;
    adtls_publish_gauges(connection->worker);
    return connection->handler;
}

struct adtls_next adtls_serving_begin(struct adtls_connection *connection)
{
    if (!connection->handler && !take_handler(connection)) {
        adtls_stream_flush(&connection->stream);
        /* With adtls turned off, Unbound may have given the last one to a client of its own. */
        return adtls_next_is_closing(adtls_port_has_free_handler(&connection->listener->port)
                                         ? ADTLS_OUT_OF_MEMORY
                                         : ADTLS_REFUSED_NO_SLOT);
    }
    adtls_handler_end_handshake(connection->handler);
    if (connection->lacks_http2)
        adtls_handler_rule_out_http2(connection->handler);
    if (connection->stream.protocol && connection->listener->port.is_http)
        connection->own_buffer =
            adtls_buffer_borrow(connection->handler, connection->worker->unbound);
    if (connection->stream.protocol)
        return adtls_serving_continue(connection, adtls_wire_has_pending(&connection->stream.wire));
    if (!adtls_buffer_provide(connection->handler))
        return adtls_next_is_closing(ADTLS_OUT_OF_MEMORY);
    event_del(&connection->io);
    event_del(&connection->timer);
    adtls_handler_hand_back(connection->handler);
    return adtls_next_is(ADTLS_NEEDS_NOTHING);
}

struct adtls_next adtls_serving_continue(struct adtls_connection *connection, bool socket_is_ready)
{
    switch (adtls_stream_serve(&connection->stream, socket_is_ready)) {
    case ADTLS_STREAM_WAIT_READ:
        return adtls_next_is(ADTLS_NEEDS_INPUT);
    case ADTLS_STREAM_WAIT_WRITE:
        return adtls_next_is(ADTLS_NEEDS_ROOM_TO_WRITE);
    case ADTLS_STREAM_AGAIN:
        return adtls_next_is(ADTLS_NEEDS_ANOTHER_PASS);
    default:
        return adtls_next_is_closing(connection->stream.crowded_out     ? ADTLS_EVICTED_UNREAD
                                     : connection->stream.out_of_memory ? ADTLS_OUT_OF_MEMORY
                                     : connection->was_asked_to_finish  ? ADTLS_DRAINED
                                                                        : ADTLS_ENDED);
    }
}

void adtls_serving_ask_to_finish(struct adtls_connection *connection)
{
    if (connection->was_asked_to_finish || connection->client.state != ADTLS_OPEN ||
        connection->stream.protocol != &adtls_doh_protocol)
        return;
    connection->was_asked_to_finish = true;
    adtls_doh_say_goaway(connection->handler);
    wake(&connection->stream);
}

static size_t queries_held(const struct adtls_client *client)
{
    return adtls_handler_http2_bytes(adtls_connection_of(client)->handler).queries;
}

static size_t responses_held(const struct adtls_client *client)
{
    return adtls_handler_http2_bytes(adtls_connection_of(client)->handler).responses;
}

struct adtls_victim adtls_serving_buffer_victim(struct adtls_connection *connection)
{
    struct adtls_listener *listener = connection->listener;
    if (!listener->port.is_http || !connection->handler || !adtls_admits(connection->worker))
        return (struct adtls_victim){0};
    struct adtls_http2_bytes own = adtls_handler_http2_bytes(connection->handler);
    if (own.queries == 0 && own.responses == 0)
        return (struct adtls_victim){0};
    struct adtls_http2_bytes used = adtls_http2_bytes_in_use(), most = adtls_http2_bytes_allowed();
    if (own.responses > 0 && adtls_buffer_is_short(used.responses, most.responses))
        return adtls_slots_buffer_victim(&listener->slots, &connection->client, responses_held,
                                         most.responses / connection->worker->thread.count);
    if (own.queries > 0 && adtls_buffer_is_short(used.queries, most.queries))
        return adtls_slots_buffer_victim(&listener->slots, &connection->client, queries_held,
                                         most.queries / connection->worker->thread.count);
    return (struct adtls_victim){0};
}

/* Where Unbound reads the stream, this is the first that we hear of a PROXYv2 header. */
static void catch_up_with_header(struct adtls_connection *connection)
{
    connection->peer = adtls_handler_peer(connection->handler);
    adtls_connection_identify(connection, &(enum adtls_reason){0});
}

void adtls_hook_query(struct comm_point *point)
{
    struct adtls_worker *worker = adtls_this_worker;
    if (!worker)
        return;
    adtls_answers_note_query(worker, point);
    struct adtls_connection *connection = adtls_handler_connection(point);
    if (connection && !connection->stream.protocol) {
        worker->now_ns = adtls_now();
        if (connection->peer.proxying == ADTLS_HEADER_IS_IN_STREAM)
            catch_up_with_header(connection);
    }
    struct adtls_client *client = connection ? &connection->client : worker->quic_asker;
    if (client && client->source.standing == ADTLS_UNWELCOME)
        adtls_count(worker, ADTLS_COUNT_UNWELCOME_QUERIES);
    adtls_scheduler_note_query(&worker->scheduler, client, worker->now_ns);
}

/* A promise is noted without admission too, as a reload may turn that on. */
int adtls_hook_keepalive(struct comm_point *handler, int timeout_ms)
{
    struct adtls_connection *connection = adtls_handler_connection(handler);
    if (!connection)
        return timeout_ms;
    if (adtls_is_draining(connection->worker))
        return 0;
    bool admits = adtls_admits(connection->worker);
    bool promised = (admits || adtls_handler_has_whole_timeout(handler)) &&
                    adtls_slots_promise(&connection->listener->slots, &connection->client);
    return promised || !admits ? timeout_ms : 0;
}

int adtls_hook_makes_room(struct comm_point *handler)
{
    struct adtls_connection *connection = adtls_handler_connection(handler);
    return connection && adtls_admits(connection->worker);
}

int adtls_hook_send_reply(struct comm_point *handler)
{
    struct adtls_connection *connection = adtls_handler_connection(handler);
    if (!connection)
        return 0;
    connection->io_ns = adtls_now();
    adtls_scheduler_note_answer(&connection->client, connection->io_ns);
    struct adtls_stream *stream = &connection->stream;
    if (!stream->protocol)
        return 0;
    if (!connection->listener->port.is_http) {
        struct adtls_cursor answer = adtls_handler_late_answer(handler);
        adtls_stream_send_frame(stream, answer.at, answer.left);
    } else if (stream->pool->serving != stream) {
        /* Sending would free HTTP/2 streams that the caller may still point to. */
        wake(stream);
    }
    return 1;
}

int adtls_hook_defer_close(struct comm_point *handler)
{
    struct adtls_connection *connection = adtls_handler_connection(handler);
    if (!connection || connection->worker->streams.serving != &connection->stream)
        return 0;
    adtls_stream_end(&connection->stream);
    return 1;
}

int adtls_hook_may_send_goaway(struct comm_point *handler)
{
    struct adtls_connection *connection = adtls_handler_connection(handler);
    return !connection ||
           (!connection->stream.input_ended && adtls_stream_begin_closing(&connection->stream));
}
