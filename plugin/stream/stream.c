#include "stream/stream.h"

#include <string.h>

#include "base/common.h"

/* The TLS library works through all that it has read without returning, as long as no record holds
 * data. So it reads in portions, and a pass can end between them. */
#define TLS_PORTION 4096
/* Messages between two looks at the clock. */
#define MESSAGES_A_CHECK 16

static void release(struct adtls_stream_pool *pool, size_t size)
{
    pool->unsent_size -= size;
    pool->release(size);
}

static void forget_unsent(struct adtls_stream *stream, size_t size)
{
    struct adtls_stream_pool *pool = stream->pool;
    if (size == 0)
        return;
    adtls_bytes_consume(&stream->unsent, size);
    release(pool, size);
    TAILQ_REMOVE(&pool->stuck, stream, stuck_link);
    if (stream->unsent.size > 0)
        TAILQ_INSERT_TAIL(&pool->stuck, stream, stuck_link);
}

static void wake(struct adtls_stream *stream)
{
    if (stream->pool->serving != stream)
        stream->pool->wake(stream);
}

static void fail(struct adtls_stream *stream)
{
    stream->failed = true;
    forget_unsent(stream, stream->unsent.size);
    wake(stream);
}

static void run_out_of_memory(struct adtls_stream *stream)
{
    stream->out_of_memory = true;
    fail(stream);
}

/* Returns how much went out before the socket was full. */
static size_t write_some(struct adtls_stream *stream, const uint8_t *bytes, size_t size)
{
    enum adtls_io io = adtls_wire_write(&stream->wire, bytes, &size);
    if (io == ADTLS_IO_ENDED)
        fail(stream);
    return io == ADTLS_IO_DONE ? size : 0;
}

static void write_unsent(struct adtls_stream *stream)
{
    struct adtls_bytes *unsent = &stream->unsent;
    if (unsent->size > 0)
        forget_unsent(stream, write_some(stream, adtls_bytes_front(unsent), unsent->size));
}

bool adtls_stream_begin_closing(struct adtls_stream *stream)
{
    stream->closing = true;
    write_unsent(stream);
    return adtls_stream_can_send(stream);
}

static bool reserve(struct adtls_stream_pool *pool, size_t size)
{
    if ((pool->unsent_limit && pool->unsent_size + size > pool->unsent_limit) ||
        !pool->reserve(size))
        return false;
    pool->unsent_size += size;
    return true;
}

/* When there is no room, those who have read nothing for longest give theirs up. */
static void keep_unsent(struct adtls_stream *stream, const uint8_t *bytes, size_t size)
{
    struct adtls_stream_pool *pool = stream->pool;
    while (!reserve(pool, size)) {
        struct adtls_stream *stuck = TAILQ_FIRST(&pool->stuck);
        if (!stuck)
            stuck = stream;
        stuck->crowded_out = true;
        fail(stuck);
        if (stuck == stream)
            return;
    }
    bool is_first = stream->unsent.size == 0;
    if (!adtls_bytes_append(&stream->unsent, bytes, size)) {
        release(pool, size);
        run_out_of_memory(stream);
    } else if (is_first) {
        TAILQ_INSERT_TAIL(&pool->stuck, stream, stuck_link);
        wake(stream);
    }
}

static void write_or_keep(struct adtls_stream *stream, const uint8_t *bytes, size_t size)
{
    size_t written =
        size > 0 && adtls_stream_can_send(stream) ? write_some(stream, bytes, size) : 0;
    if (written == size || stream->failed)
        return;
    /* The last words of a connection are not worth anybody's room. */
    if (stream->closing)
        fail(stream);
    else
        keep_unsent(stream, bytes + written, size - written);
}

static void flush_records(struct adtls_stream *stream)
{
    write_or_keep(stream, stream->pool->records, stream->pool->records_size);
    stream->pool->records_size = 0;
}

static void take_record(struct adtls_carrier *carrier, const uint8_t *bytes, size_t size)
{
    struct adtls_stream *stream = ADTLS_OWNER(carrier, struct adtls_stream, wire.carrier);
    struct adtls_stream_pool *pool = stream->pool;
    bool batching = pool->serving == stream;
    if (!batching && adtls_tls_is_closing(stream->wire.ssl))
        adtls_stream_begin_closing(stream);
    if (batching && size > sizeof pool->records - pool->records_size)
        flush_records(stream);
    if (!batching || size > sizeof pool->records) {
        write_or_keep(stream, bytes, size);
        return;
    }
    memcpy(pool->records + pool->records_size, bytes, size);
    pool->records_size += size;
}

