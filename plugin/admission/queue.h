/* Waiters in numbered lanes, each in order of arrival. A lower lane has the better claim. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#define ADTLS_LANES 64

struct adtls_waiter {
    TAILQ_ENTRY(adtls_waiter) link;
    struct adtls_queue *queue; /* NULL unless it waits */
    unsigned lane;
    uint64_t since_ns, work_ns;
};

struct adtls_queue {
    struct adtls_lane {
        TAILQ_HEAD(adtls_waiters, adtls_waiter) waiters;
        uint64_t work_ns;
    } lanes[ADTLS_LANES];
    uint64_t lanes_in_use; /* as bits */
    size_t size;
};

/* Over the numbers of the lanes in use, lowest first. */
#define FOR_EACH_LANE(number, queue)                                                               \
    for (uint64_t rest = (queue)->lanes_in_use, number;                                            \
         rest && ((number) = (uint64_t)__builtin_ctzll(rest), true); rest &= rest - 1)

void adtls_queue_init(struct adtls_queue *queue);
void adtls_queue_add(struct adtls_queue *queue, struct adtls_waiter *waiter, unsigned lane,
                     uint64_t work_ns, uint64_t since_ns);
/* Does nothing to one that does not wait. */
void adtls_queue_remove(struct adtls_waiter *waiter);

/* The oldest of the lowest lane, of the highest lane, and of all. NULL if the queue is empty. */
struct adtls_waiter *adtls_queue_first(const struct adtls_queue *queue);
struct adtls_waiter *adtls_queue_last(const struct adtls_queue *queue);
struct adtls_waiter *adtls_queue_oldest(const struct adtls_queue *queue);

/* 0 below `unit`, and one more for each doubling from there, up to `most`. */
static inline unsigned adtls_rank(uint64_t weight, uint64_t unit, unsigned most)
{
    unsigned rank = weight < unit ? 0 : 64 - (unsigned)__builtin_clzll(weight / unit);
    return rank < most ? rank : most;
}
