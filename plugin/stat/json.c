/* One object on one line. Within a version, fields are only ever added. */
#include <inttypes.h>

#include "stat/escape.h"
#include "stat/render.h"

#define JSON_VERSION 1

static void text(FILE *out, const char *key, const char *value)
{
    fprintf(out, ",\"%s\":", key);
    adtls_put_quoted(out, value);
}

static void whole(FILE *out, const char *key, uint64_t value)
{
    fprintf(out, ",\"%s\":%" PRIu64, key, value);
}

static void fractional(FILE *out, const char *key, double value)
{
    fprintf(out, ",\"%s\":%.3f", key, value);
}

static void literal(FILE *out, const char *key, const char *value)
{
    fprintf(out, ",\"%s\":%s", key, value);
}

static void put_state(FILE *out, const struct adtls_snapshot *snapshot)
{
    const struct adtls_state *state = &snapshot->state;
    whole(out, "pid", snapshot->pid);
    fractional(out, "started", adtls_seconds(snapshot->started_unix_ns));
    fractional(out, "written", adtls_seconds(snapshot->written_unix_ns));
    literal(out, "enabled", state->enabled ? "true" : "false");
    literal(out, "dry_run", state->dry_run ? "true" : "false");
    text(out, "level", adtls_snapshot_level_name(snapshot));
    text(out, "cause", adtls_cause_name((enum adtls_cause)state->cause));
    if (state->override_ends_ns)
        fractional(out, "override_seconds_left", adtls_snapshot_override_seconds(snapshot));
    else
        literal(out, "override_seconds_left", "null");
    whole(out, "level_changes", state->level_changes);
    whole(out, "connections", snapshot->connections);
    whole(out, "waiting", snapshot->waiting);
}

static void put_load(FILE *out, const struct adtls_snapshot *snapshot)
{
    if (!adtls_snapshot_has_load(snapshot)) {
        literal(out, "load", "null");
        literal(out, "worker_load", "null");
        return;
    }
    fractional(out, "load", snapshot->reading.load);
    fputs(",\"worker_load\":[", out);
    for (size_t i = 0; i < snapshot->state.workers; i++)
        fprintf(out, "%s%.3f", i ? "," : "", snapshot->reading.worker_load[i]);
    fputc(']', out);
}

static void put_counters(FILE *out, const struct adtls_snapshot *snapshot)
{
    fputs(",\"counters\":{", out);
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++)
        fprintf(out, "%s\"%s\":%" PRIu64, counter ? "," : "", adtls_counter_name(counter),
                snapshot->counters[counter]);
    fputc('}', out);
}

static void put_zones(FILE *out, const struct adtls_snapshot *snapshot)
{
    whole(out, "zones_attacked", snapshot->flooded.attacked);
    whole(out, "zones_protected", snapshot->flooded.protected);
    fputs(",\"flooded_zones\":[", out);
    for (size_t i = 0; i < adtls_snapshot_listed_zones(snapshot); i++) {
        const struct adtls_flooded_zone *zone = &snapshot->flooded.zones[i];
        fprintf(out, "%s{\"name\":", i ? "," : "");
        adtls_put_quoted(out, zone->name);
        text(out, "signing", zone->signing);
        text(out, "action", zone->action);
        whole(out, "rate", zone->rate);
        whole(out, "percent", zone->percent);
        fractional(out, "seconds", adtls_snapshot_seconds_since(snapshot, zone->since_ns));
        fputc('}', out);
    }
    fputc(']', out);
}

void adtls_render_json(FILE *out, const struct adtls_figures *figures)
{
    fprintf(out, "{\"format\":\"adtls-stat\",\"version\":%d", JSON_VERSION);
    text(out, "status", adtls_file_status_name(figures->status));
    if (figures->status == ADTLS_FILE_OK)
        literal(out, "problem", "null");
    else
        text(out, "problem", figures->problem.text);
    whole(out, "weight", (uint64_t)adtls_weight(figures));
    if (adtls_figures_have_snapshot(figures)) {
        fractional(out, "age_seconds", adtls_seconds(figures->age_ns));
        put_state(out, &figures->snapshot);
        put_load(out, &figures->snapshot);
        put_counters(out, &figures->snapshot);
        put_zones(out, &figures->snapshot);
    }
    fputs("}\n", out);
}
