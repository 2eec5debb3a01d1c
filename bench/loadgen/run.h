/* One run: set-up, warm-up, the window and the drain. */
#ifndef LOADGEN_RUN_H
#define LOADGEN_RUN_H

#include "population.h"
#include "team.h"

#include <time.h>

/* CPU time used so far, read at each edge of a bin. */
struct usage {
    int64_t own;
    int64_t own_waiting; /* runnable, while something else had the CPU */
    int64_t watched;
};

struct run {
    const struct settings *settings;
    struct team *team;
    struct event_base *events;
    struct population *populations;
    struct window window;
    int timer;
    int64_t tick_due;
    int64_t began, setup_time;
    bool setup_complete, interrupted, done;
    int64_t stalled;        /* time in the window for which ticks were overdue */
    int64_t cpu_time, busy; /* in the window; `busy` includes the wait for a CPU */

    clockid_t watched_clocks[MAX_WATCHED];
    cpu_set_t watched_cpus; /* on which they may run */
    bool watched_ended;
    struct usage *edges;
    size_t edge_count; /* passed so far */
};

/* Reads all input, and exits if any is bad. Sends nothing. */
void run_init(struct run *run, const struct settings *settings, struct team *team);
void run_to_end(struct run *run);
void run_release(struct run *run);

#endif
