#include "host/exporter.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "tls/types.h"

#define FILE_MODE 0640

#define COPY_SECTION(snapshot, shared, name)                                                       \
    do {                                                                                           \
        __typeof__((snapshot)->name) copy;                                                         \
        if (adtls_section_read((shared)->name, &copy, sizeof copy))                                \
            (snapshot)->name = copy;                                                               \
    } while (0)

static struct adtls_histogram total_of(const struct adtls_shared *shared,
                                       enum adtls_histogram_kind kind)
{
    struct adtls_histogram total = {0};
    for (size_t i = 0; i < adtls_workers_seen(shared); i++) {
        const struct adtls_live_histogram *part = &shared->histograms[i].of[kind];
        total.sum_us += adtls_load(&part->sum_us);
        for (size_t bucket = 0; bucket < ADTLS_BUCKETS; bucket++)
            total.buckets[bucket] += adtls_load(&part->buckets[bucket]);
    }
    return total;
}

void adtls_snapshot_take(struct adtls_snapshot *snapshot, const struct adtls_shared *shared)
{
    COPY_SECTION(snapshot, shared, state);
    COPY_SECTION(snapshot, shared, settings);
    COPY_SECTION(snapshot, shared, reading);
    COPY_SECTION(snapshot, shared, flooded);
    COPY_SECTION(snapshot, shared, renewal);
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++)
        snapshot->counters[counter] = adtls_total(shared, counter);
    for (enum adtls_histogram_kind kind = 0; kind < ADTLS_HISTOGRAMS; kind++)
        snapshot->histograms[kind] = total_of(shared, kind);
    snapshot->connections = snapshot->waiting = 0;
    snapshot->quic = (struct adtls_quic_totals){0};
    for (size_t i = 0; i < adtls_workers_seen(shared); i++) {
        snapshot->connections += adtls_load(&shared->workers[i].connections);
        snapshot->waiting += adtls_load(&shared->workers[i].waiting);
        snapshot->quic.connections += adtls_load(&shared->quic[i].connections);
        snapshot->quic.bytes += adtls_load(&shared->quic[i].bytes);
    }
    snapshot->draining = adtls_load(&shared->draining);
    snapshot->written_ns = adtls_now();
    snapshot->written_unix_ns = adtls_clock(CLOCK_REALTIME);
}

static bool fail(struct adtls_exporter *exporter, const char *action)
{
    char reason[128];
    return adtls_fail(&exporter->problem, "cannot %s %s: %s", action,
                      exporter->path[0] ? exporter->path : "it",
                      strerror_r(errno, reason, sizeof reason));
}

/* This may run as root, so it never opens what is there: that could be a link to anything. */
static bool create(struct adtls_exporter *exporter)
{
    struct stat there;
    if (!exporter->path[0])
        return adtls_fail(&exporter->problem, "it lies outside the chroot, where only a restart "
                                              "can create it");
    if (lstat(exporter->path, &there) == 0) {
        if (!S_ISREG(there.st_mode) && !S_ISLNK(there.st_mode))
            return adtls_fail(&exporter->problem, "%s is not a regular file", exporter->path);
        unlink(exporter->path);
    }
    int fd = open(exporter->path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail(exporter, "create");
    if ((geteuid() == 0 && fchown(fd, (uid_t)-1, exporter->group) != 0) ||
        fchmod(fd, FILE_MODE) != 0) {
        fail(exporter, "set the mode of");
        close(fd);
        return false;
    }
    if (exporter->fd >= 0)
        close(exporter->fd);
    exporter->fd = fd;
    return true;
}

void adtls_exporter_open(struct adtls_exporter *exporter, const char *path, gid_t group)
{
    snprintf(exporter->path, sizeof exporter->path, "%s", path);
    exporter->group = group;
    exporter->fd = -1;
    create(exporter);
}

static bool write_snapshot(struct adtls_exporter *exporter)
{
    struct adtls_snapshot *snapshot = &exporter->snapshot;
    struct stat file = {0};
    if (exporter->fd < 0 && !exporter->reported)
        return false; /* with the problem from start-up */
    bool exists = exporter->fd >= 0 && fstat(exporter->fd, &file) == 0 && file.st_nlink > 0;
    if (!exists && !create(exporter))
        return false;
    adtls_snapshot_take(snapshot, exporter->shared);
    snapshot->checksum = adtls_snapshot_checksum(snapshot, sizeof *snapshot);
    errno = ENOSPC; /* the cause of a short write */
    if (pwrite(exporter->fd, snapshot, sizeof *snapshot, 0) != (ssize_t)sizeof *snapshot ||
        (file.st_size > (off_t)sizeof *snapshot && ftruncate(exporter->fd, sizeof *snapshot) != 0))
        return fail(exporter, "write");
    return true;
}

static void export(struct adtls_periodic *thread)
{
    struct adtls_exporter *exporter = ADTLS_OWNER(thread, struct adtls_exporter, thread);
    bool written = write_snapshot(exporter);
    if (!written && !exporter->reported)
        exporter->warn(exporter->problem.text);
    exporter->reported = !written;
}

void adtls_exporter_start(struct adtls_exporter *exporter, const struct adtls_shared *shared,
                          const char *path, void (*warn)(const char *problem))
{
    snprintf(exporter->path, sizeof exporter->path, "%s", path);
    exporter->shared = shared;
    exporter->warn = warn;
    exporter->snapshot = (struct adtls_snapshot){.magic = ADTLS_SNAPSHOT_MAGIC,
                                                 .version = ADTLS_SNAPSHOT_VERSION,
                                                 .size = sizeof exporter->snapshot,
                                                 .pid = (uint64_t)getpid(),
                                                 .started_unix_ns = adtls_clock(CLOCK_REALTIME)};
    struct adtls_snapshot *snapshot = &exporter->snapshot;
    snprintf(snapshot->tls_library, sizeof snapshot->tls_library, "%s", adtls_library_name);
    snprintf(snapshot->tls_library_version, sizeof snapshot->tls_library_version, "%s",
             adtls_library_version());
    exporter->thread = (struct adtls_periodic){
        .name = "adtls/export", .interval_ns = ADTLS_SNAPSHOT_INTERVAL_NS, .run = export};
    if (!adtls_periodic_start(&exporter->thread))
        warn("cannot start a thread to write it");
}

bool adtls_exporter_stop(struct adtls_exporter *exporter)
{
    if (!adtls_periodic_stop(&exporter->thread))
        return false;
    if (exporter->shared && exporter->fd >= 0)
        close(exporter->fd);
    return true;
}
