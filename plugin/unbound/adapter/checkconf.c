/* The checks of unbound-checkconf that open files. */
#include "config.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/wait.h>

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

/* In the order of the daemon's start. */
static bool give_up_root(const struct config_file *cfg, const char *root)
{
    const struct passwd *user = cfg->username && cfg->username[0] ? getpwnam(cfg->username) : NULL;
    char directory[PATH_MAX];
    adtls_locate(&(struct adtls_path_context){.chroot = root}, cfg->directory ? cfg->directory : "",
                 directory, sizeof directory);
    return (!user || initgroups(cfg->username, user->pw_gid) == 0) &&
           (!root || (chdir(root) == 0 && chroot(".") == 0)) &&
           (!directory[0] || chdir(directory) == 0) &&
           (!user || (setgid(user->pw_gid) == 0 && setuid(user->pw_uid) == 0));
}

/* Root reads every file, as the daemon does at its start. A child sees them as a reload will. */
static void try_as_daemon(const struct config_file *cfg)
{
    const char *root = cfg->chrootdir && cfg->chrootdir[0] ? cfg->chrootdir : NULL;
    pid_t child = geteuid() == 0 && fflush(NULL) == 0 ? fork() : -1;
    if (child == 0) {
        if (give_up_root(cfg, root))
            adtls_config_warn_of_reach(cfg, root);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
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
    try_as_daemon(cfg);
    if (cfg->adtls->topdomains == ADTLS_TOPDOMAINS_SELECTIVE)
        log_warn("%s", ADTLS_SELECTIVE_WARNING);
}
