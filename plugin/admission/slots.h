/* Who holds the slots of one listener, and who gives way when none is free. */
#pragma once

#include "admission/client.h"

/* A connection that has been silent for this long is idle. Stock closes a junior then. */
#define ADTLS_IDLE_NS (200 * ADTLS_MILLISECOND)
/* A newcomer waits this long for a junior to go idle before a worthier holder gives way. */
#define ADTLS_PATIENCE_NS (2 * ADTLS_IDLE_NS)
/* A handshake gets this long in any case: a round trip by satellite takes 600 to 700 ms. */
#define ADTLS_SLOW_NS ADTLS_SECOND

/* Holders by what closing one costs its client, the least first. */
enum adtls_holder_kind {
    ADTLS_HOLDER_UNWELCOME,
    ADTLS_HOLDER_IN_HANDSHAKE,
    ADTLS_HOLDER_IDLE_JUNIOR,
    ADTLS_HOLDER_IDLE_SENIOR,
    ADTLS_HOLDER_RECENT,  /* is owed nothing, but was not silent for long */
    ADTLS_HOLDER_WAITING, /* a silent junior that is owed an answer */
    ADTLS_HOLDER_BUSY,
    ADTLS_HOLDER_IDLE_EXEMPT,
    ADTLS_HOLDER_KINDS,
};

struct adtls_slots {
    const struct adtls_transport *transport; /* of its clients */
    struct adtls_room *room;                 /* where they wait */
    struct adtls_resource resource;
    size_t seniors;
    size_t queued, awaiting; /* its clients that wait for a handshake, and for a slot */
    uint64_t surveys;
    uint64_t junior_left_ns;
    /*
     * The heaviest of each kind at the last survey: first of small networks, then of those with a
     * large part, which could otherwise hide behind one busy address. Any change empties this.
     */
    struct adtls_candidate {
        struct adtls_client *client;
        enum adtls_holder_kind kind;
        struct adtls_holding holding;
    } candidates[ADTLS_HOLDER_KINDS][2];
    uint64_t greatest_weight, greatest_network; /* among all who could be candidates */
    size_t waiting;                             /* of those: silent, and owed an answer */
    SLIST_ENTRY(adtls_slots) link;
};

static inline bool adtls_slots_are_full(const struct adtls_slots *slots)
{
    return slots->resource.used == slots->resource.capacity;
}

void adtls_slots_take(struct adtls_slots *slots, struct adtls_client *client);
void adtls_slots_release(struct adtls_slots *slots, struct adtls_client *client, uint64_t now_ns);
void adtls_slots_change_source(struct adtls_slots *slots, struct adtls_client *client,
                               struct adtls_source source, uint64_t now_ns);
/* True if the client will not be evicted from now on. At most half of the slots are promised. */
bool adtls_slots_promise(struct adtls_slots *slots, struct adtls_client *client);

/* Finds the candidates, among which adtls_slots_victim then chooses in constant time. */
void adtls_slots_survey(struct adtls_slots *slots, const struct adtls_probes *probes,
                        uint64_t now_ns);
struct adtls_victim adtls_slots_victim(const struct adtls_slots *slots,
                                       const struct adtls_source *newcomer, uint64_t waited_ns,
                                       uint64_t now_ns);

/* The rest of a shared buffer is kept for those who use it only for a moment. */
static inline bool adtls_buffer_is_short(size_t used, size_t size)
{
    return used > size - size / 8;
}

/*
 * Who gives way when a buffer is short, and `grown` has just added to it. `held` tells a client's
 * part of it, and `fair_part` is this worker's. Nobody does if other workers have filled it.
 */
struct adtls_victim adtls_slots_buffer_victim(struct adtls_slots *slots, struct adtls_client *grown,
                                              size_t (*held)(const struct adtls_client *),
                                              size_t fair_part);
