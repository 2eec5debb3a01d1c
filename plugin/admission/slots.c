#include "admission/slots.h"

#include <string.h>
#include <sys/param.h>

#define SURVEY_SIZE 256
#define SURVEY_ATTEMPTS 4
/* A network with fewer slots than this is a household or a browser. */
#define FEW_SLOTS 8
/* Fewer holders than this that wait for an answer are slow lookups, and no upstream outage. */
#define FEW_WAITING 4
#define STANDSTILL_NS (100 * ADTLS_MILLISECOND)

static void forget_candidates(struct adtls_slots *slots)
{
    memset(slots->candidates, 0, sizeof slots->candidates);
}

/* By stock's own arithmetic, so that whoever keeps the whole timeout there is a senior here. */
static void promote(struct adtls_slots *slots, struct adtls_client *client)
{
    if (client->tenure != ADTLS_JUNIOR || client->source.standing == ADTLS_UNWELCOME ||
        (slots->seniors + 1) * 100 / slots->resource.capacity > 50)
        return;
    client->tenure = ADTLS_SENIOR;
    slots->seniors++;
}

void adtls_slots_take(struct adtls_slots *slots, struct adtls_client *client)
{
    adtls_resource_take(&slots->resource, &client->claim, &client->source);
    promote(slots, client);
    forget_candidates(slots);
}

void adtls_slots_release(struct adtls_slots *slots, struct adtls_client *client, uint64_t now_ns)
{
    adtls_resource_release(&slots->resource, &client->claim);
    if (client->tenure == ADTLS_JUNIOR)
        slots->junior_left_ns = now_ns;
    else
        slots->seniors--;
    client->tenure = ADTLS_JUNIOR;
    forget_candidates(slots);
}

void adtls_slots_change_source(struct adtls_slots *slots, struct adtls_client *client,
                               struct adtls_source source, uint64_t now_ns)
{
    adtls_slots_release(slots, client, now_ns);
    client->source = source;
    adtls_slots_take(slots, client);
}

bool adtls_slots_promise(struct adtls_slots *slots, struct adtls_client *client)
{
    promote(slots, client);
    if (client->tenure == ADTLS_SENIOR) {
        client->tenure = ADTLS_PROMISED;
        forget_candidates(slots);
    }
    return client->tenure == ADTLS_PROMISED;
}

static bool is_young(const struct adtls_client *client, uint64_t now_ns)
{
    return adtls_elapsed(client->since_ns, now_ns) < ADTLS_IDLE_NS;
}

static bool is_silent(const struct adtls_client *client, uint64_t now_ns)
{
    return adtls_elapsed(client->active_ns, now_ns) >= ADTLS_IDLE_NS;
}

/* ADTLS_HOLDER_KINDS for one that never gives way. */
static enum adtls_holder_kind kind_of(const struct adtls_client *client,
                                      const struct adtls_probes *probes, uint64_t now_ns)
{
    if (client->source.standing == ADTLS_UNWELCOME)
        return ADTLS_HOLDER_UNWELCOME;
    if (client->tenure == ADTLS_PROMISED)
        return ADTLS_HOLDER_KINDS;
    enum adtls_activity activity = probes->activity(client);
    bool silent = is_silent(client, now_ns);
    bool junior = client->tenure == ADTLS_JUNIOR;
    if (client->source.standing == ADTLS_EXEMPT)
        return silent && activity != ADTLS_OWED_AN_ANSWER ? ADTLS_HOLDER_IDLE_EXEMPT
                                                          : ADTLS_HOLDER_KINDS;
    if (activity == ADTLS_STILL_IN_HANDSHAKE)
        return ADTLS_HOLDER_IN_HANDSHAKE;
    if (activity == ADTLS_OWED_AN_ANSWER)
        return silent && junior ? ADTLS_HOLDER_WAITING : ADTLS_HOLDER_BUSY;
    if (silent)
        return junior ? ADTLS_HOLDER_IDLE_JUNIOR : ADTLS_HOLDER_IDLE_SENIOR;
    bool first_query_is_on_its_way = client->active_ns == client->since_ns;
    return first_query_is_on_its_way ? ADTLS_HOLDER_BUSY : ADTLS_HOLDER_RECENT;
}

