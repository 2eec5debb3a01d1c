/* One object on one line. Within a version, fields are only ever added. */
#include "stat/escape.h"
#include "stat/histograms.h"
#include "stat/render.h"
#include "json/writer.h"

#define JSON_VERSION 1
#define DECIMALS 3
#define TO_THE_MICROSECOND 6

/* The text may hold any bytes, and the output only printable ASCII. */
static void text(struct adtls_json *json, const char *key, const char *value)
{
    adtls_put_quoted(adtls_json_member(json, key), value);
}

static void put_state(struct adtls_json *json, const struct adtls_snapshot *snapshot)
{
    const struct adtls_state *state = &snapshot->state;
    adtls_json_count(json, "pid", snapshot->pid);
    adtls_json_real(json, "started", adtls_seconds(snapshot->started_unix_ns), DECIMALS);
    adtls_json_real(json, "written", adtls_seconds(snapshot->written_unix_ns), DECIMALS);
    text(json, "tls_library", snapshot->tls_library);
    text(json, "tls_library_version", snapshot->tls_library_version);
    adtls_json_flag(json, "enabled", state->enabled);
    adtls_json_flag(json, "dry_run", state->dry_run);
    adtls_json_flag(json, "draining", snapshot->draining);
    text(json, "level", adtls_snapshot_level_name(snapshot));
    text(json, "cause", adtls_cause_name((enum adtls_cause)state->cause));
    if (state->override_ends_ns)
        adtls_json_real(json, "override_seconds_left", adtls_snapshot_override_seconds(snapshot),
                        DECIMALS);
    else
        adtls_json_null(json, "override_seconds_left");
    adtls_json_count(json, "level_changes", state->level_changes);
    adtls_json_count(json, "connections", snapshot->connections);
    adtls_json_count(json, "waiting", snapshot->waiting);
    adtls_json_count(json, "doq_connections", snapshot->quic.connections);
    adtls_json_count(json, "doq_bytes", snapshot->quic.bytes);
}

static void put_load(struct adtls_json *json, const struct adtls_snapshot *snapshot)
{
    if (!adtls_snapshot_has_load(snapshot)) {
        adtls_json_null(json, "load");
        adtls_json_null(json, "worker_load");
        return;
    }
    adtls_json_real(json, "load", snapshot->reading.load, DECIMALS);
    adtls_json_open(json, "worker_load", '[');
    for (size_t i = 0; i < snapshot->state.workers; i++)
        adtls_json_real(json, NULL, snapshot->reading.worker_load[i], DECIMALS);
    adtls_json_close(json, ']');
}

static void put_expiry(struct adtls_json *json, const char *certificate, uint64_t unix_seconds)
{
    if (unix_seconds)
        adtls_json_count(json, certificate, unix_seconds);
    else
        adtls_json_null(json, certificate);
}

static void put_renewal(struct adtls_json *json, const struct adtls_renewal *renewal)
{
    adtls_json_flag(json, "last_reload_failed", renewal->last_reload_failed);
    adtls_json_open(json, "certificate_expiry", '{');
    put_expiry(json, "first", renewal->first_expires);
    put_expiry(json, "second", renewal->second_expires);
    adtls_json_close(json, '}');
}

static void put_counters(struct adtls_json *json, const struct adtls_snapshot *snapshot)
{
    adtls_json_open(json, "counters", '{');
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++)
        adtls_json_count(json, adtls_counter_name(counter), snapshot->counters[counter]);
    adtls_json_close(json, '}');
}

static void put_histogram(struct adtls_json *json, const char *name,
                          const struct adtls_histogram *histogram)
{
    adtls_json_open(json, name, '{');
    adtls_json_count(json, "count", adtls_histogram_count(histogram));
    adtls_json_real(json, "sum", (double)histogram->sum_us / 1e6, TO_THE_MICROSECOND);
    adtls_json_open(json, "buckets", '[');
    for (size_t i = 0; i < ADTLS_BOUNDS; i++) {
        adtls_json_open(json, NULL, '{');
        adtls_json_real(json, "le", (double)adtls_bound_us(i) / 1e6, TO_THE_MICROSECOND);
        adtls_json_count(json, "count", adtls_histogram_up_to(histogram, i));
        adtls_json_close(json, '}');
    }
    adtls_json_close(json, ']');
    adtls_json_close(json, '}');
}

static void put_histograms(struct adtls_json *json, const struct adtls_snapshot *snapshot)
{
    for (enum adtls_histogram_kind kind = 0; kind < ADTLS_HISTOGRAMS; kind++)
        if (adtls_snapshot_has_histogram(snapshot, kind))
            put_histogram(json, adtls_histogram_names[kind].name, &snapshot->histograms[kind]);
        else
            adtls_json_null(json, adtls_histogram_names[kind].name);
}

static void put_zones(struct adtls_json *json, const struct adtls_snapshot *snapshot)
{
    adtls_json_count(json, "zones_attacked", snapshot->flooded.attacked);
    adtls_json_count(json, "zones_protected", snapshot->flooded.protected);
    adtls_json_open(json, "flooded_zones", '[');
    for (size_t i = 0; i < adtls_snapshot_listed_zones(snapshot); i++) {
        const struct adtls_flooded_zone *zone = &snapshot->flooded.zones[i];
        adtls_json_open(json, NULL, '{');
        text(json, "name", zone->name);
        text(json, "signing", zone->signing);
        text(json, "action", zone->action);
        adtls_json_count(json, "rate", zone->rate);
        adtls_json_count(json, "percent", zone->percent);
        adtls_json_real(json, "seconds", adtls_snapshot_seconds_since(snapshot, zone->since_ns),
                        DECIMALS);
        adtls_json_close(json, '}');
    }
    adtls_json_close(json, ']');
}

void adtls_render_json(FILE *out, const struct adtls_figures *figures)
{
    struct adtls_json *json = &(struct adtls_json){.out = out};
    adtls_json_open(json, NULL, '{');
    text(json, "format", "adtls-stat");
    adtls_json_count(json, "version", JSON_VERSION);
    text(json, "status", adtls_file_status_name(figures->status));
    if (figures->status == ADTLS_FILE_OK)
        adtls_json_null(json, "problem");
    else
        text(json, "problem", figures->problem.text);
    adtls_json_count(json, "weight", (uint64_t)adtls_weight(figures));
    if (adtls_figures_have_snapshot(figures)) {
        adtls_json_real(json, "age_seconds", adtls_seconds(figures->age_ns), DECIMALS);
        put_state(json, &figures->snapshot);
        put_renewal(json, &figures->snapshot.renewal);
        put_load(json, &figures->snapshot);
        put_counters(json, &figures->snapshot);
        put_histograms(json, &figures->snapshot);
        put_zones(json, &figures->snapshot);
    }
    adtls_json_close(json, '}');
    fputc('\n', out);
}
