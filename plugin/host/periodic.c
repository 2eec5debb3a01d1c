#include "host/periodic.h"

#include <signal.h>

#include "base/clock.h"

static struct timespec after(clockid_t clock, uint64_t delay_ns)
{
    uint64_t then = adtls_clock(clock) + delay_ns;
    return (struct timespec){(time_t)(then / ADTLS_SECOND), (long)(then % ADTLS_SECOND)};
}

static void *repeat(void *argument)
{
    struct adtls_periodic *periodic = argument;
    struct timespec next;
    pthread_setname_np(pthread_self(), periodic->name);
    do {
        next = after(CLOCK_MONOTONIC, periodic->interval_ns);
        periodic->run(periodic);
    } while (sem_clockwait(&periodic->stop, CLOCK_MONOTONIC, &next) != 0);
    if (periodic->finish)
        periodic->finish(periodic);
    return NULL;
}

bool adtls_periodic_start(struct adtls_periodic *periodic)
{
    /* Signals are for Unbound's main thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    periodic->started = sem_init(&periodic->stop, 0, 0) == 0 &&
                        pthread_create(&periodic->thread, NULL, repeat, periodic) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return periodic->started;
}

bool adtls_periodic_stop(struct adtls_periodic *periodic)
{
    if (!periodic->started)
        return true;
    sem_post(&periodic->stop);
    struct timespec limit = after(CLOCK_REALTIME, ADTLS_SECOND);
    periodic->started = pthread_timedjoin_np(periodic->thread, NULL, &limit) != 0;
    return !periodic->started;
}
