#include "admission/scheduler.h"

#include <assert.h>

#define REFUSALS_A_PASS 64
#define SLOTS_A_PASS 32
#define LONGEST_SEARCH 256
/* How soon to look again when no newcomer can start. */
#define RETRY_NS (10 * ADTLS_MILLISECOND)
/* For each waiter, between thorough searches: over a hundred times what it costs to look at one. */
#define SEARCH_PAUSE_NS (20 * ADTLS_MICROSECOND)
/* After this long in the queue, a client may well have given up. */
#define DOUBTFUL_NS (50 * ADTLS_MILLISECOND)
#define STALLED_NS (2 * ADTLS_SECOND)
/* The least share of light newcomers in the time that heavy sources would take. */
#define SHARE_AGAINST_HEAVY 0.5

bool adtls_scheduler_init(struct adtls_scheduler *scheduler,
                          const struct adtls_transport *transport)
{
    scheduler->transport = transport;
    adtls_queue_init(&scheduler->backlog.queue);
    adtls_newcomers_init(&scheduler->for_handshake);
    adtls_newcomers_init(&scheduler->for_slot);
    bool whole = adtls_room_init(&scheduler->room, ADTLS_LARGEST_ROOM, ADTLS_MOST_HANDSHAKES);
    SLIST_INSERT_HEAD(&scheduler->rooms, &scheduler->room, link);
    return whole;
}

bool adtls_scheduler_add_slots(struct adtls_scheduler *scheduler, struct adtls_slots *slots,
                               size_t capacity)
{
    *slots = (struct adtls_slots){.transport = scheduler->transport, .room = &scheduler->room};
    SLIST_INSERT_HEAD(&scheduler->slots, slots, link);
    return adtls_resource_init(&slots->resource, capacity);
}

bool adtls_scheduler_add_transport(struct adtls_scheduler *scheduler,
                                   const struct adtls_transport *transport, struct adtls_room *room,
                                   struct adtls_slots *slots, size_t capacity)
{
    *slots = (struct adtls_slots){.transport = transport, .room = room};
    if (!adtls_resource_init(&slots->resource, capacity))
        return false;
    SLIST_INSERT_HEAD(&scheduler->slots, slots, link);
    SLIST_INSERT_HEAD(&scheduler->rooms, room, link);
    return true;
}

void adtls_scheduler_configure(struct adtls_scheduler *scheduler, struct adtls_admission settings)
{
    assert(settings.waiting_room > 0 && settings.waiting_room <= ADTLS_LARGEST_ROOM);
    scheduler->settings = settings;
    scheduler->room.limit = settings.waiting_room;
}

void adtls_scheduler_clear(struct adtls_scheduler *scheduler)
{
    struct adtls_slots *slots;
    SLIST_FOREACH (slots, &scheduler->slots, link)
        adtls_resource_clear(&slots->resource);
    adtls_resource_clear(&scheduler->room.resource);
}

static void ask_for_a_run(struct adtls_scheduler *scheduler)
{
    if (scheduler->is_due)
        return;
    scheduler->is_due = true;
    scheduler->transport->wake(scheduler);
}

static void end_pause(struct adtls_scheduler *scheduler, struct adtls_newcomers *newcomers,
                      uint64_t now_ns)
{
    if (newcomers == &scheduler->for_handshake && newcomers->paused_until_ns)
        adtls_share_resume(&scheduler->share, scheduler->settings.handshake_share, now_ns);
    newcomers->paused_until_ns = 0;
}

/* Something has changed that may let one of them start. */
static void reconsider(struct adtls_scheduler *scheduler, struct adtls_newcomers *newcomers,
                       uint64_t now_ns)
{
    end_pause(scheduler, newcomers, now_ns);
    ask_for_a_run(scheduler);
}

/* NULL for a state that is not a wait. */
static struct adtls_newcomers *newcomers_of(struct adtls_scheduler *scheduler,
                                            const struct adtls_client *client)
{
    return client->state == ADTLS_QUEUED          ? &scheduler->for_handshake
           : client->state == ADTLS_AWAITING_SLOT ? &scheduler->for_slot
                                                  : NULL;
}

