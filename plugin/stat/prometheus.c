/* Prometheus's text format, version 0.0.4. */
#include <inttypes.h>

#include "stat/escape.h"
#include "stat/families.h"
#include "stat/histograms.h"
#include "stat/render.h"

static void declare(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP adtls_%s %s\n# TYPE adtls_%s %s\n", name, help, name, type);
}

static void whole(FILE *out, const char *name, const char *type, const char *help, uint64_t value)
{
    declare(out, name, type, help);
    fprintf(out, "adtls_%s %" PRIu64 "\n", name, value);
}

static void fractional(FILE *out, const char *name, const char *help, double value)
{
    declare(out, name, "gauge", help);
    fprintf(out, "adtls_%s %.3f\n", name, value);
}

/* Leaves the line open for the value. */
static void label(FILE *out, const char *name, const char *key, const char *text)
{
    fprintf(out, "adtls_%s{%s=", name, key);
    adtls_put_quoted(out, text);
    fputs("} ", out);
}

static void labelled(FILE *out, const char *name, const char *key, const char *text, uint64_t value)
{
    label(out, name, key, text);
    fprintf(out, "%" PRIu64 "\n", value);
}

static void put_file(FILE *out, const struct adtls_figures *figures)
{
    whole(out, "up", "gauge", "1 if the shared file is whole and fresh",
          figures->status == ADTLS_FILE_OK);
    declare(out, "file_status", "gauge", "1 for the state that the shared file is in");
    for (enum adtls_file_status status = 0; status < ADTLS_FILE_STATUSES; status++)
        labelled(out, "file_status", "status", adtls_file_status_name(status),
                 status == figures->status);
    if (adtls_figures_have_snapshot(figures))
        fractional(out, "file_age_seconds", "time since the daemon wrote the shared file",
                   adtls_seconds(figures->age_ns));
    whole(out, "agent_weight", "gauge", "the reply to the agent check, from 0 to 100",
          (uint64_t)adtls_weight(figures));
}

static void put_level(FILE *out, const struct adtls_snapshot *snapshot)
{
    const struct adtls_state *state = &snapshot->state;
    fractional(out, "start_time_seconds", "when the counters started, in Unix time",
               adtls_seconds(snapshot->started_unix_ns));
    whole(out, "enabled", "gauge", "1 with adtls-enable", state->enabled != 0);
    whole(out, "dry_run", "gauge", "1 with adtls-dry-run", state->dry_run != 0);
    whole(out, "draining", "gauge", "1 after adtls_drain", snapshot->draining != 0);
    whole(out, "level", "gauge", "0 for strong or in fallback, 1 for balanced, 2 for fast",
          state->level);
    declare(out, "level_cause", "gauge", "1 for the reason why the level is what it is");
    for (enum adtls_cause cause = 0; cause < ADTLS_CAUSES; cause++)
        labelled(out, "level_cause", "cause", adtls_cause_name(cause), cause == state->cause);
    whole(out, "level_changes_total", "counter", "changes of the level or its cause",
          state->level_changes);
}

static void put_library(FILE *out, const struct adtls_snapshot *snapshot)
{
    if (!snapshot->tls_library[0])
        return;
    declare(out, "tls_library_info", "gauge", "the TLS library that the daemon runs on");
    fputs("adtls_tls_library_info{library=", out);
    adtls_put_quoted(out, snapshot->tls_library);
    fputs(",version=", out);
    adtls_put_quoted(out, snapshot->tls_library_version);
    fputs("} 1\n", out);
}

static void put_renewal(FILE *out, const struct adtls_renewal *renewal)
{
    const char *name = "certificate_expiry_time_seconds";
    whole(out, "last_reload_failed", "gauge", "1 if the last reload or renewal of keys failed",
          renewal->last_reload_failed != 0);
    if (!renewal->first_expires)
        return;
    declare(out, name, "gauge", "when a certificate that is in force expires, in Unix time");
    labelled(out, name, "certificate", "first", renewal->first_expires);
    if (renewal->second_expires)
        labelled(out, name, "certificate", "second", renewal->second_expires);
}

static void put_load(FILE *out, const struct adtls_snapshot *snapshot)
{
    whole(out, "connections", "gauge", "open TCP, DoT, DoH and DoQ connections",
          snapshot->connections);
    whole(out, "waiting_connections", "gauge", "newcomers without a slot", snapshot->waiting);
    whole(out, "doq_connections", "gauge", "open DoQ connections", snapshot->quic.connections);
    whole(out, "doq_memory_bytes", "gauge", "what DoQ clients hold of quic-size",
          snapshot->quic.bytes);
    whole(out, "monitor_up", "gauge", "1 if the monitor reports a load",
          adtls_snapshot_has_load(snapshot));
    if (!adtls_snapshot_has_load(snapshot))
        return;
    fractional(out, "load", "the load that decides the level; 1 is saturation",
               snapshot->reading.load);
    declare(out, "worker_load", "gauge", "each worker's load; 1 is saturation");
    for (size_t i = 0; i < snapshot->state.workers; i++)
        fprintf(out, "adtls_worker_load{worker=\"%zu\"} %.3f\n", i,
                snapshot->reading.worker_load[i]);
}

