#include "config.h"

#include "unbound/adapter/handler.h"

#include "services/listen_dnsport.h"
#include "sldns/sbuffer.h"
#include "util/config_file.h"
#include "util/fptr_wlist.h"
#include "util/netevent.h"

#include "stream/frame.h"

#ifndef USE_LIBEVENT
#error "unbound-adtls needs Unbound configured --with-libevent"
#endif
#ifndef HAVE_NGHTTP2
#error "unbound-adtls needs Unbound configured --with-libnghttp2"
#endif

struct adtls_connection *adtls_handler_connection(const struct comm_point *handler)
{
    return handler->adtls;
}

void adtls_handler_set_connection(struct comm_point *handler, struct adtls_connection *connection)
{
    handler->adtls = connection;
}

bool adtls_handler_is_of(const struct comm_point *handler, const struct adtls_port *port)
{
    return handler->tcp_parent == port->point;
}

int adtls_handler_fd(const struct comm_point *handler)
{
    return handler->fd;
}

void adtls_handler_set_fd(struct comm_point *handler, int fd)
{
    handler->fd = fd;
}

struct ssl_st *adtls_handler_tls(const struct comm_point *handler)
{
    return handler->ssl;
}

struct adtls_peer adtls_handler_peer(const struct comm_point *handler)
{
    struct adtls_peer peer = {.proxying = !handler->pp2_enabled ? ADTLS_DIRECT
                                          : handler->pp2_header_state == pp2_header_done
                                              ? ADTLS_HEADER_READ
                                              : ADTLS_HEADER_IS_IN_STREAM};
    adtls_peer_from_reply(&peer, &handler->repinfo);
    /* Unbound leaves this as the handler's last client had it. */
    peer.is_proxied &= peer.proxying == ADTLS_HEADER_READ;
    return peer;
}

void adtls_handler_set_peer(struct comm_point *handler, const struct adtls_peer *peer)
{
    adtls_peer_to_reply(peer, &handler->repinfo);
    handler->pp2_header_state =
        peer->proxying == ADTLS_HEADER_READ ? pp2_header_done : pp2_header_none;
}

static bool start_http2(struct comm_point *handler)
{
    if (!http2_session_server_create(handler->h2_session))
        return false;
    if (http2_submit_settings(handler->h2_session))
        return true;
    comm_point_close(handler);
    return false;
}

/* What comm_point_tcp_accept_callback does, apart from the accept. */
struct comm_point *adtls_handler_take(const struct adtls_port *port,
                                      struct adtls_connection *connection, int fd,
                                      struct ssl_st *tls, const struct adtls_peer *peer,
                                      struct tcl_addr *limit)
{
    struct comm_point *listener = port->point, *handler = listener->tcp_free;
    if (!handler || (port->is_http && !start_http2(handler)))
        return NULL;
    listener->tcp_free = handler->tcp_free;
    listener->cur_tcp_count++;
    handler->tcp_free = NULL;
    handler->is_in_tcp_free = 0;

    handler->adtls = connection;
    /* As if no slot were taken, which gives the whole timeout: room is made when it is needed. */
    setup_tcp_handler(handler, fd, 0, listener->max_tcp_count);
    handler->fd = fd;
    handler->ssl = tls;
    handler->tcl_addr = limit;
    adtls_handler_set_peer(handler, peer);
    return handler;
}

void adtls_handler_end_handshake(struct comm_point *handler)
{
    handler->ssl_shake_state = comm_ssl_shake_none;
    handler->tcp_do_toggle_rw = 0;
    handler->use_h2 = handler->type == comm_http;
}

void adtls_handler_rule_out_http2(struct comm_point *handler)
{
    handler->use_h2 = 0;
}

void adtls_handler_hand_back(struct comm_point *handler)
{
    comm_point_start_listening(handler, handler->fd, adjusted_tcp_timeout(handler));
}

void adtls_handler_close(struct comm_point *handler)
{
    comm_point_drop_reply(&handler->repinfo);
}

uint64_t adtls_handler_timeout_ms(const struct comm_point *handler)
{
    return (uint64_t)adjusted_tcp_timeout((struct comm_point *)handler);
}

void adtls_handler_restore_timeout(struct comm_point *handler)
{
    handler->tcp_timeout_msec = handler->tcp_parent->tcp_timeout_msec;
}

bool adtls_handler_has_whole_timeout(const struct comm_point *handler)
{
    return handler->tcp_timeout_msec == handler->tcp_parent->tcp_timeout_msec;
}

