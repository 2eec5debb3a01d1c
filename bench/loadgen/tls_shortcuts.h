/* Makes a client's handshake cheaper than the server's, without changing the server's work. */
#ifndef LOADGEN_TLS_SHORTCUTS_H
#define LOADGEN_TLS_SHORTCUTS_H

#include <openssl/x509.h>
#include <stdbool.h>

/* From now on every signature is checked and every key share is new, in all populations. */
void tls_shortcuts_keep_secure(void);
/* From now on no key exchange can be solved by just listening, in any population. */
void tls_shortcuts_keep_secret(void);
bool tls_shortcuts_need_no_secret(void);
/* Whether every hello may have the same share. The server still makes a new one each time. */
bool tls_shortcuts_reuse_share(void);

/* A new reference to the certificate that these bytes were parsed into, or NULL. */
X509 *tls_shortcuts_recall(const uint8_t *der, size_t size);
void tls_shortcuts_remember(const uint8_t *der, size_t size, X509 *certificate);

/* Checks a sample of the server's signatures, and all of them once one was bad. */
int tls_shortcuts_verify(__typeof__(EVP_DigestVerify) *verify, EVP_MD_CTX *context,
                         const uint8_t *signature, size_t signature_size, const uint8_t *data,
                         size_t size);

#endif