static bool goes_before(const struct adtls_candidate *one, const struct adtls_candidate *other,
                        uint64_t now_ns)
{
    /* Or a network could shield its old connections behind a few new ones. */
    if (one->holding.keys[ADTLS_NETWORK] == other->holding.keys[ADTLS_NETWORK] &&
        is_young(one->client, now_ns) != is_young(other->client, now_ns) &&
        one->holding.counts[ADTLS_ADDRESS] * 2 >= other->holding.counts[ADTLS_ADDRESS] &&
        other->holding.counts[ADTLS_ADDRESS] * 2 >= one->holding.counts[ADTLS_ADDRESS])
        return is_young(other->client, now_ns);
    uint64_t weight = adtls_holding_weight(&one->holding);
    uint64_t other_weight = adtls_holding_weight(&other->holding);
    if (weight != other_weight)
        return weight > other_weight;
    return one->client->active_ns < other->client->active_ns;
}

static bool is_a_large_part(const struct adtls_slots *slots, uint64_t count)
{
    return count >= 2 && count > slots->resource.capacity / 4;
}

static void find_candidates(struct adtls_slots *slots, const struct adtls_probes *probes,
                            uint64_t now_ns)
{
    forget_candidates(slots);
    slots->greatest_weight = slots->greatest_network = slots->waiting = 0;
    struct adtls_claim *claim;
    for (size_t i = 0;
         (claim = adtls_resource_sample(&slots->resource, SURVEY_SIZE, slots->surveys, i)); i++) {
        struct adtls_client *client = adtls_client_claiming(claim);
        struct adtls_candidate each = {client, kind_of(client, probes, now_ns),
                                       adtls_holding_of_claim(claim)};
        if (each.kind == ADTLS_HOLDER_KINDS)
            continue;
        slots->waiting += each.kind == ADTLS_HOLDER_WAITING ||
                          (each.kind == ADTLS_HOLDER_BUSY && is_silent(client, now_ns));
        bool is_large = each.kind != ADTLS_HOLDER_IN_HANDSHAKE &&
                        is_a_large_part(slots, each.holding.counts[ADTLS_NETWORK]);
        struct adtls_candidate *best = &slots->candidates[each.kind][is_large];
        if (!best->client || goes_before(&each, best, now_ns))
            *best = each;
        slots->greatest_weight = MAX(slots->greatest_weight, adtls_holding_weight(&each.holding));
        slots->greatest_network = MAX(slots->greatest_network, each.holding.counts[ADTLS_NETWORK]);
    }
}

/* A query that has arrived, and is not read yet, shows that a connection is not idle after all. */
static bool wake_false_idlers(struct adtls_slots *slots, const struct adtls_probes *probes,
                              uint64_t now_ns)
{
    bool found = false;
    for (size_t kind = ADTLS_HOLDER_IDLE_JUNIOR; kind <= ADTLS_HOLDER_IDLE_SENIOR; kind++)
        for (size_t i = 0; i < ADTLS_LENGTH(slots->candidates[kind]); i++) {
            struct adtls_candidate *candidate = &slots->candidates[kind][i];
            if (!candidate->client || !probes->has_unread_input(candidate->client))
                continue;
            candidate->client->active_ns = now_ns;
            candidate->client = NULL;
            found = true;
        }
    return found;
}

void adtls_slots_survey(struct adtls_slots *slots, const struct adtls_probes *probes,
                        uint64_t now_ns)
{
    slots->surveys++;
    for (int attempt = 0; attempt < SURVEY_ATTEMPTS; attempt++) {
        find_candidates(slots, probes, now_ns);
        if (!wake_false_idlers(slots, probes, now_ns))
            return;
    }
}

