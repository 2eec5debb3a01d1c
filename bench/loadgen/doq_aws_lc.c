/* DoQ on ngtcp2. Under OpenSSL's headers this file is empty. */
#include "doq.h"

#ifdef OPENSSL_IS_AWSLC

#include "tls_library.h"

#include <ngtcp2/ngtcp2.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_boringssl.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <string.h>

enum {
    DOQ_NO_ERROR = 0,
    DOQ_REQUEST_CANCELLED = 3,
    DOQ_EXCESSIVE_LOAD = 4,
    OWN_ID_SIZE = 8,
    FIRST_ID_SIZE = 16,
    STREAM_WINDOW = 2 + UINT16_MAX, /* any one answer */
    CONNECTION_WINDOW = 1 << 30,
};

/* It outlives its query, as ngtcp2 sends the request again until that is acknowledged. */
struct doq_stream {
    TAILQ_ENTRY(doq_stream) in_list;
    struct stream_list *list;
    struct query *query; /* NULL once that is settled */
    int64_t id;
    struct buffer answer; /* only if it comes in parts */
    size_t size, written;
    uint8_t request[];
};

TAILQ_HEAD(stream_list, doq_stream);

struct doq {
    ngtcp2_conn *quic;
    ngtcp2_crypto_conn_ref reference;
    ngtcp2_path_storage path;
    struct pipeline *pipeline;
    struct buffer *token; /* NULL unless it resumes */
    struct stream_list to_write, written;
    int error; /* ngtcp2's, which ended it */
};

static ngtcp2_tstamp now_of(const struct doq *doq)
{
    return (ngtcp2_tstamp)doq->pipeline->exchange->now;
}

static void move_to(struct doq_stream *stream, struct stream_list *list)
{
    if (stream->list)
        TAILQ_REMOVE(stream->list, stream, in_list);
    stream->list = list;
    TAILQ_INSERT_TAIL(list, stream, in_list);
}

static struct query *detach_query(struct doq_stream *stream)
{
    struct query *query = stream->query;
    if (query)
        query->doq = NULL;
    stream->query = NULL;
    return query;
}

static void free_stream(struct doq_stream *stream)
{
    detach_query(stream);
    TAILQ_REMOVE(stream->list, stream, in_list);
    buffer_release(&stream->answer);
    free(stream);
}

/* A stream holds exactly one message, whose ID is 0. Anything else is judged as an empty one. */
static void take_answer(struct query *query, const uint8_t *frame, size_t size)
{
    bool sound = size >= 4 && read_u16(frame) == size - 2 && read_u16(frame + 2) == 0;
    exchange_on_answer(query, sound ? frame + 2 : NULL, sound ? size - 2 : 0);
}

static int on_data(ngtcp2_conn *quic, uint32_t flags, int64_t id, uint64_t offset,
                   const uint8_t *data, size_t size, void *doq, void *argument)
{
    (void)id, (void)doq;
    struct doq_stream *stream = argument;
    bool last = flags & NGTCP2_STREAM_DATA_FLAG_FIN;
    ngtcp2_conn_extend_max_offset(quic, size);
    if (!stream->query)
        return 0;
    if (last && offset == 0) {
        take_answer(detach_query(stream), data, size);
        return 0;
    }
    buffer_append(&stream->answer, data, size);
    if (last)
        take_answer(detach_query(stream), stream->answer.data, stream->answer.size);
    return 0;
}

static void fail_query(struct doq_stream *stream)
{
    struct query *query = detach_query(stream);
    if (query) {
        query->pipeline->exchange->stats.last_error = "QUIC stream reset";
        exchange_settle(query, FAILED);
    }
}

static int on_reset(ngtcp2_conn *quic, int64_t id, uint64_t size, uint64_t error, void *doq,
                    void *stream)
{
    (void)quic, (void)id, (void)size, (void)error, (void)doq;
    if (stream)
        fail_query(stream);
    return 0;
}

