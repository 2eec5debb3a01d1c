/*
 * A handler's message buffer is 64 kB, of which a page or more is resident. Only Unbound's own
 * reading and writing need one for each connection, so a handler gets it when it comes to that.
 */
#pragma once

#include <stdbool.h>

struct comm_point;
struct sldns_buffer;
struct worker;

/* For a new handler. It is left with a view of `shared`, so that it points to sound memory. */
void adtls_buffer_give_up(struct comm_point *handler, struct sldns_buffer *shared);
/* False if out of memory. The handler keeps it for its next connections. */
bool adtls_buffer_provide(struct comm_point *handler);

/* Has a handler served in the worker's buffer, as a UDP socket is. Returns the handler's own. */
struct sldns_buffer *adtls_buffer_borrow(struct comm_point *handler, struct worker *worker);
void adtls_buffer_restore(struct comm_point *handler, struct sldns_buffer *own);
