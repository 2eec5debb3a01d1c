#include "config.h"

#ifdef HAVE_NGTCP2

#include "unbound/adapter/quic_initial.h"

#include <ngtcp2/ngtcp2_crypto.h>

#include "services/listen_dnsport.h"
#include "sldns/sbuffer.h"
#include "util/netevent.h"

#include "base/clock.h"

/* As Unbound has them. */
#define RETRY_LIFETIME (10 * NGTCP2_SECONDS)
#define TOKEN_LIFETIME (3600 * NGTCP2_SECONDS)

/* The first seals, and all open. Without ticket keys of ours, there is the daemon's own. */
static struct adtls_cursor secret(const struct adtls_port *port,
                                  const struct adtls_tls_service *keys, size_t nth)
{
    const struct doq_server_socket *socket = port->point->doq_socket;
    struct adtls_cursor found = adtls_tls_service_secret(keys, nth);
    return found.left > 0 || nth > 0
               ? found
               : adtls_cursor_over(socket->static_secret, socket->static_secret_len);
}

bool adtls_quic_read_initial(const struct adtls_datagram *datagram, ngtcp2_pkt_hd *header)
{
    return ngtcp2_accept(header, datagram->bytes.at, datagram->bytes.left) == 0;
}

struct adtls_quic_proof adtls_quic_check_token(const struct adtls_port *port,
                                               const struct adtls_tls_service *keys,
                                               const struct adtls_datagram *initial,
                                               const ngtcp2_pkt_hd *header)
{
    struct adtls_quic_proof proof = {.kind = ADTLS_UNPROVEN};
    if (header->tokenlen == 0)
        return proof;
    const struct adtls_endpoint *from = &initial->path.remote;
    bool is_retry = header->token[0] == NGTCP2_CRYPTO_TOKEN_MAGIC_RETRY;
    if (!is_retry && header->dcid.datalen < NGTCP2_MIN_INITIAL_DCIDLEN)
        return (struct adtls_quic_proof){.kind = ADTLS_FALSE_RETRY};
    uint64_t now = adtls_clock(CLOCK_REALTIME);
    struct adtls_cursor key;
    for (size_t i = 0; (key = secret(port, keys, i)).left > 0; i++) {
        int error =
            is_retry
                ? ngtcp2_crypto_verify_retry_token(&proof.first_id, header->token, header->tokenlen,
                                                   key.at, key.left, header->version, &from->any,
                                                   from->size, &header->dcid, RETRY_LIFETIME, now)
                : ngtcp2_crypto_verify_regular_token(header->token, header->tokenlen, key.at,
                                                     key.left, &from->any, from->size,
                                                     TOKEN_LIFETIME, now);
        if (!error) {
            proof.kind = is_retry ? ADTLS_PROVEN_BY_RETRY : ADTLS_PROVEN_BY_TOKEN;
            return proof;
        }
    }
    if (is_retry)
        proof.kind = ADTLS_FALSE_RETRY;
    return proof;
}

void adtls_quic_send_retry(const struct adtls_port *port, const struct adtls_tls_service *keys,
                           const struct adtls_datagram *initial)
{
    struct doq_server_socket *socket = port->point->doq_socket;
    ngtcp2_pkt_hd header;
    if (!adtls_quic_read_initial(initial, &header))
        return;
    ngtcp2_cid ours = {.datalen = (size_t)socket->sv_scidlen};
    doq_fill_rand(socket->rnd, ours.data, ours.datalen);
    uint8_t token[NGTCP2_CRYPTO_MAX_RETRY_TOKENLEN];
    struct adtls_cursor key = secret(port, keys, 0);
    const struct adtls_endpoint *to = &initial->path.remote;
    ngtcp2_ssize size = ngtcp2_crypto_generate_retry_token(token, key.at, key.left, header.version,
                                                           &to->any, to->size, &ours, &header.dcid,
                                                           adtls_clock(CLOCK_REALTIME));
    struct doq_pkt_addr path;
    adtls_quic_present(port, initial, &path);
    if (size > 0)
        size = ngtcp2_crypto_write_retry(sldns_buffer_begin(socket->pkt_buf),
                                         sldns_buffer_limit(socket->pkt_buf), header.version,
                                         &header.scid, &ours, &header.dcid, token, (size_t)size);
    if (size <= 0)
        return;
    sldns_buffer_set_limit(socket->pkt_buf, (size_t)size);
    doq_send_pkt(port->point, &path, 0);
}

void adtls_quic_give_token(const struct adtls_port *port, const struct adtls_tls_service *keys,
                           ngtcp2_conn *connection)
{
    uint8_t token[NGTCP2_CRYPTO_MAX_REGULAR_TOKENLEN];
    struct adtls_cursor key = secret(port, keys, 0);
    const ngtcp2_addr *client = &ngtcp2_conn_get_path(connection)->remote;
    ngtcp2_ssize size = ngtcp2_crypto_generate_regular_token(
        token, key.at, key.left, client->addr, client->addrlen, adtls_clock(CLOCK_REALTIME));
    if (size > 0)
        ngtcp2_conn_submit_new_token(connection, token, (size_t)size);
}

void adtls_quic_refuse(const struct adtls_port *port, const struct adtls_datagram *initial,
                       uint64_t code)
{
    ngtcp2_pkt_hd header;
    struct doq_pkt_addr path;
    if (!adtls_quic_read_initial(initial, &header))
        return;
    adtls_quic_present(port, initial, &path);
    doq_send_stateless_connection_close(port->point, &path, &header, code);
}

#endif
