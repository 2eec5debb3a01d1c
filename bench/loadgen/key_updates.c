#include "key_updates.h"

#include "tls_library.h"

#include <stdlib.h>
#include <string.h>

#define SECRET_LINE "CLIENT_TRAFFIC_SECRET_0 "
#define LABEL_PREFIX "tls13 "

enum {
    BATCH = 2000
};

/* A KeyUpdate that asks for none in return, and then its content type. */
static const uint8_t plaintext[] = {SSL3_MT_KEY_UPDATE, 0, 0, 1, 0, SSL3_RT_HANDSHAKE};
static const uint8_t header[] = {SSL3_RT_APPLICATION_DATA, 3, 3, 0,
                                 sizeof plaintext + RECORD_TAG_SIZE};

static void keep_secret(const SSL *ssl, const char *line)
{
    struct key_updates *updates = SSL_get_app_data(ssl);
    if (!updates || strncmp(line, SECRET_LINE, strlen(SECRET_LINE)) != 0)
        return;
    const char *hex = strrchr(line, ' ') + 1;
    size_t size = 0;
    for (; hex[0] && hex[1] && size < sizeof updates->secret; hex += 2)
        updates->secret[size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
    updates->secret_size = size;
}

void key_updates_enable(SSL_CTX *context)
{
    SSL_CTX_set_keylog_callback(context, keep_secret);
}

void key_updates_attach(struct key_updates *updates, SSL *ssl, size_t count)
{
    *updates = (struct key_updates){.left = count};
    SSL_set_app_data(ssl, updates);
}

/* HKDF-Expand-Label (RFC 8446, 7.1) for at most one hash's length. `out` takes a whole hash. */
static void expand(struct record_crypto *crypto, const char *label, size_t size, uint8_t *out)
{
    uint8_t info[32];
    uint8_t *at = write_u16(info, size);
    *at++ = (uint8_t)(strlen(LABEL_PREFIX) + strlen(label));
    at = (uint8_t *)stpcpy(stpcpy((char *)at, LABEL_PREFIX), label);
    *at++ = 0; /* no context */
    *at++ = 1; /* the first block */
    record_crypto_hmac(crypto, info, (size_t)(at - info), out);
}

/* Each record is the first under its key, so its nonce is the IV. */
static void write_one(struct key_updates *updates, struct record_crypto *crypto, struct buffer *out)
{
    uint8_t key[EVP_MAX_MD_SIZE], iv[EVP_MAX_MD_SIZE], sealed[sizeof plaintext + RECORD_TAG_SIZE];
    record_crypto_set_secret(crypto, updates->secret, updates->secret_size);
    expand(crypto, "key", record_crypto_key_size(crypto), key);
    expand(crypto, "iv", RECORD_IV_SIZE, iv);
    expand(crypto, "traffic upd", updates->secret_size, updates->secret);
    record_crypto_seal(crypto, key, iv, header, plaintext, sizeof plaintext, sealed);
    buffer_append(out, header, sizeof header);
    buffer_append(out, sealed, sizeof sealed);
}

bool key_updates_write(struct key_updates *updates, const SSL *ssl, struct buffer *out)
{
    struct record_crypto *crypto = record_crypto_new(SSL_get_current_cipher(ssl));
    if (!crypto)
        return false;
    for (int count = 0; count < BATCH && updates->left > 0; count++, updates->left--)
        write_one(updates, crypto, out);
    record_crypto_free(crypto);
    return true;
}
