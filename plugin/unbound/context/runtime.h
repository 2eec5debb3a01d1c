/* What lives from the first `adtls-enable: yes` until the daemon exits, through every reload. */
#pragma once

#include "host/exporter.h"
#include "host/monitor_host.h"
#include "level/governor.h"
#include "unbound/context/policy.h"

/* All but the last two are set before the first policy is handed out, and then only read. */
struct adtls_runtime {
    struct adtls_shared *shared;
    struct adtls_suite_costs suite_costs;
    struct adtls_monitor_host monitor;
    struct adtls_exporter exporter;
    char monitor_option[PATH_MAX], file_option[PATH_MAX]; /* only a restart changes these */
    struct adtls_governor governor; /* worker 0's alone, as are the control commands */
    bool last_reload_failed;        /* worker 0's alone */
};

extern struct adtls_runtime adtls_runtime;

/* The newest policy, for the caller to release; NULL if adtls has never been on. */
struct adtls_policy *adtls_current_policy(void);
/* The same without a reference, for the one thread that may publish. */
const struct adtls_policy *adtls_configured_policy(void);
/* Takes over the caller's reference. NULL at exit. */
void adtls_publish_policy(struct adtls_policy *next);
