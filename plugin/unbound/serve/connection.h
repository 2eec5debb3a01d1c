/* An incoming TCP, DoT or DoH connection, from its accept to its close. Its state is the client's.
 */
#pragma once

#include "tls/handshake.h"
#include "unbound/context/worker.h"

struct adtls_connection {
    struct adtls_stream stream; /* without a protocol, Unbound does the reading and writing */
    struct adtls_worker *worker;
    struct comm_point *handler; /* NULL while it is pending */
    uint64_t io_ns;             /* of the last event, for the idle timeout */
    uint32_t unsighted_ns;      /* of its time, not yet noted for adtls_sources */
    short watching;
    struct adtls_client client;
    struct event io, timer;

    struct adtls_listener *listener;
    struct adtls_peer peer;
    struct tcl_addr *limit;          /* until the handler takes it over */
    struct sldns_buffer *own_buffer; /* the handler's, while it uses the worker's */
    struct adtls_handshake handshake;
    uint64_t handshake_cpu_ns;
    bool lacks_http2; /* by ALPN, on a port for DoH */
    bool was_asked_to_finish;
};

static inline struct adtls_connection *adtls_connection_of(const struct adtls_client *client)
{
    return ADTLS_OWNER(client, struct adtls_connection, client);
}

static inline struct adtls_connection *adtls_connection_of_stream(struct adtls_stream *stream)
{
    return ADTLS_OWNER(stream, struct adtls_connection, stream);
}

/* Who a peer is, by access control, exemptions and blocks. */
struct adtls_identity {
    struct adtls_source source;
    bool is_denied, is_blocked;
};

struct adtls_identity adtls_identify_on(const struct adtls_worker *worker,
                                        const struct adtls_port *port,
                                        const struct adtls_peer *peer);

static inline struct adtls_identity adtls_identify(const struct adtls_listener *listener,
                                                   const struct adtls_peer *peer)
{
    return adtls_identify_on(listener->worker, &listener->port, peer);
}

/* After a PROXYv2 header has changed the peer. False if it is to be closed, for `reason`. */
bool adtls_connection_identify(struct adtls_connection *connection, enum adtls_reason *reason);

struct adtls_arrival {
    int fd;
    struct adtls_peer peer;
    struct adtls_source source;
    struct comm_point *handler; /* if Unbound has accepted it */
    enum adtls_client_state state;
    event_callback_fn on_io;
};

/* NULL if out of memory. The idle timer is not running yet. */
struct adtls_connection *adtls_connection_create(struct adtls_listener *listener,
                                                 const struct adtls_arrival *arrival);
void adtls_connection_start_timer(struct adtls_connection *connection);
/* EV_READ, EV_WRITE, or 0 for neither; with EV_ET if wanted. False if out of memory. */
bool adtls_connection_watch(struct adtls_connection *connection, short events);
/* Counts and traces the reason, and frees the connection. */
void adtls_connection_close(struct adtls_connection *connection, enum adtls_reason reason);

/* `visit` may close the one that it is given, or change its source. */
void adtls_each_connection(struct adtls_worker *worker,
                           void (*visit)(struct adtls_connection *connection, void *context),
                           void *context);
/* Notes what its client has done, for adtls_sources. */
void adtls_connection_sight(struct adtls_connection *connection, enum adtls_figure figure,
                            uint32_t amount);

/* Whether a handshake that ends so counts as failed, and not as refused. */
static inline bool adtls_fails_a_handshake(enum adtls_reason reason)
{
    return reason == ADTLS_ENDED || reason == ADTLS_TIMED_OUT || reason == ADTLS_EVICTED_STALLED ||
           reason == ADTLS_EVICTED_ASKS_NOTHING;
}

const char *adtls_reason_text(enum adtls_reason reason);
void adtls_count_close(struct adtls_worker *worker, enum adtls_reason reason);
/* Counts and traces a peer that is closed for this reason. */
void adtls_report_close(struct adtls_worker *worker, const struct adtls_peer *peer,
                        enum adtls_reason reason, uint64_t waited_ns);
/* Brings `connections` and `waiting` up to date. */
void adtls_publish_gauges(struct adtls_worker *worker);

extern const struct adtls_probes adtls_connection_probes;
