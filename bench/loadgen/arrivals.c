#include "arrivals.h"

#include <math.h>
#include <stdlib.h>

void schedule_add(struct schedule *schedule, struct phase phase)
{
    schedule->phases = must(realloc(schedule->phases, (schedule->count + 1) * sizeof phase));
    schedule->phases[schedule->count++] = phase;
}

void arrivals_init(struct arrivals *arrivals, const struct schedule *schedule, bool even,
                   uint64_t seed, int64_t start, int64_t warmup)
{
    double rate = schedule->phases[0].rate;
    *arrivals = (struct arrivals){
        .schedule = schedule,
        .even = even,
        .random = seed,
        .phase = {to_seconds(warmup), rate, rate},
        .phase_start = start - warmup,
        /* Half a gap keeps even arrivals off the edges of bins, where rounding would decide. */
        .expected = even ? -0.5 : 0,
    };
}

/* Solves rate * t + slope * t^2 / 2 = expected, in a form that also holds for slope 0. */
static double seconds_until(const struct phase *phase, double expected)
{
    if (expected <= 0)
        return 0;
    double slope = (phase->end_rate - phase->rate) / phase->seconds;
    double rate_then = sqrt(fmax(0, phase->rate * phase->rate + 2 * slope * expected));
    return 2 * expected / (phase->rate + rate_then);
}

/* Draws a process of rate 1, and stretches it by the schedule's running total. */
int64_t arrivals_next(struct arrivals *arrivals)
{
    struct phase *phase = &arrivals->phase;
    arrivals->expected += arrivals->even ? 1 : -log(1 - random_share(&arrivals->random));
    for (;;) {
        double in_phase = phase->seconds * (phase->rate + phase->end_rate) / 2;
        if (arrivals->expected < in_phase)
            return arrivals->phase_start +
                   (int64_t)(seconds_until(phase, arrivals->expected) * (double)SECOND);
        if (arrivals->next_phase == arrivals->schedule->count)
            return NEVER;
        arrivals->expected -= in_phase;
        arrivals->phase_start += llround(phase->seconds * (double)SECOND);
        *phase = arrivals->schedule->phases[arrivals->next_phase++];
    }
}
