/* What one population saw. merge.c must know every field. docs/loadgen.md defines each count. */
#ifndef LOADGEN_STATS_H
#define LOADGEN_STATS_H

#include "histogram.h"
#include "message.h"

#include <stdio.h>

enum counter {
    /* A query's outcomes. */
    ANSWERED,
    FAILED,
    WRONG,
    TIMEOUTS,
    REFUSED,
    UNSENT,

    QUERIES,
    TRUNCATED,
    AUTHENTICATED,
    RESPONSES,
    UNMATCHED,
    BYTES_SENT,
    BYTES_RECEIVED,
    CONNECTS,
    CONNECT_FAILURES,
    FULL_HANDSHAKES,
    RESUMED_HANDSHAKES,
    FAST_OPENS,
    CLOSED_BY_SERVER,
    RETRIES,
    COUNTERS
};

enum {
    MAX_CAUSE = 128
};

extern const char *const counter_names[COUNTERS];

/* The measured time, shared by all populations. Both ends are NEVER during set-up. */
struct window {
    int64_t start, end, bin_length;
};

struct bin {
    uint64_t counts[COUNTERS];
    size_t open_connections;
    struct histogram latency;
};

/* Counts by name, for the few suites or groups that a server picks. */
struct tally {
    struct {
        char name[64];
        uint64_t count;
    } entries[32];
    size_t size;
};

struct stats {
    const struct window *window;
    struct bin *bins;
    size_t bin_count;
    struct histogram latency, failure_latency, handshake_time, send_lag;
    FILE *latencies; /* NULL unless each one is wanted */
    uint64_t rcodes[RCODES];
    struct tally tls_versions, suites, groups, signatures;
    size_t open_at_start, open_at_end, kept_connections;
    uint64_t late_arrivals;
    uint64_t shortages; /* of descriptors, ports or buffers, on our side */
    const char *last_shortage, *last_error;
    char merged_shortage[MAX_CAUSE], merged_error[MAX_CAUSE]; /* hold another process's */
};

static inline bool window_holds(const struct window *window, int64_t time)
{
    return time >= window->start && time < window->end;
}

void stats_init(struct stats *stats, const struct window *window, size_t bin_count);
/* Exits if the file cannot be written, as stats_release does. */
void stats_log_latencies(struct stats *stats, const char *path, bool shared);
void stats_release(struct stats *stats);

/* These leave out what lies outside the window. */
void stats_count(struct stats *stats, int64_t time, enum counter counter, uint64_t amount);
void stats_count_outcome(struct stats *stats, enum counter outcome, int64_t due, int64_t now);
void stats_count_answer(struct stats *stats, const struct answer *answer, int64_t due);

/* `cause` must outlive the run. */
void stats_count_shortage(struct stats *stats, const char *cause, uint64_t amount);
void tally_add(struct tally *tally, const char *name, uint64_t amount);

#endif
