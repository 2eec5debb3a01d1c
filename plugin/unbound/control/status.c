/* The figures, as adtls_status and stats print them. */
#include "config.h"

#include <inttypes.h>

#include "unbound/context/runtime.h"
#include "unbound/control/control.h"
#include "unbound/control/governing.h"
#include "unbound/operator/draining.h"
#include "unbound/topdomains/topdomains.h"

static struct adtls_snapshot figures(struct adtls_worker *worker)
{
    struct adtls_snapshot snapshot = {0};
    adtls_govern(worker);
    adtls_snapshot_take(&snapshot, adtls_runtime.shared);
    snapshot.reading = adtls_runtime.governor.reading;
    return snapshot;
}

static const char *switch_state(const struct adtls_options *options, bool mechanism)
{
    return !mechanism ? "off" : options->dry_run ? "dry run" : "on";
}

/* All the counters whose name starts with `family`, on one line. */
static void print_counts(FILE *out, const char *label, const char *family,
                         const struct adtls_snapshot *snapshot)
{
    fprintf(out, "%s:", label);
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++)
        if (strncmp(adtls_counter_name(counter), family, strlen(family)) == 0)
            fprintf(out, " %s=%" PRIu64, adtls_counter_name(counter) + strlen(family),
                    snapshot->counters[counter]);
    fputc('\n', out);
}

static void print_level(FILE *out, const struct adtls_options *options, uint64_t now_ns)
{
    const struct adtls_governor *governor = &adtls_runtime.governor;
    const struct adtls_override *override = &governor->override;
    fprintf(out, "level: %s\n", adtls_verdict_name(governor->in_force));
    fprintf(out, "why: %s", adtls_cause_name(governor->in_force.cause));
    if (override->ends_ns)
        fprintf(out, ", %" PRIu64 " s left", adtls_seconds_until(override->ends_ns, now_ns));
    else if (override->active)
        fprintf(out, ", no time limit");
    fprintf(out, "\nfloor: %s\n", adtls_level_name(options->floor));
    fprintf(out, "rules: %zu\n", options->rules.count);
    fprintf(out, "dry run: %s\n", options->dry_run ? "yes" : "no");
}

static void print_load(FILE *out, const struct adtls_options *options,
                       const struct adtls_snapshot *snapshot)
{
    const char *trouble = adtls_monitor_trouble();
    if (trouble)
        fprintf(out, "monitor: not working: %s\n", trouble);
    else
        fprintf(out, "monitor: %s\n", adtls_runtime.monitor.path);
    fprintf(out, "load: %.2f (%s, over %g s)\n", snapshot->reading.load,
            options->signal == ADTLS_SIGNAL_CPU ? "cpu" : "throughput", options->window);
    for (size_t i = 0; i < snapshot->state.workers && i < ADTLS_MAX_WORKERS; i++)
        fprintf(out, "load of worker %zu: %.2f\n", i, snapshot->reading.worker_load[i]);
    fprintf(out,
            "thresholds: balanced-at=%g fast-at=%g strong-below=%g balanced-below=%g hold=%g\n",
            options->balanced_at, options->fast_at, options->strong_below, options->balanced_below,
            options->hold);
}

static void print_suites(FILE *out, const struct adtls_policy *policy,
                         const struct adtls_snapshot *snapshot)
{
    struct adtls_tls_summary tls = adtls_tls_service_summary(policy->tls);
    fprintf(out, "tls library: %s %s\n", adtls_library_name, adtls_library_version());
    fprintf(out, "ladder: %s\n", switch_state(policy->options, policy->options->ladder));
    for (enum adtls_level level = 0; level < ADTLS_LEVELS; level++)
        fprintf(out, "suite at %s: %s\n", adtls_level_name(level),
                tls.suites[level] == ADTLS_OTHER_SUITE ? "none"
                                                       : adtls_suites[tls.suites[level]].name);
    for (enum adtls_suite suite = 0; suite < ADTLS_SUITES; suite++)
        fprintf(out, "%s: %" PRIu64 " handshakes, cost %" PRIu64 " ns per %d bytes\n",
                adtls_suites[suite].name, snapshot->counters[ADTLS_COUNT_SUITE_AES256 + suite],
                adtls_runtime.suite_costs.ns[suite], ADTLS_MEASURED_RECORD_SIZE);
    print_counts(out, "handshakes", "handshakes.", snapshot);
    print_counts(out, "by suite", "suite.", snapshot);
    print_counts(out, "by group", "group.", snapshot);
}

