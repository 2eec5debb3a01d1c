/* The generator on OpenSSL. Under AWS-LC's headers this file is empty. */
#include "tls_library.h"

#ifndef OPENSSL_IS_AWSLC

#include "base.h"
#include "tls_shortcuts.h"

#include <dlfcn.h>
#include <openssl/core_names.h>
#include <openssl/err.h>

void tls_library_prepare(SSL_CTX *context)
{
    SSL_CTX_set_read_ahead(context, 1);
}

static int accept_any_chain(X509_STORE_CTX *store, void *unused)
{
    (void)store, (void)unused;
    return 1;
}

void tls_library_accept_any_chain(SSL_CTX *context)
{
    SSL_CTX_set_cert_verify_callback(context, accept_any_chain, NULL);
}

/* OpenSSL voids a ticket once it is used. */
SSL_SESSION *tls_library_lend(SSL_SESSION *ticket)
{
    return must(SSL_SESSION_dup(ticket));
}

const char *tls_library_group(SSL *ssl)
{
    int group = (int)SSL_get_negotiated_group(ssl);
    return group ? SSL_group_to_name(ssl, group) : NULL;
}

int tls_library_signature(const SSL *ssl)
{
    int type;
    return SSL_get_peer_signature_type_nid(ssl, &type) ? type : EVP_PKEY_NONE;
}

const char *tls_library_reason(void)
{
    return ERR_reason_error_string(ERR_peek_last_error());
}

struct record_crypto {
    EVP_MAC_CTX *hmac;
    EVP_CIPHER_CTX *aead;
};

static void require(int result)
{
    if (result <= 0)
        die(EXIT_FAILURE, "OpenSSL failed to make a record");
}

struct record_crypto *record_crypto_new(const SSL_CIPHER *suite)
{
    const EVP_CIPHER *cipher = EVP_get_cipherbynid(SSL_CIPHER_get_cipher_nid(suite));
    if (!cipher || EVP_CIPHER_get_mode(cipher) == EVP_CIPH_CCM_MODE)
        return NULL;
    const char *digest = EVP_MD_get0_name(SSL_CIPHER_get_handshake_digest(suite));
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)digest, 0), OSSL_PARAM_END};
    struct record_crypto *crypto = must(malloc(sizeof *crypto));
    EVP_MAC *algorithm = must(EVP_MAC_fetch(NULL, "HMAC", NULL));
    crypto->hmac = must(EVP_MAC_CTX_new(algorithm));
    crypto->aead = must(EVP_CIPHER_CTX_new());
    EVP_MAC_free(algorithm);
    require(EVP_MAC_CTX_set_params(crypto->hmac, parameters));
    require(EVP_EncryptInit_ex2(crypto->aead, cipher, NULL, NULL, NULL));
    return crypto;
}

void record_crypto_free(struct record_crypto *crypto)
{
    EVP_CIPHER_CTX_free(crypto->aead);
    EVP_MAC_CTX_free(crypto->hmac);
    free(crypto);
}

size_t record_crypto_key_size(const struct record_crypto *crypto)
{
    return (size_t)EVP_CIPHER_CTX_get_key_length(crypto->aead);
}

void record_crypto_set_secret(struct record_crypto *crypto, const uint8_t *secret, size_t size)
{
    require(EVP_MAC_init(crypto->hmac, secret, size, NULL));
}

void record_crypto_hmac(struct record_crypto *crypto, const uint8_t *data, size_t size,
                        uint8_t *out)
{
    require(EVP_MAC_init(crypto->hmac, NULL, 0, NULL));
    require(EVP_MAC_update(crypto->hmac, data, size));
    require(EVP_MAC_final(crypto->hmac, out, &size, EVP_MAX_MD_SIZE));
}

void record_crypto_seal(struct record_crypto *crypto, const uint8_t *key, const uint8_t *iv,
                        const uint8_t header[SSL3_RT_HEADER_LENGTH], const uint8_t *plain,
                        size_t size, uint8_t *out)
{
    EVP_CIPHER_CTX *aead = crypto->aead;
    int written;
    require(EVP_EncryptInit_ex2(aead, NULL, key, iv, NULL));
    require(EVP_EncryptUpdate(aead, NULL, &written, header, SSL3_RT_HEADER_LENGTH));
    require(EVP_EncryptUpdate(aead, out, &written, plain, (int)size));
    require(EVP_EncryptFinal_ex(aead, out + written, &written));
    require(EVP_CIPHER_CTX_ctrl(aead, EVP_CTRL_AEAD_GET_TAG, RECORD_TAG_SIZE, out + size));
}

/* libssl has no setting for the shortcuts. So this program defines three functions of libcrypto
 * itself, and the dynamic linker sends libssl's calls here. A libssl that calls others is slower,
 * and just as correct. */

static void *original(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    if (!function)
        die(EXIT_FAILURE, "libcrypto lacks %s", name);
    return function;
}

/* On OpenSSL 3.0 parsing takes a quarter of a handshake. */
X509 *d2i_X509(X509 **a, const unsigned char **in, long len)
{
    const unsigned char *der = *in;
    X509 *certificate = a ? tls_shortcuts_recall(der, (size_t)len) : NULL;
    if (certificate) {
        X509_free(*a);
        *in += len;
        return *a = certificate;
    }
    certificate = (X509 *)ASN1_item_d2i((ASN1_VALUE **)a, in, len, ASN1_ITEM_rptr(X509));
    if (certificate && *in == der + len)
        tls_shortcuts_remember(der, (size_t)len, certificate);
    return certificate;
}

int EVP_DigestVerify(EVP_MD_CTX *ctx, const unsigned char *sigret, size_t siglen,
                     const unsigned char *tbs, size_t tbslen)
{
    static __typeof__(EVP_DigestVerify) *verify;
    if (!verify)
        verify = (__typeof__(verify))original("EVP_DigestVerify");
    return tls_shortcuts_verify(verify, ctx, sigret, siglen, tbs, tbslen);
}

int EVP_PKEY_keygen(EVP_PKEY_CTX *ctx, EVP_PKEY **ppkey)
{
    static __typeof__(EVP_PKEY_keygen) *generate;
    static EVP_PKEY *share;
    if (!generate)
        generate = (__typeof__(generate))original("EVP_PKEY_keygen");
    if (!tls_shortcuts_reuse_share() || !ppkey || *ppkey || !EVP_PKEY_CTX_is_a(ctx, "X25519"))
        return generate(ctx, ppkey);
    if ((!share && generate(ctx, &share) <= 0) || !EVP_PKEY_up_ref(share))
        return 0;
    *ppkey = share;
    return 1;
}

#endif
