/* Our part of each of Unbound's workers. lifecycle/worker.c makes and ends it. */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>

#include "admission/requests.h"
#include "admission/scheduler.h"
#include "include/shared.h"
#include "operator/incidents.h"
#include "operator/orders.h"
#include "operator/traffic.h"
#include "stream/stream.h"
#include "unbound/adapter/request_list.h"
#include "unbound/context/policy.h"

#define ADTLS_TICK_NS (50 * ADTLS_MILLISECOND)

struct adtls_listener {
    struct adtls_worker *worker;
    struct adtls_port port;
    struct adtls_slots slots;
    bool takes_leftovers; /* on a shared port: no other worker has taken the waiting clients */
    bool is_shut;         /* for a drain */
    size_t next_to_drain; /* among its slots */
};

/* For adtls_sources and adtls_source. */
struct adtls_sightings {
    struct adtls_traffic traffic;
    struct adtls_incidents incidents;
};

/* Queries that are read together, and whose prompt answers are written together. */
struct adtls_round {
    uint64_t began_ns; /* 0 between rounds */
    uint64_t answers;  /* not timed yet */
};

struct adtls_worker {
    struct worker *unbound;
    struct adtls_thread thread;
    struct adtls_policy *policy;
    const struct adtls_options *options; /* the policy's */
    struct adtls_worker_figures *figures;
    struct adtls_worker_histograms *histograms;
    struct adtls_round round;
    bool may_be_cache_hit; /* of the query that is being handled */
    uint64_t now_ns;       /* as of the last of our events */
    uint8_t hash_key[16];

    struct event tick;
    int tick_fd;
    uint64_t ticked_ns;
    long sleeps; /* the thread's voluntary context switches at the last tick */

    size_t listener_count;
    struct adtls_listener *listeners;
    struct event resume_accepting, run_scheduler;
    uint64_t error_logged_ns;
    uint64_t pass_ends_ns; /* for the connection that is being served */

    struct adtls_quic *quic;         /* NULL without a DoQ port */
    struct adtls_client *quic_asker; /* whose datagram is being read */
    size_t quic_open, quic_pending;

    struct adtls_sightings *sightings; /* NULL while adtls-sources is off */
    uint64_t answered_call;
    struct adtls_datagrams *datagrams;
    struct adtls_topdomains_worker *topdomains;
    struct adtls_buffers buffers;
    struct adtls_stream_pool streams;
    struct adtls_scheduler scheduler;
    struct adtls_census censuses[ADTLS_LIST_LIMITS];
    struct adtls_orders orders; /* its own copy; empty while adtls is off */
};

/* NULL on any other thread, and until adtls is first turned on. It stays when adtls goes off. */
extern _Thread_local struct adtls_worker *adtls_this_worker;

/* Exempt, or else ordinary. Access control is not asked. */
struct adtls_source adtls_worker_source_of(const struct adtls_worker *worker,
                                           const struct adtls_address *client, bool proven);

/* Counts a failure of the system, and logs it unless one was logged in the last few seconds. */
void adtls_report_error(struct adtls_worker *worker, enum adtls_counter counter, const char *what,
                        int error);

static inline void adtls_count(struct adtls_worker *worker, enum adtls_counter counter)
{
    adtls_add(&worker->figures->counters[counter], 1);
}

/* Adds `count` events that each took this long. */
static inline void adtls_observe(struct adtls_worker *worker, enum adtls_histogram_kind kind,
                                 uint64_t spent_ns, uint64_t count)
{
    struct adtls_live_histogram *histogram = &worker->histograms->of[kind];
    uint64_t spent_us = (spent_ns + ADTLS_MICROSECOND / 2) / ADTLS_MICROSECOND;
    adtls_add(&histogram->buckets[adtls_bucket_of(spent_us)], (int64_t)count);
    adtls_add(&histogram->sum_us, (int64_t)(spent_us * count));
}

/* The monitor takes this off the load, so that access control's clients cannot move the level. */
static inline void adtls_count_unwelcome_time(struct adtls_worker *worker, uint64_t spent_ns)
{
    adtls_add(&worker->figures->counters[ADTLS_COUNT_UNWELCOME_TIME],
              (int64_t)((spent_ns + ADTLS_MICROSECOND / 2) / ADTLS_MICROSECOND));
}

/* For a piece of work, of which `handshake_ns` was measured as CPU. Returns what was charged. */
static inline uint64_t adtls_charge(struct adtls_worker *worker, struct adtls_client *client,
                                    uint64_t spent_ns, uint64_t handshake_ns, size_t received)
{
    /* A longer pass was most likely preempted, which is not its client's doing. */
    const uint64_t longest_ns = handshake_ns + 2 * ADTLS_MILLISECOND;
    if (client->source.standing == ADTLS_UNWELCOME)
        adtls_count_unwelcome_time(worker, spent_ns);
    if (spent_ns > longest_ns)
        spent_ns = longest_ns;
    adtls_scheduler_charge(&worker->scheduler, client, spent_ns, received, worker->now_ns);
    return spent_ns;
}

static inline bool adtls_admits(const struct adtls_worker *worker)
{
    return adtls_applies(worker->options, worker->options->admission);
}

static inline bool adtls_admission_in_dry_run(const struct adtls_worker *worker)
{
    return adtls_in_dry_run(worker->options, worker->options->admission);
}

static inline bool adtls_is_draining(const struct adtls_worker *worker)
{
    return adtls_drain_is_on(&worker->orders.drain);
}

static inline bool adtls_is_blocked(const struct adtls_worker *worker,
                                    const struct adtls_address *address)
{
    return worker->orders.blocked.count > 0 &&
           adtls_netblocks_find(&worker->orders.blocked, address);
}

/* With no delay, the timer fires in the next pass, after that pass's input. */
static inline void adtls_set_timer(struct event *timer, uint64_t delay_ns)
{
    struct timeval delay = {(time_t)(delay_ns / ADTLS_SECOND),
                            (suseconds_t)(delay_ns % ADTLS_SECOND / 1000)};
    evtimer_add(timer, &delay);
}
