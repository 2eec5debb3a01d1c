#include "admission/newcomers.h"

/* Between the first lane and the last, each rank has one lane for cheap work and one for full. */
#define EXEMPT_LANE 0
#define UNWELCOME_LANE (ADTLS_LANES - 1)
#define HIGHEST_RANK 24
/* Sources that weigh less than this many handshakes are all equal. */
#define LIGHT_HANDSHAKES 8
/* While nobody is refused, sources this few ranks apart are served in order of arrival. */
#define LIKE_RANKS 2
/* A resuming client has paid for a handshake before, and is not to be held back for that. */
#define RESUMPTION_DISCOUNT 4
#define COST_SMOOTHING 16
/* A quick search looks at this many at each end of a lane. */
#define GLANCE_SIZE 8
/* Refusals that go on for this long are an overload, and a pause this long ends it. */
#define SHEDDING_NS (250 * ADTLS_MILLISECOND)

_Static_assert(2 + 2 * HIGHEST_RANK < UNWELCOME_LANE, "too few lanes");

void adtls_newcomers_init(struct adtls_newcomers *newcomers)
{
    *newcomers = (struct adtls_newcomers){.paused_until_ns = ADTLS_NEVER,
                                          .full_cost_ns = ADTLS_MILLISECOND / 2,
                                          .resumed_cost_ns = ADTLS_MILLISECOND / 4};
    adtls_queue_init(&newcomers->queue);
}

void adtls_newcomers_learn_cost(struct adtls_newcomers *newcomers, bool resumed, uint64_t cost_ns)
{
    uint64_t *average = resumed ? &newcomers->resumed_cost_ns : &newcomers->full_cost_ns;
    /* One outlier, such as a first use of the library, must not make a queue look hopeless. */
    if (cost_ns > 4 * *average + ADTLS_MILLISECOND)
        cost_ns = 4 * *average + ADTLS_MILLISECOND;
    *average = (*average * (COST_SMOOTHING - 1) + cost_ns) / COST_SMOOTHING;
}

static unsigned lane_for(const struct adtls_newcomers *newcomers, const struct adtls_client *client,
                         uint64_t weight_ns)
{
    if (client->source.standing == ADTLS_EXEMPT)
        return EXEMPT_LANE;
    if (client->source.standing == ADTLS_UNWELCOME)
        return UNWELCOME_LANE;
    uint64_t unit = LIGHT_HANDSHAKES * newcomers->full_cost_ns + 1;
    if (client->work == ADTLS_RESUMPTION)
        unit *= RESUMPTION_DISCOUNT;
    return 1 + 2 * adtls_rank(weight_ns, unit, HIGHEST_RANK) +
           (client->work == ADTLS_FULL_HANDSHAKE);
}

void adtls_newcomers_add(struct adtls_newcomers *newcomers, struct adtls_usage *usage,
                         struct adtls_client *client, uint64_t now_ns)
{
    bool resuming_is_cheaper = newcomers->resumed_cost_ns * 3 <= newcomers->full_cost_ns * 2;
    if (client->work == ADTLS_RESUMPTION && !resuming_is_cheaper)
        client->work = ADTLS_FULL_HANDSHAKE;
    /* A wait for a slot costs no time, but a source with many such waiters must rank lower too. */
    client->advance_ns =
        client->work == ADTLS_RESUMPTION ? newcomers->resumed_cost_ns : newcomers->full_cost_ns;
    unsigned lane = lane_for(newcomers, client, adtls_usage_weight(usage, &client->source, now_ns));
    adtls_queue_add(&newcomers->queue, &client->waiter, lane,
                    client->work == ADTLS_SLOT_ONLY ? 0 : client->advance_ns, client->requested_ns);
    adtls_usage_charge(usage, &client->source, (int64_t)client->advance_ns, now_ns);
}

void adtls_newcomers_remove(struct adtls_usage *usage, struct adtls_client *client, uint64_t now_ns)
{
    uint64_t left_ns = adtls_usage_faded(client->advance_ns, client->since_ns, now_ns);
    adtls_usage_charge(usage, &client->source, -(int64_t)left_ns, now_ns);
    adtls_queue_remove(&client->waiter);
}

