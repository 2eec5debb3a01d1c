#include "tls/certificate.h"

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <time.h>

#include "tls/library.h"

/* A daemon has nobody to ask for a passphrase. */
static char no_passphrase[] = "";

static bool read_chain(struct adtls_certificate *certificate, BIO *file)
{
    certificate->leaf = PEM_read_bio_X509_AUX(file, NULL, NULL, no_passphrase);
    certificate->chain = sk_X509_new_null();
    if (!certificate->leaf || !certificate->chain)
        return false;
    for (X509 *issuer; (issuer = PEM_read_bio_X509(file, NULL, NULL, no_passphrase));) {
        if (!sk_X509_push(certificate->chain, issuer)) {
            X509_free(issuer);
            return false;
        }
    }
    /* Any other end is a file that was cut short, perhaps in the middle of a renewal. */
    return ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
}

static bool read_key(struct adtls_certificate *certificate, BIO *file)
{
    certificate->key = PEM_read_bio_PrivateKey(file, NULL, NULL, no_passphrase);
    return certificate->key != NULL;
}

static bool read_file(struct adtls_certificate *certificate, const char *path, const char *contents,
                      bool (*read)(struct adtls_certificate *, BIO *), struct adtls_error *error)
{
    BIO *file = BIO_new_file(path, "r");
    if (!file)
        return adtls_fail(error, "cannot read %s: %s", path, strerror(errno));
    bool whole = read(certificate, file);
    BIO_free(file);
    return whole || adtls_fail(error, "%s does not hold %s in PEM form", path, contents);
}

bool adtls_certificate_load(struct adtls_certificate *certificate, const char *pem_path,
                            const char *key_path, struct adtls_error *error)
{
    *certificate = (struct adtls_certificate){0};
    bool sound = read_file(certificate, pem_path, "a whole certificate chain", read_chain, error);
    if (sound)
        sound = read_file(certificate, key_path, "an unencrypted private key", read_key, error) &&
                (X509_check_private_key(certificate->leaf, certificate->key) == 1 ||
                 adtls_fail(error, "the key in %s does not match the certificate in %s", key_path,
                            pem_path));
    ERR_clear_error();
    if (!sound)
        adtls_certificate_clear(certificate);
    return sound;
}

static void add_name(STACK_OF(OPENSSL_STRING) * names, const void *text, int size)
{
    char *name = OPENSSL_strndup(text, (size_t)size);
    if (name && !sk_OPENSSL_STRING_push(names, name))
        OPENSSL_free(name);
}

static void add_alternative_name(STACK_OF(OPENSSL_STRING) * names, const GENERAL_NAME *name)
{
    int type;
    const ASN1_STRING *value = GENERAL_NAME_get0_value(name, &type);
    char address[INET6_ADDRSTRLEN];
    if (type == GEN_DNS) {
        add_name(names, ASN1_STRING_get0_data(value), ASN1_STRING_length(value));
    } else if (type == GEN_IPADD) {
        int size = ASN1_STRING_length(value);
        if ((size == 4 || size == 16) &&
            inet_ntop(size == 4 ? AF_INET : AF_INET6, ASN1_STRING_get0_data(value), address,
                      sizeof address))
            add_name(names, address, (int)strlen(address));
    }
}

/* What a client checks: the alternative names, or the common name where there are none. */
static STACK_OF(OPENSSL_STRING) * names_of(X509 *leaf)
{
    STACK_OF(OPENSSL_STRING) *names = sk_OPENSSL_STRING_new_null();
    GENERAL_NAMES *alternatives = X509_get_ext_d2i(leaf, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; names && i < (int)sk_GENERAL_NAME_num(alternatives); i++)
        add_alternative_name(names, sk_GENERAL_NAME_value(alternatives, i));
    GENERAL_NAMES_free(alternatives);

    char common[256];
    if (sk_OPENSSL_STRING_num(names) == 0 &&
        X509_NAME_get_text_by_NID(X509_get_subject_name(leaf), NID_commonName, common,
                                  sizeof common) > 0)
        add_name(names, common, (int)strlen(common));
    return names;
}

static bool all_among(STACK_OF(OPENSSL_STRING) * names, STACK_OF(OPENSSL_STRING) * others,
                      const char *owner, struct adtls_error *error)
{
    for (int i = 0; i < (int)sk_OPENSSL_STRING_num(names); i++) {
        const char *name = sk_OPENSSL_STRING_value(names, i);
        bool found = false;
        for (int j = 0; !found && j < (int)sk_OPENSSL_STRING_num(others); j++)
            found = strcasecmp(name, sk_OPENSSL_STRING_value(others, j)) == 0;
        if (!found)
            return adtls_fail(error, "the certificates' names differ: only %s has '%s'", owner,
                              name);
    }
    return true;
}

static void free_name(char *name)
{
    OPENSSL_free(name);
}

static bool has_compressed_point(const X509 *certificate)
{
    const ASN1_BIT_STRING *point = X509_get0_pubkey_bitstr(certificate);
    return adtls_library_key_curve(X509_get0_pubkey(certificate)) != NID_undef &&
           ASN1_STRING_length(point) > 0 &&
           ASN1_STRING_get0_data(point)[0] != POINT_CONVERSION_UNCOMPRESSED;
}

bool adtls_certificate_can_stand_in(X509 *first, X509 *second, struct adtls_error *error)
{
    EVP_PKEY *first_key = X509_get0_pubkey(first), *second_key = X509_get0_pubkey(second);
    if (!first_key || !second_key)
        return adtls_fail(error, "a certificate has a type of key that %s does not know",
                          adtls_library_name);
    const char *type = adtls_library_key_type(first_key),
               *other = adtls_library_key_type(second_key);
    if (type && other && strcmp(type, other) == 0)
        return adtls_fail(error, "needs another type of key than tls-service-pem's %s", type);
    if (!(X509_get_key_usage(second) & KU_DIGITAL_SIGNATURE))
        return adtls_fail(error, "the certificate's key usage lacks digitalSignature");
    if (has_compressed_point(second))
        return adtls_fail(error, "the key is a compressed point, which many clients cannot read");

    STACK_OF(OPENSSL_STRING) *first_names = names_of(first), *second_names = names_of(second);
    bool same = all_among(first_names, second_names, "tls-service-pem", error) &&
                all_among(second_names, first_names, "adtls-second-pem", error);
    sk_OPENSSL_STRING_pop_free(first_names, free_name);
    sk_OPENSSL_STRING_pop_free(second_names, free_name);
    return same;
}

uint64_t adtls_certificate_expiry(const X509 *leaf)
{
    struct tm utc = {0};
    if (!leaf || !ASN1_TIME_to_tm(X509_get0_notAfter(leaf), &utc))
        return 0;
    time_t seconds = timegm(&utc);
    return seconds > 0 ? (uint64_t)seconds : 1;
}

struct adtls_certificate adtls_certificate_share(const struct adtls_certificate *certificate)
{
    struct adtls_certificate copy = *certificate;
    if (!copy.leaf || !(copy.chain = X509_chain_up_ref(copy.chain)))
        return (struct adtls_certificate){0};
    X509_up_ref(copy.leaf);
    EVP_PKEY_up_ref(copy.key);
    return copy;
}

void adtls_certificate_clear(struct adtls_certificate *certificate)
{
    X509_free(certificate->leaf);
    sk_X509_pop_free(certificate->chain, X509_free);
    EVP_PKEY_free(certificate->key);
    *certificate = (struct adtls_certificate){0};
}
