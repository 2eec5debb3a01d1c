/* Serves open connections, and takes Unbound's late answers for them. */
#pragma once

#include "unbound/serve/connection.h"
#include "unbound/serve/next.h"

void adtls_serving_init(struct adtls_worker *worker);
void adtls_serving_configure(struct adtls_worker *worker);

/*
 * Settles whether we or Unbound will do the reading and writing. That is fixed before the first
 * read, as the TLS library cannot give back what it has read ahead.
 */
void adtls_serving_choose_path(struct adtls_connection *connection);
/* For a DoH client whose handshake has not chosen HTTP/2. Its request will get status 505. */
void adtls_serving_refuse_http1(struct adtls_connection *connection);
/* For a client that has just become open. Gives it a handler if it has none. */
struct adtls_next adtls_serving_begin(struct adtls_connection *connection);
struct adtls_next adtls_serving_continue(struct adtls_connection *connection, bool socket_is_ready);

/* Whom to close because this connection's last pass has left DoH's buffers nearly full. */
struct adtls_victim adtls_serving_buffer_victim(struct adtls_connection *connection);

/* A DoH client gets GOAWAY, and is closed once its requests are answered. DoT has no such word. */
void adtls_serving_ask_to_finish(struct adtls_connection *connection);