static int on_stream_close(ngtcp2_conn *quic, uint32_t flags, int64_t id, uint64_t error, void *doq,
                           void *stream)
{
    (void)quic, (void)flags, (void)id, (void)error, (void)doq;
    fail_query(stream);
    free_stream(stream);
    return 0;
}

/* Gives up a query's stream, if it still has one. */
static void cancel(void *argument, struct query *query)
{
    struct doq *doq = argument;
    struct doq_stream *stream = query->doq;
    if (!stream)
        return;
    detach_query(stream);
    move_to(stream, &doq->written);
    if (ngtcp2_conn_shutdown_stream(doq->quic, 0, stream->id, DOQ_REQUEST_CANCELLED) != 0)
        die(EXIT_FAILURE, "out of memory");
}

static int on_retry(ngtcp2_conn *quic, const ngtcp2_pkt_hd *header, void *argument)
{
    struct exchange *exchange = ((struct doq *)argument)->pipeline->exchange;
    stats_count(&exchange->stats, exchange->now, RETRIES, 1);
    return ngtcp2_crypto_recv_retry_cb(quic, header, argument);
}

static int on_token(ngtcp2_conn *quic, const uint8_t *token, size_t size, void *argument)
{
    (void)quic;
    struct doq *doq = argument;
    if (doq->token) {
        doq->token->size = 0;
        buffer_append(doq->token, token, size);
    }
    return 0;
}

static void fill_randomly(uint8_t *out, size_t size, const ngtcp2_rand_ctx *context)
{
    (void)context;
    /* One call of the library's generator costs as much as several packets. */
    static uint8_t pool[4096];
    static size_t left;
    for (; size > 0; size--) {
        if (left == 0) {
            RAND_bytes(pool, sizeof pool); /* AWS-LC aborts rather than fail */
            left = sizeof pool;
        }
        *out++ = pool[--left];
    }
}

static ngtcp2_cid random_id(size_t size)
{
    ngtcp2_cid id = {.datalen = size};
    fill_randomly(id.data, size, NULL);
    return id;
}

static int make_id(ngtcp2_conn *quic, ngtcp2_cid *id, uint8_t *reset_token, size_t size, void *doq)
{
    (void)quic, (void)doq;
    *id = random_id(size);
    fill_randomly(reset_token, NGTCP2_STATELESS_RESET_TOKENLEN, NULL);
    return 0;
}

static const ngtcp2_callbacks callbacks = {
    .client_initial = ngtcp2_crypto_client_initial_cb,
    .recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb,
    .encrypt = ngtcp2_crypto_encrypt_cb,
    .decrypt = ngtcp2_crypto_decrypt_cb,
    .hp_mask = ngtcp2_crypto_hp_mask_cb,
    .update_key = ngtcp2_crypto_update_key_cb,
    .delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
    .delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
    .get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb,
    .version_negotiation = ngtcp2_crypto_version_negotiation_cb,
    .rand = fill_randomly,
    .get_new_connection_id = make_id,
    .recv_retry = on_retry,
    .recv_new_token = on_token,
    .recv_stream_data = on_data,
    .stream_reset = on_reset,
    .stream_close = on_stream_close,
};

void doq_prepare(SSL_CTX *context, const struct population_settings *settings)
{
    if (ngtcp2_crypto_boringssl_configure_client_context(context) != 0)
        reject_population(settings, "AWS-LC refuses these settings for QUIC");
}

static ngtcp2_conn *quic_of(ngtcp2_crypto_conn_ref *reference)
{
    return CONTAINER_OF(reference, struct doq, reference)->quic;
}

