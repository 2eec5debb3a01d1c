#include "config.h"

#include "unbound/context/worker.h"

#include <sys/random.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "daemon/daemon.h"
#include "daemon/worker.h"
#include "sldns/sbuffer.h"
#include "util/config_file.h"
#include "util/ub_event.h"

#include "unbound/accept/door.h"
#include "unbound/context/runtime.h"
#include "unbound/control/governing.h"
#include "unbound/hooks.h"
#include "unbound/serve/connection.h"
#include "unbound/serve/datagrams.h"
#include "unbound/topdomains/topdomains.h"

#define TICK_NS (50 * ADTLS_MILLISECOND)
/* Timers are this late on an idle machine too. */
#define TIMER_SLACK_NS (5 * ADTLS_MILLISECOND)

_Thread_local struct adtls_worker *adtls_this_worker;

static struct adtls_worker *workers[ADTLS_MAX_WORKERS];

/* This also clears the last expiry. */
static bool arm_tick(const struct adtls_worker *worker)
{
    struct itimerspec once = {.it_value.tv_nsec = TICK_NS};
    return timerfd_settime(worker->tick_fd, 0, &once, NULL) == 0;
}

static void schedule_tick(struct adtls_worker *worker)
{
    worker->ticked_ns = worker->now_ns;
    adtls_store(&worker->figures->tick_due_ns, worker->now_ns + TICK_NS);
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
    uint64_t since_ns = worker->ticked_ns + (slept ? TICK_NS + TIMER_SLACK_NS : 0);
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
    adtls_door_tick(worker->door);
    adtls_topdomains_tick(worker);
    if (worker->unbound->thread_num == 0)
        adtls_govern(worker);
}

/* One of libevent's timers would make the kernel set a timer at every sleep, which a UDP query
 * pays for. */
static bool watch_ticks(struct adtls_worker *worker)
{
    worker->tick_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    event_assign(&worker->tick, worker->events, worker->tick_fd, EV_READ | EV_PERSIST, on_tick,
                 worker);
    return worker->tick_fd >= 0 && arm_tick(worker) && event_add(&worker->tick, NULL) == 0;
}

static void announce(struct adtls_worker *worker)
{
    struct adtls_shared *shared = adtls_runtime.shared;
    uint64_t count = (uint64_t)worker->unbound->daemon->num;
    if (worker->unbound->thread_num == 0 && count > adtls_load(&shared->workers_seen))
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
    workers[unbound->thread_num] = worker;
    worker->unbound = unbound;
    worker->thread = adtls_thread_of(unbound);
    worker->events = ub_libevent_get_event_base(comm_base_internal(unbound->base));
    worker->figures = &adtls_runtime.shared->workers[unbound->thread_num];
    worker->now_ns = adtls_now();
    adtls_connections_init(worker);
    worker->query_buffer = sldns_buffer_new(unbound->daemon->cfg->msg_buffer_size);
    worker->error_buffer = sldns_buffer_new(ADTLS_LONGEST_MESSAGE);
    worker->door = adtls_door_create(worker);
    worker->datagrams = adtls_datagrams_create();
    if (!watch_ticks(worker) || !worker->query_buffer || !worker->error_buffer || !worker->door ||
        !worker->datagrams || getentropy(worker->hash_key, sizeof worker->hash_key) != 0) {
        adtls_hook_worker_delete(unbound);
        return NULL;
    }
    announce(worker);
    return worker;
}

void adtls_hook_worker_configure(struct worker *unbound)
{
    if (unbound->thread_num >= ADTLS_MAX_WORKERS)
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
    adtls_connections_configure(worker);
    adtls_door_configure(worker->door);
    adtls_topdomains_configure(worker);
    if (unbound->thread_num == 0)
        adtls_govern(worker);
}

void adtls_hook_worker_halt(void)
{
    if (adtls_this_worker)
        adtls_store(&adtls_this_worker->figures->run, 0);
    adtls_this_worker = NULL;
    adtls_topdomains_self = NULL;
}

void adtls_hook_worker_delete(struct worker *unbound)
{
    if (unbound->thread_num >= ADTLS_MAX_WORKERS || !workers[unbound->thread_num])
        return;
    struct adtls_worker *worker = workers[unbound->thread_num];
    workers[unbound->thread_num] = NULL;
    event_del(&worker->tick);
    if (worker->tick_fd >= 0)
        close(worker->tick_fd);
    adtls_door_delete(worker->door);
    free(worker->datagrams);
    free(worker->topdomains);
    sldns_buffer_free(worker->query_buffer);
    sldns_buffer_free(worker->error_buffer);
    adtls_policy_release(worker->policy);
    free(worker);
}

void adtls_hook_query(struct comm_point *point)
{
    struct adtls_worker *worker = adtls_this_worker;
    if (!worker)
        return;
    adtls_count(worker, ADTLS_COUNT_QUERIES);
    if (!point->adtls)
        return;
    point->adtls->slot->active_ns = worker->now_ns;
    /* Unbound does not tell when a handshake in its own hands ends. */
    point->adtls->slot->state = ADTLS_SLOT_OPEN;
}
