#include "config.h"

#include "unbound/serve/protocols.h"

#include <nghttp2/nghttp2.h>

#include "util/log.h"

#include "unbound/serve/connection.h"

/* nghttp2 handles all that it is given, so a pass can end only between such portions. */
#define HTTP2_PORTION 128
/* Enough to tell the "PRI " of HTTP/2's preface from a method of HTTP/1. */
#define HTTP_VERSION_BYTES 4

static size_t give_up(struct adtls_stream *stream)
{
    adtls_stream_end(stream);
    return 0;
}

static size_t take_proxy_header(struct adtls_connection *connection, struct adtls_cursor input)
{
    size_t size = adtls_proxy_header_size(input);
    if (size > input.left)
        return 0;
    if (!adtls_peer_apply_proxy_header(&connection->peer, adtls_take(&input, size))) {
        adtls_endpoint_log(NO_VERBOSE, "proxy_protocol: could not consume PROXYv2 header from",
                           &connection->peer.remote);
        return give_up(&connection->stream);
    }
    adtls_handler_set_peer(connection->handler, &connection->peer);
    enum adtls_reason reason;
    if (adtls_connection_identify(connection, &reason))
        return size;
    adtls_report_close(connection->worker, &connection->peer, reason, 0);
    return give_up(&connection->stream);
}

static size_t take_dns(struct adtls_stream *stream, struct adtls_cursor input)
{
    struct adtls_connection *connection = adtls_connection_of_stream(stream);
    if (connection->peer.proxying == ADTLS_HEADER_IS_IN_STREAM)
        return take_proxy_header(connection, input);

    struct adtls_cursor query;
    size_t longest = connection->worker->thread.longest_query;
    enum adtls_framing framing = adtls_frame_first(input, longest, &query);
    if (framing == ADTLS_FRAME_PARTIAL)
        return 0;
    if (framing == ADTLS_FRAME_INVALID) {
        verbose(VERB_QUERY, "tcp: dropped, a message is too short or larger than the buffer");
        return give_up(stream);
    }
    struct adtls_cursor answer =
        adtls_handler_ask(connection->handler, &connection->worker->buffers, query);
    if (answer.left > 0)
        adtls_stream_send_frame(stream, answer.at, answer.left);
    return ADTLS_FRAME_PREFIX + query.left;
}

const struct adtls_protocol adtls_dns_protocol = {.take = take_dns};

static struct comm_point *handler_of(struct adtls_stream *stream)
{
    return adtls_connection_of_stream(stream)->handler;
}

static size_t take_http2(struct adtls_stream *stream, struct adtls_cursor input)
{
    struct comm_point *handler = handler_of(stream);
    size_t size = input.left < HTTP2_PORTION ? input.left : HTTP2_PORTION;
    ssize_t result = nghttp2_session_mem_recv(adtls_handler_http2(handler), input.at, size);
    if (result < 0) {
        verbose(VERB_QUERY, "http2: session_recv failed, error: %s", nghttp2_strerror((int)result));
        adtls_handler_http2_failed(handler, (int)result);
        return give_up(stream);
    }
    return adtls_handler_http2_is_dropped(handler) ? give_up(stream) : size;
}

static size_t queued_http2(struct adtls_stream *stream)
{
    return adtls_handler_http2_bytes(handler_of(stream)).responses;
}

static bool ends_a_response(struct adtls_cursor frame)
{
    adtls_take(&frame, 3); /* length */
    return adtls_take_number(&frame, 1) == NGHTTP2_DATA &&
           adtls_take_number(&frame, 1) & NGHTTP2_FLAG_END_STREAM;
}

static void produce_http2(struct adtls_stream *stream)
{
    nghttp2_session *session = adtls_handler_http2(handler_of(stream));
    while (session && adtls_stream_can_send(stream)) {
        const uint8_t *bytes;
        ssize_t size = nghttp2_session_mem_send(session, &bytes);
        if (size < 0)
            adtls_handler_http2_failed(handler_of(stream), (int)size);
        if (size <= 0) {
            if (size < 0 || !nghttp2_session_want_read(session))
                adtls_stream_end(stream);
            return;
        }
        adtls_stream_send(stream, bytes, (size_t)size);
        /* dnsperf, for one, loses all but the first response in a record. */
        if (ends_a_response(adtls_cursor_over(bytes, (size_t)size)))
            adtls_stream_end_record(stream);
    }
}

const struct adtls_protocol adtls_doh_protocol = {
    .take = take_http2, .queued = queued_http2, .produce = produce_http2};

void adtls_doh_say_goaway(struct comm_point *handler)
{
    nghttp2_session *session = adtls_handler_http2(handler);
    if (session)
        nghttp2_submit_shutdown_notice(session);
}

/* A close with input unread is a reset, which can destroy the response (RFC 9112, 9.6). */
static size_t discard(struct adtls_stream *stream, struct adtls_cursor input)
{
    return adtls_asks_nothing(adtls_connection_of_stream(stream)->client.bytes_since_query)
               ? give_up(stream)
               : input.left;
}

static size_t take_http1(struct adtls_stream *stream, struct adtls_cursor input)
{
    static const struct adtls_protocol discarding = {.take = discard};
    struct adtls_cursor refusal = adtls_http1_refusal();
    adtls_stream_send(stream, refusal.at, refusal.left);
    adtls_stream_end_output(stream);
    stream->protocol = &discarding;
    return input.left;
}

const struct adtls_protocol adtls_http1_protocol = {.take = take_http1};

static size_t take_unknown_http(struct adtls_stream *stream, struct adtls_cursor input)
{
    if (adtls_is_http1(input)) {
        adtls_handler_rule_out_http2(handler_of(stream));
        stream->protocol = &adtls_http1_protocol;
    } else if (input.left >= HTTP_VERSION_BYTES) {
        stream->protocol = &adtls_doh_protocol;
    } else {
        return 0;
    }
    return stream->protocol->take(stream, input);
}

const struct adtls_protocol adtls_unknown_http_protocol = {.take = take_unknown_http};
