#include "admission/queue.h"

#include <assert.h>

void adtls_queue_init(struct adtls_queue *queue)
{
    *queue = (struct adtls_queue){0};
    for (size_t i = 0; i < ADTLS_LANES; i++)
        TAILQ_INIT(&queue->lanes[i].waiters);
}

void adtls_queue_add(struct adtls_queue *queue, struct adtls_waiter *waiter, unsigned lane,
                     uint64_t work_ns, uint64_t since_ns)
{
    assert(!waiter->queue && lane < ADTLS_LANES);
    *waiter = (struct adtls_waiter){
        .queue = queue, .lane = lane, .since_ns = since_ns, .work_ns = work_ns};
    struct adtls_waiter *older = TAILQ_LAST(&queue->lanes[lane].waiters, adtls_waiters);
    while (older && older->since_ns > since_ns)
        older = TAILQ_PREV(older, adtls_waiters, link);
    if (older)
        TAILQ_INSERT_AFTER(&queue->lanes[lane].waiters, older, waiter, link);
    else
        TAILQ_INSERT_HEAD(&queue->lanes[lane].waiters, waiter, link);
    queue->lanes[lane].work_ns += work_ns;
    queue->lanes_in_use |= UINT64_C(1) << lane;
    queue->size++;
}

void adtls_queue_remove(struct adtls_waiter *waiter)
{
    struct adtls_queue *queue = waiter->queue;
    if (!queue)
        return;
    waiter->queue = NULL;
    struct adtls_lane *lane = &queue->lanes[waiter->lane];
    TAILQ_REMOVE(&lane->waiters, waiter, link);
    lane->work_ns -= waiter->work_ns;
    if (TAILQ_EMPTY(&lane->waiters))
        queue->lanes_in_use &= ~(UINT64_C(1) << waiter->lane);
    queue->size--;
}

struct adtls_waiter *adtls_queue_first(const struct adtls_queue *queue)
{
    uint64_t lanes = queue->lanes_in_use;
    return lanes ? TAILQ_FIRST(&queue->lanes[__builtin_ctzll(lanes)].waiters) : NULL;
}

struct adtls_waiter *adtls_queue_last(const struct adtls_queue *queue)
{
    uint64_t lanes = queue->lanes_in_use;
    return lanes ? TAILQ_FIRST(&queue->lanes[63 - __builtin_clzll(lanes)].waiters) : NULL;
}

struct adtls_waiter *adtls_queue_oldest(const struct adtls_queue *queue)
{
    struct adtls_waiter *oldest = NULL;
    FOR_EACH_LANE (lane, queue) {
        struct adtls_waiter *first = TAILQ_FIRST(&queue->lanes[lane].waiters);
        if (!oldest || first->since_ns < oldest->since_ns)
            oldest = first;
    }
    return oldest;
}