/* What a pass leaves in the socket keeps that readable, and so is not forgotten. */
static enum adtls_io read_socket(struct adtls_stream *stream, uint8_t *bytes, size_t *size)
{
    struct adtls_stream_pool *pool = stream->pool;
    if (pool->is_drained || pool->pass_input > ADTLS_RECORD_SIZE ||
        (pool->pass_input > 0 && !pool->has_time(stream)))
        return ADTLS_IO_BLOCKED;
    if (stream->wire.ssl && *size > TLS_PORTION)
        *size = TLS_PORTION;
    size_t room = *size;
    enum adtls_io io = adtls_wire_receive(&stream->wire, bytes, size);
    if (io == ADTLS_IO_DONE) {
        pool->is_drained = *size < room;
        pool->pass_input += *size;
        stream->received += *size;
    }
    return io;
}

static enum adtls_io read_ahead(struct adtls_stream *stream)
{
    uint8_t portion[TLS_PORTION];
    size_t size = sizeof portion;
    enum adtls_io io = read_socket(stream, portion, &size);
    if (io != ADTLS_IO_DONE || adtls_bytes_append(&stream->wire.ahead, portion, size))
        return io;
    run_out_of_memory(stream);
    return ADTLS_IO_ENDED;
}

/* A library that asks for each record's header and body apart does not get a system call for each.
 */
static enum adtls_io receive(struct adtls_carrier *carrier, uint8_t *bytes, size_t *size)
{
    struct adtls_stream *stream = ADTLS_OWNER(carrier, struct adtls_stream, wire.carrier);
    struct adtls_bytes *ahead = &stream->wire.ahead;
    if (ahead->size == 0) {
        if (!stream->wire.ssl || *size >= TLS_PORTION)
            return read_socket(stream, bytes, size);
        enum adtls_io io = read_ahead(stream);
        if (io != ADTLS_IO_DONE)
            return io;
    }
    if (*size > ahead->size)
        *size = ahead->size;
    memcpy(bytes, adtls_bytes_front(ahead), *size);
    adtls_bytes_consume(ahead, *size);
    return ADTLS_IO_DONE;
}

bool adtls_stream_start(struct adtls_stream *stream)
{
    struct adtls_wire *wire = &stream->wire;
    wire->carrier = (struct adtls_carrier){.receive = receive, .take_record = take_record};
    return !wire->ssl || adtls_tls_attach(wire->ssl, &wire->carrier);
}

static void emit(struct adtls_stream *stream, const uint8_t *bytes, size_t size)
{
    if (!stream->wire.ssl)
        write_or_keep(stream, bytes, size);
    else if (size > 0 && !stream->failed && !adtls_tls_write(stream->wire.ssl, bytes, size))
        fail(stream);
}

static void flush_batch(struct adtls_stream *stream)
{
    emit(stream, stream->pool->batch, stream->pool->batch_size);
    stream->pool->batch_size = 0;
}

void adtls_stream_end_record(struct adtls_stream *stream)
{
    if (stream->wire.ssl)
        flush_batch(stream);
}

static void send_parts(struct adtls_stream *stream, const uint8_t *prefix, size_t prefix_size,
                       const uint8_t *bytes, size_t size)
{
    struct adtls_stream_pool *pool = stream->pool;
    size_t total = prefix_size + size;
    if (total > ADTLS_LONGEST_SEND) {
        fail(stream);
        return;
    }
    bool batching = pool->serving == stream;
    if (batching && pool->batch_size + total > ADTLS_RECORD_SIZE)
        flush_batch(stream);

    uint8_t *place = batching ? pool->batch + pool->batch_size : pool->single;
    memcpy(place, prefix, prefix_size);
    memcpy(place + prefix_size, bytes, size);
    if (!batching) {
        emit(stream, place, total);
        return;
    }
    pool->batch_size += total;
    pool->pass_output += total;
}

void adtls_stream_send(struct adtls_stream *stream, const uint8_t *bytes, size_t size)
{
    send_parts(stream, bytes, 0, bytes, size);
}

void adtls_stream_send_frame(struct adtls_stream *stream, const uint8_t *message, size_t size)
{
    const uint8_t length[ADTLS_FRAME_PREFIX] = {(uint8_t)(size >> 8), (uint8_t)size};
    if (stream->ending)
        return;
    send_parts(stream, length, sizeof length, message, size);
    if (stream->pool->serving == stream)
        adtls_stream_end_record(stream);
}

void adtls_stream_end_output(struct adtls_stream *stream)
{
    flush_batch(stream);
    if (stream->wire.ssl)
        adtls_tls_end_output(stream->wire.ssl);
    flush_records(stream);
    if (adtls_stream_can_send(stream))
        adtls_wire_end_output(&stream->wire);
}

