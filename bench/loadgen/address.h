/* The server's address, and the addresses that clients come from. */
#ifndef LOADGEN_ADDRESS_H
#define LOADGEN_ADDRESS_H

#include "base.h"

#include <netinet/in.h>

union address {
    struct sockaddr_in6 v6;
    struct sockaddr_in v4;
    struct sockaddr any;
};

struct sources {
    union address first;
    uint32_t networks; /* /24s or /64s; 0 leaves the choice to the kernel */
    int prefix_bits;
    uint32_t hosts; /* in each of them */
};

bool address_parse(union address *address, const char *text, int port);
bool address_is_loopback(const union address *address);
socklen_t address_size(const union address *address);

bool sources_parse(struct sources *sources, const char *text);
/* Sets errno when it says no. */
bool sources_are_local(const struct sources *sources);
/* Goes through every /24 or /64 before it comes back to one, and then takes its next host. */
union address sources_pick(const struct sources *sources, uint64_t turn);

#endif