static void leave_state(struct adtls_scheduler *scheduler, struct adtls_client *client,
                        uint64_t now_ns)
{
    if (newcomers_of(scheduler, client))
        adtls_newcomers_remove(&scheduler->usage, client, now_ns);
    adtls_queue_remove(&client->waiter);
    if (adtls_is_pending(client))
        adtls_room_remove(client->slots->room, client);
    client->slots->queued -= client->state == ADTLS_QUEUED;
    client->slots->awaiting -= client->state == ADTLS_AWAITING_SLOT;
}

static void enter_state(struct adtls_scheduler *scheduler, struct adtls_client *client,
                        uint64_t now_ns)
{
    client->since_ns = client->active_ns = now_ns;
    client->slots->queued += client->state == ADTLS_QUEUED;
    client->slots->awaiting += client->state == ADTLS_AWAITING_SLOT;
    if (adtls_is_pending(client))
        adtls_room_add(client->slots->room, client);
    struct adtls_newcomers *newcomers = newcomers_of(scheduler, client);
    if (newcomers) {
        adtls_newcomers_add(newcomers, &scheduler->usage, client, now_ns);
        reconsider(scheduler, newcomers, now_ns);
    }
}

static bool may_become(enum adtls_client_state from, enum adtls_client_state to)
{
#define TO(state) (1U << ADTLS_##state)
    static const unsigned successors[ADTLS_CLIENT_STATES] = {
        [ADTLS_CLOSED] = TO(ARRIVING) | TO(HANDSHAKING_IN_SLOT) | TO(OPEN),
        [ADTLS_ARRIVING] = TO(QUEUED) | TO(AWAITING_SLOT) | TO(CLOSED),
        [ADTLS_QUEUED] = TO(HANDSHAKING) | TO(CLOSED),
        [ADTLS_HANDSHAKING] = TO(QUEUED) | TO(AWAITING_SLOT) | TO(OPEN) | TO(CLOSED),
        [ADTLS_AWAITING_SLOT] = TO(OPEN) | TO(CLOSED),
        [ADTLS_HANDSHAKING_IN_SLOT] = TO(OPEN) | TO(CLOSED),
        [ADTLS_OPEN] = TO(CLOSED),
    };
#undef TO
    return successors[from] >> to & 1;
}

/* The only place where a client's state changes, and with it all that the client holds. */
static void change_state(struct adtls_scheduler *scheduler, struct adtls_client *client,
                         enum adtls_client_state state, uint64_t now_ns)
{
    assert(may_become(client->state, state));
    struct adtls_slots *slots = client->slots;
    bool had_slot = adtls_holds_slot(client), was_handshaking = client->state == ADTLS_HANDSHAKING;
    leave_state(scheduler, client, now_ns);
    client->state = state;
    enter_state(scheduler, client, now_ns);

    bool frees_slot = had_slot && !adtls_holds_slot(client);
    if (frees_slot)
        adtls_slots_release(slots, client, now_ns);
    else if (!had_slot && adtls_holds_slot(client))
        adtls_slots_take(slots, client);
    if (frees_slot && slots->awaiting > 0)
        reconsider(scheduler, &scheduler->for_slot, now_ns);
    if ((frees_slot || was_handshaking) && slots->queued > 0)
        reconsider(scheduler, &scheduler->for_handshake, now_ns);
}

void adtls_scheduler_add(struct adtls_scheduler *scheduler, struct adtls_client *client,
                         struct adtls_slots *slots, struct adtls_source source,
                         enum adtls_client_state state, uint64_t now_ns)
{
    assert(client->state == ADTLS_CLOSED);
    client->slots = slots;
    client->source = source;
    client->accepted_ns = now_ns;
    adtls_backlog_weigh(&scheduler->usage, client, now_ns);
    change_state(scheduler, client, state, now_ns);
}

void adtls_scheduler_remove(struct adtls_scheduler *scheduler, struct adtls_client *client,
                            uint64_t now_ns)
{
    adtls_usage_charge(&scheduler->usage, &client->source, (int64_t)client->unbilled_ns, now_ns);
    change_state(scheduler, client, ADTLS_CLOSED, now_ns);
}

