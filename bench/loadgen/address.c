#include "address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool address_parse(union address *address, const char *text, int port)
{
    memset(address, 0, sizeof *address);
    if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1) {
        address->v4.sin_family = AF_INET;
        address->v4.sin_port = htons((uint16_t)port);
        return true;
    }
    address->v6.sin6_family = AF_INET6;
    address->v6.sin6_port = htons((uint16_t)port);
    return inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1;
}

bool address_is_loopback(const union address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

socklen_t address_size(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

static void divide_v4(struct sources *sources)
{
    uint32_t size = UINT32_C(1) << (32 - sources->prefix_bits);
    uint32_t first = ntohl(sources->first.v4.sin_addr.s_addr) & ~(size - 1);
    sources->networks = size > 256 ? size / 256 : 1;
    sources->hosts = size / sources->networks;
    if (sources->hosts > 2) { /* leave out the network and broadcast addresses */
        sources->hosts -= 2;
        first++;
    }
    sources->first.v4.sin_addr.s_addr = htonl(first);
}

static uint32_t at_most_bits(int bits, int most)
{
    return UINT32_C(1) << (bits < 0 ? 0 : bits > most ? most : bits);
}

/* Uses at most 2^24 networks, and 2^16 hosts in each. */
static void divide_v6(struct sources *sources)
{
    uint8_t *bytes = sources->first.v6.sin6_addr.s6_addr;
    for (int bit = sources->prefix_bits; bit < 128; bit++)
        bytes[bit / 8] &= (uint8_t) ~(0x80 >> bit % 8);
    sources->networks = at_most_bits(64 - sources->prefix_bits, 24);
    sources->hosts = at_most_bits(128 - sources->prefix_bits, 16);
    if (sources->hosts > 2) { /* leave out the routers' anycast address */
        sources->hosts--;
        bytes[15]++;
    }
}

bool sources_parse(struct sources *sources, const char *text)
{
    char host[INET6_ADDRSTRLEN] = {0};
    size_t length = strcspn(text, "/");
    if (length >= sizeof host)
        return false;
    memcpy(host, text, length);
    sources->networks = sources->hosts = 1;
    if (!address_parse(&sources->first, host, 0))
        return false;
    if (!text[length])
        return true;

    char *end;
    long bits = strtol(text + length + 1, &end, 10);
    bool v4 = sources->first.any.sa_family == AF_INET;
    if (*end || bits < (v4 ? 8 : 16) || bits > (v4 ? 32 : 128))
        return false;
    sources->prefix_bits = (int)bits;
    if (v4)
        divide_v4(sources);
    else
        divide_v6(sources);
    return true;
}

/* The turn's lowest bit becomes the network's highest, so a few clients already lie far apart. */
static void pick_v6(const struct sources *sources, uint64_t turn, uint8_t *bytes)
{
    uint64_t network = turn % sources->networks;
    for (int bit = sources->prefix_bits; network > 0; bit++, network >>= 1)
        bytes[bit / 8] |= (uint8_t)((network & 1) << (7 - bit % 8));
    write_u16(bytes + 14, read_u16(bytes + 14) + turn / sources->networks % sources->hosts);
}

union address sources_pick(const struct sources *sources, uint64_t turn)
{
    union address address = sources->first;
    if (address.any.sa_family == AF_INET) {
        uint64_t offset =
            turn % sources->networks * 256 + turn / sources->networks % sources->hosts;
        address.v4.sin_addr.s_addr = htonl(ntohl(address.v4.sin_addr.s_addr) + (uint32_t)offset);
    } else {
        pick_v6(sources, turn, address.v6.sin6_addr.s6_addr);
    }
    return address;
}

static bool can_bind(union address address)
{
    int fd = socket(address.any.sa_family, SOCK_DGRAM, 0);
    if (fd < 0)
        return false;
    int error = bind(fd, &address.any, address_size(&address)) == 0 ? 0 : errno;
    close(fd);
    errno = error;
    return error == 0;
}

bool sources_are_local(const struct sources *sources)
{
    uint64_t last = (uint64_t)sources->networks * sources->hosts - 1;
    return can_bind(sources_pick(sources, 0)) && can_bind(sources_pick(sources, last));
}
