/* One socket and its sessions. It reports to its population, which decides what happens next. */
#ifndef LOADGEN_CONNECTION_H
#define LOADGEN_CONNECTION_H

#include "query.h"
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

/* Reused after it closes, and freed only with its population, so a pointer to it stays good. */
struct connection {
    struct population *population;
    enum connection_state state;
    int fd;
    struct event *readable, *writable;
    SSL *ssl;
    struct nghttp2_session *http;
    struct buffer unsent;  /* what the kernel did not take */
    struct buffer partial; /* the start of an answer */
    struct query_list waiting;
    struct query_table in_flight;
    bool heard_from;
    bool told_to_go; /* by HTTP/2's GOAWAY: open streams may finish, and no new one starts */

    /* The population's own notes. */
    struct connection_list *list;
    TAILQ_ENTRY(connection) in_list;
    struct connection *next_to_serve;
    bool needs_serving, single_query, timed_out, awaited_by_setup;
    int setup_attempts;
    uint64_t source_turn;
    int64_t open_after, opened_at, ready_at;
};

/* Records on their way out. One connection is served at a time, and leaves it empty. */
extern struct buffer connection_output;

struct connection *connection_new(struct population *population);
void connection_free(struct connection *connection);

void connection_open(struct connection *connection);
/* Sends all that can be sent, and closes the connection if its work is done. */
void connection_serve(struct connection *connection);
/* `cause` must outlive the run, and is NULL for ENDING_FINISHED. */
void connection_close(struct connection *connection, enum ending ending, const char *cause);
/* Closes it for this errno. */
void connection_fail(struct connection *connection, int error);

#endif
