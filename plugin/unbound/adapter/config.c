/* Connects Unbound's parser to the option table. */
#include "config.h"

#include "util/config_file.h"

#include "options/options.h"
#include "unbound/commands.h"
#include "unbound/hooks.h"

struct adtls_options *adtls_hook_config_create(void)
{
    return adtls_options_create();
}

void adtls_hook_config_delete(struct adtls_options *options)
{
    adtls_options_release(options);
}

int adtls_hook_option_words(const char *name)
{
    return adtls_option_word_count(name);
}

void adtls_hook_option(char *name, char *first, char *second, char *third)
{
    const char *const words[] = {first ? first : "", second ? second : "", third ? third : ""};
    struct adtls_error error;
    if (!adtls_options_set(cfg_parser->cfg->adtls, name ? name : "", words, cfg_parser->filename,
                           cfg_parser->line, &error))
        ub_c_error(error.text);
    free(name);
    free(first);
    free(second);
    free(third);
}

void adtls_hook_config_parsed(void)
{
    struct adtls_error error;
    if (cfg_parser->errors ||
        adtls_options_check(cfg_parser->cfg->adtls, cfg_parser->cfg->num_threads, &error))
        return;
    fprintf(stderr, "%s\n", error.text);
    snprintf(cfg_parser->first_error, sizeof cfg_parser->first_error, "%.500s", error.text);
    cfg_parser->errors++;
}

int adtls_hook_get_option(struct config_file *cfg, const char *name, void (*print)(char *, void *),
                          void *context)
{
    return adtls_options_get(cfg->adtls, name, print, context);
}

int adtls_hook_takes_proxied_doh(struct config_file *cfg)
{
    return cfg->adtls->enable && !cfg->http_notls_downstream;
}

void adtls_hook_control_usage(void)
{
#define X(name, arguments, help) printf("  %-29s %s\n", "adtls_" #name " " arguments, help);
    ADTLS_COMMAND_TABLE(X)
#undef X
}
