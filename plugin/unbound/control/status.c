/* The figures, as adtls_status and stats print them. */
#include "config.h"

#include <inttypes.h>

#include "unbound/adapter/udp.h"
#include "unbound/context/runtime.h"
#include "unbound/control/control.h"
#include "unbound/control/governing.h"
#include "unbound/operator/draining.h"
#include "unbound/quic/quic.h"
#include "unbound/serve/datagrams.h"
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

/* `obstacle` is the state of a mechanism that is switched on and has nothing to act on, or NULL. */
static const char *state_unless(const char *obstacle, const char *state)
{
    return obstacle && strcmp(state, "off") != 0 ? obstacle : state;
}

static const char *tls13_obstacle(const struct adtls_worker *worker)
{
    struct adtls_tls_summary tls = adtls_tls_service_summary(worker->policy->tls);
    bool has_tls_port = worker->quic != NULL;
    for (size_t i = 0; i < worker->listener_count; i++)
        has_tls_port |= adtls_port_tls_context(&worker->listeners[i].port) != NULL;
    return !has_tls_port            ? "off, as no port speaks TLS"
           : tls.groups->count == 0 ? "off, as TLS 1.3 is not in use"
                                    : NULL;
}

static const char *ladder_obstacle(const struct adtls_worker *worker)
{
    unsigned allowed = adtls_tls_service_summary(worker->policy->tls).allowed_suites;
    return tls13_obstacle(worker)                  ? tls13_obstacle(worker)
           : !adtls_suites_leave_a_choice(allowed) ? "off, as fewer than two suites are allowed"
                                                   : NULL;
}

static const char *udp_obstacle(const struct adtls_worker *worker)
{
    struct adtls_udp_ports ports = adtls_udp_count_ports(worker->unbound);
    return ports.all == 0                    ? "off, as there is no UDP port"
           : adtls_datagrams_are_forbidden() ? "off, as the system forbids recvmmsg"
           : ports.plain == 0                ? "off, as every UDP port has PROXYv2 or DNSCrypt"
           : ports.plain < ports.all         ? "on, except with PROXYv2 or DNSCrypt"
                                             : NULL;
}

static void print_paths(FILE *out, const struct adtls_worker *worker)
{
    const struct adtls_options *options = worker->options;
    const char *no_streams = worker->listener_count ? NULL : "off, as there is no TCP port";
    fprintf(out, "stream path: %s\n", state_unless(no_streams, options->stream ? "on" : "off"));
    fprintf(out, "udp batches: %s\n",
            state_unless(udp_obstacle(worker), options->udp_batch ? "on" : "off"));
    fprintf(out, "admission: %s\n",
            state_unless(no_streams ? "request list only, as there is no TCP port" : NULL,
                         switch_state(options, options->admission)));
}

static void print_expiry(FILE *out, const char *certificate, uint64_t unix_seconds)
{
    char text[32];
    struct tm utc;
    if (unix_seconds && gmtime_r(&(time_t){(time_t)unix_seconds}, &utc) &&
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &utc))
        fprintf(out, "%s certificate expires: %s\n", certificate, text);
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

static void print_suites(FILE *out, const struct adtls_worker *worker,
                         const struct adtls_snapshot *snapshot)
{
    const struct adtls_policy *policy = worker->policy;
    struct adtls_tls_summary tls = adtls_tls_service_summary(policy->tls);
    fprintf(out, "tls library: %s %s\n", adtls_library_name, adtls_library_version());
    fprintf(out, "ladder: %s\n",
            state_unless(ladder_obstacle(worker),
                         switch_state(policy->options, policy->options->ladder)));
    for (enum adtls_level level = 0; level < ADTLS_LEVELS; level++)
        fprintf(out, "suite at %s: %s\n", adtls_level_name(level),
                tls.suites[level] == ADTLS_OTHER_SUITE ? "none"
                                                       : adtls_suites[tls.suites[level]].name);
    for (enum adtls_suite suite = 0; suite < ADTLS_SUITES; suite++)
        fprintf(out, "%s: %" PRIu64 " handshakes, cost %" PRIu64 " ns per %d bytes%s\n",
                adtls_suites[suite].name, snapshot->counters[ADTLS_COUNT_SUITE_AES256 + suite],
                adtls_runtime.suite_costs.ns[suite], ADTLS_MEASURED_RECORD_SIZE,
                tls.allowed_suites & 1U << suite ? "" : ", not allowed");
    print_counts(out, "handshakes", "handshakes.", snapshot);
    print_counts(out, "by suite", "suite.", snapshot);
    print_counts(out, "by group", "group.", snapshot);
}

static void print_handshake_policy(FILE *out, const struct adtls_worker *worker,
                                   const struct adtls_snapshot *snapshot)
{
    const struct adtls_policy *policy = worker->policy;
    struct adtls_tls_summary tls = adtls_tls_service_summary(policy->tls);
    fprintf(out, "groups accepted:%s", tls.groups->count ? "" : " none");
    for (size_t i = 0; i < tls.groups->count; i++)
        if (tls.groups->groups[i]->price != ADTLS_LARGE || policy->options->allow_large_ffdhe ||
            policy->options->dry_run)
            fprintf(out, " %s", tls.groups->groups[i]->name);
    fprintf(out, "\ngroup pricing: %s\n",
            state_unless(tls13_obstacle(worker),
                         switch_state(policy->options, policy->options->group_pricing)));
    if (tls.second_key_type)
        fprintf(out, "second certificate: %s, %s than the first%s\n", tls.second_key_type,
                tls.second_is_cheaper ? "cheaper" : "no cheaper",
                policy->options->dry_run ? "; dry run, not served" : "");
    else
        fprintf(out, "second certificate: none\n");
    print_expiry(out, "first", tls.first_expires);
    print_expiry(out, "second", tls.second_expires);
    fprintf(out, "ticket keys: %zu\n", tls.ticket_keys);
    fprintf(out, "last reload failed: %s\n", snapshot->renewal.last_reload_failed ? "yes" : "no");
    print_counts(out, "reloads", "reloads.", snapshot);
    print_counts(out, "steered", "steered.", snapshot);
}

void adtls_command_status(FILE *out, struct adtls_worker *worker, const char *arguments)
{
    (void)arguments;
    const struct adtls_options *options = worker->options;
    struct adtls_snapshot snapshot = figures(worker);
    print_level(out, options, snapshot.written_ns);
    print_load(out, options, &snapshot);
    print_suites(out, worker, &snapshot);
    print_handshake_policy(out, worker, &snapshot);
    print_paths(out, worker);
    fprintf(out, "connections: open=%" PRIu64 " waiting=%" PRIu64 " waiting_room=%zu\n",
            snapshot.connections, snapshot.waiting, worker->policy->waiting_room);
    adtls_quic_print(out, worker, &snapshot.quic);
    print_counts(out, "doq counts", "doq.", &snapshot);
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
    fprintf(out, "adtls.doq.connections=%" PRIu64 "\n", snapshot.quic.connections);
    fprintf(out, "adtls.doq.bytes=%" PRIu64 "\n", snapshot.quic.bytes);
    fprintf(out, "adtls.zones.attacked=%" PRIu64 "\n", snapshot.flooded.attacked);
    fprintf(out, "adtls.zones.protected=%" PRIu64 "\n", snapshot.flooded.protected);
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++)
        fprintf(out, "adtls.%s=%" PRIu64 "\n", adtls_counter_name(counter),
                snapshot.counters[counter]);
}
