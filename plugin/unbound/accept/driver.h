/* Runs a connection's work when its socket or the scheduler says so, and acts on the outcome. */
#pragma once

#include "unbound/serve/connection.h"

/* False if out of memory. Either way adtls_driver_clear must follow. */
bool adtls_driver_init(struct adtls_worker *worker);
/* Closes the pending connections. Those with a handler are gone by then. */
void adtls_driver_clear(struct adtls_worker *worker);

/* The callback for a connection's socket. */
void adtls_driver_on_io(evutil_socket_t fd, short what, void *connection);
/* For a connection that has just been accepted. It may be freed. */
void adtls_driver_begin(struct adtls_connection *connection);