static void put_family(FILE *out, const struct adtls_family *family, const uint64_t *counters)
{
    declare(out, family->metric, "counter", family->help);
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++) {
        const char *member = adtls_family_member(family, counter);
        if (member)
            labelled(out, family->metric, family->label, member, counters[counter]);
    }
}

static void put_lone_counter(FILE *out, enum adtls_counter counter, uint64_t value)
{
    char name[96];
    snprintf(name, sizeof name, "%s_total", adtls_counter_name(counter));
    for (char *dot = name; (dot = strchr(dot, '.'));)
        *dot = '_';
    whole(out, name, "counter", adtls_counter_meaning(counter), value);
}

/* Prometheus wants base units. */
static void put_unwelcome_time(FILE *out, uint64_t microseconds)
{
    const char *name = "access_seconds_total";
    declare(out, name, "counter", adtls_counter_meaning(ADTLS_COUNT_UNWELCOME_TIME));
    fprintf(out, "adtls_%s %.6f\n", name, (double)microseconds / 1e6);
}

static void put_histogram(FILE *out, const struct adtls_histogram_names *names,
                          const struct adtls_histogram *histogram)
{
    uint64_t count = adtls_histogram_count(histogram);
    declare(out, names->name, "histogram", names->help);
    for (size_t i = 0; i < ADTLS_BOUNDS; i++)
        fprintf(out, "adtls_%s_bucket{le=\"%g\"} %" PRIu64 "\n", names->name,
                (double)adtls_bound_us(i) / 1e6, adtls_histogram_up_to(histogram, i));
    fprintf(out, "adtls_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", names->name, count);
    fprintf(out, "adtls_%s_sum %.6f\n", names->name, (double)histogram->sum_us / 1e6);
    fprintf(out, "adtls_%s_count %" PRIu64 "\n", names->name, count);
}

static void put_zones(FILE *out, const struct adtls_snapshot *snapshot)
{
    const struct adtls_flooded_zone *zones = snapshot->flooded.zones;
    size_t listed = adtls_snapshot_listed_zones(snapshot);
    whole(out, "zones_attacked", "gauge", "zones under attack", snapshot->flooded.attacked);
    whole(out, "zones_protected", "gauge", "zones that are throttled or on the short path",
          snapshot->flooded.protected);
    if (listed == 0)
        return;

    declare(out, "flooded_zone_info", "gauge", "how a flooded zone is signed and treated");
    for (size_t i = 0; i < listed; i++) {
        fputs("adtls_flooded_zone_info{zone=", out);
        adtls_put_quoted(out, zones[i].name);
        fputs(",signing=", out);
        adtls_put_quoted(out, zones[i].signing);
        fputs(",action=", out);
        adtls_put_quoted(out, zones[i].action);
        fputs("} 1\n", out);
    }
    declare(out, "flooded_zone_rate", "gauge", "negative or failed lookups a second");
    for (size_t i = 0; i < listed; i++)
        labelled(out, "flooded_zone_rate", "zone", zones[i].name, zones[i].rate);
    declare(out, "flooded_zone_ratio", "gauge", "their share of the zone's cache misses");
    for (size_t i = 0; i < listed; i++) {
        label(out, "flooded_zone_ratio", "zone", zones[i].name);
        fprintf(out, "%.2f\n", (double)zones[i].percent / 100);
    }
}

void adtls_render_prometheus(FILE *out, const struct adtls_figures *figures)
{
    const struct adtls_snapshot *snapshot = &figures->snapshot;
    put_file(out, figures);
    /* Prometheus would take stale figures for the present. */
    if (figures->status != ADTLS_FILE_OK)
        return;
    put_level(out, snapshot);
    put_library(out, snapshot);
    put_renewal(out, &snapshot->renewal);
    put_load(out, snapshot);
    for (size_t i = 0; i < adtls_family_count; i++)
        put_family(out, &adtls_families[i], snapshot->counters);
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++)
        if (counter == ADTLS_COUNT_UNWELCOME_TIME)
            put_unwelcome_time(out, snapshot->counters[counter]);
        else if (!adtls_family_of(counter))
            put_lone_counter(out, counter, snapshot->counters[counter]);
    for (enum adtls_histogram_kind kind = 0; kind < ADTLS_HISTOGRAMS; kind++)
        if (adtls_snapshot_has_histogram(snapshot, kind))
            put_histogram(out, &adtls_histogram_names[kind], &snapshot->histograms[kind]);
    put_zones(out, snapshot);
}
