/*
 * Serves one connection in batches: read what has come, hand it to the protocol, and write all the
 * answers at once. The buffers belong to the worker. A connection holds memory only for half a
 * message, for input beyond its budget, or for answers that its client has not taken yet.
 */
#pragma once

#include <sys/queue.h>

#include "stream/bytes.h"
#include "stream/frame.h"
#include "stream/wire.h"

#define ADTLS_RECORD_SIZE 16384
#define ADTLS_LONGEST_SEND (ADTLS_FRAME_PREFIX + ADTLS_LONGEST_MESSAGE)
/* Messages, and also reads, that one connection gets in one pass of the event loop. */
#define ADTLS_STREAM_BUDGET 64
/* After this much output in a pass, no more messages are taken. */
#define ADTLS_OUTPUT_BUDGET 32768

struct adtls_stream;

/* None of these may free the stream. adtls_stream_end asks for that. */
struct adtls_protocol {
    /* Handles the first message, and returns its size: 0 if more input is needed. */
    size_t (*take)(struct adtls_stream *stream, struct adtls_cursor input);
    /* May be NULL. How many bytes the protocol has queued itself. */
    size_t (*queued)(struct adtls_stream *stream);
    /* May be NULL. Sends what the protocol has queued itself, while adtls_stream_can_send. */
    void (*produce)(struct adtls_stream *stream);
};

struct adtls_stream_pool {
    /* The limit on unsent bytes, which all workers share. */
    bool (*reserve)(size_t size);
    void (*release)(size_t size);
    /* Asks for a call of adtls_stream_serve, once the stack has unwound. */
    void (*wake)(struct adtls_stream *stream);
    /* Whether the stream that is being served has time left in this pass. */
    bool (*has_time)(struct adtls_stream *stream);

    struct adtls_stream *serving;
    TAILQ_HEAD(, adtls_stream) stuck; /* with unsent bytes, the longest stuck first */
    size_t unsent_size, unsent_limit; /* this worker's part of that limit; 0 for all of it */
    size_t pass_input, pass_output;   /* in bytes, of the stream that is being served */
    bool is_drained; /* its last read came back short, so another would only say "try again" */
    size_t batch_size, records_size;
    uint8_t batch[ADTLS_LONGEST_SEND];
    uint8_t records[2 * ADTLS_RECORD_SIZE]; /* batches as TLS has sealed them */
    uint8_t single[ADTLS_LONGEST_SEND];     /* for an answer to another than the one being served */
    uint8_t input[ADTLS_RECORD_SIZE];
};

struct adtls_stream {
    struct adtls_wire wire;
    const struct adtls_protocol *protocol;
    struct adtls_stream_pool *pool;
    struct adtls_bytes input, unsent;
    TAILQ_ENTRY(adtls_stream) stuck_link;
    size_t received;     /* from the socket, since the caller last reset this */
    bool has_more_input; /* reading stopped early, and the socket may not tell */
    bool input_ended;    /* by the client, or by an error */
    bool ending;         /* nothing more is taken or sent; close once `unsent` is out */
    bool closing;        /* what the socket does not take at once is lost */
    bool failed;
    bool out_of_memory;
    bool crowded_out; /* failed for want of room for its unsent bytes */
};

enum adtls_stream_next {
    ADTLS_STREAM_WAIT_READ,
    ADTLS_STREAM_WAIT_WRITE,
    ADTLS_STREAM_AGAIN, /* in the next pass, whatever the socket says */
    ADTLS_STREAM_CLOSE,
};

/* False if out of memory. */
bool adtls_stream_start(struct adtls_stream *stream);
/* For a step of the handshake: its records are gathered until a flush, or the end of a serve. */
void adtls_stream_hold(struct adtls_stream *stream);
enum adtls_stream_next adtls_stream_flush(struct adtls_stream *stream);
enum adtls_stream_next adtls_stream_serve(struct adtls_stream *stream, bool socket_is_ready);

/*
 * Both join the batch while the stream is being served, and write at once otherwise. A frame gets a
 * record of its own, as some clients read one message each time that their socket is readable.
 */
void adtls_stream_send(struct adtls_stream *stream, const uint8_t *bytes, size_t size);
void adtls_stream_send_frame(struct adtls_stream *stream, const uint8_t *message, size_t size);

/* Only while the stream is being served. What follows starts a new record, in the same write. */
void adtls_stream_end_record(struct adtls_stream *stream);

/* Only while the stream is being served. The answers so far still go out. */
static inline void adtls_stream_end(struct adtls_stream *stream)
{
    stream->ending = true;
}

/* Only while the stream is being served. The client sees the end, and its input is still read. */
void adtls_stream_end_output(struct adtls_stream *stream);

/* Before the last words on a stream that is about to be closed. False if none can be sent. */
bool adtls_stream_begin_closing(struct adtls_stream *stream);

static inline bool adtls_stream_can_send(const struct adtls_stream *stream)
{
    return !stream->failed && stream->unsent.size == 0;
}

void adtls_stream_clear(struct adtls_stream *stream);
