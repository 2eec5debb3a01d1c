#include "stat/figures.h"

#include <inttypes.h>

#include "base/clock.h"

#define HEADER_SIZE offsetof(struct adtls_snapshot, pid)
#define SILENT_MONITOR_NS (2 * ADTLS_SECOND)
#define IS_TERMINATED(text) (memchr(text, '\0', sizeof(text)) != NULL)
#define REJECT(figures, status, ...) (adtls_fail(&(figures)->problem, __VA_ARGS__), (status))

static bool is_load(double load)
{
    return load >= 0 && load <= 1e12; /* false for NaN */
}

static const char *field_out_of_range(const struct adtls_snapshot *snapshot)
{
    if (snapshot->state.level >= ADTLS_LEVELS || snapshot->state.cause >= ADTLS_CAUSES)
        return "level";
    if (snapshot->state.workers > ADTLS_MAX_WORKERS)
        return "number of workers";
    if (!IS_TERMINATED(snapshot->tls_library) || !IS_TERMINATED(snapshot->tls_library_version))
        return "TLS library";
    for (size_t i = 0; i < adtls_snapshot_listed_zones(snapshot); i++) {
        const struct adtls_flooded_zone *zone = &snapshot->flooded.zones[i];
        if (!IS_TERMINATED(zone->name) || !IS_TERMINATED(zone->signing) ||
            !IS_TERMINATED(zone->action))
            return "list of zones";
    }
    return NULL;
}

/* The daemon copies what any monitor wrote. Nonsense there must not hide the counters. */
static void drop_unsound_reading(struct adtls_reading *reading)
{
    bool sound = is_load(reading->load);
    for (size_t i = 0; i < ADTLS_MAX_WORKERS; i++)
        sound = sound && is_load(reading->worker_load[i]);
    if (!sound)
        memset(reading, 0, sizeof *reading);
}

static enum adtls_file_status decode(struct adtls_figures *figures, const void *bytes, size_t size)
{
    struct adtls_snapshot *snapshot = &figures->snapshot;
    if (size == 0)
        return REJECT(figures, ADTLS_FILE_TRUNCATED, "cut short: it is empty");
    memcpy(snapshot, bytes, size < sizeof *snapshot ? size : sizeof *snapshot);

    if (size >= sizeof snapshot->magic && snapshot->magic != ADTLS_SNAPSHOT_MAGIC)
        return REJECT(figures, ADTLS_FILE_FOREIGN, "not a file that adtls-shm-file names");
    if (size < HEADER_SIZE)
        return REJECT(figures, ADTLS_FILE_TRUNCATED, "cut short: it has only %zu bytes", size);
    if (snapshot->version != ADTLS_SNAPSHOT_VERSION)
        return REJECT(figures, ADTLS_FILE_OTHER_VERSION,
                      "of another version: it is version %" PRIu64 ", and this program reads %d",
                      snapshot->version, ADTLS_SNAPSHOT_VERSION);
    /* A later daemon may add fields at the end, so a larger snapshot is fine. */
    if (snapshot->size < ADTLS_SMALLEST_SNAPSHOT || snapshot->size > ADTLS_LARGEST_SNAPSHOT)
        return REJECT(figures, ADTLS_FILE_OTHER_VERSION,
                      "of another version: it declares %" PRIu64 " bytes, not %zu to %zu",
                      snapshot->size, ADTLS_SMALLEST_SNAPSHOT, ADTLS_LARGEST_SNAPSHOT);
    if (size < snapshot->size)
        return REJECT(figures, ADTLS_FILE_TRUNCATED, "cut short: it has %zu of %" PRIu64 " bytes",
                      size, snapshot->size);
    if (adtls_snapshot_checksum(bytes, snapshot->size) != snapshot->checksum)
        return REJECT(figures, ADTLS_FILE_DAMAGED, "damaged: its checksum is wrong");

    if (snapshot->size < sizeof *snapshot)
        memset((char *)snapshot + snapshot->size, 0, sizeof *snapshot - snapshot->size);
    const char *field = field_out_of_range(snapshot);
    if (field)
        return REJECT(figures, ADTLS_FILE_DAMAGED, "damaged: its %s is out of range", field);
    drop_unsound_reading(&snapshot->reading);
    return ADTLS_FILE_OK;
}

static enum adtls_file_status judge_age(struct adtls_figures *figures,
                                        struct adtls_freshness freshness)
{
    figures->age_ns = adtls_elapsed(figures->snapshot.written_ns, freshness.now_ns);
    if (figures->snapshot.written_ns > freshness.now_ns)
        return REJECT(figures, ADTLS_FILE_STALE,
                      "stale: it was written before this machine started, or on another");
    if (figures->age_ns > freshness.stale_after_ns)
        return REJECT(figures, ADTLS_FILE_STALE,
                      "stale: last written %.1f s ago; the daemon has stopped or hangs",
                      adtls_seconds(figures->age_ns));
    return ADTLS_FILE_OK;
}

void adtls_figures_parse(struct adtls_figures *figures, const void *bytes, size_t size,
                         struct adtls_freshness freshness)
{
    memset(figures, 0, sizeof *figures);
    figures->status = decode(figures, bytes, size);
    if (figures->status == ADTLS_FILE_OK)
        figures->status = judge_age(figures, freshness);
    else
        memset(&figures->snapshot, 0, sizeof figures->snapshot);
}

const char *adtls_file_status_name(enum adtls_file_status status)
{
    static const char *const names[] = {"ok",        "stale",   "missing",       "unreadable",
                                        "truncated", "foreign", "other_version", "damaged"};
    _Static_assert(ADTLS_LENGTH(names) == ADTLS_FILE_STATUSES, "each status has a name");
    return names[status];
}

const char *adtls_snapshot_level_name(const struct adtls_snapshot *snapshot)
{
    return snapshot->state.cause == ADTLS_BY_FALLBACK
               ? "stock"
               : adtls_level_name((enum adtls_level)snapshot->state.level);
}

bool adtls_snapshot_has_load(const struct adtls_snapshot *snapshot)
{
    uint64_t heartbeat_ns = snapshot->reading.heartbeat_ns;
    return heartbeat_ns && heartbeat_ns <= snapshot->written_ns &&
           snapshot->written_ns - heartbeat_ns <= SILENT_MONITOR_NS;
}

size_t adtls_snapshot_listed_zones(const struct adtls_snapshot *snapshot)
{
    uint64_t attacked = snapshot->flooded.attacked;
    return attacked < ADTLS_FLOODED_ROOM ? attacked : ADTLS_FLOODED_ROOM;
}

double adtls_snapshot_seconds_since(const struct adtls_snapshot *snapshot, uint64_t moment_ns)
{
    return adtls_seconds(adtls_elapsed(moment_ns, snapshot->written_ns));
}

double adtls_snapshot_override_seconds(const struct adtls_snapshot *snapshot)
{
    return adtls_seconds(adtls_elapsed(snapshot->written_ns, snapshot->state.override_ends_ns));
}
