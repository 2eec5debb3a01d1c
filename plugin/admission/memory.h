/* How a transport whose clients hold memory, and no descriptor, stays within a number of bytes. */
#pragma once

#include "admission/room.h"

/* What DoQ clients usually hold: open, in a handshake, and queued with their hello. */
#define ADTLS_OPEN_BYTES (48 * 1024)
#define ADTLS_HANDSHAKE_BYTES (64 * 1024)
#define ADTLS_QUEUED_BYTES (4 * 1024)
/* Below this a worker could serve nobody. */
#define ADTLS_LEAST_BYTES (512 * 1024)

struct adtls_memory_plan {
    size_t bytes, pending_bytes; /* in all, and the waiting room's part */
    size_t slots, handshakes, room;
};

static inline struct adtls_memory_plan adtls_plan_memory(size_t bytes)
{
    const size_t most_queued = 4096;
    if (bytes < ADTLS_LEAST_BYTES)
        bytes = ADTLS_LEAST_BYTES;
    size_t handshakes = bytes / 4 / ADTLS_HANDSHAKE_BYTES, queued = bytes / 8 / ADTLS_QUEUED_BYTES;
    if (handshakes > ADTLS_MOST_HANDSHAKES)
        handshakes = ADTLS_MOST_HANDSHAKES;
    if (queued > most_queued)
        queued = most_queued;
    size_t pending = handshakes * ADTLS_HANDSHAKE_BYTES + queued * ADTLS_QUEUED_BYTES;
    return (struct adtls_memory_plan){bytes, pending, (bytes - pending) / ADTLS_OPEN_BYTES,
                                      handshakes, handshakes + queued};
}

/* Far clients need many handshakes at once, so these may have the bytes of unused slots too. */
static inline size_t adtls_memory_handshakes(const struct adtls_memory_plan *plan, size_t open)
{
    size_t unused = open < plan->slots ? plan->slots - open : 0;
    size_t handshakes = plan->handshakes + unused * ADTLS_OPEN_BYTES / ADTLS_HANDSHAKE_BYTES;
    return handshakes < ADTLS_MOST_HANDSHAKES ? handshakes : ADTLS_MOST_HANDSHAKES;
}

/*
 * Who gives way when clients hold more than usual, and the bytes run out before the places do: the
 * one with the most bytes, times what its source holds. `pending_bytes` is what the room holds now.
 */
struct adtls_victim adtls_memory_victim(const struct adtls_memory_plan *plan,
                                        struct adtls_slots *slots, size_t pending_bytes,
                                        size_t (*held)(const struct adtls_client *));
