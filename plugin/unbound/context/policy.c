#include "config.h"

#include "unbound/context/policy.h"

#include <limits.h>
#include <openssl/err.h>
#include <sys/resource.h>

#include "daemon/daemon.h"
#include "util/config_file.h"
#include "util/log.h"

#include "base/clock.h"
#include "tls/costs.h"
#include "tls/probe.h"
#include "unbound/lifecycle/key_files.h"

#define RESERVED_DESCRIPTORS 32
#define SMALLEST_WAITING_ROOM 128

static bool meets_security_level(const struct adtls_certificate *second, SSL_CTX *context)
{
    SSL *trial = SSL_new(context);
    bool meets =
        !trial || SSL_use_cert_and_key(trial, second->leaf, second->key, second->chain, 1) == 1;
    SSL_free(trial);
    ERR_clear_error();
    return meets;
}

static void load_second_certificate(struct adtls_policy *policy, const struct daemon *daemon,
                                    const struct adtls_policy *before, bool starting)
{
    SSL_CTX *context = daemon->listen_dot_sslctx;
    struct adtls_steering *steering = &policy->steering;
    struct adtls_path_context paths = {.chroot = daemon->chroot};
    struct adtls_error error;
    if (!adtls_load_second_certificate(policy->options, &paths,
                                       context ? SSL_CTX_get0_certificate(context) : NULL,
                                       &steering->second, &error)) {
        if (starting)
            fatal_exit("%s", error.text);
        if (before && context)
            steering->second = adtls_certificate_share(&before->steering.second);
        log_err("adtls: %s; %s", error.text,
                steering->second.leaf ? "the old second certificate stays"
                                      : "going on with one certificate");
    }
    if (!steering->second.leaf)
        return;
    if (!meets_security_level(&steering->second, context)) {
        log_err(
            "adtls: adtls-second-pem is left out: it is below the security level of tls-ciphers");
        adtls_certificate_clear(&steering->second);
        return;
    }
    EVP_PKEY *first_key = SSL_CTX_get0_privatekey(context);
    steering->first_needs = adtls_key_needs_of(first_key);
    steering->second_needs = adtls_key_needs_of(steering->second.key);
    steering->second_is_cheaper = adtls_signs_cheaper(steering->second.key, first_key);
}

static bool load_ticket_keys(struct adtls_ticket_keys *keys, const struct daemon *daemon,
                             const struct adtls_ticket_keys *before)
{
    struct adtls_path_context paths = {.chroot = daemon->chroot};
    for (const struct config_strlist *file = daemon->cfg->tls_session_ticket_keys.first;
         file && file->str[0]; file = file->next) {
        char path[PATH_MAX];
        struct adtls_error error;
        adtls_locate(&paths, file->str, path, sizeof path);
        if (adtls_ticket_keys_read(keys, path, &error))
            continue;
        log_err("adtls: tls-session-ticket-keys: %s; %s", error.text,
                before->count ? "the old keys stay" : "going on with a random key");
        adtls_ticket_keys_clear(keys);
        if (!adtls_ticket_keys_copy(keys, before))
            return false;
        break;
    }
    return keys->count > 0 || adtls_ticket_keys_generate(keys, before, adtls_now());
}

static rlim_t threads_of(const struct config_file *cfg)
{
    return cfg->num_threads > 0 ? (rlim_t)cfg->num_threads : 1;
}

static rlim_t unbounds_descriptors(const struct config_file *cfg)
{
    rlim_t interfaces = cfg->num_ifs > 0 ? (rlim_t)cfg->num_ifs : 2;
    rlim_t each = interfaces * (cfg->incoming_num_tcp + 2) + (rlim_t)cfg->outgoing_num_ports +
                  cfg->outgoing_num_tcp + 8 + 1; /* Unbound's pipes and loop, and our tick */
    return threads_of(cfg) * each + 2 * RESERVED_DESCRIPTORS;
}

void adtls_raise_descriptor_limit(const struct config_file *cfg)
{
    rlim_t wanted = unbounds_descriptors(cfg) + threads_of(cfg) * (rlim_t)cfg->adtls->waiting_room;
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
    rlim_t spare = limit.rlim_cur > unbounds ? (limit.rlim_cur - unbounds) / threads_of(cfg) : 0;
    if (spare < SMALLEST_WAITING_ROOM)
        spare = SMALLEST_WAITING_ROOM;
    policy->waiting_room = spare < room ? spare : room;
    policy->descriptor_ceiling =
        (limit.rlim_cur < INT_MAX ? (int)limit.rlim_cur : INT_MAX) - RESERVED_DESCRIPTORS;
}

struct adtls_policy *adtls_policy_create(const struct daemon *daemon,
                                         const struct adtls_policy *before,
                                         const struct adtls_suite_costs *costs, bool starting)
{
    static const struct adtls_ticket_keys no_keys;
    struct adtls_policy *policy = calloc(1, sizeof *policy);
    if (!policy)
        return NULL;
    atomic_init(&policy->references, 1);
    struct adtls_options *options = policy->options = adtls_options_retain(daemon->cfg->adtls);

    for (enum adtls_level level = 0; level < ADTLS_LEVELS; level++)
        policy->steering.suites[level] =
            adtls_suite_order_for(level, &options->suites[level], costs);
    if (options->enable && daemon->listen_dot_sslctx)
        policy->steering.groups = adtls_probe_groups(daemon->listen_dot_sslctx);
    if (options->enable && options->second_pem[0])
        load_second_certificate(policy, daemon, before, starting);
    if (adtls_applies(options, options->admission))
        budget_descriptors(policy, daemon->cfg);

    /* Once our callback is in a context it stays there, and so it goes on needing keys. */
    const struct adtls_ticket_keys *old_keys = before ? &before->tickets : &no_keys;
    bool keeps_tickets =
        old_keys->count || (adtls_applies(options, options->tickets) && daemon->listen_dot_sslctx);
    if (keeps_tickets && !load_ticket_keys(&policy->tickets, daemon, old_keys)) {
        adtls_policy_release(policy);
        return NULL;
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
    adtls_certificate_clear(&policy->steering.second);
    adtls_ticket_keys_clear(&policy->tickets);
    adtls_options_release(policy->options);
    free(policy);
}
