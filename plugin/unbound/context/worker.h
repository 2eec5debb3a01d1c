/* Our part of each of Unbound's workers. */
#pragma once

#ifndef USE_LIBEVENT
#error "unbound-adtls needs Unbound configured --with-libevent"
#endif

#include <event2/event.h>
#include <event2/event_struct.h>

#include "base/clock.h"
#include "include/shared.h"
#include "stream/stream.h"
#include "unbound/context/policy.h"

struct adtls_worker {
    struct worker *unbound;
    struct adtls_thread thread;
    struct event_base *events;
    struct adtls_policy *policy;
    const struct adtls_options *options; /* the policy's */
    struct adtls_worker_figures *figures;
    uint64_t now_ns; /* as of the last of our events */
    uint8_t hash_key[16];

    struct event tick;
    int tick_fd;
    uint64_t ticked_ns;
    long sleeps; /* the thread's voluntary context switches at the last tick */

    struct adtls_door *door;
    struct adtls_datagrams *datagrams;
    struct adtls_topdomains_worker *topdomains;
    struct sldns_buffer *query_buffer, *error_buffer;
    struct adtls_stream_pool streams;
};

/* NULL on any other thread, and until adtls is first turned on. It stays when adtls goes off. */
extern _Thread_local struct adtls_worker *adtls_this_worker;

static inline void adtls_count(struct adtls_worker *worker, enum adtls_counter counter)
{
    adtls_add(&worker->figures->counters[counter], 1);
}

static inline void adtls_count_refusal(struct adtls_worker *worker, enum adtls_counter cause)
{
    adtls_count(worker, ADTLS_COUNT_REFUSED);
    adtls_count(worker, cause);
}

static inline bool adtls_admits(const struct adtls_worker *worker)
{
    return adtls_applies(worker->options, worker->options->admission);
}

/* With no delay, the timer fires in the next pass, after that pass's input. */
static inline void adtls_set_timer(struct event *timer, uint64_t delay_ns)
{
    struct timeval delay = {(time_t)(delay_ns / ADTLS_SECOND),
                            (suseconds_t)(delay_ns % ADTLS_SECOND / 1000)};
    evtimer_add(timer, &delay);
}
