/* The generator on AWS-LC. Under OpenSSL's headers this file is empty. */
#include "tls_library.h"

#ifdef OPENSSL_IS_AWSLC

#include "base.h"
#include "tls_shortcuts.h"

#include <ctype.h>
#include <openssl/aead.h>
#include <openssl/curve25519.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <string.h>

/* OpenSSL 3.0's defaults, in its order, less what AWS-LC lacks. AWS-LC's own would put AES-128 and
 * a post-quantum group first, and so change the server's work. */
#define SUITES "TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256"
#define CIPHERS                                                                                    \
    "ECDHE+AES256+AESGCM:ECDHE+CHACHA20:ECDHE+AES128+AESGCM:ECDHE+SHA384:ECDHE+SHA256:"            \
    "ECDHE+AES256:ECDHE+AES128:kRSA+AES256+AESGCM:kRSA+AESGCM:kRSA+SHA256:kRSA+AES256:kRSA+"       \
    "AES128:!PSK"
#define GROUPS "X25519:P-256:P-521:P-384"
#define SIGNATURES                                                                                 \
    "ECDSA+SHA256:ECDSA+SHA384:ECDSA+SHA512:ed25519:RSA-PSS+SHA256:RSA-PSS+SHA384:"                \
    "RSA-PSS+SHA512:RSA+SHA256:RSA+SHA384:RSA+SHA512"

