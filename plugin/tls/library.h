/* All that differs between TLS libraries. The build gets it from openssl.c or from aws_lc.c. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

#include "tls/types.h"

struct adtls_accepted_groups;
struct adtls_handshake_step;
struct adtls_tls_service;

/* Such as "RSA", "EC" or "ED25519". May be NULL. */
const char *adtls_library_key_type(const EVP_PKEY *key);
/* NID_undef unless the type is "EC". */
int adtls_library_key_curve(const EVP_PKEY *key);

/* For a suite on the server's list, which still holds those that a security level forbids. */
bool adtls_library_allows_suite(const SSL *ssl, const SSL_CIPHER *suite);
/* What it would choose, if the two sides put these first among the shared suites. 0 if in doubt. */
uint16_t adtls_library_own_suite(const SSL *ssl, uint16_t servers_first, uint16_t clients_first);

/* Those that we take beyond what the context does. */
void adtls_library_add_groups(struct adtls_accepted_groups *accepted);

void adtls_library_install(SSL_CTX *context, const struct adtls_tls_service *service);
void adtls_library_make_lean(SSL *ssl);
void adtls_library_refuse_early_data(SSL *ssl);
size_t adtls_library_bytes_for_quic(bool is_finished);

/* Beside the results of SSL_get_error. */
enum {
    ADTLS_SUSPENDED_AT_SIGNATURE = -2,
    ADTLS_SUSPENDED_AT_HELLO = -3,
};

/* Returns one of those, or what SSL_get_error does. */
int adtls_library_advance(SSL *ssl, const struct adtls_handshake_step *step);
/* Also true while a later message, such as a key update, is half read. */
bool adtls_library_has_finished(const SSL *ssl);
/* The key exchange's group, by its number in TLS. 0 if it has none, or one that we do not know. */
uint16_t adtls_library_group(SSL *ssl);
