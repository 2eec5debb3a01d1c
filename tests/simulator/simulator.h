/*
 * One worker with one listener, on a fake clock. Populations of clients meet either the real
 * scheduler or a model of stock Unbound's rules, with the same cost for each kind of work.
 */
#pragma once

#include "admission/scheduler.h"

#define MS ADTLS_MILLISECOND
#define SECONDS ADTLS_SECOND
#define MOST_POPULATIONS 8

enum behaviour {
    ASKS_ONCE,      /* and closes */
    STAYS_IDLE,     /* after one query, and does not come back if it is closed */
    KEEPS_ASKING,   /* every `interval_ns`, or with 0 as fast as it can, many at a time */
    ASKS_IN_VAIN,   /* for a name that is never answered */
    SENDS_NOTHING,  /* not even a hello */
    NEVER_FINISHES, /* its handshake */
};

enum ticket {
    NO_TICKET,
    GOOD_TICKET,
    FALSE_TICKET,
};

struct population {
    const char *netblock; /* each connection comes from a random address in it */
    enum behaviour behaviour;
    double rate;          /* new connections a second */
    unsigned connections; /* made at the start, and replaced when they are closed */
    uint64_t start_ns, stop_ns, interval_ns;
    uint64_t answer_ns; /* 0 for an ordinary cached answer */
    enum ticket ticket;
    enum adtls_standing standing;
};

/* A field that is left 0 gets the daemon's default, or a typical cost. */
struct scenario {
    uint64_t seed, length_ns;
    size_t slots, waiting_room;
    uint64_t handshake_ns, resumption_ns, round_trip_ns, max_wait_ns;
    bool plain_tcp;
    struct population populations[MOST_POPULATIONS];
};

/* A client gives up on a query, with its connection and handshake, after two seconds. */
struct outcome {
    unsigned asked, answered;
    unsigned refused; /* closed by the server before their first answer */
    unsigned resumed;
    unsigned kept; /* connections that were answered, and are still open at the end */
    uint64_t median_ns, p99_ns, slowest_refusal_ns;
};

struct result {
    struct outcome of[MOST_POPULATIONS];
    unsigned closed[ADTLS_REASONS];
    unsigned false_tickets;
    size_t most_pending, most_handshakes;
};

extern const struct server ours, stock;

struct result simulate(const struct scenario *scenario, const struct server *server);
