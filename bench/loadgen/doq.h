/* DNS over QUIC (RFC 9250), in memory. doq_aws_lc.c has it, and doq_openssl.c refuses it. */
#ifndef LOADGEN_DOQ_H
#define LOADGEN_DOQ_H

#include "exchange.h"
#include "tokens.h"

#include <openssl/ssl.h>

enum {
    MAX_DOQ_DATAGRAM = 1452 /* that it writes */
};

struct doq;

/* Turns a context for TLS into one for QUIC. Exits if this build cannot. */
void doq_prepare(SSL_CTX *context, const struct population_settings *settings);

/* `ssl` and `tokens` stay the caller's, and must outlive it. */
struct doq *doq_open(struct pipeline *pipeline, SSL *ssl, struct tokens *tokens,
                     const union address *source);
void doq_close(struct doq *doq);

/* These three give NULL, or the cause of the connection's end. */
const char *doq_read(struct doq *doq, const uint8_t *datagram, size_t size);
const char *doq_on_timeout(struct doq *doq);
/* Writes the next datagram, with the queries that may go now. `*size` is 0 when none is due. */
const char *doq_write(struct doq *doq, uint8_t *datagram, size_t *size);
/* Writes CONNECTION_CLOSE, unless the connection is over for the server too. Gives the size. */
size_t doq_write_goodbye(struct doq *doq, uint8_t *datagram);

bool doq_is_ready(const struct doq *doq);
/* When doq_on_timeout is due, or NEVER. */
int64_t doq_timeout(const struct doq *doq);

#endif