static void print_handshake_policy(FILE *out, const struct adtls_policy *policy,
                                   const struct adtls_snapshot *snapshot)
{
    struct adtls_tls_summary tls = adtls_tls_service_summary(policy->tls);
    fprintf(out, "groups accepted:");
    for (size_t i = 0; i < tls.groups->count; i++)
        if (tls.groups->groups[i]->price != ADTLS_LARGE || policy->options->allow_large_ffdhe)
            fprintf(out, " %s", tls.groups->groups[i]->name);
    fprintf(out, "\ngroup pricing: %s\n",
            switch_state(policy->options, policy->options->group_pricing));
    if (tls.second_key_type)
        fprintf(out, "second certificate: %s, %s than the first\n", tls.second_key_type,
                tls.second_is_cheaper ? "cheaper" : "no cheaper");
    else
        fprintf(out, "second certificate: none\n");
    fprintf(out, "ticket keys: %zu\n", tls.ticket_keys);
    print_counts(out, "steered", "steered.", snapshot);
}

void adtls_command_status(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    (void)arguments;
    const struct adtls_options *options = worker->options;
    struct adtls_snapshot snapshot = figures(worker);
    print_level(out, options, snapshot.written_ns);
    print_load(out, options, &snapshot);
    print_suites(out, worker->policy, &snapshot);
    print_handshake_policy(out, worker->policy, &snapshot);
    fprintf(out, "stream path: %s\n", options->stream ? "on" : "off");
    fprintf(out, "udp batches: %s\n", options->udp_batch ? "on" : "off");
    fprintf(out, "admission: %s\n", switch_state(options, options->admission));
    fprintf(out, "connections: open=%" PRIu64 " waiting=%" PRIu64 " waiting_room=%zu\n",
            snapshot.connections, snapshot.waiting, worker->policy->waiting_room);
    print_counts(out, "refused", "refused.", &snapshot);
    print_counts(out, "closed", "closed.", &snapshot);
    print_counts(out, "access control", "access.", &snapshot);
    fprintf(out, "deferred: %" PRIu64 "\n", snapshot.counters[ADTLS_COUNT_DEFERRED]);
    print_counts(out, "errors", "errors.", &snapshot);
    print_counts(out, "full request list", "requestlist.", &snapshot);
    fprintf(out, "sources: %s\n", worker->sightings ? "on" : "off");
    adtls_orders_print(out, &worker->orders, snapshot.written_ns);
    adtls_draining_print(out, worker);
    adtls_topdomains_print_status(out, worker, &snapshot.flooded);
    if (options->dry_run)
        print_counts(out, "would have", "dry_run.", &snapshot);
}

void adtls_command_zones(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    (void)arguments;
    adtls_topdomains_print_zones(out, worker);
}

void adtls_print_stats(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    (void)arguments;
    struct adtls_snapshot snapshot = figures(worker);
    fprintf(out, "adtls.level=%" PRIu64 "\n", snapshot.state.level);
    fprintf(out, "adtls.cause=%" PRIu64 "\n", snapshot.state.cause);
    fprintf(out, "adtls.level_changes=%" PRIu64 "\n", snapshot.state.level_changes);
    fprintf(out, "adtls.load=%.3f\n", snapshot.reading.load);
    for (size_t i = 0; i < snapshot.state.workers && i < ADTLS_MAX_WORKERS; i++)
        fprintf(out, "adtls.thread%zu.load=%.3f\n", i, snapshot.reading.worker_load[i]);
    fprintf(out, "adtls.connections=%" PRIu64 "\n", snapshot.connections);
    fprintf(out, "adtls.waiting=%" PRIu64 "\n", snapshot.waiting);
    fprintf(out, "adtls.zones.attacked=%" PRIu64 "\n", snapshot.flooded.attacked);
    fprintf(out, "adtls.zones.protected=%" PRIu64 "\n", snapshot.flooded.protected);
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++)
        fprintf(out, "adtls.%s=%" PRIu64 "\n", adtls_counter_name(counter),
                snapshot.counters[counter]);
}
