/* DNS over HTTP/2 (RFC 8484), in memory. */
#ifndef LOADGEN_DOH_H
#define LOADGEN_DOH_H

#include "connection.h"

void doh_open(struct connection *connection);
void doh_close(struct connection *connection);
/* Both say whether the session goes on. */
bool doh_read(struct connection *connection, const uint8_t *data, size_t size);
bool doh_write(struct connection *connection, struct buffer *out);
/* Gives up a query's stream, if it still has one. */
void doh_cancel(struct query *query);

#endif
