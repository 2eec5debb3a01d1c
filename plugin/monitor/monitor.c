/* The default monitor: samples the workers, smooths their load and runs the ladder. */
#include "include/monitor.h"

#include <stdlib.h>

#include "base/clock.h"
#include "monitor/ladder.h"
#include "monitor/window.h"

/* A tick this much overdue is a stuck event loop, and not a timer's rounding. */
#define STUCK_NS (20 * ADTLS_MILLISECOND)

struct worker_totals {
    uint64_t run, cpu_ns, lag_ns, unwelcome_ns;
};

struct monitor {
    struct adtls_settings settings;
    struct adtls_reading reading;
    struct adtls_ladder ladder;
    uint64_t queries;
    struct adtls_window throughput;
    struct worker_totals totals[ADTLS_MAX_WORKERS];
    struct adtls_window cpu[ADTLS_MAX_WORKERS], lag[ADTLS_MAX_WORKERS];
};

static void *start(struct adtls_shared *shared)
{
    return adtls_shared_is_valid(shared) ? calloc(1, sizeof(struct monitor)) : NULL;
}

static struct worker_totals read_totals(const struct adtls_worker_figures *figures, uint64_t now_ns)
{
    struct worker_totals totals = {.run = adtls_load(&figures->run)};
    if (!totals.run)
        return totals;
    totals.cpu_ns = adtls_clock((clockid_t)adtls_load(&figures->cpu_clock));
    totals.unwelcome_ns =
        adtls_load(&figures->counters[ADTLS_COUNT_UNWELCOME_TIME]) * ADTLS_MICROSECOND;
    /* A stuck loop cannot report its own lag, so count it for the loop until it does. */
    totals.lag_ns = adtls_load(&figures->lag_ns);
    totals.lag_ns += adtls_elapsed(adtls_load(&figures->tick_due_ns) + STUCK_NS, now_ns);
    return totals;
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static double worker_load(struct monitor *monitor, size_t worker, struct worker_totals now,
                          uint64_t span_ns)
{
    struct worker_totals *before = &monitor->totals[worker];
    if (now.run && now.run == before->run && now.cpu_ns) {
        /* Work for clients that access control turns away is no load. */
        uint64_t unwelcome_ns = adtls_elapsed(before->unwelcome_ns, now.unwelcome_ns);
        uint64_t cpu_ns = adtls_elapsed(before->cpu_ns + unwelcome_ns, now.cpu_ns);
        uint64_t lag_ns = adtls_elapsed(before->lag_ns + unwelcome_ns, now.lag_ns);
        adtls_window_add(&monitor->cpu[worker], span_ns, (double)cpu_ns / (double)span_ns);
        adtls_window_add(&monitor->lag[worker], span_ns, (double)lag_ns / (double)span_ns);
        if (now.lag_ns < before->lag_ns)
            now.lag_ns = before->lag_ns;
    }
    *before = now;
    if (!now.run)
        return 0;
    double load = larger(adtls_window_average(&monitor->cpu[worker], monitor->settings.window_ns),
                         adtls_window_average(&monitor->lag[worker], monitor->settings.window_ns));
    return load < 1 ? load : 1;
}

static void measure(struct monitor *monitor, const struct adtls_shared *shared, uint64_t now_ns)
{
    const struct adtls_settings *settings = &monitor->settings;
    struct adtls_reading *reading = &monitor->reading;
    uint64_t span_ns = now_ns - reading->heartbeat_ns;

    reading->load = 0;
    for (size_t i = 0; i < adtls_workers_seen(shared); i++) {
        struct worker_totals totals = read_totals(&shared->workers[i], now_ns);
        reading->worker_load[i] = worker_load(monitor, i, totals, span_ns);
        reading->load = larger(reading->load, reading->worker_load[i]);
    }

    uint64_t unwelcome = adtls_total(shared, ADTLS_COUNT_UNWELCOME_QUERIES);
    uint64_t queries = adtls_elapsed(unwelcome, adtls_total(shared, ADTLS_COUNT_QUERIES));
    adtls_window_add(&monitor->throughput, span_ns,
                     (double)adtls_elapsed(monitor->queries, queries) * 1e9 / (double)span_ns);
    monitor->queries = queries;
    if (settings->signal == ADTLS_SIGNAL_THROUGHPUT && settings->capacity > 0)
        reading->load =
            adtls_window_average(&monitor->throughput, settings->window_ns) / settings->capacity;

    reading->level = adtls_ladder_step(&monitor->ladder, settings, reading->load, now_ns);
}

static void sample(void *state, struct adtls_shared *shared, uint64_t now_ns)
{
    struct monitor *monitor = state;
    struct adtls_settings settings;
    if (adtls_section_read(shared->settings, &settings, sizeof settings))
        monitor->settings = settings;

    /* During a reload no worker runs, and the level stays as it is. */
    if (monitor->settings.window_ns && adtls_load(&shared->workers[0].run) &&
        monitor->reading.heartbeat_ns && now_ns > monitor->reading.heartbeat_ns)
        measure(monitor, shared, now_ns);
    monitor->reading.heartbeat_ns = now_ns;
    adtls_section_write(shared->reading, &monitor->reading, sizeof monitor->reading);
}

__attribute__((visibility("default")))
const struct adtls_monitor adtls_monitor = {ADTLS_MONITOR_ABI, start, sample, free};
