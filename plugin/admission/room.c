#include "admission/room.h"

#include "admission/slots.h"

#define SEARCH_SIZE 64
/* How long a client may stay in a full room in any case, and one whose network has filled it. */
#define GRACE_NS (100 * ADTLS_MILLISECOND)
#define HOGS_GRACE_NS (10 * ADTLS_MILLISECOND)

bool adtls_room_init(struct adtls_room *room, size_t limit, size_t most_handshakes)
{
    *room = (struct adtls_room){.limit = limit, .most_handshakes = most_handshakes};
    TAILQ_INIT(&room->arriving);
    TAILQ_INIT(&room->handshaking);
    return adtls_resource_init(&room->resource, limit);
}

static struct adtls_clients *list_of(struct adtls_room *room, const struct adtls_client *client)
{
    if (client->source.standing == ADTLS_EXEMPT)
        return NULL;
    return client->state == ADTLS_ARRIVING      ? &room->arriving
           : client->state == ADTLS_HANDSHAKING ? &room->handshaking
                                                : NULL;
}

void adtls_room_add(struct adtls_room *room, struct adtls_client *client)
{
    struct adtls_clients *list = list_of(room, client);
    adtls_resource_take(&room->resource, &client->claim, &client->source);
    room->handshakes += client->state == ADTLS_HANDSHAKING;
    room->searches++;
    if (list)
        TAILQ_INSERT_TAIL(list, client, room_link);
}

void adtls_room_remove(struct adtls_room *room, struct adtls_client *client)
{
    struct adtls_clients *list = list_of(room, client);
    adtls_resource_release(&room->resource, &client->claim);
    room->handshakes -= client->state == ADTLS_HANDSHAKING;
    if (list)
        TAILQ_REMOVE(list, client, room_link);
}

static bool has_stayed(const struct adtls_client *client, uint64_t least_ns, uint64_t now_ns)
{
    return client && adtls_elapsed(client->since_ns, now_ns) >= least_ns;
}

struct adtls_victim adtls_room_as_victim(struct adtls_client *client)
{
    if (client->source.standing == ADTLS_UNWELCOME)
        return (struct adtls_victim){client, ADTLS_EVICTED_UNWELCOME};
    if (client->state == ADTLS_ARRIVING || client->state == ADTLS_HANDSHAKING)
        return (struct adtls_victim){client, ADTLS_EVICTED_STALLED};
    return (struct adtls_victim){client, adtls_slots_are_full(client->slots)
                                             ? ADTLS_REFUSED_NO_SLOT
                                             : ADTLS_REFUSED_OVERLOAD};
}

/* The higher, the sooner it leaves. 0 for a client that has done nothing to fill the room. */
static uint64_t blame(const struct adtls_room *room, const struct adtls_client *client)
{
    if (client->source.standing == ADTLS_UNWELCOME)
        return UINT64_MAX;
    struct adtls_holding holding = adtls_holding_of_claim(&client->claim);
    uint64_t count = holding.counts[ADTLS_NETWORK];
    return count >= 2 && count > room->resource.used / 8 ? adtls_holding_weight(&holding) : 0;
}

static struct adtls_client *most_to_blame(const struct adtls_room *room, bool in_handshake,
                                          uint64_t entered_by_ns)
{
    struct adtls_client *found = NULL, *client;
    uint64_t most = 0;
    for (size_t i = 0; (client = adtls_client_claiming(adtls_resource_sample(
                            &room->resource, SEARCH_SIZE, room->searches, i)));
         i++) {
        if ((client->state == ADTLS_HANDSHAKING) != in_handshake ||
            client->since_ns > entered_by_ns)
            continue;
        uint64_t its = blame(room, client);
        if (its > most || (found && its == most && client->since_ns < found->since_ns)) {
            most = its;
            found = client;
        }
    }
    return found;
}

struct adtls_client *adtls_room_last_waiting(const struct adtls_room *room)
{
    struct adtls_client *last = NULL, *client;
    for (size_t i = 0; (client = adtls_client_claiming(adtls_resource_sample(
                            &room->resource, SEARCH_SIZE, room->searches, i)));
         i++)
        if (client->waiter.queue &&
            (!last || client->waiter.lane > last->waiter.lane ||
             (client->waiter.lane == last->waiter.lane && client->since_ns < last->since_ns)))
            last = client;
    return last;
}

struct adtls_victim adtls_room_victim(const struct adtls_room *room, struct adtls_client *last,
                                      uint64_t now_ns)
{
    struct adtls_client *hog = most_to_blame(room, false, adtls_elapsed(HOGS_GRACE_NS, now_ns));
    if (hog)
        return adtls_room_as_victim(hog);
    if (has_stayed(TAILQ_FIRST(&room->arriving), GRACE_NS, now_ns))
        return adtls_room_as_victim(TAILQ_FIRST(&room->arriving));
    if (has_stayed(TAILQ_FIRST(&room->handshaking), ADTLS_SLOW_NS, now_ns))
        return adtls_room_as_victim(TAILQ_FIRST(&room->handshaking));
    if (has_stayed(last, GRACE_NS, now_ns) && last->source.standing != ADTLS_EXEMPT &&
        last->waiter.queue->size > room->resource.used / 4)
        return adtls_room_as_victim(last);
    return (struct adtls_victim){0};
}

struct adtls_client *adtls_room_heaviest_handshake(const struct adtls_room *room)
{
    return most_to_blame(room, true, UINT64_MAX);
}

struct adtls_victim adtls_room_handshake_victim(const struct adtls_room *room,
                                                struct adtls_client *heaviest,
                                                const struct adtls_client *newcomer,
                                                uint64_t now_ns)
{
    if (newcomer->source.standing == ADTLS_UNWELCOME || newcomer->source.standing == ADTLS_DOUBTED)
        return (struct adtls_victim){0};
    if (heaviest) {
        struct adtls_holding own = adtls_holding_of_claim(&heaviest->claim);
        struct adtls_holding other = adtls_holding_of_claim(&newcomer->claim);
        struct adtls_rivalry counts = adtls_holding_against(&own, &other);
        if (heaviest->source.standing == ADTLS_UNWELCOME || counts.own > 2 * counts.other ||
            has_stayed(heaviest, ADTLS_SLOW_NS, now_ns))
            return adtls_room_as_victim(heaviest);
    }
    struct adtls_client *oldest = TAILQ_FIRST(&room->handshaking);
    return has_stayed(oldest, ADTLS_SLOW_NS, now_ns) ? adtls_room_as_victim(oldest)
                                                     : (struct adtls_victim){0};
}
