/* Gives the waiting newcomers their turns, at the end of each pass of the event loop. */
#pragma once

#include "unbound/accept/door.h"

void adtls_turns_init(struct adtls_door *door);
void adtls_turns_join(struct adtls_newcomer *newcomer, enum adtls_errand errand);
void adtls_turns_refuse(struct adtls_waiter *waiter);
/* For a connection that is being closed. */
void adtls_turns_slot_freed(struct adtls_newcomer *leaving);
/* Closes the connection that would give way to a newcomer from this source, if there is one. */
bool adtls_turns_close_one_for(struct adtls_listener *listener, uint64_t source);

/* For OpenSSL's callbacks. After false the handshake is suspended, and joins the queue. */
bool adtls_turn_allows_hello(const struct adtls_connection *connection);
bool adtls_turn_allows_signature(struct adtls_connection *connection);
void adtls_turn_charge(struct adtls_connection *connection, uint64_t cpu_ns, bool finished);
