/* The ABI of a monitor: a shared object that exports `const struct adtls_monitor adtls_monitor`. */
#pragma once

#include "shared.h"

#define ADTLS_MONITOR_ABI 1
#define ADTLS_MONITOR_SYMBOL "adtls_monitor"

/*
 * The object is loaded before the chroot. Its functions are all called from one thread of their
 * own, after the chroot and without privileges.
 */
struct adtls_monitor {
    uint32_t abi; /* ADTLS_MONITOR_ABI */
    /* Returns the monitor's own state, or NULL if it cannot work with this memory. */
    void *(*start)(struct adtls_shared *shared);
    /* Called every ADTLS_SAMPLE_INTERVAL_NS. Writes shared->reading, with `now_ns` as heartbeat. */
    void (*sample)(void *state, struct adtls_shared *shared, uint64_t now_ns);
    void (*stop)(void *state);
};
