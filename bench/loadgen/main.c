/* adtls-loadgen: plays populations of DNS clients against a server. See docs/loadgen.md. */
#include "merge.h"
#include "report.h"
#include "settings_complete.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

enum {
    OTHER_DESCRIPTORS = 16
};

static void claim_descriptors(const struct settings *settings)
{
    rlim_t needed =
        OTHER_DESCRIPTORS + settings->population_count + (rlim_t)settings->processes - 1;
    for (size_t index = 0; index < settings->population_count; index++)
        needed += (rlim_t)settings->populations[index].own_connections;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        die(EXIT_FAILURE, "getrlimit: %s", strerror(errno));
    if (needed > limit.rlim_max)
        die(EXIT_BAD_INPUT, "these connections take %ju descriptors, but `ulimit -Hn` is %ju",
            (uintmax_t)needed, (uintmax_t)limit.rlim_max);
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        die(EXIT_FAILURE, "cannot raise the limit on descriptors: %s", strerror(errno));
}

static void pin(const cpu_set_t *cpus)
{
    if (CPU_COUNT(cpus) > 0 && sched_setaffinity(0, sizeof *cpus, cpus) != 0)
        die(EXIT_BAD_INPUT, "--cpu: this process may use none of these CPUs");
}

/* For --check, which sets a run up and leaves every file as it is. */
static void keep_from_writing(struct settings *settings)
{
    for (size_t index = 0; index < settings->population_count; index++)
        settings->populations[index].latencies = NULL;
}

static void lead(struct run *run)
{
    const char *path = run->settings->output;
    FILE *out = path ? fopen(path, "w") : stdout;
    if (!out)
        die(EXIT_BAD_INPUT, "--output %s: %s", path, strerror(errno));
    run_to_end(run);
    for (size_t number = 1; number < run->team->size; number++)
        merge_receive(run->team->followers[number].link, run);
    report_write(out, run);
    if (ferror(out) || fclose(out) != 0)
        die(EXIT_FAILURE, "cannot write the result: %s", strerror(errno));
}

static void follow(struct run *run)
{
    run_to_end(run);
    merge_send(run->team->leader, run);
}

int main(int argc, char **argv)
{
    static struct settings settings;
    static struct team team;
    static struct run run;
    settings_parse(&settings, argc, argv);
    settings_complete(&settings);
    pin(&settings.cpus);
    if (settings.check)
        keep_from_writing(&settings);
    team_form(&team, settings.check ? 1 : (size_t)settings.processes);
    settings_take_share(&settings, team.number);
    claim_descriptors(&settings);
    run_init(&run, &settings, &team);
    if (team.leader)
        follow(&run);
    else if (!settings.check)
        lead(&run);
    team_part(&team);
    run_release(&run);
    return EXIT_SUCCESS;
}
