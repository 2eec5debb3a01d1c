/* One socket and its sessions. It reports to its owner, which decides what happens next. */
#ifndef LOADGEN_CONNECTION_H
#define LOADGEN_CONNECTION_H

#include "doh.h"
#include "doq.h"
#include "key_updates.h"
#include "tls.h"

enum connection_state {
    CONNECTION_CLOSED,
    CONNECTION_CONNECTING,
    CONNECTION_HANDSHAKING,
    CONNECTION_READY
};

enum ending {
    ENDING_FINISHED, /* we have no more use for it */
    ENDING_GAVE_UP,  /* a deadline passed */
    ENDING_LOST,     /* the server refused, closed or broke it */
    ENDING_SHORTAGE  /* this machine could not provide it */
};

TAILQ_HEAD(connection_list, connection);

/* What the connections of one population share, and how they report to it. */
struct connection_owner {
    struct event_base *events;
    struct tls_client tls;
    struct tokens tokens;
    struct buffer hello; /* as much of one as a stalling client sends */
    char authority[MAX_NAME + 16];
    void (*on_ready)(struct connection *connection);
    void (*on_closed)(struct connection *connection, bool was_ready, enum ending ending,
                      const char *cause);
    /* Called last for each event on a socket, when other connections may be served. */
    void (*after_event)(struct connection *connection);
};

/* Reused after it closes, and freed only with its owner, so a pointer to it stays good. */
struct connection {
    struct connection_owner *owner;
    struct pipeline pipeline;
    enum connection_state state;
    int fd;
    struct event *readable, *writable;
    struct event *timer; /* QUIC's, and otherwise NULL */
    SSL *ssl;
    SSL_SESSION *ticket; /* of a replayed client, which shares it with nobody */
    struct doh doh;
    struct doq *doq; /* NULL while it is closed */
    struct key_updates key_updates;
    struct buffer unsent;  /* what the kernel did not take */
    struct buffer partial; /* the start of an answer */
    bool heard_from;

    /* The owner's notes. */
    struct connection_list *list;
    TAILQ_ENTRY(connection) in_list, in_idle;
    struct connection *next_to_serve;
    bool needs_serving, single_query, awaited_by_setup, is_idle;
    int setup_attempts;
    uint64_t source_turn;
    int64_t open_after, opened_at, ready_at, idle_since;
};

/* Exits on a bad setting. */
void connection_owner_prepare(struct connection_owner *owner,
                              const struct population_settings *settings);
void connection_owner_release(struct connection_owner *owner);

struct connection *connection_new(struct connection_owner *owner, struct exchange *exchange);
void connection_free(struct connection *connection);

void connection_open(struct connection *connection);
/* Sends all that can be sent, and closes the connection if its work is done. */
void connection_serve(struct connection *connection);
/* `cause` must outlive the run, and is NULL for ENDING_FINISHED. */
void connection_close(struct connection *connection, enum ending ending, const char *cause);

#endif
