#include "admission/slots.h"

#include <stdlib.h>

bool adtls_slots_init(struct adtls_slots *slots, size_t capacity)
{
    *slots = (struct adtls_slots){
        .capacity = capacity,
        .slots = calloc(capacity, sizeof(struct adtls_slot)),
        .holders = calloc(capacity, sizeof(struct adtls_holder)),
        .buckets = calloc(capacity, sizeof(struct adtls_holder *)),
    };
    if (!slots->slots || !slots->holders || !slots->buckets) {
        adtls_slots_clear(slots);
        return false;
    }
    for (size_t i = capacity; i-- > 0;) {
        slots->slots[i].owner = slots->free_slots;
        slots->free_slots = &slots->slots[i];
        slots->holders[i].next = slots->free_holders;
        slots->free_holders = &slots->holders[i];
    }
    return true;
}

void adtls_slots_clear(struct adtls_slots *slots)
{
    free(slots->slots);
    free(slots->holders);
    free(slots->buckets);
    *slots = (struct adtls_slots){0};
}

static struct adtls_holder **place_of(const struct adtls_slots *slots, uint64_t source)
{
    struct adtls_holder **place = &slots->buckets[source % slots->capacity];
    while (*place && (*place)->source != source)
        place = &(*place)->next;
    return place;
}

struct adtls_slot *adtls_slots_take(struct adtls_slots *slots, uint64_t source, void *owner,
                                    uint64_t now_ns)
{
    struct adtls_slot *slot = slots->free_slots;
    if (!slot)
        return NULL;
    slots->free_slots = slot->owner;
    *slot = (struct adtls_slot){.state = ADTLS_SLOT_HANDSHAKE, .active_ns = now_ns, .owner = owner};
    if (!source)
        return slot;

    struct adtls_holder **place = place_of(slots, source);
    if (!*place) {
        *place = slots->free_holders;
        slots->free_holders = (*place)->next;
        **place = (struct adtls_holder){.source = source};
    }
    slot->holder = *place;
    slot->holder->count++;
    return slot;
}

void adtls_slots_release(struct adtls_slots *slots, struct adtls_slot *slot)
{
    struct adtls_holder *holder = slot->holder;
    if (holder && --holder->count == 0) {
        *place_of(slots, holder->source) = holder->next;
        holder->next = slots->free_holders;
        slots->free_holders = holder;
    }
    *slot = (struct adtls_slot){.owner = slots->free_slots};
    slots->free_slots = slot;
}

size_t adtls_slots_held_by(const struct adtls_slots *slots, uint64_t source)
{
    const struct adtls_holder *holder = source ? *place_of(slots, source) : NULL;
    return holder ? holder->count : 0;
}

static size_t holding(const struct adtls_slot *slot)
{
    return slot->holder ? slot->holder->count : 1;
}

static bool is_better_victim(const struct adtls_slot *slot, const struct adtls_slot *best)
{
    if (!best || holding(slot) != holding(best))
        return !best || holding(slot) > holding(best);
    return slot->active_ns < best->active_ns;
}

struct adtls_slot *adtls_slots_victim(const struct adtls_slots *slots, size_t held, uint64_t now_ns,
                                      bool (*is_busy)(void *owner))
{
    struct adtls_slot *stalled = NULL, *slow = NULL, *idle = NULL;
    size_t handshakes = 0;
    for (struct adtls_slot *slot = slots->slots; slot < slots->slots + slots->capacity; slot++) {
        uint64_t quiet_ns = adtls_elapsed(slot->active_ns, now_ns);
        if (slot->state == ADTLS_SLOT_OPEN) {
            bool may_go =
                holding(slot) >= held + 2 || (holding(slot) >= held && quiet_ns >= ADTLS_IDLE_NS);
            if (may_go && !stalled && is_better_victim(slot, idle) && !is_busy(slot->owner))
                idle = slot;
        } else if (slot->state != ADTLS_SLOT_FREE) {
            handshakes++;
            if ((slot->state == ADTLS_SLOT_SENT_BACK || quiet_ns >= ADTLS_STALLED_NS) &&
                is_better_victim(slot, stalled))
                stalled = slot;
            if (quiet_ns >= ADTLS_SLOW_NS && is_better_victim(slot, slow))
                slow = slot;
        }
    }
    if (stalled)
        return stalled;
    /* Or hellos that are never followed up would push out every idle client before they stall. */
    return handshakes > slots->capacity / 4 || !idle ? slow : idle;
}
