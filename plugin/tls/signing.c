#include "tls/signing.h"

#include <string.h>

#include "base/common.h"
#include "tls/library.h"

struct adtls_key_needs adtls_key_needs_of(EVP_PKEY *key)
{
    static const struct {
        const char *type;
        int curve;
        struct adtls_key_needs needs;
    } known[] = {
        {"RSA", NID_undef, {0x0804, 0x0401, 0, NID_auth_rsa}},
        {"EC", NID_X9_62_prime256v1, {0x0403, 0x0403, 0x0017, NID_auth_ecdsa}},
        {"EC", NID_secp384r1, {0x0503, 0x0503, 0x0018, NID_auth_ecdsa}},
        {"EC", NID_secp521r1, {0x0603, 0x0603, 0x0019, NID_auth_ecdsa}},
        {"ED25519", NID_undef, {0x0807, 0x0807, 0, NID_auth_ecdsa}},
        {"ED448", NID_undef, {0x0808, 0x0808, 0, NID_auth_ecdsa}},
    };
    const char *type = adtls_library_key_type(key);
    for (size_t i = 0; type && i < ADTLS_LENGTH(known); i++)
        if (strcmp(type, known[i].type) == 0 && adtls_library_key_curve(key) == known[i].curve)
            return known[i].needs;
    return (struct adtls_key_needs){0};
}

bool adtls_suite_is_shared(const SSL_CIPHER *suite, const struct adtls_hello *hello, const SSL *ssl)
{
    return adtls_lists(hello->suites, SSL_CIPHER_get_protocol_id(suite)) &&
           adtls_library_allows_suite(ssl, suite);
}

static bool shares_a_suite(int authentication, bool only_ecdhe, const struct adtls_hello *hello,
                           const SSL *ssl)
{
    const STACK_OF(SSL_CIPHER) *allowed = SSL_get_ciphers(ssl);
    for (int i = 0; i < (int)sk_SSL_CIPHER_num(allowed); i++) {
        const SSL_CIPHER *suite = sk_SSL_CIPHER_value(allowed, i);
        if (SSL_CIPHER_get_auth_nid(suite) == authentication &&
            (!only_ecdhe || SSL_CIPHER_get_kx_nid(suite) == NID_kx_ecdhe) &&
            adtls_suite_is_shared(suite, hello, ssl))
            return true;
    }
    return false;
}

bool adtls_client_surely_takes(const struct adtls_key_needs *needs, const struct adtls_hello *hello,
                               bool tls13, const SSL *ssl)
{
    if (!needs->tls13_scheme || hello->limits_certificates)
        return false;
    if (tls13)
        return adtls_lists(hello->signature_schemes, needs->tls13_scheme);
    return adtls_lists(hello->signature_schemes, needs->tls12_scheme) &&
           (!needs->tls12_curve || adtls_lists(hello->groups, needs->tls12_curve)) &&
           shares_a_suite(needs->tls12_authentication, true, hello, ssl);
}

bool adtls_tls12_client_may_take(const struct adtls_key_needs *needs,
                                 const struct adtls_hello *hello, const SSL *ssl)
{
    return !needs->tls12_authentication ||
           shares_a_suite(needs->tls12_authentication, false, hello, ssl);
}
