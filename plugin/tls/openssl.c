/* tls/library.h on OpenSSL 3. */
#include "tls/library.h"

#ifndef OPENSSL_IS_AWSLC

#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <string.h>

#include "tls/handshake.h"
#include "tls/steering.h"
#include "tls/tickets.h"

const char adtls_library_name[] = "OpenSSL";

const char *adtls_library_version(void)
{
    return OpenSSL_version(OPENSSL_VERSION_STRING);
}

const char *adtls_library_key_type(const EVP_PKEY *key)
{
    return EVP_PKEY_get0_type_name(key);
}

int adtls_library_key_curve(const EVP_PKEY *key)
{
    char name[64];
    return EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_group_name(key, name, sizeof name, NULL)
               ? OBJ_txt2nid(name)
               : NID_undef;
}

bool adtls_library_allows_suite(const SSL *ssl, const SSL_CIPHER *suite)
{
    return SSL_get_security_callback(ssl)(ssl, NULL, SSL_SECOP_CIPHER_SHARED,
                                          SSL_CIPHER_get_bits(suite, NULL), 0, (void *)suite,
                                          SSL_get0_security_ex_data(ssl));
}

uint16_t adtls_library_own_suite(const SSL *ssl, uint16_t servers_first, uint16_t clients_first)
{
    (void)clients_first;
    /* With this option the choice also depends on the client's order. */
    return SSL_get_options(ssl) & SSL_OP_PRIORITIZE_CHACHA ? 0 : servers_first;
}

/* The system's policy is only ever narrowed. */
void adtls_library_add_groups(struct adtls_accepted_groups *accepted)
{
    (void)accepted;
}

static struct adtls_hello read_hello(SSL *ssl)
{
    static const enum adtls_extension wanted[] = {
        ADTLS_EXTENSION_SERVER_NAME,       ADTLS_EXTENSION_GROUPS,
        ADTLS_EXTENSION_SIGNATURE_SCHEMES, ADTLS_EXTENSION_PRE_SHARED_KEY,
        ADTLS_EXTENSION_VERSIONS,          ADTLS_EXTENSION_CERTIFICATE_SCHEMES,
        ADTLS_EXTENSION_KEY_SHARE,
    };
    struct adtls_hello hello = {0};
    const unsigned char *bytes = NULL;
    size_t size = SSL_client_hello_get0_ciphers(ssl, &bytes);
    hello.suites = adtls_cursor_over(bytes, size);
    for (size_t i = 0; i < ADTLS_LENGTH(wanted); i++)
        if (SSL_client_hello_get0_ext(ssl, wanted[i], &bytes, &size))
            adtls_hello_read_extension(&hello, wanted[i], adtls_cursor_over(bytes, size));
    return hello;
}

/* OpenSSL turns to TLS 1.2 for a key unfit for 1.3, but only if no callback could bring another. */
static void allow_tls12_fallback(SSL *ssl)
{
    SSL_set_cert_cb(ssl, NULL, NULL);
}

