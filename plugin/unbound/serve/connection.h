/* An incoming connection that sits in one of Unbound's handlers, and whose events are ours. */
#pragma once

#include "util/netevent.h"

#include "tls/handshake.h"
#include "unbound/accept/door.h"

enum adtls_phase {
    ADTLS_HANDSHAKING,
    ADTLS_STREAMING,
    ADTLS_HANDED_BACK, /* Unbound does the I/O, and we only track the slot */
};

struct adtls_connection {
    struct adtls_stream stream;
    struct comm_point *point;
    struct adtls_worker *worker;
    struct adtls_slot *slot;
    enum adtls_phase phase;
    bool streams; /* fixed at the start, as OpenSSL cannot give back what it has read ahead */
    bool again;   /* the timer is set for the next pass, and not for the idle timeout */
    short watching;
    uint64_t io_ns; /* of the last event, for the idle timeout */
    struct event io, timer;

    /* For the handshake. */
    struct adtls_newcomer newcomer;
    bool may_get_proxy_header, has_turn, refused;
    struct adtls_handshake handshake;
    uint64_t turns_cpu_ns;
};

void adtls_connections_init(struct adtls_worker *worker);
void adtls_connections_configure(struct adtls_worker *worker);

/* The handler has its descriptor, addresses and TLS object. NULL if out of memory. */
struct adtls_connection *adtls_connection_create(struct adtls_listener *listener,
                                                 struct comm_point *handler,
                                                 struct adtls_source source);
/* For one that Unbound accepted while adtls was off, and goes on serving. */
void adtls_connection_track(struct adtls_listener *listener, struct comm_point *handler,
                            struct adtls_source source);
/* Any of these may free the connection. */
void adtls_connection_start_serving(struct adtls_connection *connection);
void adtls_connection_close(struct adtls_connection *connection);
/* Takes the handshake as far as it goes without waiting. */
void adtls_handshake_continue(struct adtls_connection *connection);

/* EV_READ, EV_WRITE, or 0 for neither. False if the connection had to be closed. */
bool adtls_connection_watch(struct adtls_connection *connection, short events);
/* The slot's state can lag behind this, where the handshake is in Unbound's hands. */
bool adtls_connection_is_past_handshake(const struct adtls_connection *connection);
/* Whether the client is still owed an answer. */
bool adtls_connection_is_busy(void *connection);

extern const struct adtls_protocol adtls_dns_protocol, adtls_doh_protocol;

static inline struct adtls_connection *adtls_connection_of(struct adtls_stream *stream)
{
    return ADTLS_OWNER(stream, struct adtls_connection, stream);
}
