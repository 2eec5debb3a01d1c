/* Preloaded into a server, this makes its event loop use 20% more CPU: a known regression. */
#include <dlfcn.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <time.h>

#define EXTRA_PERCENT 20
#define CLOCK_TRIALS 1000

static _Thread_local int (*real_epoll_wait)(int, struct epoll_event *, int, int);
static _Thread_local int64_t origin_ns, burnt_ns, clock_cost_ns;

static int64_t thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void start(void)
{
    real_epoll_wait = (int (*)(int, struct epoll_event *, int, int))dlsym(RTLD_NEXT, "epoll_wait");
    int64_t before_ns = thread_cpu_ns();
    for (int trial = 0; trial < CLOCK_TRIALS; trial++)
        origin_ns = thread_cpu_ns();
    clock_cost_ns = (origin_ns - before_ns) / CLOCK_TRIALS;
}

/* Reading the clock is a system call, so it counts as part of what is burnt. */
static void burn(void)
{
    int64_t now_ns = thread_cpu_ns();
    burnt_ns += clock_cost_ns;
    int64_t work_ns = now_ns - origin_ns - burnt_ns;
    while (burnt_ns < work_ns * EXTRA_PERCENT / 100) {
        int64_t before_ns = now_ns;
        now_ns = thread_cpu_ns();
        burnt_ns += now_ns - before_ns;
    }
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    if (!real_epoll_wait)
        start();
    burn();
    return real_epoll_wait(epfd, events, maxevents, timeout);
}
