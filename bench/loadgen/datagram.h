/* DNS over a connected UDP socket, in batches. */
#ifndef LOADGEN_DATAGRAM_H
#define LOADGEN_DATAGRAM_H

#include "exchange.h"

#include <sys/uio.h>

void datagram_widen_buffer(int fd);
/* Both give 0 or an errno. */
int datagram_send(int fd, struct pipeline *pipeline);
int datagram_receive(int fd, struct pipeline *pipeline);
/* Gives their number, or -1 with errno set. They last until the next call of this module. */
int datagram_read(int fd, size_t most, struct exchange *exchange, const struct iovec **datagrams);
/* Answers that overflowed our own socket are no loss of the server's. */
void datagram_count_drops(int fd, struct stats *stats);

#endif
