/* Whether a client can take a certificate, from its hello. */
#pragma once

#include <openssl/ssl.h>

#include "tls/certificate.h"
#include "tls/hello.h"

/* What a hello must list for one key. All zero for a type of key that we do not know. */
struct adtls_key_needs {
    uint16_t tls13_scheme, tls12_scheme;
    uint16_t tls12_curve;
    int tls12_authentication; /* a suite's, as a NID */
};

struct adtls_key_needs adtls_key_needs_of(EVP_PKEY *key);
/* False also when in doubt: the choice is then left until more is known. */
bool adtls_client_surely_takes(const struct adtls_key_needs *needs, const struct adtls_hello *hello,
                               bool tls13, const SSL *ssl);
/* True also when in doubt. */
bool adtls_tls12_client_may_take(const struct adtls_key_needs *needs,
                                 const struct adtls_hello *hello, const SSL *ssl);
/* For a suite on the server's list. */
bool adtls_suite_is_shared(const SSL_CIPHER *suite, const struct adtls_hello *hello,
                           const SSL *ssl);
