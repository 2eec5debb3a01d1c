#include "admission/queue.h"

#define PREFIX_CLASSES 7
#define ADDRESS_CLASSES 4
#define EXEMPT_LANE 0
/* A resuming client has paid for a handshake before, and is not to be held back for that. */
#define RESUMPTION_DISCOUNT 16
#define COST_SMOOTHING 16

_Static_assert(1 + PREFIX_CLASSES * ADDRESS_CLASSES * 2 <= ADTLS_LANES, "too few lanes");

void adtls_queue_init(struct adtls_queue *queue)
{
    for (size_t i = 0; i < ADTLS_LANES; i++)
        TAILQ_INIT(&queue->lanes[i].waiters);
    queue->full_cost_ns = ADTLS_MILLISECOND / 2;
    queue->resumed_cost_ns = ADTLS_MILLISECOND / 4;
}

static unsigned class_of(uint64_t handshakes, unsigned factor, unsigned classes)
{
    unsigned rank = 0;
    for (; handshakes >= factor && rank + 1 < classes; handshakes /= factor)
        rank++;
    return rank;
}

/* The prefix comes first, so a heavy address can hold back its own neighbours at most. */
static unsigned lane_for(const struct adtls_queue *queue, const struct adtls_waiter *waiter,
                         uint64_t now_ns)
{
    if (waiter->source.standing == ADTLS_EXEMPT)
        return EXEMPT_LANE;
    uint64_t unit = queue->full_cost_ns + 1;
    if (waiter->errand == ADTLS_RESUMPTION)
        unit *= RESUMPTION_DISCOUNT;
    uint64_t by_prefix =
        adtls_usage_ns(&queue->usage, waiter->source.keys[ADTLS_SUBNET], now_ns) / unit;
    uint64_t by_address =
        adtls_usage_ns(&queue->usage, waiter->source.keys[ADTLS_ADDRESS], now_ns) / unit;
    unsigned rank = class_of(by_prefix, 4, PREFIX_CLASSES) * ADDRESS_CLASSES +
                    class_of(by_address, 8, ADDRESS_CLASSES);
    return 1 + 2 * rank + (waiter->errand == ADTLS_FULL_HANDSHAKE);
}

void adtls_queue_add(struct adtls_queue *queue, struct adtls_waiter *waiter, uint64_t now_ns)
{
    if (waiter->errand == ADTLS_RESUMPTION && queue->resumed_cost_ns * 3 > queue->full_cost_ns * 2)
        waiter->errand = ADTLS_FULL_HANDSHAKE;
    waiter->cost_ns = waiter->errand == ADTLS_SLOT_ONLY    ? 0
                      : waiter->errand == ADTLS_RESUMPTION ? queue->resumed_cost_ns
                                                           : queue->full_cost_ns;
    waiter->arrived_ns = now_ns;
    waiter->lane = lane_for(queue, waiter, now_ns);
    waiter->queued = true;
    adtls_usage_charge(&queue->usage, &waiter->source, (int64_t)waiter->cost_ns, now_ns);

    struct adtls_lane *lane = &queue->lanes[waiter->lane];
    TAILQ_INSERT_TAIL(&lane->waiters, waiter, link);
    lane->work_ns += waiter->cost_ns;
    queue->lanes_in_use |= UINT64_C(1) << waiter->lane;
    queue->size++;
}

void adtls_queue_remove(struct adtls_queue *queue, struct adtls_waiter *waiter, uint64_t now_ns)
{
    if (!waiter->queued)
        return;
    waiter->queued = false;
    adtls_usage_charge(&queue->usage, &waiter->source, -(int64_t)waiter->cost_ns, now_ns);

    struct adtls_lane *lane = &queue->lanes[waiter->lane];
    TAILQ_REMOVE(&lane->waiters, waiter, link);
    lane->work_ns -= waiter->cost_ns;
    if (TAILQ_EMPTY(&lane->waiters))
        queue->lanes_in_use &= ~(UINT64_C(1) << waiter->lane);
    queue->size--;
}

void adtls_queue_learn_cost(struct adtls_queue *queue, bool resumed, uint64_t cost_ns)
{
    uint64_t *average = resumed ? &queue->resumed_cost_ns : &queue->full_cost_ns;
    /* One freak, such as a first use of the library, must not make a whole queue look hopeless. */
    if (cost_ns > 4 * *average + ADTLS_MILLISECOND)
        cost_ns = 4 * *average + ADTLS_MILLISECOND;
    *average = (*average * (COST_SMOOTHING - 1) + cost_ns) / COST_SMOOTHING;
}

#define FOR_EACH_LANE(lane, queue)                                                                 \
    for (uint64_t rest = (queue)->lanes_in_use;                                                    \
         rest && ((lane) = &(queue)->lanes[__builtin_ctzll(rest)]); rest &= rest - 1)

struct adtls_waiter *adtls_queue_next(struct adtls_queue *queue, uint64_t now_ns,
                                      bool (*can_start)(struct adtls_waiter *))
{
    struct adtls_lane *lane;
    FOR_EACH_LANE (lane, queue) {
        struct adtls_waiter *waiter = TAILQ_FIRST(&lane->waiters);
        bool standing = adtls_elapsed(waiter->arrived_ns, now_ns) > ADTLS_STANDING_NS;
        if (standing)
            waiter = TAILQ_LAST(&lane->waiters, adtls_waiters);
        while (waiter && !can_start(waiter))
            waiter = standing ? TAILQ_PREV(waiter, adtls_waiters, link) : TAILQ_NEXT(waiter, link);
        if (waiter)
            return waiter;
    }
    return NULL;
}

struct adtls_waiter *adtls_queue_hopeless(struct adtls_queue *queue, uint64_t now_ns,
                                          uint64_t max_wait_ns)
{
    struct adtls_lane *lane;
    uint64_t work_ns = 0;
    FOR_EACH_LANE (lane, queue) {
        struct adtls_waiter *oldest = TAILQ_FIRST(&lane->waiters);
        work_ns += lane->work_ns;
        if (adtls_elapsed(oldest->arrived_ns, now_ns) + work_ns - oldest->cost_ns > max_wait_ns)
            return oldest;
    }
    return NULL;
}

struct adtls_waiter *adtls_queue_last(struct adtls_queue *queue)
{
    if (!queue->lanes_in_use)
        return NULL;
    return TAILQ_FIRST(&queue->lanes[63 - __builtin_clzll(queue->lanes_in_use)].waiters);
}
