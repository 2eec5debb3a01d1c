/* A monitor that reports what it reads in the shared memory as if it were the workers' loads. */
#include "include/monitor.h"

static void *start(struct adtls_shared *shared)
{
    return adtls_shared_is_valid(shared) ? shared : NULL;
}

static double tenths(uint64_t count)
{
    return (double)count / 10;
}

static void sample(void *unused, struct adtls_shared *shared, uint64_t now_ns)
{
    (void)unused;
    struct adtls_settings settings;
    struct adtls_state state;
    if (!adtls_section_read(shared->settings, &settings, sizeof settings) ||
        !adtls_section_read(shared->state, &state, sizeof state))
        return;
    uint64_t connections = 0;
    for (size_t i = 0; i < adtls_workers_seen(shared); i++)
        connections += adtls_load(&shared->workers[i].connections);
    struct adtls_reading reading = {
        .heartbeat_ns = now_ns,
        .level = ADTLS_BALANCED,
        .load = settings.fast_at,
        .worker_load = {tenths(adtls_total(shared, ADTLS_COUNT_QUERIES)),
                        tenths(adtls_total(shared, ADTLS_COUNT_SUITE_CHACHA20)),
                        tenths(connections), tenths(state.workers)},
    };
    adtls_section_write(shared->reading, &reading, sizeof reading);
}

static void stop(void *unused)
{
    (void)unused;
}

const struct adtls_monitor adtls_monitor = {ADTLS_MONITOR_ABI, start, sample, stop};
