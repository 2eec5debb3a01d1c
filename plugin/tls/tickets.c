#include "tls/tickets.h"

#include <errno.h>
#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <string.h>

#include "base/clock.h"

/* OpenSSL's lifetime of a ticket. A key that has not sealed for so long opens nothing live. */
#define TICKET_LIFETIME_NS (7200 * ADTLS_SECOND)

enum {
    FAILED = -1,
    NO_KEY = 0,
    DONE = 1,
    DONE_AND_RENEW = 2
};

static bool add(struct adtls_ticket_keys *keys, const struct adtls_ticket_key *key)
{
    if (!keys->cipher && !(keys->cipher = EVP_CIPHER_fetch(NULL, "AES-256-CBC", NULL)))
        return false;
    size_t size = keys->count * sizeof *key;
    struct adtls_ticket_key *grown = OPENSSL_clear_realloc(keys->keys, size, size + sizeof *key);
    if (!grown)
        return false;
    keys->keys = grown;
    keys->keys[keys->count++] = *key;
    return true;
}

bool adtls_ticket_keys_read(struct adtls_ticket_keys *keys, const char *path,
                            struct adtls_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return adtls_fail(error, "cannot read %s: %s", path, strerror(errno));
    struct adtls_ticket_key key;
    setvbuf(file, NULL, _IONBF, 0); /* leaves no copy of the key in a freed buffer */
    size_t size = fread(&key, 1, sizeof key, file);
    fclose(file);
    bool added = size == sizeof key
                     ? add(keys, &key) || adtls_fail(error, "out of memory")
                     : adtls_fail(error, "%s has %zu bytes, and needs %zu", path, size, sizeof key);
    OPENSSL_cleanse(&key, sizeof key);
    return added;
}

bool adtls_ticket_keys_copy(struct adtls_ticket_keys *keys, const struct adtls_ticket_keys *from)
{
    keys->generated_ns = from->generated_ns;
    for (size_t i = 0; i < from->count; i++)
        if (!add(keys, &from->keys[i]))
            return false;
    return true;
}

bool adtls_ticket_keys_generate(struct adtls_ticket_keys *keys,
                                const struct adtls_ticket_keys *before, uint64_t now_ns)
{
    if (before->generated_ns && now_ns - before->generated_ns < TICKET_LIFETIME_NS)
        return adtls_ticket_keys_copy(keys, before);
    struct adtls_ticket_key key;
    bool made = RAND_priv_bytes((unsigned char *)&key, sizeof key) == 1 && add(keys, &key) &&
                (!before->generated_ns || add(keys, &before->keys[0]));
    OPENSSL_cleanse(&key, sizeof key);
    keys->generated_ns = now_ns;
    return made;
}

void adtls_ticket_keys_clear(struct adtls_ticket_keys *keys)
{
    OPENSSL_clear_free(keys->keys, keys->count * sizeof *keys->keys);
    EVP_CIPHER_free(keys->cipher);
    *keys = (struct adtls_ticket_keys){0};
}

int adtls_ticket_keys_apply(const struct adtls_ticket_keys *keys, bool always_renew,
                            unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                            EVP_MAC_CTX *mac, int sealing)
{
    size_t at = 0;
    while (!sealing && at < keys->count && memcmp(name, keys->keys[at].name, 16) != 0)
        at++;
    if (at == keys->count)
        return NO_KEY;

    struct adtls_ticket_key *key = &keys->keys[at];
    if (sealing) {
        memcpy(name, key->name, sizeof key->name);
        if (RAND_bytes(iv, EVP_CIPHER_get_iv_length(keys->cipher)) != 1)
            return FAILED;
    }
    char digest[] = "SHA256";
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_octet_string(OSSL_MAC_PARAM_KEY, key->hmac, sizeof key->hmac),
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
        OSSL_PARAM_construct_end(),
    };
    if (!EVP_MAC_CTX_set_params(mac, parameters) ||
        !EVP_CipherInit_ex(cipher, keys->cipher, NULL, key->aes, iv, sealing))
        return FAILED;
    return !sealing && (always_renew || at > 0) ? DONE_AND_RENEW : DONE;
}