void adtls_scheduler_identify(struct adtls_scheduler *scheduler, struct adtls_client *client,
                              struct adtls_source source, uint64_t now_ns)
{
    assert(client->state != ADTLS_CLOSED && !newcomers_of(scheduler, client));
    if (adtls_holds_slot(client)) {
        adtls_slots_change_source(client->slots, client, source, now_ns);
    } else {
        adtls_room_remove(client->slots->room, client);
        client->source = source;
        adtls_room_add(client->slots->room, client);
    }
    adtls_backlog_weigh(&scheduler->usage, client, now_ns);
}

void adtls_scheduler_request(struct adtls_scheduler *scheduler, struct adtls_client *client,
                             enum adtls_work work, uint64_t now_ns)
{
    /* A false ticket keeps its place. As the newest again, it would go first in an overload. */
    if (client->work != ADTLS_RESUMPTION || work != ADTLS_FULL_HANDSHAKE)
        client->requested_ns = now_ns;
    client->work = work;
    change_state(scheduler, client, work == ADTLS_SLOT_ONLY ? ADTLS_AWAITING_SLOT : ADTLS_QUEUED,
                 now_ns);
}

bool adtls_scheduler_may_sign(const struct adtls_scheduler *scheduler,
                              const struct adtls_client *client)
{
    return client->work != ADTLS_RESUMPTION || scheduler->for_handshake.queue.size == 0 ||
           !scheduler->settings.enforced;
}

bool adtls_scheduler_finish_handshake(struct adtls_scheduler *scheduler,
                                      struct adtls_client *client, bool resumed, uint64_t cpu_ns,
                                      uint64_t now_ns)
{
    /* From whole handshakes only, or cheap false starts could talk the estimate down. */
    if (cpu_ns)
        adtls_newcomers_learn_cost(&scheduler->for_handshake, resumed, cpu_ns);
    const struct adtls_resource *slots = &client->slots->resource;
    /* With fewer free slots than clients that await one, their queue decides who gets them. */
    if (!adtls_holds_slot(client) && slots->capacity - slots->used <= client->slots->awaiting)
        return false;
    change_state(scheduler, client, ADTLS_OPEN, now_ns);
    return true;
}

void adtls_scheduler_defer(struct adtls_scheduler *scheduler, struct adtls_client *client,
                           uint64_t now_ns)
{
    adtls_backlog_add(&scheduler->backlog, client, now_ns);
    ask_for_a_run(scheduler);
}

static bool evict(struct adtls_victim victim)
{
    if (victim.client)
        victim.client->slots->transport->close(victim.client, victim.reason);
    return victim.client;
}

/* The oldest of the highest lane, among those who wait in this room. */
static struct adtls_client *last_in(const struct adtls_queue *queue, const struct adtls_room *room)
{
    for (size_t lane = ADTLS_LANES, looks = 0; lane-- > 0;) {
        struct adtls_waiter *waiter = TAILQ_FIRST(&queue->lanes[lane].waiters);
        for (; waiter && looks++ < LONGEST_SEARCH; waiter = TAILQ_NEXT(waiter, link))
            if (adtls_client_waiting_as(waiter)->slots->room == room)
                return adtls_client_waiting_as(waiter);
    }
    return NULL;
}

static struct adtls_victim room_victim(const struct adtls_scheduler *scheduler,
                                       const struct adtls_room *room, uint64_t now_ns)
{
    const struct adtls_queue *one = &scheduler->for_handshake.queue;
    const struct adtls_queue *other = &scheduler->for_slot.queue;
    struct adtls_client *last = last_in(one->size > other->size ? one : other, room);
    /* The queues are shared, and another transport's surge can hide this room's clients. */
    return adtls_room_victim(room, last ? last : adtls_room_last_waiting(room), now_ns);
}

bool adtls_scheduler_can_make_room(const struct adtls_scheduler *scheduler, uint64_t now_ns)
{
    return !adtls_room_is_full(&scheduler->room) ||
           room_victim(scheduler, &scheduler->room, now_ns).client;
}

bool adtls_scheduler_make_room_in(struct adtls_scheduler *scheduler, const struct adtls_room *room,
                                  const struct adtls_source *source, uint64_t now_ns)
{
    return !adtls_room_is_full(room) ||
           (source->standing != ADTLS_UNWELCOME && evict(room_victim(scheduler, room, now_ns)));
}