static bool is_far_more(uint64_t one, uint64_t other)
{
    return one > other + other / 2;
}

/* Whether the holder has a large part of the slots, and outweighs a rival of this weight. */
static bool hogs(const struct adtls_slots *slots, const struct adtls_candidate *holder,
                 const struct adtls_holding *rival, uint64_t rival_weight)
{
    struct adtls_rivalry counts = adtls_holding_against(&holder->holding, rival);
    uint64_t weight = adtls_holding_weight(&holder->holding);
    if (holder->client->tenure != ADTLS_JUNIOR)
        return is_a_large_part(slots, counts.own) && counts.own >= counts.other &&
               is_far_more(weight, rival_weight);
    return is_a_large_part(slots, counts.own) && weight > rival_weight;
}

/* Then the shortage is not this holder's doing, and stock would not close it either. */
static bool another_holds_far_more(const struct adtls_slots *slots,
                                   const struct adtls_holding *holding)
{
    return is_far_more(slots->greatest_network, holding->counts[ADTLS_NETWORK]) ||
           is_far_more(slots->greatest_weight, adtls_holding_weight(holding));
}

/* Then equals give way too, or an upstream outage would shut out those who want cached names. */
static bool too_many_wait(const struct adtls_slots *slots, bool has_waited)
{
    return slots->waiting >= FEW_WAITING &&
           (has_waited || slots->waiting > MIN(slots->resource.capacity, SURVEY_SIZE) / 8);
}

static bool gives_way(const struct adtls_slots *slots, const struct adtls_candidate *holder,
                      const struct adtls_holding *newcomer, bool has_waited)
{
    struct adtls_rivalry counts = adtls_holding_against(&holder->holding, newcomer);
    uint64_t weight = adtls_holding_weight(&holder->holding);
    uint64_t newcomers_weight = adtls_holding_weight_with_one_more(newcomer);
    /* By these two, the holder would still be no worse off than the newcomer. */
    bool holds_more = counts.own >= counts.other + 2, is_heavier = weight > newcomers_weight;
    bool has_own_address = counts.own == 0;
    bool is_modest =
        !is_a_large_part(slots, counts.other) && (counts.other < FEW_SLOTS || has_waited);
    bool holds_no_less = counts.own >= counts.other;
    bool is_no_lighter = weight >= adtls_holding_weight(newcomer);
    bool may_be_asked = has_waited && !another_holds_far_more(slots, &holder->holding);
    if (hogs(slots, holder, newcomer, newcomers_weight) ||
        (may_be_asked && holds_more && is_heavier))
        return true;
    switch (holder->kind) {
    case ADTLS_HOLDER_IDLE_JUNIOR:
        return holds_no_less || is_no_lighter || is_modest;
    case ADTLS_HOLDER_IDLE_SENIOR:
        return may_be_asked && is_no_lighter && (counts.own > counts.other || has_own_address);
    case ADTLS_HOLDER_WAITING:
        return holds_more || is_heavier ||
               (too_many_wait(slots, has_waited) && (has_own_address ? has_waited : is_modest));
    default:
        return false;
    }
}

/* The one that loses least goes first, unless one that loses more is a hog by comparison. */
static bool goes_instead(const struct adtls_slots *slots, const struct adtls_candidate *holder,
                         const struct adtls_candidate *chosen)
{
    uint64_t weight = adtls_holding_weight(&chosen->holding);
    return holder->kind == chosen->kind ? adtls_holding_weight(&holder->holding) > weight
                                        : hogs(slots, holder, &chosen->holding, weight);
}