bool adtls_handler_has_told_timeout(const struct comm_point *handler)
{
    return handler->tcp_keepalive;
}

bool adtls_handler_may_wait(struct comm_point *handler)
{
    return comm_point_may_wait(handler);
}

bool adtls_handler_owes_answer(const struct comm_point *handler)
{
    const struct tcp_req_info *requests = handler->tcp_req_info;
    if (!handler->tcp_is_reading)
        return true;
    if (requests)
        return handler->tcp_byte_count > 0 || requests->num_open_req > 0 ||
               requests->num_done_req > 0;
    return handler->h2_session->first_stream != NULL;
}

void adtls_handler_prefetch(const struct comm_point *handler)
{
    __builtin_prefetch(handler);
    __builtin_prefetch(&handler->repinfo.client_addr);
    __builtin_prefetch(&handler->pp2_enabled);
    __builtin_prefetch(&handler->callback);
}

bool adtls_buffers_init(struct adtls_buffers *buffers, size_t longest_query)
{
    buffers->query = sldns_buffer_new(longest_query);
    buffers->error = sldns_buffer_new(ADTLS_LONGEST_MESSAGE);
    return buffers->query && buffers->error;
}

void adtls_buffers_clear(struct adtls_buffers *buffers)
{
    sldns_buffer_free(buffers->query);
    sldns_buffer_free(buffers->error);
}

static struct adtls_cursor contents(sldns_buffer *buffer)
{
    return adtls_cursor_over(sldns_buffer_begin(buffer), sldns_buffer_limit(buffer));
}

/* What tcp_req_info_handle_readdone does, apart from the writing. */
struct adtls_cursor adtls_handler_ask(struct comm_point *handler, struct adtls_buffers *buffers,
                                      struct adtls_cursor query)
{
    sldns_buffer *own = handler->buffer, *buffer = buffers->query;
    sldns_buffer_clear(buffer);
    sldns_buffer_write(buffer, query.at, query.left);
    sldns_buffer_flip(buffer);
    handler->buffer = buffer;
    handler->tcp_req_info->is_drop = 0;
    fptr_ok(fptr_whitelist_comm_point(handler->callback));
    bool answered =
        handler->callback(handler, handler->cb_arg, NETEVENT_NOERROR, &handler->repinfo);
    handler->buffer = own;
    return answered ? contents(buffer) : (struct adtls_cursor){0};
}

struct adtls_cursor adtls_handler_late_answer(const struct comm_point *handler)
{
    return contents(handler->tcp_req_info->spool_buffer);
}

bool adtls_stream_wait_reserve(size_t size)
{
    return tcp_req_info_reserve(size);
}

void adtls_stream_wait_release(size_t size)
{
    tcp_req_info_release(size);
}

size_t adtls_stream_wait_limit(void)
{
    return stream_wait_max;
}

struct nghttp2_session *adtls_handler_http2(const struct comm_point *handler)
{
    return handler->h2_session->is_broken ? NULL : handler->h2_session->session;
}

void adtls_handler_http2_failed(struct comm_point *handler, int error)
{
    http2_session_recv_failed(handler->h2_session, error);
}

bool adtls_handler_http2_is_dropped(const struct comm_point *handler)
{
    return handler->h2_session->is_drop;
}

bool adtls_is_http1(struct adtls_cursor start)
{
    return http_is_version_1(start.at, start.left);
}

struct adtls_cursor adtls_http1_refusal(void)
{
    return adtls_cursor_over(HTTP_VERSION_REFUSAL, strlen(HTTP_VERSION_REFUSAL));
}

struct adtls_http2_bytes adtls_handler_http2_bytes(const struct comm_point *handler)
{
    struct adtls_http2_bytes bytes = {0};
    for (const struct http2_stream *stream = handler->h2_session->first_stream; stream;
         stream = stream->next) {
        bytes.queries += stream->qbuffer ? sldns_buffer_capacity(stream->qbuffer) : 0;
        bytes.responses += stream->rbuffer ? sldns_buffer_capacity(stream->rbuffer) : 0;
    }
    return bytes;
}

struct adtls_http2_bytes adtls_http2_bytes_in_use(void)
{
    return (struct adtls_http2_bytes){http2_get_query_buffer_size(),
                                      http2_get_response_buffer_size()};
}

struct adtls_http2_bytes adtls_http2_bytes_allowed(void)
{
    return (struct adtls_http2_bytes){http2_query_buffer_max, http2_response_buffer_max};
}
