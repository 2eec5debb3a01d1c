/* One of Unbound's listening UDP sockets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

struct comm_point;
struct worker;

/* For what the kernel tells of a datagram: when it came, and to which address. */
struct adtls_udp_control {
    _Alignas(struct cmsghdr) char bytes[256];
};

/* -1 for a socket whose datagrams need more than a plain read: PROXYv2, DNSCrypt or upstream. */
int adtls_udp_plain_fd(const struct comm_point *point);

struct adtls_udp_ports {
    size_t all, plain;
};

struct adtls_udp_ports adtls_udp_count_ports(const struct worker *worker);

/*
 * `message` is a query as it was received, with one iovec and a struct adtls_udp_control. If the
 * answer is ready at once and fits in `room`, `message` becomes that answer, ready to be sent.
 */
bool adtls_udp_ask(struct comm_point *point, struct msghdr *message, size_t room);
/* By Unbound's own call, which waits for a full socket and logs other failures. */
void adtls_udp_send(struct comm_point *point, struct msghdr *answer);