static const struct adtls_candidate *choose(const struct adtls_slots *slots,
                                            const struct adtls_source *newcomer, bool has_waited)
{
    struct adtls_holding holding = adtls_holding_of_source(&slots->resource, newcomer);
    const struct adtls_candidate *chosen = NULL;
    for (size_t kind = ADTLS_HOLDER_IDLE_JUNIOR; kind <= ADTLS_HOLDER_BUSY; kind++)
        for (size_t i = 0; i < ADTLS_LENGTH(slots->candidates[kind]); i++) {
            const struct adtls_candidate *holder = &slots->candidates[kind][i];
            if (holder->client && gives_way(slots, holder, &holding, has_waited) &&
                (!chosen || goes_instead(slots, holder, chosen)))
                chosen = holder;
        }
    if (!chosen && newcomer->standing == ADTLS_EXEMPT)
        chosen = slots->candidates[ADTLS_HOLDER_IDLE_EXEMPT];
    return chosen;
}

struct adtls_victim adtls_slots_victim(const struct adtls_slots *slots,
                                       const struct adtls_source *newcomer, uint64_t waited_ns,
                                       uint64_t now_ns)
{
    static const struct adtls_victim nobody;
    struct adtls_client *client;
    if (newcomer->standing == ADTLS_UNWELCOME)
        return nobody;
    if ((client = slots->candidates[ADTLS_HOLDER_UNWELCOME]->client))
        return (struct adtls_victim){client, ADTLS_EVICTED_UNWELCOME};
    /* Admission starts no handshake in a slot, so waiting for one cannot go on for long. */
    if ((client = slots->candidates[ADTLS_HOLDER_IN_HANDSHAKE]->client))
        return adtls_elapsed(client->since_ns, now_ns) >= ADTLS_SLOW_NS
                   ? (struct adtls_victim){client, ADTLS_EVICTED_STALLED}
                   : nobody;

    /* While slots change hands, the queue shares them out, and nobody worthier need go. */
    bool has_waited = waited_ns >= ADTLS_PATIENCE_NS &&
                      adtls_elapsed(slots->junior_left_ns, now_ns) >= STANDSTILL_NS;
    const struct adtls_candidate *chosen =
        choose(slots, newcomer, has_waited || newcomer->standing == ADTLS_EXEMPT);
    if (!chosen || !(client = chosen->client))
        return nobody;
    if (chosen->kind != ADTLS_HOLDER_WAITING && chosen->kind != ADTLS_HOLDER_BUSY)
        return (struct adtls_victim){client, ADTLS_EVICTED_IDLE};
    /* Most young connections end by themselves in a moment, and then nobody loses a query. */
    return is_young(client, now_ns) ? nobody : (struct adtls_victim){client, ADTLS_EVICTED_BUSY};
}

static uint64_t burden_of(const struct adtls_client *client, size_t bytes)
{
    struct adtls_holding holding = adtls_holding_of_claim(&client->claim);
    return client->source.standing == ADTLS_EXEMPT ? 0 : bytes * adtls_holding_weight(&holding);
}

struct adtls_victim adtls_slots_buffer_victim(struct adtls_slots *slots, struct adtls_client *grown,
                                              size_t (*held)(const struct adtls_client *),
                                              size_t fair_part)
{
    struct adtls_client *heaviest = grown, *client;
    uint64_t most = burden_of(grown, held(grown));
    size_t sum = 0, seen = 0;
    slots->surveys++;
    for (; (client = adtls_client_claiming(
                adtls_resource_sample(&slots->resource, SURVEY_SIZE, slots->surveys, seen)));
         seen++) {
        size_t bytes = held(client);
        sum += bytes;
        if (burden_of(client, bytes) > most) {
            most = burden_of(client, bytes);
            heaviest = client;
        }
    }
    bool is_ours = sum * slots->resource.used > fair_part / 2 * seen || held(grown) > fair_part / 8;
    return (struct adtls_victim){most > 0 && is_ours ? heaviest : NULL, ADTLS_EVICTED_UNREAD};
}