struct doq *doq_open(struct pipeline *pipeline, SSL *ssl, struct tokens *tokens,
                     const union address *source)
{
    const struct population_settings *population = pipeline->exchange->settings;
    struct doq *doq = must(calloc(1, sizeof *doq));
    doq->pipeline = pipeline;
    doq->reference.get_conn = quic_of;
    doq->token = population->resume ? tokens_of(tokens, source) : NULL;
    TAILQ_INIT(&doq->to_write);
    TAILQ_INIT(&doq->written);
    socklen_t size = address_size(&population->server);
    ngtcp2_path_storage_init(&doq->path, &source->any, size, &population->server.any, size, NULL);

    ngtcp2_settings settings;
    ngtcp2_settings_default(&settings);
    settings.initial_ts = now_of(doq);
    settings.max_tx_udp_payload_size = MAX_DOQ_DATAGRAM;
    settings.no_pmtud = 1;
    if (doq->token && doq->token->size > 0) {
        settings.token = doq->token->data;
        settings.tokenlen = doq->token->size;
    }
    ngtcp2_transport_params limits;
    ngtcp2_transport_params_default(&limits);
    limits.initial_max_stream_data_bidi_local = STREAM_WINDOW;
    limits.initial_max_data = CONNECTION_WINDOW;
    limits.max_udp_payload_size = MAX_DOQ_DATAGRAM;

    ngtcp2_cid first = random_id(FIRST_ID_SIZE), own = random_id(OWN_ID_SIZE);
    if (ngtcp2_conn_client_new(&doq->quic, &first, &own, &doq->path.path, NGTCP2_PROTO_VER_V1,
                               &callbacks, &settings, &limits, NULL, doq) != 0)
        die(EXIT_FAILURE, "out of memory");
    if (doq->token && population->single_use_tickets)
        doq->token->size = 0;
    SSL_set_app_data(ssl, &doq->reference);
    ngtcp2_conn_set_tls_native_handle(doq->quic, ssl);
    pipeline->on_settled = cancel;
    pipeline->transport = doq;
    return doq;
}

static void free_streams(struct stream_list *list)
{
    for (struct doq_stream *stream = TAILQ_FIRST(list), *next; stream; stream = next) {
        next = TAILQ_NEXT(stream, in_list);
        free_stream(stream);
    }
}

void doq_close(struct doq *doq)
{
    doq->pipeline->on_settled = NULL;
    ngtcp2_conn_del(doq->quic);
    free_streams(&doq->to_write);
    free_streams(&doq->written);
    free(doq);
}

static const char *explain_close(const ngtcp2_ccerr *close)
{
    if (close->type == NGTCP2_CCERR_TYPE_APPLICATION)
        return close->error_code == DOQ_EXCESSIVE_LOAD ? "closed by the server for excessive load"
                                                       : "closed by the server";
    if ((close->error_code & ~UINT64_C(0xff)) == NGTCP2_CRYPTO_ERROR)
        return "TLS alert from the server";
    return close->error_code == NGTCP2_CONNECTION_REFUSED ? "refused by the server"
           : close->error_code == NGTCP2_INVALID_TOKEN    ? "the server rejects its own token"
                                                          : "closed by the server";
}

static const char *explain(struct doq *doq, int error)
{
    doq->error = error;
    if (error == 0)
        return NULL;
    const char *reason = tls_library_reason();
    ERR_clear_error();
    switch (error) {
    case NGTCP2_ERR_DRAINING:
        return explain_close(ngtcp2_conn_get_ccerr(doq->quic));
    case NGTCP2_ERR_IDLE_CLOSE:
        return "the server's idle timeout passed";
    case NGTCP2_ERR_CRYPTO:
        return reason ? reason : "TLS error";
    default:
        return ngtcp2_strerror(error);
    }
}

const char *doq_read(struct doq *doq, const uint8_t *datagram, size_t size)
{
    if (size == 0)
        return NULL;
    return explain(
        doq, ngtcp2_conn_read_pkt(doq->quic, &doq->path.path, NULL, datagram, size, now_of(doq)));
}

const char *doq_on_timeout(struct doq *doq)
{
    return explain(doq, ngtcp2_conn_handle_expiry(doq->quic, now_of(doq)));
}

