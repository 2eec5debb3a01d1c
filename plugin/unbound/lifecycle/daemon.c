/* The daemon's start, reloads and exit. */
#include "config.h"

#include <malloc.h>
#include <sys/mman.h>

#include "util/log.h"

#include "base/clock.h"
#include "tls/costs.h"
#include "tls/handshake.h"
#include "unbound/adapter/settings.h"
#include "unbound/context/runtime.h"
#include "unbound/hooks.h"
#include "unbound/operator/draining.h"

/* Only one thread configures at a time: the main one, or fast_reload's. */
static bool threads_started, fresh_from_setup, proxied_doh;

static void locate(const struct adtls_daemon *daemon, const char *configured, char path[PATH_MAX])
{
    adtls_locate(&(struct adtls_path_context){.chroot = daemon->chroot}, configured, path,
                 PATH_MAX);
}

static void load_monitor(const struct adtls_daemon *daemon)
{
    char path[PATH_MAX];
    snprintf(adtls_runtime.monitor_option, PATH_MAX, "%s", daemon->options->monitor);
    locate(daemon, adtls_runtime.monitor_option, path);
    adtls_monitor_load(&adtls_runtime.monitor, path);
}

/* Where the file is from here; empty if it lies outside the chroot that we are in. */
static void locate_file(const struct adtls_daemon *daemon, char path[PATH_MAX])
{
    locate(daemon, adtls_runtime.file_option, path);
    if (daemon->chroot && path[0] == '/' && strcmp(path, adtls_runtime.file_option) == 0)
        path[0] = '\0';
}

static void create_file(const struct adtls_daemon *daemon)
{
    char path[PATH_MAX];
    snprintf(adtls_runtime.file_option, PATH_MAX, "%s", daemon->options->shm_file);
    locate_file(daemon, path);
    if (adtls_runtime.file_option[0])
        adtls_exporter_open(&adtls_runtime.exporter, path, daemon->group);
}

static bool begin(const struct adtls_daemon *daemon)
{
    struct adtls_shared *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    shared->magic = ADTLS_SHARED_MAGIC;
    shared->version = ADTLS_SHARED_VERSION;
    shared->size = sizeof *shared;
    adtls_runtime.shared = shared;
    adtls_runtime.suite_costs = adtls_measure_suites();
    if (!adtls_runtime.monitor.path[0])
        load_monitor(daemon);
    create_file(daemon);
    return true;
}

static void warn_about_file(const char *problem)
{
    log_warn("adtls: adtls-shm-file: %s", problem);
}

static void start_threads(const struct adtls_daemon *daemon)
{
    struct adtls_runtime *runtime = &adtls_runtime;
    threads_started = true;
    adtls_monitor_start(&runtime->monitor, runtime->shared);
    adtls_governor_expect_monitor(&runtime->governor, runtime->monitor.monitor ? adtls_now() : 0);
    char path[PATH_MAX];
    locate_file(daemon, path);
    if (runtime->file_option[0])
        adtls_exporter_start(&runtime->exporter, runtime->shared, path, warn_about_file);
}

static void report_if_changed(const struct adtls_daemon *daemon, const char *option,
                              const char *in_use, const char *configured)
{
    if (!daemon->options->enable || strcmp(in_use, configured) == 0)
        return;
    struct adtls_error problem;
    adtls_fail(&problem, "%s changes only on restart; it stays \"%s\"", option, in_use);
    log_err("adtls: %s", problem.text);
    adtls_daemon_report(daemon, problem.text);
}

