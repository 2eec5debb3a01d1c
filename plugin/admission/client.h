/* One connection as admission sees it. docs/architecture.md has the diagram of its states. */
#pragma once

#include "admission/queue.h"
#include "admission/resource.h"
#include "base/clock.h"
#include "base/common.h"

enum adtls_client_state {
    ADTLS_CLOSED, /* also before it is accepted */
    /* Pending: in the waiting room, without a slot. */
    ADTLS_ARRIVING,      /* its hello is not whole yet */
    ADTLS_QUEUED,        /* for public-key work */
    ADTLS_HANDSHAKING,   /* the client's next flight is awaited */
    ADTLS_AWAITING_SLOT, /* its handshake is done, or it needs none */
    /* With a slot. */
    ADTLS_HANDSHAKING_IN_SLOT, /* only one that was accepted while admission was off */
    ADTLS_OPEN,
    ADTLS_CLIENT_STATES,
};

/* What a queued client waits for. */
enum adtls_work {
    ADTLS_FULL_HANDSHAKE,
    ADTLS_SECOND_HELLO, /* after a HelloRetryRequest, so it is half served already */
    ADTLS_RESUMPTION,   /* claimed by the hello, and not yet proven */
    ADTLS_SLOT_ONLY,
};

/* How firmly a slot is held. Stock gives its whole idle timeout to the first half of its slots. */
enum adtls_tenure {
    ADTLS_JUNIOR,
    ADTLS_SENIOR,
    ADTLS_PROMISED, /* a senior that was told its timeout by edns-tcp-keepalive */
};

/* Why we close a client. */
enum adtls_reason {
    ADTLS_ENDED, /* by the client, or by an error of its own */
    ADTLS_SHUT_DOWN,
    ADTLS_SENT_AWAY, /* to prove its address, and come back */
    ADTLS_TIMED_OUT,
    ADTLS_DENIED,
    ADTLS_BLOCKED,
    ADTLS_DRAINED,
    ADTLS_BROKE_OFF, /* its own handshake */
    ADTLS_OVER_CONNECTION_LIMIT,
    ADTLS_REFUSED_OVERLOAD,
    ADTLS_REFUSED_NO_SLOT,
    ADTLS_REFUSED_NO_DESCRIPTOR,
    ADTLS_REFUSED_GROUP,
    ADTLS_REFUSED_PROXY,
    ADTLS_EVICTED_UNWELCOME,
    ADTLS_EVICTED_STALLED,
    ADTLS_EVICTED_IDLE,
    ADTLS_EVICTED_BUSY,
    ADTLS_EVICTED_UNREAD,
    ADTLS_EVICTED_ASKS_NOTHING,
    ADTLS_OUT_OF_MEMORY,
    ADTLS_REASONS,
};

/* The transport reads these fields. Only this folder writes them. */
struct adtls_client {
    enum adtls_client_state state;
    enum adtls_work work;
    enum adtls_tenure tenure;
    uint64_t active_ns; /* the last query or answer, or else the last change of state */
    uint64_t weight_ns; /* its source's use of the worker's time, when last looked up */
    uint64_t unbilled_ns;
    size_t bytes_since_query;
    struct adtls_waiter waiter; /* among the newcomers or in the backlog */

    uint64_t accepted_ns, since_ns; /* the latter is when it entered this state */
    uint64_t requested_ns;          /* gives it its place among the newcomers */
    uint64_t advance_ns;            /* charged while it waits there */
    struct adtls_source source;
    struct adtls_slots *slots; /* its listener's */
    struct adtls_claim claim;  /* on the waiting room, and then on the slots */
    TAILQ_ENTRY(adtls_client) room_link;
};

/* What only the transport knows. */
enum adtls_activity {
    ADTLS_OWED_NOTHING,
    ADTLS_OWED_AN_ANSWER, /* from the first byte of a request to the last of its answer */
    ADTLS_STILL_IN_HANDSHAKE,
};

/* These only look. `activity` is cheap, and the last two may make a system call. */
struct adtls_probes {
    enum adtls_activity (*activity)(const struct adtls_client *client);
    bool (*has_unread_input)(const struct adtls_client *client);
    bool (*has_left)(const struct adtls_client *client);
};

/* With no client, nobody is to be closed. */
struct adtls_victim {
    struct adtls_client *client;
    enum adtls_reason reason;
};

static inline bool adtls_is_pending(const struct adtls_client *client)
{
    return client->state >= ADTLS_ARRIVING && client->state <= ADTLS_AWAITING_SLOT;
}

static inline bool adtls_holds_slot(const struct adtls_client *client)
{
    return client->state >= ADTLS_HANDSHAKING_IN_SLOT;
}

static inline struct adtls_client *adtls_client_waiting_as(struct adtls_waiter *waiter)
{
    return waiter ? ADTLS_OWNER(waiter, struct adtls_client, waiter) : NULL;
}

static inline struct adtls_client *adtls_client_claiming(struct adtls_claim *claim)
{
    return claim ? ADTLS_OWNER(claim, struct adtls_client, claim) : NULL;
}