/* Queries beyond the server's limit on streams wait in line, where they can still time out. */
static void open_streams(struct doq *doq)
{
    for (struct query *query; ngtcp2_conn_get_streams_bidi_left(doq->quic) > 0 &&
                              (query = exchange_next_to_send(doq->pipeline));) {
        uint8_t message[MAX_QUERY];
        size_t size =
            message_write(message, 0, &query->question, doq->pipeline->exchange->settings);
        struct doq_stream *stream = must(malloc(sizeof *stream + 2 + size));
        *stream = (struct doq_stream){.query = query, .size = 2 + size};
        memcpy(write_u16(stream->request, size), message, size);
        query->doq = stream;
        move_to(stream, &doq->to_write);
        if (ngtcp2_conn_open_bidi_stream(doq->quic, &stream->id, stream) != 0)
            die(EXIT_FAILURE, "out of memory");
    }
}

/* Without a stream it writes only what else is due, and ends the datagram. */
static ngtcp2_ssize write_stream(struct doq *doq, struct doq_stream *stream, uint8_t *datagram)
{
    if (!stream)
        return ngtcp2_conn_write_pkt(doq->quic, NULL, NULL, datagram, MAX_DOQ_DATAGRAM,
                                     now_of(doq));
    bool alone = doq->pipeline->exchange->settings->record_per_query;
    ngtcp2_ssize taken = -1;
    ngtcp2_ssize size = ngtcp2_conn_write_stream(
        doq->quic, NULL, NULL, datagram, MAX_DOQ_DATAGRAM, &taken,
        NGTCP2_WRITE_STREAM_FLAG_FIN | (alone ? 0 : NGTCP2_WRITE_STREAM_FLAG_MORE), stream->id,
        stream->request + stream->written, stream->size - stream->written, now_of(doq));
    if (taken > 0)
        stream->written += (size_t)taken;
    if (stream->written == stream->size || size == NGTCP2_ERR_STREAM_SHUT_WR)
        move_to(stream, &doq->written);
    return size;
}

/* Nothing is paced: congestion control is limit enough for packets as small as queries. */
const char *doq_write(struct doq *doq, uint8_t *datagram, size_t *size)
{
    if (doq_is_ready(doq))
        open_streams(doq);
    ngtcp2_ssize result;
    do
        result = write_stream(doq, TAILQ_FIRST(&doq->to_write), datagram);
    while (result == NGTCP2_ERR_WRITE_MORE || result == NGTCP2_ERR_STREAM_SHUT_WR);
    if (result == NGTCP2_ERR_STREAM_DATA_BLOCKED)
        result = write_stream(doq, NULL, datagram);
    *size = result > 0 ? (size_t)result : 0;
    return explain(doq, result < 0 ? (int)result : 0);
}

size_t doq_write_goodbye(struct doq *doq, uint8_t *datagram)
{
    ngtcp2_ccerr reason;
    ngtcp2_ccerr_default(&reason);
    if (doq->error == NGTCP2_ERR_DRAINING || doq->error == NGTCP2_ERR_IDLE_CLOSE)
        return 0;
    if (doq->error)
        ngtcp2_ccerr_set_liberr(&reason, doq->error, NULL, 0);
    else
        ngtcp2_ccerr_set_application_error(&reason, DOQ_NO_ERROR, NULL, 0);
    ngtcp2_ssize size = ngtcp2_conn_write_connection_close(doq->quic, NULL, NULL, datagram,
                                                           MAX_DOQ_DATAGRAM, &reason, now_of(doq));
    return size > 0 ? (size_t)size : 0;
}

bool doq_is_ready(const struct doq *doq)
{
    return ngtcp2_conn_get_handshake_completed(doq->quic);
}

int64_t doq_timeout(const struct doq *doq)
{
    ngtcp2_tstamp due = ngtcp2_conn_get_expiry(doq->quic);
    return due < (ngtcp2_tstamp)NEVER ? (int64_t)due : NEVER;
}

#endif
