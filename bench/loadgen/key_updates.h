/* TLS 1.3 key updates, the cheapest records to send that cost a server work and carry no query.
 * libssl spends as much on one as the server does, and so could not keep a server busy. */
#ifndef LOADGEN_KEY_UPDATES_H
#define LOADGEN_KEY_UPDATES_H

#include "base.h"

#include <openssl/ssl.h>

struct key_updates {
    uint8_t secret[EVP_MAX_MD_SIZE]; /* the client's current traffic secret */
    size_t secret_size;
    size_t left;
};

/* Lets the context's sessions be used below. */
void key_updates_enable(SSL_CTX *context);
/* Call it before the handshake. `updates` must outlive the session. */
void key_updates_attach(struct key_updates *updates, SSL *ssl, size_t count);
/* Appends a batch of those that are left. The session must have sent nothing since its handshake,
 * and can send nothing else afterwards. Says no to a suite that is not AES-GCM or ChaCha20. */
bool key_updates_write(struct key_updates *updates, const SSL *ssl, struct buffer *out);

#endif