static int on_client_hello(SSL *ssl, int *alert, void *unused)
{
    (void)unused;
    struct adtls_handshake_step *step = adtls_handshake_step_of(ssl);
    if (!step || !step->options->enable) {
        allow_tls12_fallback(ssl);
        return SSL_CLIENT_HELLO_SUCCESS;
    }
    if (!step->may_read_hello)
        return SSL_CLIENT_HELLO_RETRY;
    /* After a HelloRetryRequest the choices must stand, whatever the level has become. */
    if (step->handshake->is_planned)
        return SSL_CLIENT_HELLO_SUCCESS;
    struct adtls_hello hello = read_hello(ssl);
    if (!adtls_handshake_steer(step, &hello, ssl)) {
        *alert = SSL_AD_HANDSHAKE_FAILURE;
        return SSL_CLIENT_HELLO_ERROR;
    }
    if (adtls_unfit_for_tls13(adtls_tls_service_steering(step->service), ssl) &&
        step->handshake->certificates == ADTLS_FIRST_ONLY)
        allow_tls12_fallback(ssl);
    return SSL_CLIENT_HELLO_SUCCESS;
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

/* By now OpenSSL has matched the hello with the system's policy. */
static bool can_serve_alone(const struct adtls_certificate *certificate,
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

static bool first_key_is_usable(SSL *ssl)
{
    const int needed = CERT_PKEY_SIGN | CERT_PKEY_EE_PARAM;
    int found = SSL_check_chain(ssl, SSL_get_certificate(ssl), SSL_get_privatekey(ssl), NULL);
    return (found & needed) == needed;
}

static bool offer_certificates(const struct adtls_steering *steering,
                               enum adtls_certificates certificates, SSL *ssl)
{
    const struct adtls_certificate *second = &steering->second;
    /* A reload between the hello and now may have taken the second one away. */
    if (certificates == ADTLS_FIRST_ONLY || !second->leaf)
        return true;
    if (certificates == ADTLS_FIRST_IF_USABLE && first_key_is_usable(ssl))
        return true;
    if (certificates == ADTLS_SECOND_ONLY && can_serve_alone(second, &steering->second_needs, ssl))
        SSL_certs_clear(ssl);
    return SSL_use_cert_and_key(ssl, second->leaf, second->key, second->chain, 1) == 1;
}

/* Runs for full handshakes only, just before the public-key work. */
static int on_certificate(SSL *ssl, void *unused)
{
    (void)unused;
    const struct adtls_handshake_step *step = adtls_handshake_step_of(ssl);
    if (!step)
        return 1;
    if (!step->may_sign)
        return -1;
    return offer_certificates(adtls_tls_service_steering(step->service),
                              step->handshake->certificates, ssl);
}

/* Fetched once, as a look-up by name takes locks. */
static EVP_CIPHER *ticket_cipher;

static void fetch_ticket_cipher(void)
{
    ticket_cipher = EVP_CIPHER_fetch(NULL, "AES-256-CBC", NULL);
}

/* With the algorithms of Unbound's own callback, so that each opens the other's tickets. */
static bool set_ticket_key(const SSL *ssl, const struct adtls_ticket_key *key, unsigned char *name,
                           unsigned char *iv, EVP_CIPHER_CTX *cipher, EVP_MAC_CTX *mac, int sealing)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_ticket_cipher);
    if (!ticket_cipher)
        return false;
    if (sealing) {
        memcpy(name, key->name, sizeof key->name);
        if (RAND_bytes(iv, EVP_CIPHER_get_iv_length(ticket_cipher)) != 1)
            return false;
        adtls_handshake_mark_ticket(ssl, iv);
    }
    char digest[] = "SHA256";
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_octet_string(OSSL_MAC_PARAM_KEY, (void *)key->hmac, sizeof key->hmac),
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
        OSSL_PARAM_construct_end(),
    };
    return EVP_MAC_CTX_set_params(mac, parameters) &&
           EVP_CipherInit_ex(cipher, ticket_cipher, NULL, key->aes, iv, sealing);
}

static int on_ticket(SSL *ssl, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                     EVP_MAC_CTX *mac, int sealing)
{
    enum {
        FAILED = -1,
        NO_KEY = 0,
        DONE = 1,
        DONE_AND_RENEW = 2
    };
    struct adtls_ticket_use use = adtls_handshake_ticket_key(ssl, sealing ? NULL : name);
    int result = !use.key                                                        ? NO_KEY
                 : !set_ticket_key(ssl, use.key, name, iv, cipher, mac, sealing) ? FAILED
                 : !sealing && use.renew                                         ? DONE_AND_RENEW
                                                                                 : DONE;
    adtls_tls_service_release(use.owner);
    return result;
}

void adtls_library_install(SSL_CTX *context, const struct adtls_tls_service *service)
{
    SSL_CTX_set_client_hello_cb(context, on_client_hello, NULL);
    SSL_CTX_set_cert_cb(context, on_certificate, NULL);
    if (adtls_tls_service_tickets(service)->count > 0)
        SSL_CTX_set_tlsext_ticket_key_evp_cb(context, on_ticket);
}

void adtls_library_make_lean(SSL *ssl)
{
    SSL_set_num_tickets(ssl, 1);
}

void adtls_library_refuse_early_data(SSL *ssl)
{
    SSL_set_max_early_data(ssl, 0);
}

size_t adtls_library_bytes_for_quic(bool is_finished)
{
    return is_finished ? 24000 : 48000;
}

int adtls_library_advance(SSL *ssl, const struct adtls_handshake_step *step)
{
    (void)step;
    int error = SSL_get_error(ssl, SSL_do_handshake(ssl));
    return error == SSL_ERROR_WANT_CLIENT_HELLO_CB ? ADTLS_SUSPENDED_AT_HELLO
           : error == SSL_ERROR_WANT_X509_LOOKUP   ? ADTLS_SUSPENDED_AT_SIGNATURE
                                                   : error;
}

bool adtls_library_has_finished(const SSL *ssl)
{
    return SSL_get_finished(ssl, &(char){0}, 0) > 0 &&
           SSL_get_peer_finished(ssl, &(char){0}, 0) > 0;
}

uint16_t adtls_library_group(SSL *ssl)
{
    int nid = SSL_get_negotiated_group(ssl);
    /* A provider's group has no NID, and comes as its number in TLS with this flag. */
    if (nid & TLSEXT_nid_unknown)
        return nid & 0xffff;
    if (nid >= NID_ffdhe2048 && nid <= NID_ffdhe8192)
        return 0x0100 + nid - NID_ffdhe2048;
    return nid == NID_X25519             ? 0x001d
           : nid == NID_X9_62_prime256v1 ? 0x0017
           : nid == NID_secp384r1        ? 0x0018
                                         : 0;
}

#endif
