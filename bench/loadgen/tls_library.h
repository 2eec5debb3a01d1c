/* All that differs between the TLS libraries. tls_library_openssl.c and tls_library_aws_lc.c each
 * define it, and also send libssl's costly calls through tls_shortcuts.h. */
#ifndef LOADGEN_TLS_LIBRARY_H
#define LOADGEN_TLS_LIBRARY_H

#include <openssl/ssl.h>
#include <stdbool.h>

enum {
    RECORD_IV_SIZE = 12,
    RECORD_TAG_SIZE = 16
};

/* Gives a new context the same kind of hello on either library. */
void tls_library_prepare(SSL_CTX *context);
void tls_library_accept_any_chain(SSL_CTX *context);
/* A ticket to resume with, which leaves `ticket` usable. The caller frees it. */
SSL_SESSION *tls_library_lend(SSL_SESSION *ticket);
/* OpenSSL's name for the negotiated group, or NULL. */
const char *tls_library_group(SSL *ssl);
/* The EVP_PKEY_ type of the server's signature, or EVP_PKEY_NONE. */
int tls_library_signature(const SSL *ssl);
/* The newest error in words, which stay valid, or NULL. */
const char *tls_library_reason(void);

/* A suite's HMAC and AEAD, for records that libssl does not write. Any failure exits. */
struct record_crypto;

/* NULL unless the suite has AES-GCM or ChaCha20. */
struct record_crypto *record_crypto_new(const SSL_CIPHER *suite);
void record_crypto_free(struct record_crypto *crypto);
size_t record_crypto_key_size(const struct record_crypto *crypto);
void record_crypto_set_secret(struct record_crypto *crypto, const uint8_t *secret, size_t size);
/* `out` takes a whole hash. */
void record_crypto_hmac(struct record_crypto *crypto, const uint8_t *data, size_t size,
                        uint8_t *out);
/* `out` takes `size` bytes and the tag. */
void record_crypto_seal(struct record_crypto *crypto, const uint8_t *key, const uint8_t *iv,
                        const uint8_t header[SSL3_RT_HEADER_LENGTH], const uint8_t *plain,
                        size_t size, uint8_t *out);

#endif
