/* What the bytes of a stream mean: DNS frames for Unbound's worker, or HTTP/2 for nghttp2. */
#include "config.h"

#include "services/listen_dnsport.h"
#include "sldns/sbuffer.h"
#include "util/fptr_wlist.h"
#include "util/net_help.h"

#include "unbound/accept/proxy.h"
#include "unbound/serve/connection.h"

static size_t give_up(struct adtls_stream *stream)
{
    adtls_stream_end(stream);
    return 0;
}

/* All connections use the worker's one buffer, which stays in the processor's cache. */
static void handle_query(struct adtls_connection *connection, struct adtls_cursor query)
{
    struct comm_point *point = connection->point;
    sldns_buffer *own = point->buffer, *buffer = connection->worker->query_buffer;
    sldns_buffer_clear(buffer);
    sldns_buffer_write(buffer, query.at, query.left);
    sldns_buffer_flip(buffer);
    point->buffer = buffer;
    point->tcp_req_info->is_drop = 0;
    fptr_ok(fptr_whitelist_comm_point(point->callback));
    if (point->callback(point, point->cb_arg, NETEVENT_NOERROR, &point->repinfo))
        adtls_stream_send_frame(&connection->stream, sldns_buffer_begin(buffer),
                                sldns_buffer_limit(buffer));
    point->buffer = own;
}

static size_t take_proxy_header(struct adtls_connection *connection, struct adtls_cursor input)
{
    struct comm_point *point = connection->point;
    size_t size = adtls_proxy_header_size(input);
    if (size > input.left)
        return 0;
    if (!adtls_proxy_header_apply(connection->worker, adtls_take(&input, size), &point->repinfo)) {
        log_err_addr("proxy_protocol: could not consume PROXYv2 header", "",
                     &point->repinfo.remote_addr, point->repinfo.remote_addrlen);
        return give_up(&connection->stream);
    }
    point->pp2_header_state = pp2_header_done;
    return size;
}

static size_t take_dns(struct adtls_stream *stream, struct adtls_cursor input)
{
    struct adtls_connection *connection = adtls_connection_of(stream);
    if (connection->point->pp2_enabled && connection->point->pp2_header_state != pp2_header_done)
        return take_proxy_header(connection, input);

    struct adtls_cursor query;
    size_t longest = sldns_buffer_capacity(connection->worker->query_buffer);
    enum adtls_framing framing = adtls_frame_first(input, longest, &query);
    if (framing == ADTLS_FRAME_PARTIAL)
        return 0;
    if (framing == ADTLS_FRAME_INVALID) {
        verbose(VERB_QUERY, "tcp: dropped, a message is too short or larger than the buffer");
        return give_up(stream);
    }
    handle_query(connection, query);
    return ADTLS_FRAME_PREFIX + query.left;
}

const struct adtls_protocol adtls_dns_protocol = {.take = take_dns};

#ifdef HAVE_NGHTTP2
static nghttp2_session *session_of(struct adtls_stream *stream)
{
    return adtls_connection_of(stream)->point->h2_session->session;
}

static size_t take_http2(struct adtls_stream *stream, struct adtls_cursor input)
{
    ssize_t result = nghttp2_session_mem_recv(session_of(stream), input.at, input.left);
    if (result >= 0)
        return input.left;
    verbose(VERB_QUERY, "http2: session_recv failed, error: %s", nghttp2_strerror((int)result));
    adtls_stream_end(stream);
    /* nghttp2 allows nothing more on the session, not even to send what is ready. */
    stream->failed = true;
    return 0;
}

static bool ends_a_response(struct adtls_cursor frame)
{
    adtls_take(&frame, 3); /* length */
    return adtls_take_number(&frame, 1) == NGHTTP2_DATA &&
           adtls_take_number(&frame, 1) & NGHTTP2_FLAG_END_STREAM;
}

static void produce_http2(struct adtls_stream *stream)
{
    nghttp2_session *session = session_of(stream);
    while (adtls_stream_can_send(stream)) {
        const uint8_t *bytes;
        ssize_t size = nghttp2_session_mem_send(session, &bytes);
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

const struct adtls_protocol adtls_doh_protocol = {.take = take_http2, .produce = produce_http2};
#else
#error "unbound-adtls needs Unbound configured --with-libnghttp2"
#endif
