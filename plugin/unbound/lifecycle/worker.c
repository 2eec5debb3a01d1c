/* A worker's start, reloads, tick and end. */
#include "config.h"

#include <pthread.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "util/log.h"

#include "unbound/accept/listener.h"
#include "unbound/context/roll_call.h"
#include "unbound/context/runtime.h"
#include "unbound/context/sightings.h"
#include "unbound/control/governing.h"
#include "unbound/hooks.h"
#include "unbound/lifecycle/keys.h"
#include "unbound/operator/following.h"
#include "unbound/quic/quic.h"
#include "unbound/serve/datagrams.h"
#include "unbound/serve/serving.h"
#include "unbound/topdomains/topdomains.h"

/* Timers are this late on an idle machine too. */
#define TIMER_SLACK_NS (5 * ADTLS_MILLISECOND)

static struct adtls_worker *workers[ADTLS_MAX_WORKERS];

/* This also clears the last expiry. */
static bool arm_tick(const struct adtls_worker *worker)
{
    struct itimerspec once = {.it_value.tv_nsec = ADTLS_TICK_NS};
    return timerfd_settime(worker->tick_fd, 0, &once, NULL) == 0;
}

static void schedule_tick(struct adtls_worker *worker)
{
    worker->ticked_ns = worker->now_ns;
    adtls_store(&worker->figures->tick_due_ns, worker->now_ns + ADTLS_TICK_NS);
    arm_tick(worker);
}

/*
 * Lag is the time that a timer is late, or all the time since the last tick if the loop never got
 * to sleep in it. Unlike the CPU share, that also shows saturation under a quota.
 */
static void measure_lag(struct adtls_worker *worker)
{
    struct rusage usage = {0};
    bool slept = getrusage(RUSAGE_THREAD, &usage) != 0 || usage.ru_nvcsw != worker->sleeps;
    worker->sleeps = usage.ru_nvcsw;
    uint64_t since_ns = worker->ticked_ns + (slept ? ADTLS_TICK_NS + TIMER_SLACK_NS : 0);
    /* First, so that the monitor does not count the same lag as an overdue tick as well. */
    schedule_tick(worker);
    adtls_add(&worker->figures->lag_ns, (int64_t)adtls_elapsed(since_ns, worker->now_ns));
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct adtls_worker *worker = argument;
    worker->now_ns = adtls_now();
    measure_lag(worker);
    adtls_scheduler_tick(&worker->scheduler, worker->now_ns);
    adtls_roll_call_answer(worker);
    adtls_quic_tick(worker);
    adtls_orders_tick(worker);
    adtls_sightings_tick(worker);
    adtls_topdomains_tick(worker);
    adtls_rotate_ticket_key(worker);
    if (worker->thread.number == 0)
        adtls_govern(worker);
}

/* One of libevent's timers would make the kernel set a timer at every sleep, which a UDP query
 * pays for. */
static bool watch_ticks(struct adtls_worker *worker)
{
    worker->tick_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    event_assign(&worker->tick, worker->thread.events, worker->tick_fd, EV_READ | EV_PERSIST,
                 on_tick, worker);
    return worker->tick_fd >= 0 && arm_tick(worker) && event_add(&worker->tick, NULL) == 0;
}

static void announce(struct adtls_worker *worker)
{
    struct adtls_shared *shared = adtls_runtime.shared;
    uint64_t count = worker->thread.count;
    if (worker->thread.number == 0 && count > adtls_load(&shared->workers_seen))
        adtls_store(&shared->workers_seen, count);
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    adtls_store(&worker->figures->cpu_clock, (uint64_t)clock);
    schedule_tick(worker);
    adtls_store(&worker->figures->run, worker->now_ns);
}

static struct adtls_worker *create(struct worker *unbound)
{
    struct adtls_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    workers[adtls_thread_number(unbound)] = worker;
    worker->unbound = unbound;
    worker->thread = adtls_thread_of(unbound);
    worker->figures = &adtls_runtime.shared->workers[adtls_thread_number(unbound)];
    worker->histograms = &adtls_runtime.shared->histograms[adtls_thread_number(unbound)];
    worker->now_ns = adtls_now();
    adtls_serving_init(worker);
    bool has_listeners = adtls_listeners_init(worker);
    if (!watch_ticks(worker) || !has_listeners ||
        !adtls_buffers_init(&worker->buffers, worker->thread.longest_query) ||
        !adtls_census_init(&worker->censuses[ADTLS_LOOKUPS]) ||
        !adtls_census_init(&worker->censuses[ADTLS_WAITING_QUERIES]) ||
        !(worker->datagrams = adtls_datagrams_create()) ||
        getentropy(worker->hash_key, sizeof worker->hash_key) != 0) {
        adtls_hook_worker_delete(unbound);
        return NULL;
    }
    announce(worker);
    adtls_roll_call_join(worker);
    return worker;
}

void adtls_hook_worker_configure(struct worker *unbound)
{
    if (adtls_thread_number(unbound) >= ADTLS_MAX_WORKERS)
        return;
    struct adtls_policy *policy = adtls_current_policy();
    if (!policy)
        return;
    if (!adtls_this_worker && !(adtls_this_worker = create(unbound))) {
        log_err("adtls: no memory or no timerfd; this worker runs as unpatched Unbound");
        adtls_policy_release(policy);
        return;
    }
    struct adtls_worker *worker = adtls_this_worker;
    adtls_policy_release(worker->policy);
    worker->policy = policy;
    worker->options = policy->options;
    adtls_serving_configure(worker);
    adtls_sightings_configure(worker);
    adtls_orders_configure(worker);
    adtls_listeners_configure(worker);
    adtls_quic_configure(worker);
    adtls_topdomains_configure(worker);
    if (adtls_thread_number(unbound) == 0)
        adtls_govern(worker);
}

void adtls_hook_worker_halt(void)
{
    if (adtls_this_worker) {
        adtls_store(&adtls_this_worker->figures->run, 0);
        adtls_quic_halt(adtls_this_worker);
        adtls_roll_call_leave(adtls_this_worker);
    }
    adtls_this_worker = NULL;
    adtls_topdomains_self = NULL;
}

void adtls_hook_worker_delete(struct worker *unbound)
{
    if (adtls_thread_number(unbound) >= ADTLS_MAX_WORKERS || !workers[adtls_thread_number(unbound)])
        return;
    struct adtls_worker *worker = workers[adtls_thread_number(unbound)];
    workers[adtls_thread_number(unbound)] = NULL;
    event_del(&worker->tick);
    if (worker->tick_fd >= 0)
        close(worker->tick_fd);
    adtls_listeners_clear(worker);
    adtls_quic_clear(worker);
    adtls_sightings_clear(worker);
    free(worker->datagrams);
    free(worker->topdomains);
    adtls_buffers_clear(&worker->buffers);
    for (size_t i = 0; i < ADTLS_LIST_LIMITS; i++)
        adtls_resource_clear(&worker->censuses[i].resource);
    adtls_policy_release(worker->policy);
    free(worker);
}