static bool is_recent(uint64_t when_ns, uint64_t now_ns)
{
    return when_ns && adtls_elapsed(when_ns, now_ns) < SHEDDING_NS;
}

void adtls_newcomers_note_refusal(struct adtls_newcomers *newcomers,
                                  const struct adtls_client *client, uint64_t now_ns)
{
    struct adtls_shedding *shedding = &newcomers->shedding[client->waiter.lane];
    if (!is_recent(shedding->last_ns, now_ns))
        shedding->began_ns = now_ns;
    shedding->last_ns = newcomers->last_refusal_ns = now_ns;
}

static struct adtls_waiter *search_lane(const struct adtls_waiters *waiters, bool newest_first,
                                        const struct adtls_search *search)
{
    struct adtls_waiter *waiter =
        newest_first ? TAILQ_LAST(waiters, adtls_waiters) : TAILQ_FIRST(waiters);
    for (size_t seen = 0; waiter && (search->thorough || seen < GLANCE_SIZE); seen++) {
        if (search->can_start(adtls_client_waiting_as(waiter), search->context))
            return waiter;
        waiter = newest_first ? TAILQ_PREV(waiter, adtls_waiters, link) : TAILQ_NEXT(waiter, link);
    }
    return NULL;
}

static struct adtls_waiter *next_in_lane(const struct adtls_newcomers *newcomers, size_t lane,
                                         const struct adtls_search *search, uint64_t now_ns)
{
    const struct adtls_waiters *waiters = &newcomers->queue.lanes[lane].waiters;
    const struct adtls_shedding *shedding = &newcomers->shedding[lane];
    /* Those who come after an overload need not wait behind what it has left. */
    bool has_leftovers =
        !TAILQ_EMPTY(waiters) && TAILQ_FIRST(waiters)->since_ns <= shedding->last_ns;
    bool newest_first = (has_leftovers || is_recent(shedding->last_ns, now_ns)) &&
                        shedding->last_ns - shedding->began_ns >= SHEDDING_NS;
    struct adtls_waiter *waiter = search_lane(waiters, newest_first, search);
    return waiter || search->thorough ? waiter : search_lane(waiters, !newest_first, search);
}

struct adtls_client *adtls_newcomers_next(const struct adtls_newcomers *newcomers,
                                          const struct adtls_search *search, uint64_t now_ns)
{
    struct adtls_waiter *next = NULL;
    FOR_EACH_LANE (lane, &newcomers->queue)
        if ((next = next_in_lane(newcomers, lane, search, now_ns)))
            break;
    if (!next || next->lane == EXEMPT_LANE || is_recent(newcomers->last_refusal_ns, now_ns))
        return adtls_client_waiting_as(next);
    size_t last = next->lane + 2 * LIKE_RANKS;
    for (size_t lane = next->lane + 2; lane <= last && lane < UNWELCOME_LANE; lane += 2) {
        struct adtls_waiter *like = next_in_lane(newcomers, lane, search, now_ns);
        if (like && like->since_ns < next->since_ns)
            next = like;
    }
    return adtls_client_waiting_as(next);
}

struct adtls_client *adtls_newcomers_hopeless(const struct adtls_newcomers *newcomers,
                                              uint64_t max_wait_ns, uint64_t now_ns)
{
    uint64_t work_ns = 0;
    FOR_EACH_LANE (number, &newcomers->queue) {
        const struct adtls_lane *lane = &newcomers->queue.lanes[number];
        struct adtls_waiter *oldest = TAILQ_FIRST(&lane->waiters);
        work_ns += lane->work_ns;
        if (adtls_elapsed(oldest->since_ns, now_ns) > max_wait_ns ||
            work_ns - oldest->work_ns > max_wait_ns)
            return adtls_client_waiting_as(oldest);
    }
    return NULL;
}

bool adtls_newcomers_has_a_light_one(const struct adtls_newcomers *newcomers)
{
    const struct adtls_waiter *first = adtls_queue_first(&newcomers->queue);
    return first && first->lane <= 2;
}
