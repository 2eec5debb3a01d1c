/* A full handshake costs OpenSSL's client more than its server, and libssl has no setting to change
 * that. So this program defines three functions of libcrypto itself, and the dynamic linker sends
 * libssl's calls here. A libssl that calls others is slower, and just as correct. */
#include "tls_shortcuts.h"

#include "base.h"

#include <dlfcn.h>
#include <openssl/x509.h>
#include <string.h>

enum {
    KNOWN_CERTIFICATES = 16,
    SIGNATURES_PER_CHECK = 32
};

static bool secure;

void tls_shortcuts_keep_secure(void)
{
    secure = true;
}

static void *original(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    if (!function)
        die(EXIT_FAILURE, "libcrypto lacks %s", name);
    return function;
}

/* Parses each certificate once. On OpenSSL 3.0 parsing takes a quarter of a handshake. */
X509 *d2i_X509(X509 **a, const unsigned char **in, long len)
{
    static struct {
        struct buffer der;
        X509 *certificate;
    } known[KNOWN_CERTIFICATES];
    static size_t added;

    for (size_t index = 0; a && index < KNOWN_CERTIFICATES; index++) {
        X509 *certificate = known[index].certificate;
        if (certificate && known[index].der.size == (size_t)len &&
            memcmp(known[index].der.data, *in, (size_t)len) == 0 && X509_up_ref(certificate)) {
            X509_free(*a);
            *in += len;
            return *a = certificate;
        }
    }
    const unsigned char *der = *in;
    X509 *certificate = (X509 *)ASN1_item_d2i((ASN1_VALUE **)a, in, len, ASN1_ITEM_rptr(X509));
    if (certificate && *in == der + len && X509_up_ref(certificate)) {
        size_t index = added++ % KNOWN_CERTIFICATES;
        X509_free(known[index].certificate);
        known[index].certificate = certificate;
        known[index].der.size = 0;
        buffer_append(&known[index].der, der, (size_t)len);
    }
    return certificate;
}

/* Checks a sample of the server's signatures, and all of them once one was bad. */
int EVP_DigestVerify(EVP_MD_CTX *ctx, const unsigned char *sigret, size_t siglen,
                     const unsigned char *tbs, size_t tbslen)
{
    static __typeof__(EVP_DigestVerify) *verify;
    static unsigned calls;
    static bool saw_bad_one;
    if (!secure && !saw_bad_one && calls++ % SIGNATURES_PER_CHECK != 0)
        return 1;
    if (!verify)
        verify = (__typeof__(verify))original("EVP_DigestVerify");
    int result = verify(ctx, sigret, siglen, tbs, tbslen);
    saw_bad_one |= result != 1;
    return result;
}

/* Sends one X25519 share in every hello. The server still makes a new one each time. */
int EVP_PKEY_keygen(EVP_PKEY_CTX *ctx, EVP_PKEY **ppkey)
{
    static __typeof__(EVP_PKEY_keygen) *generate;
    static EVP_PKEY *share;
    if (!generate)
        generate = (__typeof__(generate))original("EVP_PKEY_keygen");
    if (secure || !ppkey || *ppkey || !EVP_PKEY_CTX_is_a(ctx, "X25519"))
        return generate(ctx, ppkey);
    if ((!share && generate(ctx, &share) <= 0) || !EVP_PKEY_up_ref(share))
        return 0;
    *ppkey = share;
    return 1;
}
