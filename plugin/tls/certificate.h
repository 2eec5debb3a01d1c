/* Loading and checking certificates. */
#pragma once

#include <openssl/x509.h>

#include "base/common.h"

struct adtls_certificate {
    X509 *leaf; /* NULL if there is no certificate */
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
};

/* Reads leaf, chain and the key, which must be the leaf's. */
bool adtls_certificate_load(struct adtls_certificate *certificate, const char *pem_path,
                            const char *key_path, struct adtls_error *error);
/* Whether `second` can stand in for `first`: the same names, and another type of key. */
bool adtls_certificate_can_stand_in(X509 *first, X509 *second, struct adtls_error *error);
/* In Unix seconds. 0 for NULL. */
uint64_t adtls_certificate_expiry(const X509 *leaf);

struct adtls_certificate adtls_certificate_share(const struct adtls_certificate *certificate);
void adtls_certificate_clear(struct adtls_certificate *certificate);
