#include "key_updates.h"

#include <openssl/core_names.h>
#include <stdlib.h>
#include <string.h>

#define SECRET_LINE "CLIENT_TRAFFIC_SECRET_0 "
#define LABEL_PREFIX "tls13 "

enum {
    BATCH = 2000,
    TAG_SIZE = 16
};

/* A KeyUpdate that asks for none in return, and then its content type. */
static const uint8_t plaintext[] = {SSL3_MT_KEY_UPDATE, 0, 0, 1, 0, SSL3_RT_HANDSHAKE};
static const uint8_t header[] = {SSL3_RT_APPLICATION_DATA, 3, 3, 0, sizeof plaintext + TAG_SIZE};

static void require(int result)
{
    if (result <= 0)
        die(EXIT_FAILURE, "OpenSSL failed to make a key update");
}

static void keep_secret(const SSL *ssl, const char *line)
{
    struct key_updates *updates = SSL_get_app_data(ssl);
    if (updates && strncmp(line, SECRET_LINE, strlen(SECRET_LINE)) == 0)
        require(OPENSSL_hexstr2buf_ex(updates->secret, sizeof updates->secret,
                                      &updates->secret_size, strrchr(line, ' ') + 1, '\0'));
}

void key_updates_enable(SSL_CTX *context)
{
    SSL_CTX_set_keylog_callback(context, keep_secret);
}

void key_updates_attach(struct key_updates *updates, SSL *ssl, size_t count)
{
    *updates = (struct key_updates){.left = count};
    SSL_set_app_data(ssl, updates);
}

/* HKDF-Expand-Label (RFC 8446, 7.1) for at most one hash's length. `out` takes a whole hash. */
static void expand(EVP_MAC_CTX *keyed, const char *label, size_t size, uint8_t *out)
{
    uint8_t info[32];
    uint8_t *at = write_u16(info, size);
    *at++ = (uint8_t)(strlen(LABEL_PREFIX) + strlen(label));
    at = (uint8_t *)stpcpy(stpcpy((char *)at, LABEL_PREFIX), label);
    *at++ = 0; /* no context */
    *at++ = 1; /* the first block */
    require(EVP_MAC_init(keyed, NULL, 0, NULL));
    require(EVP_MAC_update(keyed, info, (size_t)(at - info)));
    require(EVP_MAC_final(keyed, out, &size, EVP_MAX_MD_SIZE));
}

/* Each record is the first under its key, so its nonce is the IV. */
static void write_one(struct key_updates *updates, EVP_MAC_CTX *hmac, EVP_CIPHER_CTX *aead,
                      struct buffer *out)
{
    uint8_t key[EVP_MAX_MD_SIZE], iv[EVP_MAX_MD_SIZE], sealed[sizeof plaintext + TAG_SIZE];
    require(EVP_MAC_init(hmac, updates->secret, updates->secret_size, NULL));
    expand(hmac, "key", (size_t)EVP_CIPHER_CTX_get_key_length(aead), key);
    expand(hmac, "iv", EVP_GCM_TLS_FIXED_IV_LEN + EVP_GCM_TLS_EXPLICIT_IV_LEN, iv);
    expand(hmac, "traffic upd", updates->secret_size, updates->secret);

    int size;
    require(EVP_EncryptInit_ex2(aead, NULL, key, iv, NULL));
    require(EVP_EncryptUpdate(aead, NULL, &size, header, sizeof header));
    require(EVP_EncryptUpdate(aead, sealed, &size, plaintext, sizeof plaintext));
    require(EVP_EncryptFinal_ex(aead, sealed + size, &size));
    require(EVP_CIPHER_CTX_ctrl(aead, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, sealed + sizeof plaintext));
    buffer_append(out, header, sizeof header);
    buffer_append(out, sealed, sizeof sealed);
}

bool key_updates_write(struct key_updates *updates, const SSL *ssl, struct buffer *out)
{
    const SSL_CIPHER *suite = SSL_get_current_cipher(ssl);
    const EVP_CIPHER *cipher = EVP_get_cipherbynid(SSL_CIPHER_get_cipher_nid(suite));
    if (!cipher || EVP_CIPHER_get_mode(cipher) == EVP_CIPH_CCM_MODE)
        return false;
    const char *digest = EVP_MD_get0_name(SSL_CIPHER_get_handshake_digest(suite));
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)digest, 0), OSSL_PARAM_END};
    EVP_MAC *algorithm = must(EVP_MAC_fetch(NULL, "HMAC", NULL));
    EVP_MAC_CTX *hmac = must(EVP_MAC_CTX_new(algorithm));
    EVP_CIPHER_CTX *aead = must(EVP_CIPHER_CTX_new());
    require(EVP_MAC_CTX_set_params(hmac, parameters));
    require(EVP_EncryptInit_ex2(aead, cipher, NULL, NULL, NULL));
    for (int count = 0; count < BATCH && updates->left > 0; count++, updates->left--)
        write_one(updates, hmac, aead, out);
    EVP_CIPHER_CTX_free(aead);
    EVP_MAC_CTX_free(hmac);
    EVP_MAC_free(algorithm);
    return true;
}
