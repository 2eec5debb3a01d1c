/* One of Unbound's listening UDP sockets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

struct comm_point;

/* -1 for a socket whose datagrams need more than a plain read: PROXYv2, DNSCrypt or upstream. */
int adtls_udp_plain_fd(const struct comm_point *point);
/* If the answer is ready at once and fits in `room`, it replaces the query. Returns its size, or 0.
 */
size_t adtls_udp_ask(struct comm_point *point, const struct sockaddr_storage *client,
                     socklen_t client_size, uint8_t *bytes, size_t size, size_t room);
/* By Unbound's own call, which waits for a full socket and logs other failures. */
void adtls_udp_send(struct comm_point *point, const struct msghdr *answer);
