#include "stats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const counter_names[COUNTERS] = {
    [ANSWERED] = "answered",
    [FAILED] = "failed",
    [WRONG] = "wrong",
    [TIMEOUTS] = "timeouts",
    [REFUSED] = "refused",
    [UNSENT] = "unsent",
    [QUERIES] = "queries",
    [TRUNCATED] = "truncated",
    [AUTHENTICATED] = "authenticated",
    [RESPONSES] = "responses",
    [UNMATCHED] = "unmatched",
    [BYTES_SENT] = "bytes_sent",
    [BYTES_RECEIVED] = "bytes_received",
    [CONNECTS] = "connects",
    [CONNECT_FAILURES] = "connect_failures",
    [FULL_HANDSHAKES] = "full_handshakes",
    [RESUMED_HANDSHAKES] = "resumed_handshakes",
    [FAST_OPENS] = "fast_opens",
    [CLOSED_BY_SERVER] = "closed_by_server",
    [RETRIES] = "retries",
};

void stats_init(struct stats *stats, const struct window *window, size_t bin_count)
{
    *stats = (struct stats){.window = window,
                            .bins = must(calloc(bin_count, sizeof *stats->bins)),
                            .bin_count = bin_count,
                            .last_error = ""};
}

void stats_log_latencies(struct stats *stats, const char *path, bool shared)
{
    stats->latencies = fopen(path, "w");
    if (!stats->latencies)
        die(EXIT_BAD_INPUT, "--latencies %s: %s", path, strerror(errno));
    /* Whole lines are appended, so that those of several processes do not mix. */
    if (shared && (fcntl(fileno(stats->latencies), F_SETFL, O_APPEND) != 0 ||
                   setvbuf(stats->latencies, NULL, _IOLBF, 0) != 0))
        die(EXIT_FAILURE, "--latencies %s: %s", path, strerror(errno));
}

void stats_release(struct stats *stats)
{
    if (stats->latencies && (ferror(stats->latencies) || fclose(stats->latencies) != 0))
        die(EXIT_FAILURE, "cannot write the latencies: %s", strerror(errno));
    for (size_t index = 0; index < stats->bin_count; index++)
        histogram_release(&stats->bins[index].latency);
    free(stats->bins);
    histogram_release(&stats->latency);
    histogram_release(&stats->failure_latency);
    histogram_release(&stats->handshake_time);
    histogram_release(&stats->send_lag);
}

static struct bin *bin_at(const struct stats *stats, int64_t time)
{
    const struct window *window = stats->window;
    if (!window_holds(window, time))
        return NULL;
    return &stats->bins[(time - window->start) / window->bin_length];
}

void stats_count(struct stats *stats, int64_t time, enum counter counter, uint64_t amount)
{
    struct bin *bin = bin_at(stats, time);
    if (bin)
        bin->counts[counter] += amount;
}

void stats_count_outcome(struct stats *stats, enum counter outcome, int64_t due, int64_t now)
{
    struct bin *bin = bin_at(stats, due);
    if (!bin)
        return;
    bin->counts[outcome]++;
    if (outcome == ANSWERED) {
        histogram_add(&bin->latency, now - due);
        histogram_add(&stats->latency, now - due);
        if (stats->latencies)
            fprintf(stats->latencies, "%" PRId64 "\n", (now - due) / MICROSECOND);
    } else if (outcome == FAILED || outcome == REFUSED) {
        histogram_add(&stats->failure_latency, now - due);
    }
}

void stats_count_answer(struct stats *stats, const struct answer *answer, int64_t due)
{
    if (!window_holds(stats->window, due) || answer->rcode < 0)
        return;
    stats->rcodes[answer->rcode]++;
    if (answer->verdict == VERDICT_GOOD && answer->truncated)
        stats_count(stats, due, TRUNCATED, 1);
    if (answer->verdict == VERDICT_GOOD && answer->authenticated)
        stats_count(stats, due, AUTHENTICATED, 1);
}

void stats_count_shortage(struct stats *stats, const char *cause, uint64_t amount)
{
    stats->shortages += amount;
    stats->last_shortage = cause;
}

void tally_add(struct tally *tally, const char *name, uint64_t amount)
{
    size_t index = 0;
    while (index < tally->size && strcmp(tally->entries[index].name, name) != 0)
        index++;
    if (index == COUNT_OF(tally->entries)) {
        index--;
    } else if (index == tally->size) {
        bool last = ++tally->size == COUNT_OF(tally->entries);
        snprintf(tally->entries[index].name, sizeof tally->entries[index].name, "%s",
                 last ? "other" : name);
    }
    tally->entries[index].count += amount;
}
