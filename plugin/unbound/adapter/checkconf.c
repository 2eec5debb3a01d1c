/* The checks of unbound-checkconf that open files. */
#include "config.h"

#include <limits.h>

#include "util/config_file.h"
#include "util/log.h"
#include "util/net_help.h"

#include "tls/probe.h"
#include "tls/types.h"
#include "topdomains/policy.h"
#include "unbound/adapter/settings.h"
#include "unbound/hooks.h"

/* Makes the context as the daemon would, and returns the suites that it allows. */
static unsigned try_context(const struct config_file *cfg, const struct adtls_key_files *files,
                            const struct adtls_path_context *paths)
{
    char key[PATH_MAX], pem[PATH_MAX];
    adtls_locate(paths, files->key, key, sizeof key);
    adtls_locate(paths, files->pem, pem, sizeof pem);
    struct ssl_ctx_st *context = listen_sslctx_create(
        key, pem, NULL, cfg->tls_ciphers, cfg->tls_ciphersuites, 0, 1, 0, cfg->tls_protocols);
    if (!context)
        fatal_exit("%s refuses the key or the TLS settings", adtls_library_name);
    unsigned allowed_suites = adtls_probe_suites(context);
    adtls_probe_discard(context);
    return allowed_suites;
}

void adtls_hook_checkconf(struct config_file *cfg)
{
    if (!cfg->adtls->enable)
        return;
    struct adtls_path_context paths = {.directory = cfg->directory};
    struct adtls_key_files files = adtls_config_key_files(cfg);
    struct adtls_error error;
    bool sound = adtls_key_files_check(&files, cfg->adtls, &paths, &error);
    free(files.tickets);
    if (!sound)
        fatal_exit("%s", error.text);
    adtls_config_warn(cfg, files.key[0] ? try_context(cfg, &files, &paths) : 0);
    if (cfg->adtls->topdomains == ADTLS_TOPDOMAINS_SELECTIVE)
        log_warn("%s", ADTLS_SELECTIVE_WARNING);
}
