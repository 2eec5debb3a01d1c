#include "unbound/context/roll_call.h"

#include <pthread.h>
#include <sys/timerfd.h>

/* The lock guards all of these. `call` is also read without it, so that a tick need not take it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;
static struct adtls_worker *roll[ADTLS_MAX_WORKERS];
static adtls_word call;
static adtls_errand *pending_errand; /* NULL once the caller has stopped waiting */
static void *pending_context;

/* Just after a start or a reload, some have yet to join. */
static size_t count_absent(size_t workers)
{
    size_t absent = 0;
    for (size_t i = 0; i < workers && i < ADTLS_MAX_WORKERS; i++)
        absent += !roll[i] || roll[i]->answered_call != adtls_load(&call);
    return absent;
}

size_t adtls_call_all_workers(struct adtls_worker *caller, adtls_errand *errand, void *context)
{
    errand(caller, context);
    pthread_mutex_lock(&lock);
    pending_errand = errand;
    pending_context = context;
    adtls_add(&call, 1);
    caller->answered_call = adtls_load(&call);
    for (size_t i = 0; i < ADTLS_MAX_WORKERS; i++)
        if (roll[i] && roll[i] != caller)
            timerfd_settime(roll[i]->tick_fd, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);

    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec++;
    while (count_absent(caller->thread.count) > 0 &&
           pthread_cond_clockwait(&answered, &lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    size_t absent = count_absent(caller->thread.count);
    pending_errand = NULL;
    pthread_mutex_unlock(&lock);
    return absent;
}

void adtls_roll_call_answer(struct adtls_worker *worker)
{
    if (worker->answered_call == adtls_load(&call))
        return;
    pthread_mutex_lock(&lock);
    uint64_t heard = adtls_load(&call);
    adtls_errand *errand = pending_errand;
    if (errand && pending_context) {
        errand(worker, pending_context);
    } else if (errand) {
        pthread_mutex_unlock(&lock);
        errand(worker, NULL);
        pthread_mutex_lock(&lock);
    }
    worker->answered_call = heard;
    pthread_cond_signal(&answered);
    pthread_mutex_unlock(&lock);
}

static void set_place(const struct adtls_worker *worker, struct adtls_worker *holder)
{
    pthread_mutex_lock(&lock);
    roll[worker->thread.number] = holder;
    pthread_cond_signal(&answered);
    pthread_mutex_unlock(&lock);
}

void adtls_roll_call_join(struct adtls_worker *worker)
{
    set_place(worker, worker);
}

void adtls_roll_call_leave(struct adtls_worker *worker)
{
    set_place(worker, NULL);
}
