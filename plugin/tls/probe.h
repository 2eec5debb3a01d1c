#pragma once

#include <openssl/ssl.h>

#include "tls/groups.h"

/*
 * Learns which groups a server context accepts, which OpenSSL 3.0 cannot tell. The hellos hold no
 * key share, so the server names its favourite in a HelloRetryRequest and does no public-key work.
 */
struct adtls_accepted_groups adtls_probe_groups(SSL_CTX *context);

/* Bit (1 << suite) for each of the ladder's suites that the context may agree on. */
unsigned adtls_probe_suites(SSL_CTX *context);
/* Frees a context that was made only to be probed. */
void adtls_probe_discard(SSL_CTX *context);
