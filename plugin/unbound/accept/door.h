/*
 * A worker's way in. With admission at work, a newcomer is accepted at once as a guest, which has a
 * descriptor but no slot and no TLS state. It joins the queue when its hello is whole, and gets a
 * slot when its turn comes (turns.h).
 */
#pragma once

#include "util/netevent.h"

#include "admission/queue.h"
#include "admission/share.h"
#include "admission/slots.h"
#include "unbound/context/worker.h"

/* A longer hello is not waited for here. */
#define ADTLS_LONGEST_PEEK 32768

struct adtls_listener {
    struct adtls_door *door;
    struct comm_point *point;
    struct adtls_slots slots;
    struct adtls_slot *victim; /* found for the waiter that is about to start */
    size_t no_room_from;       /* lately, no slot could be freed for a source holding this many */
};

/* One in the queue: a guest, or a connection whose handshake needs another turn. */
struct adtls_newcomer {
    struct adtls_waiter waiter;
    struct adtls_listener *listener;
    struct adtls_connection *connection; /* NULL for a guest */
};

struct adtls_guest {
    struct adtls_newcomer newcomer;
    int fd;
    struct comm_reply addresses;
    struct adtls_bytes proxy_header;
    bool may_get_proxy_header, has_proxy_header;
    bool silent; /* watched for the rest of its hello */
    uint64_t accepted_ns;
    struct tcl_addr *connection_limit;
    struct event io;
    TAILQ_ENTRY(adtls_guest) silent_link;
};

struct adtls_door {
    struct adtls_worker *worker;
    size_t listener_count;
    struct adtls_listener *listeners;
    size_t guests;
    TAILQ_HEAD(, adtls_guest) silent; /* oldest first */
    struct event reopen;
    uint8_t peeked[ADTLS_LONGEST_PEEK];

    struct adtls_queue queue;
    struct adtls_share share;
    struct event turns;
    bool taking_turns; /* `turns` is due in this pass or the next */
    uint64_t queries_seen;
};

struct adtls_door *adtls_door_create(struct adtls_worker *worker);
void adtls_door_configure(struct adtls_door *door);
void adtls_door_tick(struct adtls_door *door);
void adtls_door_delete(struct adtls_door *door);

/* By a close or a reset, which a peek does not show while unread bytes remain. */
bool adtls_guest_has_left(const struct adtls_guest *guest);
/* Closes the descriptor too, unless that is -1. */
void adtls_guest_free(struct adtls_guest *guest);
/* Counts the guest against tcp-connection-limit. After true, it must be seated at once. */
bool adtls_guest_passes_connection_limit(struct adtls_guest *guest);
/* Moves the guest into a free handler, and frees it. NULL if it had to be closed. */
struct adtls_connection *adtls_guest_seat(struct adtls_guest *guest);
