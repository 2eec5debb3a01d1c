/* One reading of the configuration. It never changes; each worker holds the one that it uses. */
#pragma once

#include "tls/steering.h"
#include "tls/tickets.h"

struct config_file;
struct daemon;

struct adtls_policy {
    atomic_uint references;
    struct adtls_options *options;
    struct adtls_steering steering;
    struct adtls_ticket_keys tickets; /* empty as long as tickets have always been Unbound's */
    size_t waiting_room;              /* what the descriptor limit leaves of the option */
    int descriptor_ceiling;           /* descriptors from here up are kept for the control socket */
};

/* Keys that cannot be read are fatal at start-up. On a reload, those of `before` stay. */
struct adtls_policy *adtls_policy_create(const struct daemon *daemon,
                                         const struct adtls_policy *before,
                                         const struct adtls_suite_costs *costs, bool starting);
struct adtls_policy *adtls_policy_retain(struct adtls_policy *policy);
void adtls_policy_release(struct adtls_policy *policy);

/* By the size of the waiting rooms, as far as the hard limit allows. */
void adtls_raise_descriptor_limit(const struct config_file *cfg);

/* Whether a mechanism's switch is to have an effect on clients. */
static inline bool adtls_applies(const struct adtls_options *options, bool mechanism)
{
    return options->enable && mechanism && !options->dry_run;
}

static inline bool adtls_rehearses(const struct adtls_options *options, bool mechanism)
{
    return options->enable && mechanism && options->dry_run;
}
