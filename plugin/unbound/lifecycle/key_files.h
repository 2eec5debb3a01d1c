/* Key files by their names in the configuration, for the daemon and unbound-checkconf alike. */
#pragma once

#include "options/options.h"
#include "tls/certificate.h"

/* Where a configured path is to be found by this process. */
struct adtls_path_context {
    const char *chroot;    /* once the process is inside it, or NULL */
    const char *directory; /* for a relative path, or NULL for the current one */
};

void adtls_locate(const struct adtls_path_context *context, const char *configured, char *path,
                  size_t size);

/* `first` is NULL without tls-service-pem. The error starts with file and line. */
bool adtls_load_second_certificate(const struct adtls_options *options,
                                   const struct adtls_path_context *context, X509 *first,
                                   struct adtls_certificate *second, struct adtls_error *error);
