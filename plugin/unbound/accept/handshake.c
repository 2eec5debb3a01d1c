/* Drives the TLS handshake of an incoming connection. */
#include "config.h"

#include <netinet/tcp.h>
#include <openssl/err.h>

#include "util/net_help.h"

#include "unbound/accept/proxy.h"
#include "unbound/accept/turns.h"
#include "unbound/serve/connection.h"

static enum adtls_counter group_counter(SSL *ssl)
{
    int nid = SSL_get_negotiated_group(ssl);
    switch (nid) {
    case NID_X25519:
        return ADTLS_COUNT_GROUP_X25519;
    case NID_X9_62_prime256v1:
        return ADTLS_COUNT_GROUP_P256;
    case NID_secp384r1:
        return ADTLS_COUNT_GROUP_P384;
    default:
        break;
    }
    if (nid >= NID_ffdhe2048 && nid <= NID_ffdhe8192)
        return ADTLS_COUNT_GROUP_FFDHE;
    /* A provider's group has no NID, and comes as its TLS number with this flag. */
    const struct adtls_group *group =
        nid & TLSEXT_nid_unknown ? adtls_group_of(nid & 0xffff) : NULL;
    return group ? group->counter : ADTLS_COUNT_GROUP_OTHER;
}

/* Kept apart, so that a profile shows what counting costs. */
__attribute__((noinline)) static void count_handshake(struct adtls_worker *worker, SSL *ssl)
{
    bool resumed = SSL_session_reused(ssl);
    uint16_t suite = SSL_CIPHER_get_protocol_id(SSL_get_current_cipher(ssl));
    adtls_count(worker, resumed ? ADTLS_COUNT_RESUMED : ADTLS_COUNT_FULL);
    adtls_count(worker, SSL_version(ssl) == TLS1_3_VERSION
                            ? ADTLS_COUNT_SUITE_AES256 + adtls_suite_of(suite)
                            : ADTLS_COUNT_SUITE_TLS12);
    adtls_count(worker, group_counter(ssl));
    const X509 *second = worker->policy->steering.second.leaf;
    if (!resumed && second && SSL_get_certificate(ssl) == second)
        adtls_count(worker, ADTLS_COUNT_SECOND_CERTIFICATE);
}

static void finish(struct adtls_connection *connection)
{
    struct comm_point *point = connection->point;
    log_addr(VERB_ALGO, "SSL connection", &point->repinfo.remote_addr,
             point->repinfo.remote_addrlen);
    if (point->type == comm_http) {
        const unsigned char *protocol;
        unsigned size = 0;
        SSL_get0_alpn_selected(point->ssl, &protocol, &size);
        if (size != 2 || memcmp(protocol, "h2", 2) != 0) {
            verbose(VERB_ALGO, "client doesn't support HTTP/2");
            adtls_stream_flush(&connection->stream);
            adtls_connection_close(connection);
            return;
        }
        point->tcp_do_toggle_rw = 0;
        point->use_h2 = 1;
    }
    count_handshake(connection->worker, point->ssl);
    adtls_connection_start_serving(connection);
}

static void log_failure(struct adtls_connection *connection, int outcome)
{
    struct comm_reply *peer = &connection->point->repinfo;
    unsigned long error = ERR_get_error();
    if (outcome != SSL_ERROR_SSL || connection->refused || squelch_err_ssl_handshake(error))
        return;
    log_crypto_err_io_code("ssl handshake failed", outcome, error);
    log_addr(VERB_OPS, "ssl handshake failed", &peer->remote_addr, peer->remote_addrlen);
}

/* With admission at work, the door has read the header already. */
static bool is_past_proxy_header(struct adtls_connection *connection)
{
    struct comm_point *point = connection->point;
    if (!connection->may_get_proxy_header)
        return true;
    enum adtls_proxy_progress progress = adtls_proxy_read_before_tls(
        connection->newcomer.listener, point->fd, &connection->stream.input, &point->repinfo);
    if (progress == ADTLS_PROXY_PENDING)
        return false;
    if (progress == ADTLS_PROXY_REFUSED || progress == ADTLS_PROXY_GONE) {
        connection->refused = progress == ADTLS_PROXY_REFUSED;
        adtls_connection_close(connection);
        return false;
    }
    if (progress == ADTLS_PROXY_READ)
        point->pp2_header_state = pp2_header_done;
    connection->may_get_proxy_header = false;
    return true;
}

/* The kernel knows how long the hello has lain there, in the listen queue or after it. */
static void rehearse_admission(struct adtls_connection *connection)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    if (getsockopt(connection->point->fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
        info.tcpi_last_data_recv * ADTLS_MILLISECOND > ADTLS_STANDING_NS)
        adtls_count(connection->worker, ADTLS_COUNT_DRY_QUEUED);
}

void adtls_handshake_continue(struct adtls_connection *connection)
{
    struct adtls_worker *worker = connection->worker;
    SSL *ssl = connection->point->ssl;
    if (connection->stream.failed) {
        adtls_connection_close(connection);
        return;
    }
    if (!is_past_proxy_header(connection))
        return;
    if (adtls_rehearses(worker->options, worker->options->admission) && SSL_in_before(ssl))
        rehearse_admission(connection);

    bool charged = adtls_admits(worker);
    uint64_t cpu_ns = charged ? adtls_thread_cpu() : 0;
    if (ERR_peek_error())
        ERR_clear_error();
    if (connection->streams)
        adtls_stream_hold(&connection->stream);
    worker->handshaking = connection;
    int result = SSL_do_handshake(ssl);
    worker->handshaking = NULL;
    int outcome = SSL_get_error(ssl, result);
    if (charged)
        adtls_turn_charge(connection, adtls_thread_cpu() - cpu_ns, outcome == SSL_ERROR_NONE);
    connection->has_turn = false;

    /* A query often comes with the client's Finished, and its answer then shares the ticket's
     * write. */
    if (outcome == SSL_ERROR_NONE) {
        finish(connection);
        return;
    }
    enum adtls_stream_next next = adtls_stream_flush(&connection->stream);
    if (next == ADTLS_STREAM_CLOSE)
        outcome = SSL_ERROR_SYSCALL;
    else if (next == ADTLS_STREAM_WAIT_WRITE && outcome == SSL_ERROR_WANT_READ)
        outcome = SSL_ERROR_WANT_WRITE;

    switch (outcome) {
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        adtls_connection_watch(connection, outcome == SSL_ERROR_WANT_READ ? EV_READ : EV_WRITE);
        break;
    case SSL_ERROR_WANT_CLIENT_HELLO_CB:
    case SSL_ERROR_WANT_X509_LOOKUP:
        adtls_connection_watch(connection, 0);
        adtls_turns_join(&connection->newcomer, outcome == SSL_ERROR_WANT_X509_LOOKUP
                                                    ? ADTLS_FULL_HANDSHAKE
                                                    : ADTLS_SECOND_HELLO);
        break;
    default:
        log_failure(connection, outcome);
        adtls_connection_close(connection);
    }
}
