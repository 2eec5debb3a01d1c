#include "tls/signing.h"

#include "base/common.h"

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
    char name[64];
    int curve = EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_group_name(key, name, sizeof name, NULL)
                    ? OBJ_txt2nid(name)
                    : NID_undef;
    for (size_t i = 0; i < ADTLS_LENGTH(known); i++)
        if (EVP_PKEY_is_a(key, known[i].type) && curve == known[i].curve)
            return known[i].needs;
    return (struct adtls_key_needs){0};
}

static bool both_sides_sign(const struct adtls_key_needs *needs, SSL *ssl)
{
    uint16_t scheme =
        SSL_version(ssl) == TLS1_3_VERSION ? needs->tls13_scheme : needs->tls12_scheme;
    unsigned char low, high;
    for (int i = 0; SSL_get_shared_sigalgs(ssl, i, NULL, NULL, NULL, &low, &high) > 0; i++)
        if ((high << 8 | low) == scheme)
            return true;
    return false;
}

bool adtls_can_serve_alone(const struct adtls_certificate *certificate,
                           const struct adtls_key_needs *needs, SSL *ssl)
{
    if (!both_sides_sign(needs, ssl))
        return false;
    if (SSL_version(ssl) == TLS1_3_VERSION)
        return true;
    /* TLS 1.2 also needs a group for ECDHE, and a client that takes the key's point format. */
    return SSL_get_shared_group(ssl, -1) > 0 &&
           SSL_check_chain(ssl, certificate->leaf, certificate->key, certificate->chain) &
               CERT_PKEY_EE_PARAM;
}

bool adtls_first_key_is_usable(SSL *ssl)
{
    const int needed = CERT_PKEY_SIGN | CERT_PKEY_EE_PARAM;
    int found = SSL_check_chain(ssl, SSL_get_certificate(ssl), SSL_get_privatekey(ssl), NULL);
    return (found & needed) == needed;
}

bool adtls_suite_is_shared(const SSL_CIPHER *suite, const struct adtls_hello *hello, const SSL *ssl)
{
    return adtls_lists(hello->suites, SSL_CIPHER_get_protocol_id(suite)) &&
           SSL_get_security_callback(ssl)(ssl, NULL, SSL_SECOP_CIPHER_SHARED,
                                          SSL_CIPHER_get_bits(suite, NULL), 0, (void *)suite,
                                          SSL_get0_security_ex_data(ssl));
}

static bool shares_a_suite(int authentication, bool only_ecdhe, const struct adtls_hello *hello,
                           const SSL *ssl)
{
    const STACK_OF(SSL_CIPHER) *allowed = SSL_get_ciphers(ssl);
    for (int i = 0; i < sk_SSL_CIPHER_num(allowed); i++) {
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
