/* Preloaded into a server, this makes its event loop use 20% more CPU: a known regression. */
#include <dlfcn.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <time.h>

#define EXTRA_PERCENT 20

static int64_t thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void burn_share_of_work(void)
{
    static _Thread_local int64_t settled_ns;
    int64_t now_ns = thread_cpu_ns();
    int64_t until_ns = now_ns + (now_ns - settled_ns) * EXTRA_PERCENT / 100;
    while (now_ns < until_ns)
        now_ns = thread_cpu_ns();
    settled_ns = now_ns;
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    static _Thread_local int (*real)(int, struct epoll_event *, int, int);
    if (!real)
        real = (int (*)(int, struct epoll_event *, int, int))dlsym(RTLD_NEXT, "epoll_wait");
    burn_share_of_work();
    return real(epfd, events, maxevents, timeout);
}
