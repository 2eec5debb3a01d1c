/* The waiting room: clients without a slot, and who leaves when it is full. */
#pragma once

#include "admission/client.h"

#define ADTLS_LARGEST_ROOM 65536
/* Each holds some 50 kB in the TLS library. */
#define ADTLS_MOST_HANDSHAKES 1024

struct adtls_room {
    struct adtls_resource resource;
    size_t limit;
    size_t handshakes, most_handshakes;
    struct adtls_client *heaviest_handshake; /* as of the scheduler's last survey */
    SLIST_ENTRY(adtls_room) link;
    uint64_t searches;
    /* Oldest first, and without the exempt. */
    TAILQ_HEAD(adtls_clients, adtls_client) arriving, handshaking;
};

/* The limit may be lowered later. */
bool adtls_room_init(struct adtls_room *room, size_t limit, size_t most_handshakes);

/* Around each change of a pending client's state or source. */
void adtls_room_add(struct adtls_room *room, struct adtls_client *client);
void adtls_room_remove(struct adtls_room *room, struct adtls_client *client);

static inline bool adtls_room_is_full(const struct adtls_room *room)
{
    return room->resource.used >= room->limit;
}

/* They may take half of the room, so that there is always somebody else to give way. */
static inline bool adtls_room_has_enough_handshakes(const struct adtls_room *room)
{
    return room->handshakes >= room->most_handshakes || room->handshakes >= room->limit / 2;
}

/* A pending client, with the reason for closing it that fits its state. */
struct adtls_victim adtls_room_as_victim(struct adtls_client *client);
/* The oldest of the highest lane, in a sample of those who queue; NULL if it has none. */
struct adtls_client *adtls_room_last_waiting(const struct adtls_room *room);
/* Who leaves, so that one more can be accepted. `last` is the last of the queue, or NULL. */
struct adtls_victim adtls_room_victim(const struct adtls_room *room, struct adtls_client *last,
                                      uint64_t now_ns);

/* The handshake in progress of the source that holds most of the room; NULL if there is none. */
struct adtls_client *adtls_room_heaviest_handshake(const struct adtls_room *room);
/* Which handshake ends, so that the newcomer's can begin. `heaviest` is the result of the above. */
struct adtls_victim adtls_room_handshake_victim(const struct adtls_room *room,
                                                struct adtls_client *heaviest,
                                                const struct adtls_client *newcomer,
                                                uint64_t now_ns);
