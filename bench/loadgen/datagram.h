/* DNS over a connected UDP socket, in batches. */
#ifndef LOADGEN_DATAGRAM_H
#define LOADGEN_DATAGRAM_H

#include "connection.h"

void datagram_prepare(struct connection *connection);
/* Both may close the connection. */
void datagram_send(struct connection *connection);
void datagram_receive(struct connection *connection);
/* Answers that overflowed our own socket are no loss of the server's. */
void datagram_count_drops(struct connection *connection);

#endif
