/* One of Unbound's listening stream sockets, with its handlers and its rules on who may connect. */
#pragma once

#include "tls/types.h"
#include "unbound/adapter/peer.h"

struct comm_point;
struct tcl_addr;
struct worker;

struct adtls_port {
    struct worker *worker;
    struct comm_point *point;
    int fd;
    size_t slots;
    bool is_http, is_proxied;
    bool is_shared; /* other workers accept from the same socket, as without so-reuseport */
    bool is_owned;  /* this is the first worker on that socket */
};

/* Over all workers. A reload that adds threads adds no sockets. */
size_t adtls_sockets_a_port(const struct worker *worker);
struct adtls_port adtls_port_at(struct worker *worker, struct comm_point *point);
/* Fills at most `room` ports, and returns how many the worker has. DNSCrypt's are left out. */
size_t adtls_list_ports(struct worker *worker, struct adtls_port *ports, size_t room);

/* NULL for a port without TLS. A reload may bring another. */
struct ssl_ctx_st *adtls_port_tls_context(const struct adtls_port *port);
/* On the socket. NULL, and logged, if out of memory. */
struct ssl_st *adtls_port_new_tls(const struct adtls_port *port, int fd);
void adtls_log_handshake_failure(int kind, unsigned long code, const struct adtls_endpoint *remote);

uint64_t adtls_port_timeout_ms(const struct adtls_port *port);
bool adtls_port_is_listening(const struct adtls_port *port);
bool adtls_port_has_waiting_client(const struct adtls_port *port);
void adtls_port_pause(const struct adtls_port *port);
/* Even while no handler is free, when Unbound itself would not listen. */
void adtls_port_resume(const struct adtls_port *port);

/* As Unbound does when the socket is readable. */
void adtls_port_let_unbound_accept(const struct adtls_port *port);
bool adtls_port_has_free_handler(const struct adtls_port *port);
/* The handler at this position if it has a connection, or else NULL. */
struct comm_point *adtls_port_handler_in_use(const struct adtls_port *port, size_t position);

enum adtls_access {
    ADTLS_ACCESS_SOME, /* at least local data */
    ADTLS_ACCESS_REFUSED,
    ADTLS_ACCESS_DENIED,
};

/* By access-control, or else interface-action. */
enum adtls_access adtls_port_access(const struct adtls_port *port,
                                    const struct adtls_endpoint *endpoint);

/* Counts a connection against tcp-connection-limit. *limit may be NULL also after true. */
bool adtls_connection_limit_take(const struct adtls_port *port, const struct adtls_endpoint *remote,
                                 struct tcl_addr **limit);
void adtls_connection_limit_release(struct tcl_addr *limit);
/* Whether the fast_reload that the worker is taking up is about to free it. */
bool adtls_connection_limit_is_outdated(const struct adtls_port *port,
                                        const struct tcl_addr *limit);
