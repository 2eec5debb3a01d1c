/* One of Unbound's DoQ connections, driven a datagram at a time as comm_point_doq_callback does. */
#pragma once

#include "unbound/adapter/quic_initial.h"

struct doq_conn;

/* It starts zeroed but for `port`, and must not move. */
struct adtls_quic_link {
    const struct adtls_port *port;
    struct doq_conn *conn; /* NULL until it is opened */
    size_t bytes;          /* that ngtcp2 has allocated */
    bool has_keys;         /* so the public-key work is done */
    bool is_finished;      /* with its handshake */

    /* Set before it is opened. Without it, all is as on stock. */
    bool is_tuned;
    bool is_proven_by_retry;
    bool was_asked;       /* a query has come since the last write */
    unsigned owed_credit; /* streams that have closed, and have not been granted anew */
    ngtcp2_mem allocator;
};

enum adtls_quic_match {
    ADTLS_QUIC_NOISE, /* or another version of QUIC, which has been answered */
    ADTLS_QUIC_STRANGER,
    ADTLS_QUIC_KNOWN,
};

enum adtls_quic_match adtls_quic_find(const struct adtls_port *port,
                                      const struct adtls_datagram *datagram,
                                      struct adtls_quic_link **link);
/* Reads nothing of the datagram but its header. If it fails, Unbound has told the client why. */
bool adtls_quic_open(struct adtls_quic_link *link, const struct adtls_datagram *initial,
                     struct adtls_quic_proof proof);

enum adtls_quic_outcome {
    ADTLS_QUIC_GOES_ON,
    ADTLS_QUIC_ENDED,
    ADTLS_QUIC_NEEDS_PROOF, /* ngtcp2 keeps the pieces of a hello only for a proven address */
};

/* Each query in it goes to Unbound's request handler. */
enum adtls_quic_outcome adtls_quic_read(struct adtls_quic_link *link,
                                        const struct adtls_datagram *datagram);
/* If `later`, it is left to the socket's next settling. False if the connection has ended. */
bool adtls_quic_write(struct adtls_quic_link *link, bool later);

enum adtls_quic_farewell {
    ADTLS_QUIC_SAY_NOTHING,
    ADTLS_QUIC_NO_ERROR,
    ADTLS_QUIC_EXCESSIVE_LOAD,
};

/* Frees the connection, which calls adtls_hook_doq_closed. */
void adtls_quic_close(struct adtls_quic_link *link, enum adtls_quic_farewell farewell);
/* Those in the port's present table that have no link, as far as they are this worker's to close.
 */
void adtls_quic_close_unlinked(const struct adtls_port *port);

struct adtls_quic_link *adtls_quic_link_of(const struct doq_conn *conn);
struct ssl_st *adtls_quic_tls(const struct adtls_quic_link *link);
ngtcp2_conn *adtls_quic_transport(const struct adtls_quic_link *link);
size_t adtls_quic_open_streams(const struct adtls_quic_link *link);
/* With its queries and answers, which is slower than link->bytes. */
size_t adtls_quic_bytes_held(const struct adtls_quic_link *link);