static bool may_take(const struct adtls_stream *stream, unsigned taken)
{
    return taken < ADTLS_STREAM_BUDGET && !stream->ending && adtls_stream_can_send(stream);
}

static bool has_budget(struct adtls_stream *stream, unsigned taken)
{
    size_t queued = stream->protocol->queued ? stream->protocol->queued(stream) : 0;
    return stream->pool->pass_output + queued < ADTLS_OUTPUT_BUDGET &&
           (taken % MESSAGES_A_CHECK != 0 || stream->pool->has_time(stream));
}

/* Returns the number of bytes used. */
static size_t take_messages(struct adtls_stream *stream, const uint8_t *bytes, size_t size,
                            unsigned *taken)
{
    size_t used = 0;
    while (used < size && may_take(stream, *taken)) {
        size_t message_size =
            stream->protocol->take(stream, adtls_cursor_over(bytes + used, size - used));
        if (message_size == 0)
            break;
        used += message_size;
        *taken = has_budget(stream, *taken + 1) ? *taken + 1 : ADTLS_STREAM_BUDGET;
    }
    return used;
}

static void take_held_input(struct adtls_stream *stream, unsigned *taken)
{
    struct adtls_bytes *held = &stream->input;
    if (held->size > 0)
        adtls_bytes_consume(held,
                            take_messages(stream, adtls_bytes_front(held), held->size, taken));
}

static void take_fresh_input(struct adtls_stream *stream, size_t size, unsigned *taken)
{
    const uint8_t *fresh = stream->pool->input;
    bool continues = stream->input.size > 0;
    size_t used = continues ? 0 : take_messages(stream, fresh, size, taken);
    if (!adtls_bytes_append(&stream->input, fresh + used, size - used))
        run_out_of_memory(stream);
    else if (continues)
        take_held_input(stream, taken);
}

/* Stops without the read that would only say "try again": the event loop says that for free. */
static void read_and_take(struct adtls_stream *stream)
{
    unsigned taken = 0;
    if (stream->has_more_input)
        take_held_input(stream, &taken);
    stream->has_more_input = true;
    size_t received = 0;
    for (unsigned reads = 0; may_take(stream, taken); reads++) {
        if (reads > 0 && !adtls_wire_has_pending(&stream->wire)) {
            stream->has_more_input = false;
            return;
        }
        if (reads == ADTLS_STREAM_BUDGET || received >= ADTLS_RECORD_SIZE)
            return;
        size_t size = sizeof stream->pool->input;
        enum adtls_io io = adtls_wire_read(&stream->wire, stream->pool->input, &size);
        if (io != ADTLS_IO_DONE) {
            stream->has_more_input = false;
            stream->ending = stream->input_ended = io == ADTLS_IO_ENDED;
            return;
        }
        received += size;
        take_fresh_input(stream, size, &taken);
    }
}

static enum adtls_stream_next next_step(const struct adtls_stream *stream)
{
    if (stream->unsent.size > 0)
        return ADTLS_STREAM_WAIT_WRITE;
    if (stream->failed || stream->ending)
        return ADTLS_STREAM_CLOSE;
    return stream->has_more_input ? ADTLS_STREAM_AGAIN : ADTLS_STREAM_WAIT_READ;
}

void adtls_stream_hold(struct adtls_stream *stream)
{
    stream->pool->serving = stream;
    stream->pool->pass_input = stream->pool->pass_output = 0;
    stream->pool->is_drained = false;
    write_unsent(stream);
}

enum adtls_stream_next adtls_stream_flush(struct adtls_stream *stream)
{
    flush_batch(stream);
    flush_records(stream);
    stream->pool->serving = NULL;
    return next_step(stream);
}

enum adtls_stream_next adtls_stream_serve(struct adtls_stream *stream, bool socket_is_ready)
{
    adtls_stream_hold(stream);
    /* A client that does not take its answers is not read from. That is the back-pressure. */
    if (adtls_stream_can_send(stream)) {
        if (socket_is_ready || stream->has_more_input)
            read_and_take(stream);
        if (stream->protocol->produce)
            stream->protocol->produce(stream);
    } else if (adtls_wire_has_pending(&stream->wire)) {
        stream->has_more_input = true;
    }
    return adtls_stream_flush(stream);
}

void adtls_stream_clear(struct adtls_stream *stream)
{
    forget_unsent(stream, stream->unsent.size);
    adtls_bytes_consume(&stream->input, stream->input.size);
    adtls_bytes_consume(&stream->wire.ahead, stream->wire.ahead.size);
}
