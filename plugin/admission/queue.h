/*
 * Who gets the next handshake. Waiters stand in lanes by how much their source has used, and the
 * lightest lane goes first. Within a lane the oldest goes first, until the queue is a standing one:
 * then the newest does, as it is the likeliest to be there still (CoDel with adaptive LIFO).
 */
#pragma once

#include <sys/queue.h>

#include "admission/usage.h"
#include "base/clock.h"

#define ADTLS_LANES 64
#define ADTLS_STANDING_NS (50 * ADTLS_MILLISECOND)

enum adtls_errand {
    ADTLS_FULL_HANDSHAKE,
    ADTLS_SECOND_HELLO, /* after a HelloRetryRequest: already half served */
    ADTLS_RESUMPTION,   /* claimed, and not yet proven */
    ADTLS_SLOT_ONLY,    /* plain TCP */
};

struct adtls_waiter {
    TAILQ_ENTRY(adtls_waiter) link;
    struct adtls_source source;
    enum adtls_errand errand;
    uint64_t arrived_ns;
    uint64_t cost_ns; /* expected, and charged in advance so that a burst cannot stay light */
    unsigned lane;
    bool queued;
};

struct adtls_queue {
    struct adtls_lane {
        TAILQ_HEAD(adtls_waiters, adtls_waiter) waiters;
        uint64_t work_ns;
    } lanes[ADTLS_LANES];
    uint64_t lanes_in_use; /* as bits */
    size_t size;
    uint64_t full_cost_ns, resumed_cost_ns; /* moving averages */
    struct adtls_usage usage;
};

void adtls_queue_init(struct adtls_queue *queue);
/* The caller sets source and errand. A resumption that is no cheaper counts as a full handshake. */
void adtls_queue_add(struct adtls_queue *queue, struct adtls_waiter *waiter, uint64_t now_ns);
/* Refunds the advance; the caller charges what was really spent. */
void adtls_queue_remove(struct adtls_queue *queue, struct adtls_waiter *waiter, uint64_t now_ns);
void adtls_queue_learn_cost(struct adtls_queue *queue, bool resumed, uint64_t cost_ns);

/* These only look. NULL if there is no such waiter. */
struct adtls_waiter *adtls_queue_next(struct adtls_queue *queue, uint64_t now_ns,
                                      bool (*can_start)(struct adtls_waiter *));
/* One whose wait so far, with the work ahead of it, comes to more than `max_wait_ns`. */
struct adtls_waiter *adtls_queue_hopeless(struct adtls_queue *queue, uint64_t now_ns,
                                          uint64_t max_wait_ns);
struct adtls_waiter *adtls_queue_last(struct adtls_queue *queue);
