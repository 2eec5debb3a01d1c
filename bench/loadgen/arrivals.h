/* When the queries or clients of an open loop are due. */
#ifndef LOADGEN_ARRIVALS_H
#define LOADGEN_ARRIVALS_H

#include "base.h"

struct phase {
    double seconds, rate, end_rate;
};

struct schedule {
    struct phase *phases;
    size_t count;
};

struct arrivals {
    const struct schedule *schedule;
    bool even;
    uint64_t random;
    struct phase phase;  /* the current one; at first the warm-up */
    size_t next_phase;   /* in the schedule */
    int64_t phase_start; /* of the current one */
    double expected;     /* mean number of arrivals from phase_start to the latest one */
};

void schedule_add(struct schedule *schedule, struct phase phase);

/* The first phase begins at `start`, and its rate also holds for `warmup` before that. */
void arrivals_init(struct arrivals *arrivals, const struct schedule *schedule, bool even,
                   uint64_t seed, int64_t start, int64_t warmup);
/* Gives NEVER after the last phase. */
int64_t arrivals_next(struct arrivals *arrivals);

#endif
