#include "stream/stream.h"

#include <string.h>

static void forget_unsent(struct adtls_stream *stream, size_t size)
{
    struct adtls_stream_pool *pool = stream->pool;
    if (size == 0)
        return;
    adtls_bytes_consume(&stream->unsent, size);
    pool->release(size);
    TAILQ_REMOVE(&pool->backlogged, stream, backlog_link);
    if (stream->unsent.size > 0)
        TAILQ_INSERT_TAIL(&pool->backlogged, stream, backlog_link);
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

/* Returns how much went out before the socket was full. */
static size_t write_some(struct adtls_stream *stream, const uint8_t *bytes, size_t size)
{
    size_t written = 0;
    while (written < size) {
        size_t moved = size - written;
        stream->write_needs = adtls_wire_write(&stream->wire, bytes + written, &moved);
        if (stream->write_needs != ADTLS_IO_DONE)
            break;
        written += moved;
    }
    return written;
}

static bool write_failed(const struct adtls_stream *stream)
{
    return stream->write_needs == ADTLS_IO_ENDED || stream->write_needs == ADTLS_IO_FAILED;
}

/* When there is no room, those who have read nothing for longest give theirs up. */
static void keep_unsent(struct adtls_stream *stream, const uint8_t *bytes, size_t size)
{
    struct adtls_stream_pool *pool = stream->pool;
    while (!pool->reserve(size)) {
        struct adtls_stream *stuck = TAILQ_FIRST(&pool->backlogged);
        if (!stuck)
            stuck = stream;
        stuck->crowded_out = true;
        fail(stuck);
        if (stuck == stream)
            return;
    }
    bool is_first = stream->unsent.size == 0;
    if (!adtls_bytes_append(&stream->unsent, bytes, size)) {
        pool->release(size);
        fail(stream);
    } else if (is_first) {
        TAILQ_INSERT_TAIL(&pool->backlogged, stream, backlog_link);
        wake(stream);
    }
}

static void write_or_keep(struct adtls_stream *stream, const uint8_t *bytes, size_t size)
{
    if (stream->failed || size == 0)
        return;
    size_t written = stream->unsent.size == 0 ? write_some(stream, bytes, size) : 0;
    if (write_failed(stream))
        fail(stream);
    else if (written < size)
        keep_unsent(stream, bytes + written, size - written);
}

static void flush_batch(struct adtls_stream *stream)
{
    write_or_keep(stream, stream->pool->batch, stream->pool->batch_size);
    stream->pool->batch_size = 0;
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
    if (batching) {
        pool->batch_size += total;
        return;
    }
    write_or_keep(stream, place, total);
    /* A write can make OpenSSL read, to finish a key update. */
    if (adtls_wire_has_pending(&stream->wire)) {
        stream->has_more_input = true;
        wake(stream);
    }
}

void adtls_stream_send(struct adtls_stream *stream, const uint8_t *bytes, size_t size)
{
    send_parts(stream, bytes, 0, bytes, size);
}

void adtls_stream_send_frame(struct adtls_stream *stream, const uint8_t *message, size_t size)
{
    const uint8_t length[ADTLS_FRAME_PREFIX] = {(uint8_t)(size >> 8), (uint8_t)size};
    if (!stream->ending)
        send_parts(stream, length, sizeof length, message, size);
}

static bool may_take(const struct adtls_stream *stream, unsigned taken)
{
    return taken < ADTLS_STREAM_BUDGET && !stream->ending && adtls_stream_can_send(stream);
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
        ++*taken;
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
        fail(stream);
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
        stream->read_needs = adtls_wire_read(&stream->wire, stream->pool->input, &size);
        if (stream->read_needs != ADTLS_IO_DONE) {
            stream->has_more_input = false;
            stream->ending =
                stream->read_needs == ADTLS_IO_ENDED || stream->read_needs == ADTLS_IO_FAILED;
            return;
        }
        received += size;
        take_fresh_input(stream, size, &taken);
    }
}

static void write_unsent(struct adtls_stream *stream)
{
    struct adtls_bytes *unsent = &stream->unsent;
    forget_unsent(stream, write_some(stream, adtls_bytes_front(unsent), unsent->size));
    if (write_failed(stream))
        fail(stream);
}

static enum adtls_stream_next next_step(const struct adtls_stream *stream)
{
    if (stream->unsent.size > 0)
        return stream->write_needs == ADTLS_IO_NEEDS_READ ? ADTLS_STREAM_WAIT_READ
                                                          : ADTLS_STREAM_WAIT_WRITE;
    if (stream->failed || stream->ending)
        return ADTLS_STREAM_CLOSE;
    if (stream->has_more_input)
        return ADTLS_STREAM_AGAIN;
    return stream->read_needs == ADTLS_IO_NEEDS_WRITE ? ADTLS_STREAM_WAIT_WRITE
                                                      : ADTLS_STREAM_WAIT_READ;
}

enum adtls_stream_next adtls_stream_serve(struct adtls_stream *stream, bool socket_is_ready)
{
    stream->pool->serving = stream;
    if (stream->unsent.size > 0)
        write_unsent(stream);
    /* A client that does not take its answers is not read from. That is the back-pressure. */
    if (adtls_stream_can_send(stream)) {
        if (socket_is_ready || stream->has_more_input)
            read_and_take(stream);
        if (stream->protocol->produce)
            stream->protocol->produce(stream);
        flush_batch(stream);
    }
    stream->pool->serving = NULL;
    return next_step(stream);
}

void adtls_stream_clear(struct adtls_stream *stream)
{
    forget_unsent(stream, stream->unsent.size);
    adtls_bytes_consume(&stream->input, stream->input.size);
}
