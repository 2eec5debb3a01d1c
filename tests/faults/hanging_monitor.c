/* Reports `fast`. While the file "hang" exists it does not return, and leaves a write half done. */
#include <unistd.h>

#include "include/monitor.h"

static void *start(struct adtls_shared *shared)
{
    return shared;
}

static void sample(void *state, struct adtls_shared *shared, uint64_t now_ns)
{
    (void)state;
    struct adtls_reading reading = {.heartbeat_ns = now_ns, .level = ADTLS_FAST, .load = 1};
    adtls_section_write(shared->reading, &reading, sizeof reading);
    if (access("hang", F_OK) != 0)
        return;
    adtls_add(&shared->reading[0], 1);
    while (access("hang", F_OK) == 0)
        usleep(10000);
    adtls_add(&shared->reading[0], 1);
}

static void stop(void *state)
{
    (void)state;
}

const struct adtls_monitor adtls_monitor = {ADTLS_MONITOR_ABI, start, sample, stop};
