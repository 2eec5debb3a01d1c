/* The checks of unbound-checkconf that open files. */
#include "config.h"

#include <limits.h>

#include "util/config_file.h"
#include "util/log.h"

#include "topdomains/policy.h"
#include "unbound/hooks.h"
#include "unbound/lifecycle/key_files.h"

static void check_second_certificate(const struct config_file *cfg)
{
    struct adtls_path_context context = {.directory = cfg->directory};
    struct adtls_certificate first = {0}, second = {0};
    struct adtls_error error;
    if (cfg->ssl_service_pem && cfg->ssl_service_pem[0]) {
        char path[PATH_MAX];
        adtls_locate(&context, cfg->ssl_service_pem, path, sizeof path);
        if (!adtls_certificate_load(&first, path, NULL, &error))
            fatal_exit("tls-service-pem: %s", error.text);
    }
    if (!adtls_load_second_certificate(cfg->adtls, &context, first.leaf, &second, &error))
        fatal_exit("%s", error.text);
    adtls_certificate_clear(&first);
    adtls_certificate_clear(&second);
}

void adtls_hook_checkconf(struct config_file *cfg)
{
    if (cfg->adtls->enable && cfg->adtls->second_pem[0])
        check_second_certificate(cfg);
    if (cfg->adtls->enable && cfg->adtls->topdomains == ADTLS_TOPDOMAINS_SELECTIVE)
        log_warn("%s", ADTLS_SELECTIVE_WARNING);
}
