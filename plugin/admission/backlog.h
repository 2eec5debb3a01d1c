/*
 * Who gets the worker's time. A light source is served as soon as its input comes. Heavy ones share
 * a slice of each pass of the event loop, and the rest of them wait here, unread, for a later pass.
 * The worker never idles while anybody waits, so this slows nobody while there is time to spare.
 */
#pragma once

#include "admission/client.h"
#include "admission/usage.h"

/* One address reaches this weight with about a quarter of a percent of the worker's time. */
#define ADTLS_HEAVY_NS (10 * ADTLS_MILLISECOND)

struct adtls_backlog {
    struct adtls_queue queue;
    uint64_t heavy_spent_ns; /* since the backlog was last served */
    uint64_t left_over_ns;   /* when that ended with somebody still waiting; else 0 */
    uint64_t heaviest_weight_ns, heaviest_seen_ns, light_seen_ns;
    bool lightest_is_next;
};

/* Looks up the client's weight anew. */
void adtls_backlog_weigh(const struct adtls_usage *usage, struct adtls_client *client,
                         uint64_t now_ns);
/* Adds to the source's account, in batches, so that a cached answer seldom pays for a lookup. */
void adtls_backlog_charge(struct adtls_backlog *backlog, struct adtls_usage *usage,
                          struct adtls_client *client, uint64_t spent_ns, uint64_t now_ns);
/* A datagram's sender is not proven, so it is charged nothing and counts as light. */
static inline void adtls_backlog_note_datagram(struct adtls_backlog *backlog, uint64_t now_ns)
{
    backlog->light_seen_ns = now_ns;
}

/* Then the two system calls to stop and start watching a waiter cost less than polling it. */
bool adtls_backlog_is_too_long_to_poll(const struct adtls_backlog *backlog, uint64_t now_ns);
bool adtls_backlog_must_wait(const struct adtls_backlog *backlog, const struct adtls_usage *usage,
                             const struct adtls_client *client, uint64_t now_ns);
void adtls_backlog_add(struct adtls_backlog *backlog, struct adtls_client *client, uint64_t now_ns);

/* How long the backlog may be served in this pass. */
uint64_t adtls_backlog_slice(const struct adtls_backlog *backlog, uint64_t now_ns);
/* Takes the lightest and the oldest alternately, so that even the heaviest is never starved. */
struct adtls_client *adtls_backlog_take(struct adtls_backlog *backlog);
void adtls_backlog_end_pass(struct adtls_backlog *backlog, uint64_t now_ns);
