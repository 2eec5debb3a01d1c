/* TLS in memory: the caller moves the bytes, so that a batch takes one system call each way. */
#ifndef LOADGEN_TLS_H
#define LOADGEN_TLS_H

#include "stats.h"

#include <openssl/ssl.h>

enum {
    MAX_TICKETS = 1024
};

struct tls_client {
    const struct population_settings *settings;
    SSL_CTX *context;
    BIO_METHOD *method;
    const uint8_t *input; /* received, and not yet taken by the library */
    size_t input_size;
    struct buffer *output;
    SSL_SESSION *tickets[MAX_TICKETS]; /* a ring that drops the oldest */
    size_t newest_ticket, ticket_count;
};

enum tls_status {
    TLS_DONE,
    TLS_NEEDS_INPUT,
    TLS_ENDED
};

/* All of the client's sessions append their records to `output`. Exits on a bad setting. */
void tls_client_init(struct tls_client *client, const struct population_settings *settings,
                     struct buffer *output);
void tls_client_release(struct tls_client *client);

/* With `own_ticket` the session neither takes from the ring nor adds to it. */
SSL *tls_open(struct tls_client *client, SSL_SESSION **own_ticket);
/* Says goodbye with close_notify if `notify` is set. */
void tls_close(SSL *ssl, bool notify);

/* The next calls, all for one session, consume these bytes. */
void tls_give_input(struct tls_client *client, const uint8_t *data, size_t size);
/* On TLS_ENDED these two set `cause`. */
enum tls_status tls_handshake(SSL *ssl, const char **cause);
enum tls_status tls_read_all(SSL *ssl, struct buffer *plain, const char **cause);
bool tls_write(SSL *ssl, const uint8_t *data, size_t size);

bool tls_speaks_http2(const SSL *ssl);
void tls_tally(SSL *ssl, struct stats *stats);

#endif
