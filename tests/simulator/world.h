/* What the simulated clients and the two servers share. */
#pragma once

#include "simulator/simulator.h"

struct connection {
    size_t population;
    struct adtls_address address;

    /* What has reached the server's socket, and is not read yet. */
    bool has_hello, has_finished, has_eof;
    unsigned queries;

    /* The client's side. */
    uint64_t asked_ns; /* 0 unless a query is outstanding */
    bool was_answered, client_closed;

    /* The server's side. */
    bool is_accepted, is_ready, is_watched, owes_answer, server_closed;
    uint64_t io_ns, timeout_ns;
    struct adtls_client client;
    TAILQ_ENTRY(connection) link; /* in the listen queue, or among the ready */
    struct connection *older;
};

struct server {
    size_t listen_queue;
    void (*begin)(void);
    /* One pass of the event loop calls these in this order. */
    void (*accept)(void);
    void (*read)(struct connection *connection);
    uint64_t (*end_pass)(void); /* returns when it must next run, whatever the clients do */
    void (*close)(struct connection *connection, enum adtls_reason reason);
    void (*end)(void);
};

extern struct world {
    struct scenario scenario;
    struct result result;
    uint64_t now_ns;
} world;

static inline const struct population *population_of(const struct connection *connection)
{
    return &world.scenario.populations[connection->population];
}

/* These do the work, which moves the clock, and let the client react. */
struct connection *accept_connection(void); /* NULL if the listen queue is empty */
void answer_hello(struct connection *connection, bool resumed);
void answer_queries(struct connection *connection, unsigned most);
void close_connection(struct connection *connection, enum adtls_reason reason);

/* The server reads it in the next pass, if it has input. */
void watch_connection(struct connection *connection);
/* Closes it once it has had no input or output for `timeout_ns`. */
void start_idle_timer(struct connection *connection, uint64_t timeout_ns);
uint64_t answer_cost(const struct connection *connection);
