/* A trial reading of every key and certificate, so that an error can name its file and cause. */
#pragma once

#include "base/path.h"
#include "options/options.h"

/* As configured in Unbound's own options; empty if unset. */
struct adtls_key_files {
    const char *key, *pem;
    const char **tickets;
    size_t ticket_count;
};

/* The second pair's files are in `options`. */
bool adtls_key_files_check(const struct adtls_key_files *files, const struct adtls_options *options,
                           const struct adtls_path_context *paths, struct adtls_error *error);
