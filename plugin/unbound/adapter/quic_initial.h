/* A datagram that may open a DoQ connection, and the replies to it that need no state. */
#pragma once

#include <ngtcp2/ngtcp2.h>

#include "tls/service.h"
#include "unbound/adapter/quic_socket.h"

struct adtls_quic_proof {
    enum {
        ADTLS_UNPROVEN,
        ADTLS_PROVEN_BY_RETRY,
        ADTLS_PROVEN_BY_TOKEN, /* from an earlier connection */
        ADTLS_FALSE_RETRY,     /* such a client will not take a second Retry */
    } kind;
    ngtcp2_cid first_id; /* from before the Retry */
};

/* False unless it starts with an Initial packet. The header points into the datagram. */
bool adtls_quic_read_initial(const struct adtls_datagram *datagram, ngtcp2_pkt_hd *header);

/* Tokens are sealed with the ticket keys and dated by the wall clock, so a fleet shares them. */
struct adtls_quic_proof adtls_quic_check_token(const struct adtls_port *port,
                                               const struct adtls_tls_service *keys,
                                               const struct adtls_datagram *initial,
                                               const ngtcp2_pkt_hd *header);
void adtls_quic_send_retry(const struct adtls_port *port, const struct adtls_tls_service *keys,
                           const struct adtls_datagram *initial);
/* For the client's next connection. */
void adtls_quic_give_token(const struct adtls_port *port, const struct adtls_tls_service *keys,
                           ngtcp2_conn *connection);

/* `code` is one of QUIC's transport errors. */
void adtls_quic_refuse(const struct adtls_port *port, const struct adtls_datagram *initial,
                       uint64_t code);
