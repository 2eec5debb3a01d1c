#include "stat/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define ATTEMPTS 8
#define PAUSE_NS 3000000

static void fail(struct adtls_figures *figures, enum adtls_file_status status, const char *cause)
{
    memset(figures, 0, sizeof *figures);
    figures->status = status;
    adtls_fail(&figures->problem, "%s", cause);
}

static void fail_to_open(struct adtls_figures *figures)
{
    if (errno == ENOENT)
        fail(figures, ADTLS_FILE_MISSING,
             "missing: is the daemon running, with adtls-enable and this adtls-shm-file?");
    else if (errno == EACCES)
        fail(figures, ADTLS_FILE_UNREADABLE,
             "permission denied: it is for root and the daemon's user and group");
    else
        fail(figures, ADTLS_FILE_UNREADABLE, strerror(errno));
}

/* The file is read and not mapped, since a mapping faults when the file is cut short. */
static void read_open_file(const struct adtls_source *source, int fd, struct adtls_figures *figures)
{
    static uint8_t bytes[ADTLS_LARGEST_SNAPSHOT];
    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) {
        fail(figures, ADTLS_FILE_UNREADABLE, "not a regular file");
        return;
    }
    ssize_t size = read(fd, bytes, sizeof bytes);
    if (size < 0)
        fail(figures, ADTLS_FILE_UNREADABLE, strerror(errno));
    else
        adtls_figures_parse(figures, bytes, (size_t)size,
                            (struct adtls_freshness){adtls_now(), source->stale_after_ns});
}

static void read_once(const struct adtls_source *source, struct adtls_figures *figures)
{
    /* O_NONBLOCK, or a FIFO at the path would hold us for ever. */
    int fd = open(source->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        fail_to_open(figures);
        return;
    }
    read_open_file(source, fd, figures);
    close(fd);
}

static bool may_be_half_written(const struct adtls_figures *figures)
{
    return figures->status == ADTLS_FILE_DAMAGED || figures->status == ADTLS_FILE_TRUNCATED;
}

void adtls_source_read(const struct adtls_source *source, struct adtls_figures *figures)
{
    read_once(source, figures);
    for (int attempt = 1; attempt < ATTEMPTS && may_be_half_written(figures); attempt++) {
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
        read_once(source, figures);
    }
    if (figures->status != ADTLS_FILE_OK) {
        struct adtls_error cause = figures->problem;
        adtls_fail(&figures->problem, "%.500s: %s", source->path, cause.text);
    }
}
