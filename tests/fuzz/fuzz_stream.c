/*
 * The stream engine, with two connections on one worker, over real sockets and real TLS.
 * Input: settings, then a script of what the clients and the event loop do.
 *
 * Each message is handled once and in order, each client gets its own answers and no others, the
 * loop neither spins nor stalls, and all that was reserved is given back.
 */
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "stream_client.h"

#define PEERS 2
#define MOST_STEPS 128
/* Of messages, and also of answers, on one connection. It keeps a run short. */
#define MOST_BYTES 300000
#define MOST_IDLE_PASSES 8

enum step {
    QUEUE_RAW,
    QUEUE_MESSAGES,
    WRITE,
    READ,
    RUN_A_PASS,
    ANSWER_LATE,
    UPDATE_KEYS,
    HALF_CLOSE,
    RESET,
    STEPS
};

/* A message's first byte says how it is treated, and the next two how long its answer is. */
enum treatment {
    ANSWER,
    ANSWER_THE_OTHER, /* as when one query lets the mesh finish another connection's */
    HOLD,
    DROP,
    TREATMENTS
};

static struct peer {
    struct adtls_stream stream;
    struct client client;
    enum adtls_stream_next next;
    bool open, woken, half_closed, dropped;
    BIO *asked, *answered; /* all that the client sent, and all that it is owed */
    size_t handled;        /* bytes of `asked` */
} peers[PEERS];

static struct adtls_stream_pool pool;
static size_t reserved, reserve_limit, longest_message, progress;
static bool time_is_short;
static uint8_t filler[ADTLS_LONGEST_SEND + UINT8_MAX];

static struct adtls_cursor contents(BIO *memory)
{
    char *bytes;
    long size = BIO_get_mem_data(memory, &bytes);
    return adtls_cursor_over(bytes, (size_t)size);
}

static bool reserve(size_t size)
{
    if (reserved + size > reserve_limit)
        return false;
    reserved += size;
    return true;
}

static void release(size_t size)
{
    REQUIRE(size <= reserved);
    reserved -= size;
}

static void wake(struct adtls_stream *stream)
{
    struct peer *peer = ADTLS_OWNER(stream, struct peer, stream);
    REQUIRE(peer->open);
    peer->woken = true;
}

static bool has_time(struct adtls_stream *stream)
{
    (void)stream;
    return !time_is_short;
}

static void answer(struct peer *peer, size_t size)
{
    static uint8_t shift; /* so that no answer is like the one before */
    if (!peer->open || peer->stream.ending || contents(peer->answered).left > MOST_BYTES)
        return;
    const uint8_t *message = filler + shift++;
    BIO_write(peer->answered, (uint8_t[]){size >> 8, size}, ADTLS_FRAME_PREFIX);
    BIO_write(peer->answered, message, (int)size);
    adtls_stream_send_frame(&peer->stream, message, size);
}

/* What the client has sent and the server has yet to handle, read without frame.h. */
static enum adtls_framing next_message(const struct peer *peer, size_t *size)
{
    struct adtls_cursor asked = contents(peer->asked);
    size_t left = asked.left - peer->handled;
    if (left < 2)
        return ADTLS_FRAME_PARTIAL;
    *size = asked.at[peer->handled] * 256U + asked.at[peer->handled + 1];
    if (*size < 12 || *size > longest_message)
        return ADTLS_FRAME_INVALID;
    return left - 2 < *size ? ADTLS_FRAME_PARTIAL : ADTLS_FRAME_WHOLE;
}

static void drop(struct peer *peer)
{
    peer->dropped = true;
    adtls_stream_end(&peer->stream);
}

static size_t take(struct adtls_stream *stream, struct adtls_cursor input)
{
    struct peer *peer = ADTLS_OWNER(stream, struct peer, stream);
    struct adtls_cursor message;
    enum adtls_framing framing = adtls_frame_first(input, longest_message, &message);
    if (framing == ADTLS_FRAME_PARTIAL)
        return 0;
    size_t size = 0;
    REQUIRE(!peer->dropped && framing == next_message(peer, &size));
    if (framing == ADTLS_FRAME_INVALID) {
        drop(peer);
        return 0;
    }
    const uint8_t *sent = contents(peer->asked).at + peer->handled + ADTLS_FRAME_PREFIX;
    REQUIRE(message.left == size && memcmp(message.at, sent, size) == 0);
    peer->handled += ADTLS_FRAME_PREFIX + size;
    progress++;

    enum treatment treatment = adtls_take_number(&message, 1) % TREATMENTS;
    if (treatment == DROP)
        drop(peer);
    else if (treatment != HOLD)
        answer(treatment == ANSWER ? peer : &peers[peer == peers], adtls_take_number(&message, 2));
    return ADTLS_FRAME_PREFIX + size;
}