void tls_library_prepare(SSL_CTX *context)
{
    if (!SSL_CTX_set_ciphersuites(context, SUITES) || !SSL_CTX_set_cipher_list(context, CIPHERS) ||
        !SSL_CTX_set1_groups_list(context, GROUPS) ||
        !SSL_CTX_set1_sigalgs_list(context, SIGNATURES))
        die(EXIT_FAILURE, "AWS-LC refuses the default hello: %s", tls_library_reason());
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is AWS-LC's */
static enum ssl_verify_result_t accept_any_chain(SSL *ssl, uint8_t *alert)
{
    (void)ssl, (void)alert;
    return ssl_verify_ok;
}

void tls_library_accept_any_chain(SSL_CTX *context)
{
    SSL_CTX_set_custom_verify(context, SSL_VERIFY_NONE, accept_any_chain);
}

/* AWS-LC never changes a ticket. */
SSL_SESSION *tls_library_lend(SSL_SESSION *ticket)
{
    SSL_SESSION_up_ref(ticket);
    return ticket;
}

const char *tls_library_group(SSL *ssl)
{
    uint16_t group = SSL_get_group_id(ssl);
    switch (group) {
    case SSL_GROUP_X25519:
        return "x25519";
    case SSL_GROUP_SECP224R1:
        return "secp224r1";
    case SSL_GROUP_SECP256R1:
        return "secp256r1";
    case SSL_GROUP_SECP384R1:
        return "secp384r1";
    case SSL_GROUP_SECP521R1:
        return "secp521r1";
    default:
        return SSL_get_group_name(group);
    }
}

int tls_library_signature(const SSL *ssl)
{
    uint16_t scheme = SSL_get_peer_signature_algorithm(ssl);
    return SSL_is_signature_algorithm_rsa_pss(scheme)
               ? EVP_PKEY_RSA_PSS
               : SSL_get_signature_algorithm_key_type(scheme);
}

/* AWS-LC gives the name of a constant, such as SSLV3_ALERT_HANDSHAKE_FAILURE. */
const char *tls_library_reason(void)
{
    static struct {
        uint32_t error;
        char words[64];
    } seen[32];
    uint32_t error = ERR_peek_last_error();
    for (size_t index = 0; error && index < sizeof seen / sizeof *seen; index++) {
        char *words = seen[index].words;
        if (!seen[index].error) {
            seen[index].error = error;
            snprintf(words, sizeof seen->words, "%s", ERR_reason_error_string(error));
            for (char *at = words; *at; at++)
                *at = (char)(*at == '_' ? ' ' : tolower((unsigned char)*at));
        }
        if (seen[index].error == error)
            return words;
    }
    return NULL;
}

struct record_crypto {
    const EVP_MD *digest;
    const EVP_AEAD *aead;
    HMAC_CTX *hmac;
};

static void require(int result)
{
    if (result <= 0)
        die(EXIT_FAILURE, "AWS-LC failed to make a record");
}

struct record_crypto *record_crypto_new(const SSL_CIPHER *suite)
{
    int cipher = SSL_CIPHER_get_cipher_nid(suite);
    const EVP_AEAD *aead = cipher == NID_aes_128_gcm         ? EVP_aead_aes_128_gcm()
                           : cipher == NID_aes_256_gcm       ? EVP_aead_aes_256_gcm()
                           : cipher == NID_chacha20_poly1305 ? EVP_aead_chacha20_poly1305()
                                                             : NULL;
    if (!aead)
        return NULL;
    struct record_crypto *crypto = must(malloc(sizeof *crypto));
    crypto->digest = SSL_CIPHER_get_handshake_digest(suite);
    crypto->aead = aead;
    crypto->hmac = must(HMAC_CTX_new());
    return crypto;
}

void record_crypto_free(struct record_crypto *crypto)
{
    HMAC_CTX_free(crypto->hmac);
    free(crypto);
}

size_t record_crypto_key_size(const struct record_crypto *crypto)
{
    return EVP_AEAD_key_length(crypto->aead);
}

void record_crypto_set_secret(struct record_crypto *crypto, const uint8_t *secret, size_t size)
{
    require(HMAC_Init_ex(crypto->hmac, secret, size, crypto->digest, NULL));
}

void record_crypto_hmac(struct record_crypto *crypto, const uint8_t *data, size_t size,
                        uint8_t *out)
{
    unsigned written;
    require(HMAC_Init_ex(crypto->hmac, NULL, 0, NULL, NULL));
    require(HMAC_Update(crypto->hmac, data, size));
    require(HMAC_Final(crypto->hmac, out, &written));
}

void record_crypto_seal(struct record_crypto *crypto, const uint8_t *key, const uint8_t *iv,
                        const uint8_t header[SSL3_RT_HEADER_LENGTH], const uint8_t *plain,
                        size_t size, uint8_t *out)
{
    EVP_AEAD_CTX keyed;
    size_t written;
    require(EVP_AEAD_CTX_init(&keyed, crypto->aead, key, record_crypto_key_size(crypto),
                              RECORD_TAG_SIZE, NULL));
    require(EVP_AEAD_CTX_seal(&keyed, out, &written, size + RECORD_TAG_SIZE, iv, RECORD_IV_SIZE,
                              plain, size, header, SSL3_RT_HEADER_LENGTH));
    EVP_AEAD_CTX_cleanup(&keyed);
}

/* libssl has no setting for the shortcuts. So loadgen.mk has the linker send libssl's calls of each
 * function that is named here to its wrapper. */
#define WRAP(name)                                                                                 \
    __typeof__(name) real_##name __asm__("__real_" #name), wrap_##name __asm__("__wrap_" #name)

WRAP(X509_parse_from_buffer);
WRAP(EVP_DigestVerify);
WRAP(X25519_keypair);
WRAP(X25519);
WRAP(EVP_PKEY_CTX_kem_set_params);
WRAP(EVP_PKEY_keygen);

X509 *wrap_X509_parse_from_buffer(CRYPTO_BUFFER *buffer)
{
    const uint8_t *der = CRYPTO_BUFFER_data(buffer);
    X509 *certificate = tls_shortcuts_recall(der, CRYPTO_BUFFER_len(buffer));
    if (certificate)
        return certificate;
    certificate = real_X509_parse_from_buffer(buffer);
    if (certificate)
        tls_shortcuts_remember(der, CRYPTO_BUFFER_len(buffer), certificate);
    return certificate;
}

int wrap_EVP_DigestVerify(EVP_MD_CTX *context, const uint8_t *signature, size_t signature_size,
                          const uint8_t *data, size_t size)
{
    return tls_shortcuts_verify(real_EVP_DigestVerify, context, signature, signature_size, data,
                                size);
}

/* With the curve's base point as our share, the secret is the server's share, so only the server
 * has to multiply. This key, which AWS-LC never makes, stands for that. */
static const uint8_t base_point[X25519_PUBLIC_VALUE_LEN] = {9}, no_key[X25519_PRIVATE_KEY_LEN];

int wrap_X25519(uint8_t secret[32], const uint8_t private_key[32], const uint8_t peer_share[32])
{
    if (memcmp(private_key, no_key, sizeof no_key) != 0)
        return real_X25519(secret, private_key, peer_share);
    memcpy(secret, peer_share, X25519_SHARED_KEY_LEN);
    return 1;
}

void wrap_X25519_keypair(uint8_t public_value[32], uint8_t private_key[32])
{
    static uint8_t share[X25519_PUBLIC_VALUE_LEN], key[X25519_PRIVATE_KEY_LEN];
    static bool made;
    if (!made || !tls_shortcuts_reuse_share())
        real_X25519_keypair(share, key);
    made = true;
    bool open = tls_shortcuts_need_no_secret();
    memcpy(public_value, open ? base_point : share, sizeof share);
    memcpy(private_key, open ? no_key : key, sizeof key);
}

/* A context does not tell which KEM it is for, so this notes it for the next key. */
static const EVP_PKEY_CTX *ml_kem_768;

int wrap_EVP_PKEY_CTX_kem_set_params(EVP_PKEY_CTX *context, int kem)
{
    ml_kem_768 = kem == NID_MLKEM768 ? context : NULL;
    return real_EVP_PKEY_CTX_kem_set_params(context, kem);
}

int wrap_EVP_PKEY_keygen(EVP_PKEY_CTX *context, EVP_PKEY **key)
{
    static EVP_PKEY *share;
    bool reuse = context == ml_kem_768 && tls_shortcuts_reuse_share() && key && !*key;
    ml_kem_768 = NULL;
    if (!reuse)
        return real_EVP_PKEY_keygen(context, key);
    if ((!share && !real_EVP_PKEY_keygen(context, &share)) || !EVP_PKEY_up_ref(share))
        return 0;
    *key = share;
    return 1;
}

#endif
