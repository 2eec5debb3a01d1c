#include "admission/backlog.h"

#include <sys/param.h>

#define UNWELCOME_WEIGHT_NS (UINT64_MAX / 2)
#define BILLING_NS (100 * ADTLS_MICROSECOND)
/* A short slice costs system calls, so it is used only while a lighter source is there to gain. */
#define CONTENDED_SLICE_NS (250 * ADTLS_MICROSECOND)
/* Each pass polls all who wait, so the slice grows with them. Stock spends more on every one. */
#define SLICE_PER_WAITER_NS (5 * ADTLS_MICROSECOND)
#define MOST_POLLED 400
#define UNCONTENDED_SLICE_NS (20 * ADTLS_MILLISECOND)
#define CONTENTION_LASTS_NS (2 * ADTLS_SECOND)
#define LIGHTER_BY 4
#define SIGHTING_LASTS_NS (100 * ADTLS_MILLISECOND)

static uint64_t weight_of(const struct adtls_usage *usage, const struct adtls_client *client,
                          uint64_t now_ns)
{
    return client->source.standing == ADTLS_UNWELCOME
               ? UNWELCOME_WEIGHT_NS
               : adtls_usage_weight(usage, &client->source, now_ns);
}

void adtls_backlog_weigh(const struct adtls_usage *usage, struct adtls_client *client,
                         uint64_t now_ns)
{
    client->weight_ns = weight_of(usage, client, now_ns);
}

static bool was_within(uint64_t when_ns, uint64_t span_ns, uint64_t now_ns)
{
    return when_ns && adtls_elapsed(when_ns, now_ns) < span_ns;
}

static bool is_far_lighter(const struct adtls_backlog *backlog, const struct adtls_client *client)
{
    return client->weight_ns < backlog->heaviest_weight_ns / LIGHTER_BY;
}

static void note_contention(struct adtls_backlog *backlog, const struct adtls_usage *usage,
                            struct adtls_client *client, uint64_t now_ns)
{
    bool heavy_is_there = was_within(backlog->heaviest_seen_ns, SIGHTING_LASTS_NS, now_ns);
    if (client->weight_ns >= ADTLS_HEAVY_NS &&
        (!heavy_is_there || client->weight_ns >= backlog->heaviest_weight_ns)) {
        backlog->heaviest_weight_ns = client->weight_ns;
        backlog->heaviest_seen_ns = now_ns;
    } else if (heavy_is_there && is_far_lighter(backlog, client) &&
               !was_within(backlog->light_seen_ns, SIGHTING_LASTS_NS, now_ns)) {
        /* It may be a connection of the heavy source that has not been weighed for a while. */
        adtls_backlog_weigh(usage, client, now_ns);
        if (is_far_lighter(backlog, client))
            backlog->light_seen_ns = now_ns;
    }
}

void adtls_backlog_charge(struct adtls_backlog *backlog, struct adtls_usage *usage,
                          struct adtls_client *client, uint64_t spent_ns, uint64_t now_ns)
{
    if (client->weight_ns >= ADTLS_HEAVY_NS)
        backlog->heavy_spent_ns += spent_ns;
    client->unbilled_ns += spent_ns;
    if (client->unbilled_ns >= BILLING_NS) {
        adtls_usage_charge(usage, &client->source, (int64_t)client->unbilled_ns, now_ns);
        client->unbilled_ns = 0;
        adtls_backlog_weigh(usage, client, now_ns);
    }
    note_contention(backlog, usage, client, now_ns);
}

/* Whether a source far lighter than the heaviest has lately been active beside it. */
static bool is_contended(const struct adtls_backlog *backlog, uint64_t now_ns)
{
    return was_within(backlog->light_seen_ns, CONTENTION_LASTS_NS, now_ns);
}

bool adtls_backlog_is_too_long_to_poll(const struct adtls_backlog *backlog, uint64_t now_ns)
{
    return backlog->queue.size > MOST_POLLED && is_contended(backlog, now_ns);
}

bool adtls_backlog_must_wait(const struct adtls_backlog *backlog, const struct adtls_usage *usage,
                             const struct adtls_client *client, uint64_t now_ns)
{
    if (client->weight_ns < ADTLS_HEAVY_NS)
        return false;
    bool slice_is_used = is_contended(backlog, now_ns)
                             ? backlog->heavy_spent_ns >= CONTENDED_SLICE_NS || backlog->queue.size
                             : backlog->heavy_spent_ns >= UNCONTENDED_SLICE_NS;
    return slice_is_used && weight_of(usage, client, now_ns) >= ADTLS_HEAVY_NS;
}

void adtls_backlog_add(struct adtls_backlog *backlog, struct adtls_client *client, uint64_t now_ns)
{
    adtls_queue_add(&backlog->queue, &client->waiter,
                    adtls_rank(client->weight_ns, ADTLS_HEAVY_NS, ADTLS_LANES - 1), 0, now_ns);
}

uint64_t adtls_backlog_slice(const struct adtls_backlog *backlog, uint64_t now_ns)
{
    uint64_t polling_ns = MIN(backlog->queue.size, MOST_POLLED) * SLICE_PER_WAITER_NS;
    uint64_t slice_ns =
        is_contended(backlog, now_ns) ? MAX(CONTENDED_SLICE_NS, polling_ns) : UNCONTENDED_SLICE_NS;
    /* A third of the time, so that a crowd of light sources cannot starve a forwarder. */
    uint64_t earned_ns =
        backlog->left_over_ns ? adtls_elapsed(backlog->left_over_ns, now_ns) / 2 : 0;
    return earned_ns > slice_ns ? earned_ns : slice_ns;
}

struct adtls_client *adtls_backlog_take(struct adtls_backlog *backlog)
{
    backlog->lightest_is_next = !backlog->lightest_is_next;
    struct adtls_waiter *waiter = backlog->lightest_is_next ? adtls_queue_oldest(&backlog->queue)
                                                            : adtls_queue_first(&backlog->queue);
    if (waiter)
        adtls_queue_remove(waiter);
    return adtls_client_waiting_as(waiter);
}

void adtls_backlog_end_pass(struct adtls_backlog *backlog, uint64_t now_ns)
{
    backlog->heavy_spent_ns = 0;
    backlog->left_over_ns = backlog->queue.size > 0 ? now_ns : 0;
}
