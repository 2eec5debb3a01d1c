/*
 * Copies the figures to adtls-shm-file. It has a thread of its own and only ever writes, so nothing
 * that is done to the file can reach a worker or the monitor.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/common.h"
#include "host/periodic.h"
#include "include/snapshot.h"

struct adtls_exporter {
    char path[PATH_MAX]; /* as seen from where the thread runs; empty if out of its reach */
    gid_t group;
    int fd;
    struct adtls_error problem; /* the last one */
    bool reported;
    void (*warn)(const char *problem);
    const struct adtls_shared *shared;
    struct adtls_snapshot snapshot;
    struct adtls_periodic thread;
};

/* Creates the file, for `group` to read. A failure is reported once the thread runs. */
void adtls_exporter_open(struct adtls_exporter *exporter, const char *path, gid_t group);
/* `path` is where a deleted file is made again. */
void adtls_exporter_start(struct adtls_exporter *exporter, const struct adtls_shared *shared,
                          const char *path, void (*warn)(const char *problem));
/* False if the thread hangs, and so may still read the shared memory. */
bool adtls_exporter_stop(struct adtls_exporter *exporter);

/* A section that is being written keeps the value that it has in the snapshot. */
void adtls_snapshot_take(struct adtls_snapshot *snapshot, const struct adtls_shared *shared);
