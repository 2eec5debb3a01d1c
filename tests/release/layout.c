/* Prints every place, size and number that a compiled monitor or reader of the file relies on. */
#include <inttypes.h>
#include <stdio.h>

#include "include/monitor.h"
#include "include/snapshot.h"

#define NUMBER(name) printf(#name " = %" PRIu64 "\n", (uint64_t)(name))
#define FIELD(type, field)                                                                         \
    printf(#type "." #field " at %zu, %zu bytes\n", offsetof(struct adtls_##type, field),          \
           sizeof((struct adtls_##type *)0)->field)

static void print_numbers(void)
{
    NUMBER(ADTLS_MONITOR_ABI), NUMBER(ADTLS_SHARED_MAGIC), NUMBER(ADTLS_SHARED_VERSION);
    NUMBER(ADTLS_SNAPSHOT_MAGIC), NUMBER(ADTLS_SNAPSHOT_VERSION), NUMBER(ADTLS_SAMPLE_INTERVAL_NS);
    NUMBER(ADTLS_STRONG), NUMBER(ADTLS_BALANCED), NUMBER(ADTLS_FAST);
    NUMBER(ADTLS_BY_MONITOR), NUMBER(ADTLS_BY_PIN), NUMBER(ADTLS_BY_OVERRIDE);
    NUMBER(ADTLS_BY_FALLBACK), NUMBER(ADTLS_SIGNAL_CPU), NUMBER(ADTLS_SIGNAL_THROUGHPUT);
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++)
        printf("counter %u is %s\n", counter, adtls_counter_name(counter));
}

static void print_sections(void)
{
    FIELD(settings, signal), FIELD(settings, window_ns), FIELD(settings, hold_ns);
    FIELD(settings, capacity), FIELD(settings, balanced_at), FIELD(settings, fast_at);
    FIELD(settings, strong_below), FIELD(settings, balanced_below);
    FIELD(reading, heartbeat_ns), FIELD(reading, level), FIELD(reading, load);
    FIELD(reading, worker_load);
    FIELD(state, enabled), FIELD(state, dry_run), FIELD(state, level), FIELD(state, cause);
    FIELD(state, override_ends_ns), FIELD(state, level_changes), FIELD(state, workers);
    FIELD(flooded, attacked), FIELD(flooded, protected), FIELD(flooded, zones);
    FIELD(flooded_zone, name), FIELD(flooded_zone, signing), FIELD(flooded_zone, action);
    FIELD(flooded_zone, rate), FIELD(flooded_zone, percent), FIELD(flooded_zone, since_ns);
}

static void print_memory(void)
{
    FIELD(monitor, abi), FIELD(monitor, start), FIELD(monitor, sample), FIELD(monitor, stop);
    FIELD(shared, magic), FIELD(shared, version), FIELD(shared, size), FIELD(shared, workers_seen);
    FIELD(shared, verdict), FIELD(shared, settings), FIELD(shared, state), FIELD(shared, reading);
    FIELD(shared, workers), FIELD(shared, flooded);
    FIELD(worker_figures, run), FIELD(worker_figures, cpu_clock), FIELD(worker_figures, lag_ns);
    FIELD(worker_figures, tick_due_ns), FIELD(worker_figures, connections);
    FIELD(worker_figures, waiting), FIELD(worker_figures, counters);
}

static void print_file(void)
{
    FIELD(snapshot, magic), FIELD(snapshot, version), FIELD(snapshot, size), FIELD(snapshot, pid);
    FIELD(snapshot, checksum), FIELD(snapshot, started_unix_ns), FIELD(snapshot, written_unix_ns);
    FIELD(snapshot, written_ns), FIELD(snapshot, state), FIELD(snapshot, settings);
    FIELD(snapshot, reading), FIELD(snapshot, connections), FIELD(snapshot, waiting);
    FIELD(snapshot, counters), FIELD(snapshot, flooded);
    static const uint8_t bytes[64] = {[40] = 1, [63] = 2};
    NUMBER(adtls_snapshot_checksum(bytes, sizeof bytes));
}

int main(void)
{
    print_numbers();
    print_sections();
    print_memory();
    print_file();
    return 0;
}
