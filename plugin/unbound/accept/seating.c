/* Fills one of Unbound's handlers with a guest, as comm_point_tcp_accept_callback would. */
#include "config.h"

#include "sldns/sbuffer.h"
#include "util/net_help.h"
#include "util/tcp_conn_limit.h"

#include "unbound/serve/connection.h"

static struct comm_point *take_handler(struct comm_point *listener)
{
    struct comm_point *handler = listener->tcp_free;
    listener->tcp_free = handler->tcp_free;
    listener->cur_tcp_count++;
    handler->tcp_free = NULL;
    handler->is_in_tcp_free = 0;

    sldns_buffer_clear(handler->buffer);
    handler->tcp_is_reading = 1;
    handler->tcp_byte_count = 0;
    handler->tcp_keepalive = 0;
    handler->tcp_do_toggle_rw = 0;
    /* The whole timeout, however few slots are left: room is made when somebody needs it. */
    handler->tcp_timeout_msec = listener->tcp_timeout_msec;
    return handler;
}

bool adtls_guest_passes_connection_limit(struct adtls_guest *guest)
{
    struct tcl_list *limits = guest->newcomer.listener->point->tcp_conn_limit;
    struct comm_reply *peer = &guest->addresses;
    if (limits)
        guest->connection_limit = tcl_addr_lookup(limits, &peer->remote_addr, peer->remote_addrlen);
    if (tcl_new_connection(guest->connection_limit))
        return true;
    if (verbosity >= VERB_QUERY)
        log_err_addr("accept rejected", "connection limit exceeded", &peer->remote_addr,
                     peer->remote_addrlen);
    return false;
}

static bool start_sessions(struct comm_point *handler, struct ssl_ctx_st *context)
{
    if (handler->type == comm_http) {
        handler->use_h2 = 1;
        if (!http2_session_server_create(handler->h2_session) ||
            !http2_submit_settings(handler->h2_session))
            return false;
    }
    return !context || (handler->ssl = incoming_ssl_fd(context, handler->fd));
}

struct adtls_connection *adtls_guest_seat(struct adtls_guest *guest)
{
    struct adtls_listener *listener = guest->newcomer.listener;
    struct comm_point *handler = take_handler(listener->point);
    handler->fd = guest->fd;
    handler->repinfo = guest->addresses;
    handler->repinfo.c = handler;
    handler->tcl_addr = guest->connection_limit;
    handler->pp2_header_state = guest->has_proxy_header ? pp2_header_done : pp2_header_none;

    struct adtls_connection *connection =
        start_sessions(handler, listener->point->ssl)
            ? adtls_connection_create(listener, handler, guest->newcomer.waiter.source)
            : NULL;
    if (connection)
        connection->newcomer.waiter.errand = guest->newcomer.waiter.errand;
    else
        comm_point_drop_reply(&handler->repinfo);
    guest->fd = -1;
    adtls_guest_free(guest);
    return connection;
}
