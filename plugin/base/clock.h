#pragma once

#include <stdint.h>
#include <time.h>

#define ADTLS_MICROSECOND UINT64_C(1000)
#define ADTLS_MILLISECOND UINT64_C(1000000)
#define ADTLS_SECOND UINT64_C(1000000000)

/* In nanoseconds; 0 if the clock is gone, as a thread's is once it ends. */
static inline uint64_t adtls_clock(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now) != 0)
        return 0;
    return (uint64_t)now.tv_sec * ADTLS_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t adtls_now(void)
{
    return adtls_clock(CLOCK_MONOTONIC);
}

static inline uint64_t adtls_thread_cpu(void)
{
    return adtls_clock(CLOCK_THREAD_CPUTIME_ID);
}

static inline uint64_t adtls_elapsed(uint64_t since, uint64_t now)
{
    return now > since ? now - since : 0;
}

/* Rounded up, so that 0 means that the time has come. */
static inline uint64_t adtls_seconds_until(uint64_t end_ns, uint64_t now_ns)
{
    return (adtls_elapsed(now_ns, end_ns) + ADTLS_SECOND - 1) / ADTLS_SECOND;
}

static inline uint64_t adtls_nanoseconds(double seconds)
{
    return (uint64_t)(seconds * 1e9);
}
