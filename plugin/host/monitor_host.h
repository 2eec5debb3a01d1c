/* Loads a monitor and runs it on a thread of its own. */
#pragma once

#include <limits.h>

#include "base/common.h"
#include "host/periodic.h"
#include "include/monitor.h"

struct adtls_monitor_host {
    char path[PATH_MAX];
    void *library;
    const struct adtls_monitor *monitor; /* NULL if none could be loaded */
    struct adtls_error problem;          /* and then, why not */
    struct adtls_shared *shared;
    void *state;
    bool asked_to_start;
    struct adtls_periodic thread;
};

/* An empty path means the monitor that was installed with this program. */
void adtls_monitor_load(struct adtls_monitor_host *host, const char *path);
void adtls_monitor_start(struct adtls_monitor_host *host, struct adtls_shared *shared);
/* False if the monitor hangs, and so may still touch the shared memory. */
bool adtls_monitor_unload(struct adtls_monitor_host *host);
