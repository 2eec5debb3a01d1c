/* New keys under the same options: adtls_reload_keys, and the random ticket key's rotation. */
#include "config.h"

#include "unbound/lifecycle/keys.h"

#include "util/log.h"

#include "tls/handshake.h"
#include "unbound/adapter/settings.h"
#include "unbound/context/runtime.h"
#include "unbound/hooks.h"

static struct adtls_policy *prepared; /* fast_reload's thread's */

int adtls_hook_check_keys(struct daemon *unbound)
{
    struct adtls_daemon daemon = adtls_daemon_of(unbound);
    struct adtls_key_files files = adtls_config_key_files(daemon.cfg);
    struct adtls_path_context paths = {.chroot = daemon.chroot};
    struct adtls_error error;
    /* The command may have waited behind a reload that turned adtls off. */
    bool sound = !daemon.options->enable ? adtls_fail(&error, "adtls is off")
                 : !files.key[0]         ? adtls_fail(&error, "there is no tls-service-key")
                                 : adtls_key_files_check(&files, daemon.options, &paths, &error);
    free(files.tickets);
    if (!sound)
        adtls_daemon_report(&daemon, error.text);
    return sound;
}

int adtls_hook_prepare_keys(struct daemon *unbound, void *dot_context)
{
    struct adtls_daemon daemon = adtls_daemon_of(unbound);
    daemon.dot_context = dot_context;
    struct adtls_error error;
    prepared = adtls_policy_create(&daemon, adtls_configured_policy(), &adtls_runtime.suite_costs,
                                   true, &error);
    if (!prepared)
        adtls_daemon_report(&daemon, error.text);
    if (!adtls_daemon_has_problem(&daemon))
        return true;
    adtls_policy_release(prepared);
    prepared = NULL;
    return false;
}

void adtls_hook_commit_keys(struct daemon *unbound)
{
    struct adtls_daemon daemon = adtls_daemon_of(unbound);
    adtls_tls_install(daemon.dot_context, prepared->tls);
    adtls_tls_install(daemon.doh_context, prepared->tls);
    adtls_tls_install(daemon.doq_context, prepared->tls);
    adtls_publish_policy(prepared);
    prepared = NULL;
    log_info("adtls: renewed the certificates and ticket keys");
}

void adtls_rotate_ticket_key(struct adtls_worker *worker)
{
    if (!adtls_tls_service_is_due(worker->policy->tls, worker->now_ns))
        return;
    /* Only worker 0 starts fast_reload's thread, so without one nobody else can publish. */
    if (worker->thread.number == 0 && !adtls_is_in_fast_reload(worker->unbound)) {
        struct adtls_policy *next = adtls_policy_rotate(adtls_configured_policy(), worker->now_ns);
        if (next)
            adtls_publish_policy(next);
    }
    struct adtls_policy *spare = adtls_current_policy();
    /* Other options are fast_reload +p's, and wait until it reaches this worker. */
    if (spare->options == worker->policy->options) {
        struct adtls_policy *newest = spare;
        spare = worker->policy;
        worker->policy = newest;
    }
    adtls_policy_release(spare);
}
