/* What adtls-stat knows after one look at the shared file. */
#pragma once

#include "base/common.h"
#include "include/snapshot.h"

/* Their names are part of the output, so a new one goes before ADTLS_FILE_STATUSES. */
enum adtls_file_status {
    ADTLS_FILE_OK,
    ADTLS_FILE_STALE,
    ADTLS_FILE_MISSING,
    ADTLS_FILE_UNREADABLE,
    ADTLS_FILE_TRUNCATED,
    ADTLS_FILE_FOREIGN,
    ADTLS_FILE_OTHER_VERSION,
    ADTLS_FILE_DAMAGED,
    ADTLS_FILE_STATUSES,
};

#define ADTLS_LARGEST_SNAPSHOT ((size_t)1 << 20)

struct adtls_figures {
    enum adtls_file_status status;
    struct adtls_error problem; /* empty if the status is ok */
    /* These two are set if the status is ok or stale, and are zero otherwise. */
    uint64_t age_ns;
    struct adtls_snapshot snapshot;
};

struct adtls_freshness {
    uint64_t now_ns; /* CLOCK_MONOTONIC, taken after the bytes were read */
    uint64_t stale_after_ns;
};

/*
 * Takes any bytes. In a snapshot that it accepts, every index is in range, every load is finite
 * and every text ends in a zero byte, though a text may hold any other byte.
 */
void adtls_figures_parse(struct adtls_figures *figures, const void *bytes, size_t size,
                         struct adtls_freshness freshness);

const char *adtls_file_status_name(enum adtls_file_status status);

static inline bool adtls_figures_have_snapshot(const struct adtls_figures *figures)
{
    return figures->status == ADTLS_FILE_OK || figures->status == ADTLS_FILE_STALE;
}

/* The level in force, or "stock" in fallback. */
const char *adtls_snapshot_level_name(const struct adtls_snapshot *snapshot);
/* False if the monitor has stopped, and the loads are only the last that it gave. */
bool adtls_snapshot_has_load(const struct adtls_snapshot *snapshot);
size_t adtls_snapshot_listed_zones(const struct adtls_snapshot *snapshot);
/* From a moment of the daemon's monotonic clock until the snapshot was written. */
double adtls_snapshot_seconds_since(const struct adtls_snapshot *snapshot, uint64_t moment_ns);
double adtls_snapshot_override_seconds(const struct adtls_snapshot *snapshot);

static inline double adtls_seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}