static void close_server_end(struct peer *peer)
{
    /* In the daemon's order: close_notify is written, or queued, before the stream is cleared. */
    if (peer->stream.wire.ssl)
        SSL_shutdown(peer->stream.wire.ssl);
    SSL_free(peer->stream.wire.ssl);
    adtls_stream_clear(&peer->stream);
    peer->open = false;
    /* Not close: with input unread, that would be a reset. */
    shutdown(peer->stream.wire.fd, SHUT_WR);
}

/* Serves only when the event loop would. */
static bool run_a_pass(struct peer *peer)
{
    struct pollfd socket = {peer->stream.wire.fd,
                            peer->next == ADTLS_STREAM_WAIT_WRITE ? POLLOUT : POLLIN, 0};
    bool ready = peer->next == ADTLS_STREAM_AGAIN || poll(&socket, 1, 0) > 0;
    if (!peer->open || (!ready && !peer->woken))
        return false;
    peer->woken = false;
    size_t progress_before = progress;
    peer->next = adtls_stream_serve(&peer->stream, ready);
    REQUIRE(progress - progress_before <= ADTLS_STREAM_BUDGET);
    if (peer->next == ADTLS_STREAM_CLOSE)
        close_server_end(peer);
    REQUIRE(reserved == peers[0].stream.unsent.size + peers[1].stream.unsent.size);
    return true;
}

static void queue(struct peer *peer, struct adtls_cursor bytes)
{
    if (bytes.left == 0 || peer->half_closed || contents(peer->asked).left > MOST_BYTES)
        return;
    BIO_write(peer->asked, bytes.at, (int)bytes.left);
    client_queue(&peer->client, bytes.at, bytes.left);
}

static void queue_messages(struct peer *peer, struct adtls_cursor *script)
{
    static uint8_t messages[ADTLS_LONGEST_SEND];
    size_t count = adtls_take_number(script, 1), size = adtls_take_number(script, 2), used = 0;
    uint32_t wish = adtls_take_number(script, 3);
    size = size < ADTLS_SHORTEST_MESSAGE ? ADTLS_SHORTEST_MESSAGE : size;
    for (size_t i = 0; i < count && used + ADTLS_FRAME_PREFIX + size <= sizeof messages; i++) {
        const uint8_t start[] = {size >> 8, size, wish >> 16, wish >> 8, wish};
        memcpy(messages + used, filler + i, ADTLS_FRAME_PREFIX + size);
        memcpy(messages + used, start, sizeof start);
        used += ADTLS_FRAME_PREFIX + size;
    }
    queue(peer, adtls_cursor_over(messages, used));
}

static void take_step(struct adtls_cursor *script)
{
    uint32_t code = adtls_take_number(script, 1);
    struct peer *peer = &peers[code % PEERS];
    struct client *client = &peer->client;
    switch ((enum step)(code / PEERS % STEPS)) {
    case QUEUE_RAW:
        queue(peer, adtls_take_vector(script, 1));
        break;
    case QUEUE_MESSAGES:
        queue_messages(peer, script);
        break;
    case WRITE:
        client_write(client, adtls_take_number(script, 2));
        break;
    case READ:
        client_read(client, adtls_take_number(script, 2));
        break;
    case RUN_A_PASS:
        run_a_pass(peer);
        break;
    case ANSWER_LATE:
        answer(peer, adtls_take_number(script, 2));
        break;
    case UPDATE_KEYS:
        if (client->ssl && SSL_key_update(client->ssl, SSL_KEY_UPDATE_REQUESTED))
            SSL_do_handshake(client->ssl);
        break;
    case HALF_CLOSE:
        peer->half_closed = true; /* once all that is queued is out */
        break;
    default:
        if (client->fd >= 0)
            close(client->fd);
        client->fd = -1;
    }
}

