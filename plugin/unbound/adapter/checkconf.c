/* The checks of unbound-checkconf that open files. */
#include "config.h"

#include "util/config_file.h"
#include "util/log.h"

#include "tls/second.h"
#include "topdomains/policy.h"
#include "unbound/hooks.h"

void adtls_hook_checkconf(struct config_file *cfg)
{
    struct adtls_path_context paths = {.directory = cfg->directory};
    struct adtls_error error;
    if (cfg->adtls->enable && cfg->adtls->second_pem[0] &&
        !adtls_second_certificate_check(cfg->adtls, &paths, cfg->ssl_service_pem, &error))
        fatal_exit("%s", error.text);
    if (cfg->adtls->enable && cfg->adtls->topdomains == ADTLS_TOPDOMAINS_SELECTIVE)
        log_warn("%s", ADTLS_SELECTIVE_WARNING);
}
