#include "config.h"

#include "unbound/adapter/port.h"

#include <poll.h>

#include "daemon/acl_list.h"
#include "daemon/daemon.h"
#include "daemon/remote.h"
#include "daemon/worker.h"
#include "services/listen_dnsport.h"
#include "util/config_file.h"
#include "util/net_help.h"
#include "util/netevent.h"
#include "util/tcp_conn_limit.h"
#include "util/ub_event.h"

static bool is_ours(const struct comm_point *point)
{
#ifdef USE_DNSCRYPT
    if (point->dnscrypt)
        return false;
#endif
    return point->type == comm_tcp_accept && point->max_tcp_count > 0;
}

size_t adtls_sockets_a_port(const struct worker *worker)
{
    return worker->daemon->cfg->so_reuseport ? worker->daemon->num_ports : 1;
}

struct adtls_port adtls_port_at(struct worker *worker, struct comm_point *point)
{
    size_t sockets = adtls_sockets_a_port(worker);
    return (struct adtls_port){.worker = worker,
                               .point = point,
                               .fd = point->fd,
                               .slots = (size_t)point->max_tcp_count,
                               .is_http = point->max_tcp_count > 0 &&
                                          point->tcp_handlers[0]->type == comm_http,
                               .is_proxied = point->pp2_enabled,
                               .is_shared = (size_t)worker->daemon->num > sockets,
                               .is_owned = (size_t)worker->thread_num < sockets};
}

size_t adtls_list_ports(struct worker *worker, struct adtls_port *ports, size_t room)
{
    size_t count = 0;
    for (const struct listen_list *item = worker->front->cps; item; item = item->next)
        if (is_ours(item->com) && count++ < room)
            *ports++ = adtls_port_at(worker, item->com);
    return count;
}

struct ssl_ctx_st *adtls_port_tls_context(const struct adtls_port *port)
{
    return port->point->ssl;
}

struct ssl_st *adtls_port_new_tls(const struct adtls_port *port, int fd)
{
    return incoming_ssl_fd(port->point->ssl, fd);
}

void adtls_log_handshake_failure(int kind, unsigned long code, const struct adtls_endpoint *remote)
{
    if (squelch_err_ssl_handshake(code))
        return;
    log_crypto_err_io_code("ssl handshake failed", kind, code);
    adtls_endpoint_log(VERB_OPS, "ssl handshake failed", remote);
}

uint64_t adtls_port_timeout_ms(const struct adtls_port *port)
{
    return (uint64_t)adjusted_tcp_timeout(port->point);
}

bool adtls_port_is_listening(const struct adtls_port *port)
{
    int is_listening = 1;
    getsockopt(port->fd, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &(socklen_t){sizeof(int)});
    return is_listening;
}

bool adtls_port_has_waiting_client(const struct adtls_port *port)
{
    struct pollfd socket = {.fd = port->fd, .events = POLLIN};
    return poll(&socket, 1, 0) > 0;
}

void adtls_port_pause(const struct adtls_port *port)
{
    comm_point_stop_listening(port->point);
}

void adtls_port_resume(const struct adtls_port *port)
{
    if (!port->point->event_added)
        comm_point_listen_for_rw(port->point, 1, 0);
}

void adtls_port_let_unbound_accept(const struct adtls_port *port)
{
    comm_point_tcp_accept_callback(port->fd, UB_EV_READ, port->point);
}

bool adtls_port_has_free_handler(const struct adtls_port *port)
{
    return port->point->tcp_free != NULL;
}

struct comm_point *adtls_port_handler_in_use(const struct adtls_port *port, size_t position)
{
    struct comm_point *handler = port->point->tcp_handlers[position];
    return handler->fd >= 0 ? handler : NULL;
}

static struct comm_reply reply_from(const struct adtls_endpoint *remote)
{
    struct comm_reply reply = {0};
    adtls_peer_to_reply(&(struct adtls_peer){.remote = *remote}, &reply);
    return reply;
}

/* As deny_refuse_all does for each query. */
enum adtls_access adtls_port_access(const struct adtls_port *port,
                                    const struct adtls_endpoint *endpoint)
{
    struct comm_reply reply = reply_from(endpoint);
    struct acl_addr *entry =
        acl_addr_lookup(port->worker->daemon->acl, &reply.remote_addr, reply.remote_addrlen);
    if (!entry && port->point->socket)
        entry = port->point->socket->acl;
    enum acl_access access = acl_get_control(entry);
    return access == acl_deny     ? ADTLS_ACCESS_DENIED
           : access == acl_refuse ? ADTLS_ACCESS_REFUSED
                                  : ADTLS_ACCESS_SOME;
}

/* As comm_point_perform_accept does. */
bool adtls_connection_limit_take(const struct adtls_port *port, const struct adtls_endpoint *remote,
                                 struct tcl_addr **limit)
{
    struct tcl_list *limits = port->point->tcp_conn_limit;
    struct comm_reply reply = reply_from(remote);
    struct tcl_addr *entry =
        limits ? tcl_addr_lookup(limits, &reply.remote_addr, reply.remote_addrlen) : NULL;
    if (tcl_new_connection(entry)) {
        *limit = entry;
        return true;
    }
    if (verbosity >= VERB_QUERY)
        log_err_addr("accept rejected", "connection limit exceeded", &reply.remote_addr,
                     reply.remote_addrlen);
    return false;
}

void adtls_connection_limit_release(struct tcl_addr *limit)
{
    tcl_close_connection(limit);
}

/* As tcl_remove_old does for the handlers. */
bool adtls_connection_limit_is_outdated(const struct adtls_port *port, const struct tcl_addr *limit)
{
    const struct daemon *daemon = port->worker->daemon;
    return limit && daemon->fast_reload_thread && daemon->fast_reload_tcl_has_changes &&
           limit->region == daemon->fast_reload_thread->old_tcl_region;
}
