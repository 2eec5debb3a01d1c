/* One reading of the configuration. It never changes; each worker holds the one that it uses. */
#pragma once

#include "tls/service.h"
#include "unbound/adapter/daemon.h"

struct adtls_policy {
    atomic_uint references;
    struct adtls_options *options;
    struct adtls_tls_service *tls;
    size_t waiting_room;    /* what the descriptor limit leaves of the option */
    int descriptor_ceiling; /* descriptors from here up are kept for the control socket */
};

/* Keys that cannot be read are an error if `is_strict`. Otherwise those of `before` stay. */
struct adtls_policy *adtls_policy_create(const struct adtls_daemon *daemon,
                                         const struct adtls_policy *before,
                                         const struct adtls_suite_costs *costs, bool is_strict,
                                         struct adtls_error *error);
/* A copy with the next random ticket key. NULL if out of memory. */
struct adtls_policy *adtls_policy_rotate(const struct adtls_policy *before, uint64_t now_ns);
struct adtls_policy *adtls_policy_retain(struct adtls_policy *policy);
void adtls_policy_release(struct adtls_policy *policy);

/* By the size of the waiting rooms, as far as the hard limit allows. */
void adtls_raise_descriptor_limit(const struct config_file *cfg);
