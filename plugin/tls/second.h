/* The files of adtls-second-pem and adtls-second-key. Errors start with file and line. */
#pragma once

#include "base/path.h"
#include "options/options.h"
#include "tls/types.h"

struct adtls_certificate;

/* `first` is NULL without tls-service-pem. */
bool adtls_second_certificate_load(const struct adtls_options *options,
                                   const struct adtls_path_context *paths, struct x509_st *first,
                                   struct adtls_certificate *second, struct adtls_error *error);
