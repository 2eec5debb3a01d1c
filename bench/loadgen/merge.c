/* Both ends are the same program, so structures travel as they are. What a pointer in them leads to
 * follows them, and the pointer itself is never used. */
#include "merge.h"

#include <stdlib.h>
#include <string.h>

struct causes {
    char error[MAX_CAUSE], shortage[MAX_CAUSE];
};

static void put(FILE *out, const void *data, size_t size)
{
    if (fwrite(data, size, 1, out) != 1)
        _Exit(EXIT_FAILURE); /* the leader has gone */
}

static void get(FILE *in, void *data, size_t size)
{
    if (fread(data, size, 1, in) != 1)
        die(EXIT_FAILURE, "one of the generator's processes ended early");
}

static void send_buckets(FILE *out, const struct histogram *histogram)
{
    if (histogram->count > 0)
        put(out, histogram->buckets, HISTOGRAM_BUCKETS * sizeof *histogram->buckets);
}

static void add_histogram(FILE *in, struct histogram *histogram, struct histogram other)
{
    uint64_t buckets[HISTOGRAM_BUCKETS];
    if (other.count > 0)
        get(in, buckets, sizeof buckets);
    other.buckets = buckets;
    histogram_merge(histogram, &other);
}

static void send_population(FILE *out, const struct exchange *exchange)
{
    const struct stats *stats = &exchange->stats;
    struct causes causes = {0};
    snprintf(causes.error, MAX_CAUSE, "%s", stats->last_error);
    snprintf(causes.shortage, MAX_CAUSE, "%s", stats->shortages ? stats->last_shortage : "");
    put(out, stats, sizeof *stats);
    put(out, &causes, sizeof causes);
    put(out, &exchange->questions.wraps, sizeof exchange->questions.wraps);
    send_buckets(out, &stats->latency);
    send_buckets(out, &stats->failure_latency);
    send_buckets(out, &stats->handshake_time);
    send_buckets(out, &stats->send_lag);
    for (size_t index = 0; index < stats->bin_count; index++) {
        put(out, &stats->bins[index], sizeof *stats->bins);
        send_buckets(out, &stats->bins[index].latency);
    }
}

static void add_tally(struct tally *tally, const struct tally *other)
{
    for (size_t index = 0; index < other->size; index++)
        tally_add(tally, other->entries[index].name, other->entries[index].count);
}

/* A run that ends early does so a moment apart in each process. The leader's last bin takes what
 * the others counted after it. */
static void add_bins(FILE *in, struct stats *stats, size_t last)
{
    for (size_t index = 0; index < stats->bin_count; index++) {
        struct bin other, *bin = &stats->bins[index < last ? index : last];
        get(in, &other, sizeof other);
        for (size_t counter = 0; counter < COUNTERS; counter++)
            bin->counts[counter] += other.counts[counter];
        if (index <= last)
            bin->open_connections += other.open_connections;
        add_histogram(in, &bin->latency, other.latency);
    }
}

static void add_causes(FILE *in, struct stats *stats)
{
    struct causes causes;
    get(in, &causes, sizeof causes);
    if (causes.error[0])
        stats->last_error = memcpy(stats->merged_error, causes.error, MAX_CAUSE);
    if (causes.shortage[0])
        stats->last_shortage = memcpy(stats->merged_shortage, causes.shortage, MAX_CAUSE);
}

static void add_population(FILE *in, struct exchange *exchange, size_t last_bin)
{
    struct stats other, *stats = &exchange->stats;
    uint64_t wraps;
    get(in, &other, sizeof other);
    add_causes(in, stats);
    get(in, &wraps, sizeof wraps);
    add_histogram(in, &stats->latency, other.latency);
    add_histogram(in, &stats->failure_latency, other.failure_latency);
    add_histogram(in, &stats->handshake_time, other.handshake_time);
    add_histogram(in, &stats->send_lag, other.send_lag);
    add_bins(in, stats, last_bin);

    if (wraps > exchange->questions.wraps)
        exchange->questions.wraps = wraps;
    for (size_t rcode = 0; rcode < RCODES; rcode++)
        stats->rcodes[rcode] += other.rcodes[rcode];
    add_tally(&stats->tls_versions, &other.tls_versions);
    add_tally(&stats->suites, &other.suites);
    add_tally(&stats->groups, &other.groups);
    add_tally(&stats->signatures, &other.signatures);
    stats->open_at_start += other.open_at_start;
    stats->open_at_end += other.open_at_end;
    stats->kept_connections += other.kept_connections;
    stats->late_arrivals += other.late_arrivals;
    stats->shortages += other.shortages;
}

void merge_send(FILE *leader, const struct run *run)
{
    put(leader, run, sizeof *run);
    for (size_t index = 0; index < run->settings->population_count; index++)
        send_population(leader, &run->populations[index].exchange);
}

void merge_receive(FILE *follower, struct run *run)
{
    struct run other;
    get(follower, &other, sizeof other);
    run->setup_complete &= other.setup_complete;
    run->interrupted |= other.interrupted;
    run->cpu_time += other.cpu_time;
    run->busy = later(run->busy, other.busy);
    run->stalled = later(run->stalled, other.stalled);
    size_t last_bin = run->edge_count > 1 ? run->edge_count - 2 : 0;
    for (size_t index = 0; index < run->settings->population_count; index++)
        add_population(follower, &run->populations[index].exchange, last_bin);
}
