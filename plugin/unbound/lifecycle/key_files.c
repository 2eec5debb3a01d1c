#include "unbound/lifecycle/key_files.h"

#include <limits.h>
#include <string.h>

void adtls_locate(const struct adtls_path_context *context, const char *configured, char *path,
                  size_t size)
{
    if (context->chroot && strncmp(configured, context->chroot, strlen(context->chroot)) == 0)
        configured += strlen(context->chroot);
    bool relative = configured[0] != '/' && context->directory && context->directory[0];
    snprintf(path, size, "%s%s%s", relative ? context->directory : "", relative ? "/" : "",
             configured);
}

bool adtls_load_second_certificate(const struct adtls_options *options,
                                   const struct adtls_path_context *context, X509 *first,
                                   struct adtls_certificate *second, struct adtls_error *error)
{
    char pem[PATH_MAX], key[PATH_MAX];
    adtls_locate(context, options->second_pem, pem, sizeof pem);
    adtls_locate(context, options->second_key, key, sizeof key);

    struct adtls_error cause;
    if (!first)
        adtls_fail(&cause, "needs tls-service-key and tls-service-pem as well");
    else if (adtls_certificate_load(second, pem, key, &cause) &&
             adtls_certificate_can_stand_in(first, second->leaf, &cause))
        return true;
    adtls_certificate_clear(second);
    return adtls_options_blame(options, "adtls-second-pem", NULL, cause.text, error);
}
