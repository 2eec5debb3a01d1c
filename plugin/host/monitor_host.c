#include "host/monitor_host.h"

#include <dlfcn.h>
#include <unistd.h>

#include "base/clock.h"

#define MONITOR_FILE "adtls-monitor.so"

/* Looks relative to the program, so that a build tree and any prefix work alike. */
static void find_own_monitor(char *path, size_t size)
{
    char directory[PATH_MAX - 64] = "";
    if (readlink("/proc/self/exe", directory, sizeof directory - 1) < 0)
        directory[0] = '\0';
    char *slash = strrchr(directory, '/');
    if (slash)
        *slash = '\0';
    snprintf(path, size, "%s/" MONITOR_FILE, directory);
    if (access(path, F_OK) == 0)
        return;
    slash = strrchr(directory, '/');
    if (slash)
        *slash = '\0';
    snprintf(path, size, "%s/lib/unbound-adtls/" MONITOR_FILE, directory);
}

void adtls_monitor_load(struct adtls_monitor_host *host, const char *path)
{
    /* Without a slash, dlopen would search the system's libraries. */
    if (path[0])
        snprintf(host->path, sizeof host->path, "%s%s", strchr(path, '/') ? "" : "./", path);
    else
        find_own_monitor(host->path, sizeof host->path);

    host->library = dlopen(host->path, RTLD_NOW | RTLD_LOCAL);
    if (!host->library) {
        adtls_fail(&host->problem, "%s", dlerror());
        return;
    }
    const struct adtls_monitor *monitor = dlsym(host->library, ADTLS_MONITOR_SYMBOL);
    if (!monitor)
        adtls_fail(&host->problem, "%s does not export " ADTLS_MONITOR_SYMBOL, host->path);
    else if (monitor->abi != ADTLS_MONITOR_ABI)
        adtls_fail(&host->problem, "%s has ABI version %u, and this daemon needs %d", host->path,
                   monitor->abi, ADTLS_MONITOR_ABI);
    else if (!monitor->start || !monitor->sample || !monitor->stop)
        adtls_fail(&host->problem, "%s lacks one of start, sample and stop", host->path);
    else
        host->monitor = monitor;
}

static void sample(struct adtls_periodic *thread)
{
    struct adtls_monitor_host *host = ADTLS_OWNER(thread, struct adtls_monitor_host, thread);
    if (!host->asked_to_start)
        host->state = host->monitor->start(host->shared);
    host->asked_to_start = true;
    if (host->state)
        host->monitor->sample(host->state, host->shared, adtls_now());
}

static void finish(struct adtls_periodic *thread)
{
    struct adtls_monitor_host *host = ADTLS_OWNER(thread, struct adtls_monitor_host, thread);
    if (host->state)
        host->monitor->stop(host->state);
}

void adtls_monitor_start(struct adtls_monitor_host *host, struct adtls_shared *shared)
{
    if (!host->monitor)
        return;
    host->shared = shared;
    host->thread = (struct adtls_periodic){.name = "adtls/monitor",
                                           .interval_ns = ADTLS_SAMPLE_INTERVAL_NS,
                                           .run = sample,
                                           .finish = finish};
    if (!adtls_periodic_start(&host->thread)) {
        host->monitor = NULL;
        adtls_fail(&host->problem, "cannot start a thread for %s", host->path);
    }
}

bool adtls_monitor_unload(struct adtls_monitor_host *host)
{
    if (!adtls_periodic_stop(&host->thread))
        return false;
    if (host->library)
        dlclose(host->library);
    return true;
}
