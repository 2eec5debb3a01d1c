#include "config.h"

#include "unbound/context/policy.h"

#include <limits.h>
#include <sys/resource.h>

#include "util/log.h"

#include "base/clock.h"
#include "unbound/adapter/settings.h"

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

static void report(const void *daemon, const char *problem)
{
    log_err("adtls: %s", problem);
    adtls_daemon_report(daemon, problem);
}

static struct adtls_tls_service *create_tls(const struct adtls_daemon *daemon,
                                            const struct adtls_policy *before,
                                            const struct adtls_suite_costs *costs, bool is_strict,
                                            struct adtls_error *error)
{
    struct adtls_key_files files = adtls_config_key_files(daemon->cfg);
    struct adtls_tls_inputs inputs = {
        .context = daemon->dot_context,
        .options = daemon->options,
        .costs = costs,
        .paths.chroot = daemon->chroot,
        .ticket_files = files.tickets,
        .ticket_file_count = files.ticket_count,
        .now_ns = adtls_now(),
        .is_strict = is_strict,
        .report = report,
        .reporter = daemon,
    };
    struct adtls_tls_service *service =
        files.tickets ? adtls_tls_service_create(&inputs, before ? before->tls : NULL, error)
                      : NULL;
    free(files.tickets);
    return service;
}

/* Takes over the reference to `tls`, which may be NULL. */
static struct adtls_policy *assemble(struct adtls_options *options, struct adtls_tls_service *tls)
{
    struct adtls_policy *policy = tls ? calloc(1, sizeof *policy) : NULL;
    if (!policy) {
        adtls_tls_service_release(tls);
        return NULL;
    }
    atomic_init(&policy->references, 1);
    policy->options = adtls_options_retain(options);
    policy->tls = tls;
    return policy;
}

struct adtls_policy *adtls_policy_create(const struct adtls_daemon *daemon,
                                         const struct adtls_policy *before,
                                         const struct adtls_suite_costs *costs, bool is_strict,
                                         struct adtls_error *error)
{
    adtls_fail(error, "adtls: out of memory");
    struct adtls_policy *policy =
        assemble(daemon->options, create_tls(daemon, before, costs, is_strict, error));
    if (policy && adtls_applies(policy->options, policy->options->admission))
        budget_descriptors(policy, daemon->cfg);
    return policy;
}

struct adtls_policy *adtls_policy_rotate(const struct adtls_policy *before, uint64_t now_ns)
{
    struct adtls_policy *policy =
        assemble(before->options, adtls_tls_service_rotate(before->tls, now_ns));
    if (policy) {
        policy->waiting_room = before->waiting_room;
        policy->descriptor_ceiling = before->descriptor_ceiling;
    }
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
