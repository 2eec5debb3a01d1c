#include "tls/tickets.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <string.h>

#include "base/clock.h"

/* A key that has not sealed for so long opens nothing live. The extra minute is for a worker that
 * is late to take up the next one. */
#define ROTATION_NS ((ADTLS_TICKET_SECONDS + 60) * ADTLS_SECOND)

static bool add(struct adtls_ticket_keys *keys, const struct adtls_ticket_key *key)
{
    size_t size = keys->count * sizeof *key;
    struct adtls_ticket_key *grown = OPENSSL_malloc(size + sizeof *key);
    if (!grown)
        return false;
    if (size > 0)
        memcpy(grown, keys->keys, size);
    OPENSSL_clear_free(keys->keys, size);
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

bool adtls_ticket_keys_are_due(const struct adtls_ticket_keys *keys, uint64_t now_ns)
{
    return keys->generated_ns && adtls_elapsed(keys->generated_ns, now_ns) >= ROTATION_NS;
}

bool adtls_ticket_keys_generate(struct adtls_ticket_keys *keys,
                                const struct adtls_ticket_keys *before, uint64_t now_ns)
{
    if (before->generated_ns && !adtls_ticket_keys_are_due(before, now_ns))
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
    *keys = (struct adtls_ticket_keys){0};
}

const struct adtls_ticket_key *adtls_ticket_key_named(const struct adtls_ticket_keys *keys,
                                                      const uint8_t *name)
{
    for (size_t i = 0; i < keys->count; i++)
        if (!name || memcmp(name, keys->keys[i].name, sizeof keys->keys[i].name) == 0)
            return &keys->keys[i];
    return NULL;
}
