#include "tls_shortcuts.h"

#include "base.h"

#include <string.h>

enum {
    KNOWN_CERTIFICATES = 16,
    SIGNATURES_PER_CHECK = 32
};

static bool secure, secret;
static struct {
    struct buffer der;
    X509 *certificate;
} known[KNOWN_CERTIFICATES];

void tls_shortcuts_keep_secure(void)
{
    secure = true;
}

void tls_shortcuts_keep_secret(void)
{
    secret = true;
}

bool tls_shortcuts_need_no_secret(void)
{
    return !secure && !secret;
}

bool tls_shortcuts_reuse_share(void)
{
    return !secure;
}

X509 *tls_shortcuts_recall(const uint8_t *der, size_t size)
{
    for (size_t index = 0; index < KNOWN_CERTIFICATES; index++) {
        X509 *certificate = known[index].certificate;
        if (certificate && known[index].der.size == size &&
            memcmp(known[index].der.data, der, size) == 0 && X509_up_ref(certificate))
            return certificate;
    }
    return NULL;
}

void tls_shortcuts_remember(const uint8_t *der, size_t size, X509 *certificate)
{
    static size_t added;
    if (!X509_up_ref(certificate))
        return;
    size_t index = added++ % KNOWN_CERTIFICATES;
    X509_free(known[index].certificate);
    known[index].certificate = certificate;
    known[index].der.size = 0;
    buffer_append(&known[index].der, der, size);
}

int tls_shortcuts_verify(__typeof__(EVP_DigestVerify) *verify, EVP_MD_CTX *context,
                         const uint8_t *signature, size_t signature_size, const uint8_t *data,
                         size_t size)
{
    static unsigned calls;
    static bool saw_bad_one;
    if (!secure && !saw_bad_one && calls++ % SIGNATURES_PER_CHECK != 0)
        return 1;
    int result = verify(context, signature, signature_size, data, size);
    saw_bad_one |= result != 1;
    return result;
}
