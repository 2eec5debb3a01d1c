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
