#include "tls/second.h"

#include <limits.h>

#include "tls/certificate.h"

bool adtls_second_certificate_load(const struct adtls_options *options,
                                   const struct adtls_path_context *paths, X509 *first,
                                   struct adtls_certificate *second, struct adtls_error *error)
{
    char pem[PATH_MAX], key[PATH_MAX];
    adtls_locate(paths, options->second_pem, pem, sizeof pem);
    adtls_locate(paths, options->second_key, key, sizeof key);

    struct adtls_error cause;
    if (!first)
        adtls_fail(&cause, "needs tls-service-key and tls-service-pem as well");
    else if (adtls_certificate_load(second, pem, key, &cause) &&
             adtls_certificate_can_stand_in(first, second->leaf, &cause))
        return true;
    adtls_certificate_clear(second);
    return adtls_options_blame(options, "adtls-second-pem", NULL, cause.text, error);
}

bool adtls_second_certificate_check(const struct adtls_options *options,
                                    const struct adtls_path_context *paths, const char *first_pem,
                                    struct adtls_error *error)
{
    struct adtls_certificate first = {0}, second = {0};
    if (first_pem && first_pem[0]) {
        char path[PATH_MAX];
        struct adtls_error cause;
        adtls_locate(paths, first_pem, path, sizeof path);
        if (!adtls_certificate_load(&first, path, NULL, &cause))
            return adtls_fail(error, "tls-service-pem: %s", cause.text);
    }
    bool sound = adtls_second_certificate_load(options, paths, first.leaf, &second, error);
    adtls_certificate_clear(&first);
    adtls_certificate_clear(&second);
    return sound;
}
