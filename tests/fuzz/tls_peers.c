#define OPENSSL_SUPPRESS_DEPRECATED /* RAND_METHOD is the short way to replace OpenSSL's           \
                                       randomness */
#include "tls_peers.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/rsa.h>

#ifdef OPENSSL_IS_AWSLC
/* Its randomness cannot be replaced. */
void fuzz_restart_randomness(void)
{
}
#else
static uint64_t randomness;

static int next_bytes(unsigned char *bytes, int size)
{
    for (int i = 0; i < size; i++) {
        randomness = randomness * UINT64_C(6364136223846793005) + 1;
        bytes[i] = (unsigned char)(randomness >> 56);
    }
    return 1;
}

void fuzz_restart_randomness(void)
{
    static const RAND_METHOD method = {.bytes = next_bytes};
    RAND_set_rand_method(&method);
    randomness = 1;
}
#endif

struct adtls_certificate fuzz_certificate(const char *type)
{
    bool is_rsa = strcmp(type, "RSA") == 0;
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_id(is_rsa ? EVP_PKEY_RSA : EVP_PKEY_EC, NULL);
    EVP_PKEY *key = NULL;
    /* A short RSA key, as signing is most of a run's time. */
    REQUIRE(maker && EVP_PKEY_keygen_init(maker) > 0 &&
            (is_rsa ? EVP_PKEY_CTX_set_rsa_keygen_bits(maker, 1024)
                    : EVP_PKEY_CTX_set_ec_paramgen_curve_nid(maker, NID_X9_62_prime256v1)) > 0 &&
            EVP_PKEY_keygen(maker, &key) > 0);
    EVP_PKEY_CTX_free(maker);
    X509 *leaf = X509_new();
    REQUIRE(
        key && leaf && X509_set_pubkey(leaf, key) && ASN1_TIME_set(X509_getm_notBefore(leaf), 0) &&
        ASN1_TIME_set(X509_getm_notAfter(leaf), INT32_MAX) && X509_sign(leaf, key, EVP_sha256()));
    return (struct adtls_certificate){.leaf = leaf, .chain = sk_X509_new_null(), .key = key};
}

SSL_CTX *fuzz_server_context(const struct adtls_certificate *certificate)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    REQUIRE(context);
#ifndef OPENSSL_IS_AWSLC
    SSL_CTX_set_security_level(context, 1);
#endif
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_RENEGOTIATION |
                                     SSL_OP_IGNORE_UNEXPECTED_EOF);
    REQUIRE(SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
            SSL_CTX_set_cipher_list(context, "EECDH+AESGCM:EECDH+CHACHA20") &&
            SSL_CTX_use_cert_and_key(context, certificate->leaf, certificate->key, NULL, 1));
    return context;
}

SSL *fuzz_in_memory(SSL_CTX *context)
{
    SSL *ssl = SSL_new(context);
    REQUIRE(ssl);
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    return ssl;
}

static SSL_SESSION *newest_ticket;

static int keep_ticket(SSL *client, SSL_SESSION *ticket)
{
    (void)client;
    SSL_SESSION_free(newest_ticket);
    newest_ticket = ticket;
    return 1;
}

/* Makes the client offer a ticket that is tied to this suite's hash. */
static void give_ticket(SSL *client, const char *suite)
{
    static SSL_CTX *server_context;
    if (!server_context) {
        struct adtls_certificate certificate = fuzz_certificate("EC");
        server_context = fuzz_server_context(&certificate);
        adtls_certificate_clear(&certificate);
    }
    SSL *first = SSL_new(SSL_get_SSL_CTX(client)), *server = SSL_new(server_context);
    BIO *near, *far;
    REQUIRE(first && server && BIO_new_bio_pair(&near, 0, &far, 0));
    SSL_set_bio(first, near, near);
    SSL_set_bio(server, far, far);
    REQUIRE(SSL_set_ciphersuites(first, suite));
    for (int flight = 0; flight < 2; flight++) {
        SSL_connect(first);
        SSL_accept(server);
    }
    SSL_write(server, "x", 1); /* AWS-LC sends its tickets with the first data */
    SSL_read(first, &(char){0}, 1);
    REQUIRE(newest_ticket && SSL_set_session(client, newest_ticket));
    SSL_shutdown(first);
    SSL_free(first);
    SSL_free(server);
}

static void add_with_settings(size_t settings_size, const uint8_t *hello, size_t size)
{
    static const uint8_t fillings[] = {0x00, 0x55, 0xaa, 0xff};
    uint8_t seed[4096];
    REQUIRE(settings_size + size <= sizeof seed);
    memcpy(seed + settings_size, hello, size);
    for (size_t i = 0; i < ADTLS_LENGTH(fillings); i++) {
        memset(seed, fillings[i], settings_size);
        fuzz_add_seed(seed, settings_size + size);
    }
}

void fuzz_add_hello_seeds(size_t settings_size)
{
    static const struct {
        const char *groups, *ticket_suite;
        int highest_version;
    } kinds[] = {
        {"X25519:P-256", NULL, 0},
        {"X25519:P-256", NULL, TLS1_2_VERSION},
        {"X25519", "TLS_AES_256_GCM_SHA384", 0},
        {"X25519", "TLS_AES_128_GCM_SHA256", 0},
        {"P-384:ffdhe2048:P-256:X25519", NULL, 0},
        {"P-384:P-256:X25519", NULL, 0},
        {"X25519MLKEM768:X25519", NULL, 0},
        {"P-384:X25519:SecP256r1MLKEM768:X25519MLKEM768", NULL, 0},
        {"ffdhe4096:X448", NULL, 0},
        {"ffdhe4096:ffdhe6144", NULL, 0},
    };
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    /* The least that OpenSSL allows, so that the longer hellos span records. */
    REQUIRE(context && SSL_CTX_set_max_send_fragment(context, 512));
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, keep_ticket);
    for (size_t i = 0; i < ADTLS_LENGTH(kinds); i++) {
        /* No library has all of these groups. */
        if (!SSL_CTX_set1_groups_list(context, kinds[i].groups)) {
            ERR_clear_error();
            continue;
        }
        SSL *client = fuzz_in_memory(context);
        REQUIRE(SSL_set_max_proto_version(client, kinds[i].highest_version) &&
                SSL_set_tlsext_host_name(client, "a.dns.test"));
        if (kinds[i].ticket_suite)
            give_ticket(client, kinds[i].ticket_suite);
        SSL_connect(client);
        uint8_t hello[4000];
        int size = BIO_read(SSL_get_wbio(client), hello, sizeof hello);
        REQUIRE(size > 0);
        add_with_settings(settings_size, hello, (size_t)size);
        SSL_free(client);
    }
    SSL_CTX_free(context);
}
