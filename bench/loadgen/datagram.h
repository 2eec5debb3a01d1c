/* DNS over a connected UDP socket, in batches. */
#ifndef LOADGEN_DATAGRAM_H
#define LOADGEN_DATAGRAM_H

#include "exchange.h"

void datagram_widen_buffer(int fd);
/* Both give 0 or an errno. */
int datagram_send(int fd, struct pipeline *pipeline);
int datagram_receive(int fd, struct pipeline *pipeline);
/* Answers that overflowed our own socket are no loss of the server's. */
void datagram_count_drops(int fd, struct stats *stats);

#endif
