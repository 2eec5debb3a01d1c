/*
 * Stock Unbound's rules: one accept a pass while a slot is free, a timeout that shrinks as the
 * slots fill, a signature for every hello, and one query for each connection in a pass.
 */
#include "simulator/world.h"

#define IDLE_TIMEOUT_NS (30 * SECONDS)
#define SHORTEST_TIMEOUT_NS (200 * MS)

static size_t slots_used;

static void begin(void)
{
    slots_used = 0;
}

static void accept_one(void)
{
    struct connection *connection = slots_used < world.scenario.slots ? accept_connection() : NULL;
    if (!connection)
        return;
    size_t percent = ++slots_used * 100 / world.scenario.slots;
    start_idle_timer(connection, percent <= 50   ? IDLE_TIMEOUT_NS
                                 : percent <= 65 ? IDLE_TIMEOUT_NS / 100
                                                 : SHORTEST_TIMEOUT_NS);
    watch_connection(connection);
}

static bool freed_a_slot;

static void close_one(struct connection *connection, enum adtls_reason reason)
{
    slots_used--;
    freed_a_slot = true;
    close_connection(connection, reason);
}

static void read_one(struct connection *connection)
{
    connection->has_finished = false;
    if (connection->has_hello) {
        answer_hello(connection, population_of(connection)->ticket == GOOD_TICKET);
    } else if (connection->has_eof) {
        close_one(connection, ADTLS_ENDED);
        return;
    } else if (connection->queries) {
        answer_queries(connection, 1);
    }
    watch_connection(connection);
}

static uint64_t end_pass(void)
{
    bool again = freed_a_slot;
    freed_a_slot = false;
    return again ? 0 : ADTLS_NEVER;
}

const struct server stock = {256, begin, accept_one, read_one, end_pass, close_one, begin};