static void configure(const struct adtls_daemon *daemon, bool starting)
{
    const struct adtls_policy *policy = adtls_configured_policy();
    struct adtls_error error = {"adtls: out of memory"};
    const struct adtls_options *options = daemon->options;
    if (!options->enable && !policy)
        return;
    struct adtls_policy *next =
        adtls_runtime.shared || begin(daemon)
            ? adtls_policy_create(daemon, policy, &adtls_runtime.suite_costs, starting, &error)
            : NULL;
    if (!next && starting)
        fatal_exit("%s", error.text);
    if (next) {
        report_if_changed(daemon, "adtls-monitor", adtls_runtime.monitor_option, options->monitor);
        report_if_changed(daemon, "adtls-shm-file", adtls_runtime.file_option, options->shm_file);
        if (!starting && !threads_started)
            start_threads(daemon);
        adtls_publish_policy(next);
    } else {
        log_err("%s; the options stay as they were", error.text);
        adtls_daemon_report(daemon, error.text);
    }
}

void adtls_hook_before_ports(struct config_file *cfg)
{
    proxied_doh = adtls_hook_takes_proxied_doh(cfg);
    /* Also for a dry run, as Unbound may lower the hard limit before a reload ends that. */
    if (adtls_config_options(cfg)->enable)
        adtls_raise_descriptor_limit(cfg);
}

int adtls_hook_proxied_doh(void)
{
    return proxied_doh;
}

void adtls_hook_setup(struct daemon *unbound)
{
    struct adtls_daemon daemon = adtls_daemon_of(unbound);
    configure(&daemon, true);
    fresh_from_setup = true;
    /* A reload may turn adtls on, and by then the monitor is out of reach. */
    if (!daemon.options->enable && adtls_config_has_chroot(daemon.cfg))
        load_monitor(&daemon);
}

/* A full reload has just freed the workers' buffers. The new ones are mostly never touched, but
 * land on pages that were, so without this each reload would leave more of the heap resident. */
static void return_free_memory(const struct adtls_daemon *daemon)
{
#ifdef __GLIBC__
    if (daemon->options->enable && !daemon->in_fast_reload)
        malloc_trim(0);
#else
    (void)daemon;
#endif
}

void adtls_hook_configure(struct daemon *unbound)
{
    struct adtls_daemon daemon = adtls_daemon_of(unbound);
    return_free_memory(&daemon);
    if (!fresh_from_setup)
        configure(&daemon, false);
    else if (adtls_configured_policy())
        start_threads(&daemon);
    if (fresh_from_setup && daemon.options->enable)
        adtls_config_warn_of_reach(daemon.cfg, daemon.chroot);
    fresh_from_setup = false;
    const struct adtls_policy *policy = adtls_configured_policy();
    if (policy) {
        adtls_tls_install(daemon.dot_context, policy->tls);
        adtls_tls_install(daemon.doh_context, policy->tls);
        adtls_tls_install(daemon.doq_context, policy->tls);
        if (policy->options->enable)
            adtls_config_warn(daemon.cfg, adtls_tls_service_summary(policy->tls).allowed_suites);
    }
}

int adtls_hook_has_ticket_keys(void)
{
    const struct adtls_policy *policy = adtls_configured_policy();
    return policy && adtls_tls_service_summary(policy->tls).ticket_keys > 0;
}

void adtls_hook_reloaded(int applied)
{
    static bool has_started;
    /* The main thread is worker 0's, also between two of its lives. */
    if (has_started && adtls_runtime.shared) {
        adtls_word *counters = adtls_runtime.shared->workers[0].counters;
        adtls_add(&counters[applied ? ADTLS_COUNT_RELOADS_APPLIED : ADTLS_COUNT_RELOADS_FAILED], 1);
        adtls_runtime.last_reload_failed = !applied;
    }
    has_started = true;
}

void adtls_hook_shutdown(void)
{
    struct adtls_runtime *runtime = &adtls_runtime;
    adtls_draining_end();
    bool monitor_ended = adtls_monitor_unload(&runtime->monitor);
    if (adtls_exporter_stop(&runtime->exporter) && monitor_ended && runtime->shared)
        munmap(runtime->shared, sizeof *runtime->shared);
    adtls_publish_policy(NULL);
}
