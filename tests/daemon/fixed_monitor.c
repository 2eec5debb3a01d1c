/* An operator's own monitor. It reports LEVEL, and stops beating while the file "freeze" exists. */
#include <unistd.h>

#include "include/monitor.h"

#ifndef LEVEL
#define LEVEL ADTLS_BALANCED
#endif
#ifndef ABI
#define ABI ADTLS_MONITOR_ABI
#endif

static void *start(struct adtls_shared *shared)
{
    return adtls_shared_is_valid(shared) ? shared : NULL;
}

static void sample(void *state, struct adtls_shared *shared, uint64_t now_ns)
{
    (void)state;
    struct adtls_reading reading = {.heartbeat_ns = now_ns, .level = LEVEL, .load = 0.75};
    if (access("freeze", F_OK) != 0)
        adtls_section_write(shared->reading, &reading, sizeof reading);
}

static void stop(void *state)
{
    (void)state;
}

const struct adtls_monitor adtls_monitor = {ABI, start, sample, stop};
