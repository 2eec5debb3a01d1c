#include "config.h"

#include "unbound/context/policy.h"

#include <limits.h>
#include <sys/resource.h>

#include "util/log.h"

#include "base/clock.h"

#define RESERVED_DESCRIPTORS 32
#define SMALLEST_WAITING_ROOM 128

static rlim_t unbounds_descriptors(const struct config_file *cfg)
{
    rlim_t each = adtls_config_descriptors(cfg) + 1; /* for our tick */
    return adtls_config_threads(cfg) * each + 2 * RESERVED_DESCRIPTORS;
}

void adtls_raise_descriptor_limit(const struct config_file *cfg)
{
    rlim_t wanted = unbounds_descriptors(cfg) +
                    adtls_config_threads(cfg) * (rlim_t)adtls_config_options(cfg)->waiting_room;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return;
    limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* Newcomers that wait must not use up the descriptors that Unbound counts on for its own work. */
static void budget_descriptors(struct adtls_policy *policy, const struct config_file *cfg)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    adtls_raise_descriptor_limit(cfg);
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t room = (rlim_t)policy->options->waiting_room, unbounds = unbounds_descriptors(cfg);
    rlim_t spare =
        limit.rlim_cur > unbounds ? (limit.rlim_cur - unbounds) / adtls_config_threads(cfg) : 0;
    if (spare < SMALLEST_WAITING_ROOM)
        spare = SMALLEST_WAITING_ROOM;
    policy->waiting_room = spare < room ? spare : room;
    policy->descriptor_ceiling =
        (limit.rlim_cur < INT_MAX ? (int)limit.rlim_cur : INT_MAX) - RESERVED_DESCRIPTORS;
}

static void log_error(const char *text)
{
    log_err("adtls: %s", text);
}

static struct adtls_tls_service *create_tls(const struct adtls_daemon *daemon,
                                            const struct adtls_policy *before,
                                            const struct adtls_suite_costs *costs, bool starting)
{
    struct adtls_tls_inputs inputs = {
        .context = daemon->dot_context,
        .options = daemon->options,
        .costs = costs,
        .paths.chroot = daemon->chroot,
        .now_ns = adtls_now(),
        .starting = starting,
        .log_error = log_error,
    };
    inputs.ticket_files = adtls_config_ticket_files(daemon->cfg, &inputs.ticket_file_count);
    if (!inputs.ticket_files)
        return NULL;
    struct adtls_error error;
    struct adtls_tls_service *service =
        adtls_tls_service_create(&inputs, before ? before->tls : NULL, &error);
    free(inputs.ticket_files);
    if (!service && starting)
        fatal_exit("%s", error.text);
    return service;
}

struct adtls_policy *adtls_policy_create(const struct adtls_daemon *daemon,
                                         const struct adtls_policy *before,
                                         const struct adtls_suite_costs *costs, bool starting)
{
    struct adtls_policy *policy = calloc(1, sizeof *policy);
    if (!policy || !(policy->tls = create_tls(daemon, before, costs, starting))) {
        free(policy);
        return NULL;
    }
    atomic_init(&policy->references, 1);
    policy->options = adtls_options_retain(daemon->options);
    if (adtls_applies(policy->options, policy->options->admission))
        budget_descriptors(policy, daemon->cfg);
    return policy;
}

struct adtls_policy *adtls_policy_retain(struct adtls_policy *policy)
{
    if (policy)
        atomic_fetch_add(&policy->references, 1);
    return policy;
}

void adtls_policy_release(struct adtls_policy *policy)
{
    if (!policy || atomic_fetch_sub(&policy->references, 1) > 1)
        return;
    adtls_tls_service_release(policy->tls);
    adtls_options_release(policy->options);
    free(policy);
}
