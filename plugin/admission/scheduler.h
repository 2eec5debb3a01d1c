/*
 * Decides who is served on one worker: who is accepted, who gets a handshake, a slot or time, and
 * who is closed. It knows no descriptor and no transport, and acts only through its callbacks.
 *
 * A transport embeds a client in each connection, and reports what happens to it. At the end of a
 * pass of its event loop in which `wake` was called, it calls adtls_scheduler_run.
 */
#pragma once

#include "admission/backlog.h"
#include "admission/newcomers.h"
#include "admission/room.h"
#include "admission/share.h"
#include "admission/slots.h"

struct adtls_scheduler;

/* `start` and `resume` may close the client, and return the time at which they were done. */
struct adtls_transport {
    const struct adtls_probes *probes;
    /* The client has left the queue, and is now ADTLS_HANDSHAKING or ADTLS_OPEN. */
    uint64_t (*start)(struct adtls_client *client);
    /* The client has left the backlog. */
    uint64_t (*resume)(struct adtls_client *client);
    /* Must call adtls_scheduler_remove before it returns. */
    void (*close)(struct adtls_client *client, enum adtls_reason reason);
    void (*wake)(struct adtls_scheduler *scheduler); /* only the first transport needs it */
};

struct adtls_admission {
    bool enforced; /* if not, nobody is evicted or put off, and the clients are only tracked */
    double handshake_share;
    uint64_t max_wait_ns;
    size_t waiting_room;
};

struct adtls_scheduler {
    const struct adtls_transport *transport;
    struct adtls_admission settings;
    bool is_due;      /* a run is asked for, in this pass or the next */
    bool had_queries; /* since handshakes last had a slice */
    struct adtls_share share;
    struct adtls_backlog backlog;
    struct adtls_newcomers for_handshake, for_slot;
    struct adtls_room room; /* the first transport's */
    SLIST_HEAD(, adtls_room) rooms;
    SLIST_HEAD(, adtls_slots) slots;
    struct adtls_usage usage;
};

/* The scheduler must be zeroed. After false, as at the end, call adtls_scheduler_clear. */
bool adtls_scheduler_init(struct adtls_scheduler *scheduler,
                          const struct adtls_transport *transport);
bool adtls_scheduler_add_slots(struct adtls_scheduler *scheduler, struct adtls_slots *slots,
                               size_t capacity);
/* Another transport, with its own room and slots. After false the scheduler does not know of it. */
bool adtls_scheduler_add_transport(struct adtls_scheduler *scheduler,
                                   const struct adtls_transport *transport, struct adtls_room *room,
                                   struct adtls_slots *slots, size_t capacity);
void adtls_scheduler_configure(struct adtls_scheduler *scheduler, struct adtls_admission settings);
void adtls_scheduler_clear(struct adtls_scheduler *scheduler);

/* Before each accept. False if accepting must pause. */
bool adtls_scheduler_can_make_room(const struct adtls_scheduler *scheduler, uint64_t now_ns);
/* After it. May close somebody. False if the newcomer is to be closed instead. */
bool adtls_scheduler_make_room_in(struct adtls_scheduler *scheduler, const struct adtls_room *room,
                                  const struct adtls_source *source, uint64_t now_ns);

static inline bool adtls_scheduler_make_room(struct adtls_scheduler *scheduler,
                                             const struct adtls_source *source, uint64_t now_ns)
{
    return adtls_scheduler_make_room_in(scheduler, &scheduler->room, source, now_ns);
}

/* Closes somebody so that a newcomer can have the descriptor. `source` is NULL if not yet known. */
bool adtls_scheduler_free_descriptor(struct adtls_scheduler *scheduler, struct adtls_slots *slots,
                                     const struct adtls_source *source, uint64_t now_ns);

/* For a zeroed client. `state` is ADTLS_ARRIVING, or one with a slot, of which one must be free. */
void adtls_scheduler_add(struct adtls_scheduler *scheduler, struct adtls_client *client,
                         struct adtls_slots *slots, struct adtls_source source,
                         enum adtls_client_state state, uint64_t now_ns);
void adtls_scheduler_remove(struct adtls_scheduler *scheduler, struct adtls_client *client,
                            uint64_t now_ns);
/* A proxy has named the client, or it has proven its address. It must not be in a queue. */
void adtls_scheduler_identify(struct adtls_scheduler *scheduler, struct adtls_client *client,
                              struct adtls_source source, uint64_t now_ns);

/* A pending client needs a handshake's public-key work, or a slot. `start` follows, or `close`. */
void adtls_scheduler_request(struct adtls_scheduler *scheduler, struct adtls_client *client,
                             enum adtls_work work, uint64_t now_ns);
/* Whether a handshake that was started as a resumption may go on as a full one without queueing. */
bool adtls_scheduler_may_sign(const struct adtls_scheduler *scheduler,
                              const struct adtls_client *client);
/* True if the client is now open. Otherwise it must request a slot. `cpu_ns` is 0 if unknown. */
bool adtls_scheduler_finish_handshake(struct adtls_scheduler *scheduler,
                                      struct adtls_client *client, bool resumed, uint64_t cpu_ns,
                                      uint64_t now_ns);

/* Whether the client's input must wait for adtls_scheduler_defer and `resume`. */
static inline bool adtls_scheduler_must_wait(const struct adtls_scheduler *scheduler,
                                             const struct adtls_client *client, uint64_t now_ns)
{
    return scheduler->settings.enforced &&
           adtls_backlog_must_wait(&scheduler->backlog, &scheduler->usage, client, now_ns);
}

/* Also for a client that has used up its pass, and has more to do. */
void adtls_scheduler_defer(struct adtls_scheduler *scheduler, struct adtls_client *client,
                           uint64_t now_ns);

/* After each piece of work for a client: its time, and the bytes that came in. */
static inline void adtls_scheduler_charge(struct adtls_scheduler *scheduler,
                                          struct adtls_client *client, uint64_t spent_ns,
                                          size_t received, uint64_t now_ns)
{
    client->bytes_since_query += received;
    adtls_backlog_charge(&scheduler->backlog, &scheduler->usage, client, spent_ns, now_ns);
}

/* More than the longest PROXYv2 header and the longest query together, without a query. */
static inline bool adtls_asks_nothing(size_t bytes_since_query)
{
    return bytes_since_query > 160 * 1024;
}

/* `client` is NULL for a query that came in a datagram. */
static inline void adtls_scheduler_note_query(struct adtls_scheduler *scheduler,
                                              struct adtls_client *client, uint64_t now_ns)
{
    scheduler->had_queries = true;
    if (!client) {
        adtls_backlog_note_datagram(&scheduler->backlog, now_ns);
        return;
    }
    client->bytes_since_query = 0;
    /* Later than the change of state in any case, as that tells whether it has asked at all. */
    client->active_ns = now_ns > client->since_ns ? now_ns : client->since_ns + 1;
}

static inline void adtls_scheduler_note_answer(struct adtls_client *client, uint64_t now_ns)
{
    if (now_ns > client->active_ns)
        client->active_ns = now_ns;
}

/* Returns how long until it must run again: 0 for the next pass, or ADTLS_NEVER. */
uint64_t adtls_scheduler_run(struct adtls_scheduler *scheduler, uint64_t now_ns);
/* A few times a second. */
void adtls_scheduler_tick(struct adtls_scheduler *scheduler, uint64_t now_ns);
