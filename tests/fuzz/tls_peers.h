/* Real OpenSSL peers, with randomness that repeats, so that a failing input fails again. */
#pragma once

#include <openssl/ssl.h>

#include "fuzz.h"
#include "tls/certificate.h"

/* Call before any other use of OpenSSL, and at the start of each input. */
void fuzz_restart_randomness(void);

/* `type` is "RSA" or "EC". */
struct adtls_certificate fuzz_certificate(const char *type);
SSL_CTX *fuzz_server_context(const struct adtls_certificate *certificate);
/* With a memory BIO in each direction. */
SSL *fuzz_in_memory(SSL_CTX *context);

/* Adds the hellos of many kinds of client, each behind `settings_size` bytes of settings. */
void fuzz_add_hello_seeds(size_t settings_size);