bool adtls_scheduler_free_descriptor(struct adtls_scheduler *scheduler, struct adtls_slots *slots,
                                     const struct adtls_source *source, uint64_t now_ns)
{
    if (source && source->standing == ADTLS_UNWELCOME)
        return false;
    if (evict(room_victim(scheduler, &scheduler->room, now_ns)))
        return true;
    if (!source)
        return false;
    adtls_slots_survey(slots, slots->transport->probes, now_ns);
    return evict(adtls_slots_victim(slots, source, ADTLS_PATIENCE_NS, now_ns));
}

/* What is known before each choice of a newcomer, so that judging one takes constant time. */
struct survey {
    const struct adtls_scheduler *scheduler;
    uint64_t now_ns;
};

static struct survey take_survey(struct adtls_scheduler *scheduler, uint64_t now_ns)
{
    struct survey survey = {.scheduler = scheduler, .now_ns = now_ns};
    struct adtls_slots *slots;
    SLIST_FOREACH (slots, &scheduler->slots, link)
        if (slots->queued + slots->awaiting > 0 && adtls_slots_are_full(slots))
            adtls_slots_survey(slots, slots->transport->probes, now_ns);
    struct adtls_room *room;
    SLIST_FOREACH (room, &scheduler->rooms, link)
        room->heaviest_handshake =
            adtls_room_has_enough_handshakes(room) ? adtls_room_heaviest_handshake(room) : NULL;
    return survey;
}

static struct adtls_victim slot_victim(const struct survey *survey,
                                       const struct adtls_client *client)
{
    if (!survey->scheduler->settings.enforced || !adtls_slots_are_full(client->slots))
        return (struct adtls_victim){0};
    return adtls_slots_victim(client->slots, &client->source,
                              adtls_elapsed(client->accepted_ns, survey->now_ns), survey->now_ns);
}

static struct adtls_victim handshake_victim(const struct survey *survey,
                                            const struct adtls_client *client)
{
    const struct adtls_room *room = client->slots->room;
    if (!adtls_room_has_enough_handshakes(room))
        return (struct adtls_victim){0};
    return adtls_room_handshake_victim(room, room->heaviest_handshake, client, survey->now_ns);
}

/* A handshake takes no slot, but is begun only if there is one to be had, or it would be wasted. */
static bool can_start(const struct adtls_client *client, const void *context)
{
    const struct survey *survey = context;
    if (client->state == ADTLS_QUEUED && adtls_room_has_enough_handshakes(client->slots->room) &&
        !handshake_victim(survey, client).client)
        return false;
    return client->work == ADTLS_SECOND_HELLO || !adtls_slots_are_full(client->slots) ||
           slot_victim(survey, client).client;
}

/* Returns the time at which it was done. */
static uint64_t start(struct adtls_scheduler *scheduler, const struct survey *survey,
                      struct adtls_client *client)
{
    const struct adtls_transport *transport = client->slots->transport;
    bool needs_slot = client->state == ADTLS_AWAITING_SLOT;
    /* Signatures for clients that have stopped waiting are what makes an overload last. */
    if (!needs_slot && adtls_elapsed(client->since_ns, survey->now_ns) > DOUBTFUL_NS &&
        transport->probes->has_left(client)) {
        transport->close(client, ADTLS_ENDED);
        return survey->now_ns;
    }
    evict(needs_slot ? slot_victim(survey, client) : handshake_victim(survey, client));
    change_state(scheduler, client, needs_slot ? ADTLS_OPEN : ADTLS_HANDSHAKING, survey->now_ns);
    return transport->start(client);
}

static void refuse_the_hopeless(struct adtls_scheduler *scheduler,
                                struct adtls_newcomers *newcomers, uint64_t now_ns)
{
    uint64_t max_wait_ns = scheduler->settings.max_wait_ns;
    struct adtls_client *client;
    for (int i = 0;
         i < REFUSALS_A_PASS && (client = adtls_newcomers_hopeless(newcomers, max_wait_ns, now_ns));
         i++) {
        adtls_newcomers_note_refusal(newcomers, client, now_ns);
        evict(adtls_room_as_victim(client));
    }
}

