/* A DoQ client from its first datagram to its close, and what a worker keeps of all of them. */
#pragma once

#include "admission/doubt.h"
#include "admission/memory.h"
#include "tls/handshake.h"
#include "unbound/adapter/quic_link.h"
#include "unbound/context/worker.h"

#define ADTLS_QUIC_BUCKETS 4096

struct adtls_quic_port {
    struct adtls_quic *quic;
    struct adtls_port port;
    struct doq_table *table;
};

/* It waits, unread, for the scheduler. */
struct adtls_held_datagram {
    STAILQ_ENTRY(adtls_held_datagram) next;
    struct adtls_datagram datagram;
    uint8_t bytes[];
};

struct adtls_quic_client {
    struct adtls_client client; /* stays ADTLS_CLOSED without admission */
    struct adtls_quic_link link;
    struct adtls_quic *quic;
    struct adtls_peer peer;
    struct adtls_quic_proof proof;
    bool is_proven, is_open, is_closing;
    STAILQ_HEAD(, adtls_held_datagram) held;
    size_t held_bytes;
    size_t counted_bytes; /* its part of the worker's sums */
    bool is_counted_as_pending;
    uint32_t unsighted_ns;
    struct adtls_handshake handshake;
    uint64_t handshake_cpu_ns;
    TAILQ_ENTRY(adtls_quic_client) among_all;

    /* Until its connection is opened, it is found by the id that it chose. */
    ngtcp2_cid id;
    bool is_in_bucket;
    LIST_ENTRY(adtls_quic_client) in_bucket;
};

struct adtls_quic {
    struct adtls_worker *worker;
    size_t port_count;
    struct adtls_quic_port *ports;
    struct adtls_quic_io *io;
    struct event flush;

    struct adtls_memory_plan plan;
    size_t bytes, pending_bytes, reported_bytes;
    size_t count, open_count;
    struct adtls_room room;
    struct adtls_slots slots;
    struct adtls_doubt doubt;
    TAILQ_HEAD(, adtls_quic_client) all;
    LIST_HEAD(adtls_quic_bucket, adtls_quic_client) buckets[ADTLS_QUIC_BUCKETS];
};

static inline struct adtls_quic_client *adtls_quic_client_of(const struct adtls_client *client)
{
    return ADTLS_OWNER(client, struct adtls_quic_client, client);
}

/* NULL if out of memory. The scheduler does not know of it yet. */
struct adtls_quic_client *adtls_quic_client_create(struct adtls_quic_port *port,
                                                   const struct adtls_peer *peer);
/* Counts the reason, tells the client, and frees it. */
void adtls_quic_client_close(struct adtls_quic_client *client, enum adtls_reason reason);
/* An unproven address is kept out of what the operator sees of sources. */
void adtls_quic_report_close(struct adtls_worker *worker, const struct adtls_peer *peer,
                             bool is_proven, enum adtls_reason reason, uint64_t waited_ns);
void adtls_quic_client_leave_bucket(struct adtls_quic_client *client);
void adtls_quic_client_count_as_open(struct adtls_quic_client *client);

/* Past a limit it is dropped, as if lost on the way. */
void adtls_quic_client_hold(struct adtls_quic_client *client,
                            const struct adtls_datagram *datagram);
/* The oldest, for the caller to free. NULL if there is none. */
struct adtls_held_datagram *adtls_quic_client_take_held(struct adtls_quic_client *client);

/* After work that may have changed what it holds. */
void adtls_quic_client_recount(struct adtls_quic_client *client);
/* All that the worker holds for DoQ clients. */
size_t adtls_quic_bytes(const struct adtls_quic *quic);
/* Closes clients until that is within the plan. */
void adtls_quic_trim(struct adtls_quic *quic);

extern const struct adtls_probes adtls_quic_probes;
