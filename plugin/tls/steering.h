/* Turns a level and a ClientHello into a suite, a group and a certificate. */
#pragma once

#include "options/options.h"
#include "tls/certificate.h"
#include "tls/plan.h"
#include "tls/signing.h"

/* What was worked out when the configuration was read. */
struct adtls_steering {
    struct adtls_suite_order suites[ADTLS_LEVELS];
    struct adtls_accepted_groups groups;
    struct adtls_certificate second;
    struct adtls_key_needs first_needs, second_needs;
    bool second_is_cheaper;
};

bool adtls_server_allows_tls13(SSL *ssl);
/* TLS 1.3 is allowed, yet the probe for groups failed, as it does with a Brainpool key. */
bool adtls_unfit_for_tls13(const struct adtls_steering *steering, SSL *ssl);
bool adtls_will_speak_tls13(const struct adtls_hello *hello, SSL *ssl);
struct adtls_plan adtls_plan_handshake(const struct adtls_steering *steering,
                                       const struct adtls_options *options,
                                       struct adtls_verdict verdict,
                                       const struct adtls_address *client,
                                       const struct adtls_hello *hello, SSL *ssl);
/* Narrows suite and group. A failure leaves the library's own choice. */
bool adtls_plan_apply(const struct adtls_plan *plan, SSL *ssl);