/* Starts at most `most` of them, and none after `until_ns`. */
static uint64_t serve_newcomers(struct adtls_scheduler *scheduler,
                                struct adtls_newcomers *newcomers, size_t most, uint64_t until_ns,
                                uint64_t now_ns)
{
    refuse_the_hopeless(scheduler, newcomers, now_ns);
    for (; newcomers->queue.size > 0 && most > 0 && now_ns < until_ns; most--) {
        struct survey survey = take_survey(scheduler, now_ns);
        struct adtls_search search = {can_start, &survey, now_ns >= newcomers->next_search_ns};
        struct adtls_client *client = adtls_newcomers_next(newcomers, &search, now_ns);
        if (!client) {
            if (search.thorough)
                newcomers->next_search_ns = now_ns + newcomers->queue.size * SEARCH_PAUSE_NS;
            newcomers->paused_until_ns = now_ns + RETRY_NS;
            return now_ns;
        }
        now_ns = start(scheduler, &survey, client);
    }
    newcomers->paused_until_ns = newcomers->queue.size > 0 ? 0 : ADTLS_NEVER;
    return now_ns;
}

static uint64_t serve_handshakes(struct adtls_scheduler *scheduler, uint64_t now_ns)
{
    struct adtls_newcomers *newcomers = &scheduler->for_handshake;
    end_pause(scheduler, newcomers, now_ns);
    double share = scheduler->settings.handshake_share;
    if (share < SHARE_AGAINST_HEAVY && scheduler->backlog.queue.size > 0 &&
        adtls_newcomers_has_a_light_one(newcomers))
        share = SHARE_AGAINST_HEAVY;
    uint64_t slice_ns =
        adtls_share_slice(&scheduler->share, share, !scheduler->had_queries, now_ns);
    scheduler->had_queries = false;
    now_ns = serve_newcomers(scheduler, newcomers, SIZE_MAX, now_ns + slice_ns, now_ns);
    adtls_share_spend(&scheduler->share, now_ns);
    return now_ns;
}

/* Those who join meanwhile wait for the next pass, so that the loop looks for input in between. */
static uint64_t serve_backlog(struct adtls_scheduler *scheduler, uint64_t now_ns)
{
    struct adtls_backlog *backlog = &scheduler->backlog;
    uint64_t until_ns =
        scheduler->settings.enforced ? now_ns + adtls_backlog_slice(backlog, now_ns) : ADTLS_NEVER;
    struct adtls_client *client;
    for (size_t left = backlog->queue.size;
         left > 0 && now_ns < until_ns && (client = adtls_backlog_take(backlog)); left--)
        now_ns = client->slots->transport->resume(client);
    adtls_backlog_end_pass(backlog, now_ns);
    return now_ns;
}

uint64_t adtls_scheduler_run(struct adtls_scheduler *scheduler, uint64_t now_ns)
{
    scheduler->is_due = true;
    now_ns = serve_backlog(scheduler, now_ns);
    if (now_ns >= scheduler->for_slot.paused_until_ns)
        now_ns =
            serve_newcomers(scheduler, &scheduler->for_slot, SLOTS_A_PASS, ADTLS_NEVER, now_ns);
    if (now_ns >= scheduler->for_handshake.paused_until_ns)
        now_ns = serve_handshakes(scheduler, now_ns);

    uint64_t next_ns = scheduler->backlog.queue.size > 0 ? 0 : scheduler->for_slot.paused_until_ns;
    if (scheduler->for_handshake.paused_until_ns < next_ns)
        next_ns = scheduler->for_handshake.paused_until_ns;
    scheduler->is_due = next_ns <= now_ns;
    return next_ns == ADTLS_NEVER ? ADTLS_NEVER : adtls_elapsed(now_ns, next_ns);
}

/* When its slots are full, a listener's stalled handshakes would have to evict somebody to end. */
static void end_stalled(const struct adtls_room *room, uint64_t now_ns)
{
    struct adtls_client *next = TAILQ_FIRST(&room->handshaking);
    for (struct adtls_client *client;
         (client = next) && adtls_elapsed(client->since_ns, now_ns) >= STALLED_NS;) {
        next = TAILQ_NEXT(client, room_link);
        if (adtls_slots_are_full(client->slots))
            evict(adtls_room_as_victim(client));
    }
}

void adtls_scheduler_tick(struct adtls_scheduler *scheduler, uint64_t now_ns)
{
    const struct adtls_room *room;
    if (scheduler->settings.enforced)
        SLIST_FOREACH (room, &scheduler->rooms, link)
            end_stalled(room, now_ns);
}