static void run_until_quiet(void)
{
    for (int idle_passes = 0;; idle_passes++) {
        REQUIRE(idle_passes < MOST_IDLE_PASSES);
        size_t progress_before = progress;
        bool served = false;
        for (struct peer *peer = peers; peer < peers + PEERS; peer++) {
            progress += client_write(&peer->client, SIZE_MAX);
            if (peer->half_closed && contents(peer->client.outgoing).left == 0)
                shutdown(peer->client.fd, SHUT_WR);
            size_t read_before = peer->stream.received;
            served |= run_a_pass(peer);
            progress += peer->stream.received != read_before;
            progress += client_read(&peer->client, SIZE_MAX);
        }
        if (progress != progress_before)
            idle_passes = 0;
        else if (!served)
            return;
    }
}

static void check_outcome(const struct peer *peer)
{
    struct adtls_cursor owed = contents(peer->answered), got = contents(peer->client.received);
    REQUIRE(got.left <= owed.left && (got.left == 0 || memcmp(got.at, owed.at, got.left) == 0));
    if (peer->client.fd < 0 || peer->stream.crowded_out) {
        REQUIRE(!peer->open);
        return;
    }
    size_t size;
    REQUIRE(got.left == owed.left);
    REQUIRE(peer->dropped || next_message(peer, &size) == ADTLS_FRAME_PARTIAL);
    REQUIRE(peer->open == !(peer->dropped || peer->half_closed));
}

static void begin(uint32_t settings)
{
    static const struct adtls_protocol protocol = {.take = take};
    fuzz_restart_randomness();
    longest_message = settings & 2 ? 512 : ADTLS_LONGEST_MESSAGE;
    reserve_limit = (size_t)1024 << (settings >> 2 & 15);
    time_is_short = settings & 128;
    pool.unsent_limit = settings & 64 ? reserve_limit / 2 : 0;
    for (struct peer *peer = peers; peer < peers + PEERS; peer++) {
        *peer = (struct peer){.stream = {.protocol = &protocol, .pool = &pool},
                              .open = true,
                              .asked = BIO_new(BIO_s_mem()),
                              .answered = BIO_new(BIO_s_mem())};
        client_connect(&peer->client, &peer->stream.wire, peer == peers && settings & 1);
        REQUIRE(adtls_stream_start(&peer->stream));
    }
}

static void end(void)
{
    for (struct peer *peer = peers; peer < peers + PEERS; peer++) {
        if (peer->open)
            close_server_end(peer);
        close(peer->stream.wire.fd);
        client_free(&peer->client);
        BIO_free(peer->asked);
        BIO_free(peer->answered);
    }
    ERR_clear_error();
    REQUIRE(reserved == 0 && pool.unsent_size == 0 && TAILQ_EMPTY(&pool.stuck));
    REQUIRE(pool.batch_size == 0 && pool.records_size == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct adtls_cursor script = adtls_cursor_over(bytes, size);
    begin(adtls_take_number(&script, 1));
    for (int i = 0; i < MOST_STEPS && script.left > 0; i++)
        take_step(&script);
    run_until_quiet();
    for (size_t i = 0; i < PEERS; i++)
        check_outcome(&peers[i]);
    end();
    return 0;
}

void fuzz_prepare(void)
{
    pool.reserve = reserve;
    pool.release = release;
    pool.wake = wake;
    pool.has_time = has_time;
    TAILQ_INIT(&pool.stuck);
    for (size_t i = 0; i < sizeof filler; i++)
        filler[i] = (uint8_t)(i * 7 + i / 251);

    for (uint8_t tls = 0; tls < 2; tls++) {
        /* clang-format off */
        const uint8_t script[] = {
            11 << 2 | tls,
            QUEUE_MESSAGES * PEERS, 200, 0, 40, ANSWER, 0, 100,
            WRITE * PEERS, 16, 1,
            RUN_A_PASS * PEERS,
            UPDATE_KEYS * PEERS,
            QUEUE_MESSAGES * PEERS + 1, 2, 255, 255, ANSWER_THE_OTHER, 255, 255,
            ANSWER_LATE * PEERS, 64, 0,
            READ * PEERS, 1, 0,
            QUEUE_RAW * PEERS, 3, 0, 12, HOLD,
            HALF_CLOSE * PEERS,
        };
        /* clang-format on */
        fuzz_add_seed(script, sizeof script);
    }
}
