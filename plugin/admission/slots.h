/* Who holds the slots of one listener, and whose to take when none is free. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/clock.h"

/* A slow handshake may be on a satellite link, so it gives way only where no idle client can. */
#define ADTLS_SLOW_NS (500 * ADTLS_MILLISECOND)
#define ADTLS_STALLED_NS (2 * ADTLS_SECOND)
/* Between equals, a connection used more lately than this is not idle. */
#define ADTLS_IDLE_NS (200 * ADTLS_MILLISECOND)

enum adtls_slot_state {
    ADTLS_SLOT_FREE,
    ADTLS_SLOT_HANDSHAKE,
    ADTLS_SLOT_SENT_BACK, /* got in on a false ticket, and waits for its proper turn */
    ADTLS_SLOT_OPEN,
};

struct adtls_holder {
    uint64_t source;
    size_t count;
    struct adtls_holder *next;
};

struct adtls_slot {
    enum adtls_slot_state state;
    uint64_t active_ns;          /* the handshake's last turn, or the last query or answer */
    struct adtls_holder *holder; /* NULL if the source is exempt or not known */
    void *owner;                 /* while free, the next free slot */
};

struct adtls_slots {
    size_t capacity;
    struct adtls_slot *slots, *free_slots;
    struct adtls_holder *holders, *free_holders, **buckets;
};

bool adtls_slots_init(struct adtls_slots *slots, size_t capacity);
void adtls_slots_clear(struct adtls_slots *slots);

/* NULL if all are taken. A `source` of 0 is counted for nobody. */
struct adtls_slot *adtls_slots_take(struct adtls_slots *slots, uint64_t source, void *owner,
                                    uint64_t now_ns);
void adtls_slots_release(struct adtls_slots *slots, struct adtls_slot *slot);
size_t adtls_slots_held_by(const struct adtls_slots *slots, uint64_t source);

/*
 * The slot to close for a newcomer whose source holds `held`: a stalled handshake, or else the
 * longest idle connection of the source that holds the most. If there is none for one value of
 * `held`, there is none for a greater.
 */
struct adtls_slot *adtls_slots_victim(const struct adtls_slots *slots, size_t held, uint64_t now_ns,
                                      bool (*is_busy)(void *owner));
