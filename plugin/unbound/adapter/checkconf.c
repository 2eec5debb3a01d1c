/* The checks of unbound-checkconf that open files. */
#include "config.h"

#include "util/config_file.h"
#include "util/log.h"

#include "topdomains/policy.h"
#include "unbound/adapter/settings.h"
#include "unbound/hooks.h"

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
    if (cfg->adtls->topdomains == ADTLS_TOPDOMAINS_SELECTIVE)
        log_warn("%s", ADTLS_SELECTIVE_WARNING);
}
