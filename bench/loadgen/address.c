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
    if (*end || bits < 8 || bits > 32 || sources->first.any.sa_family != AF_INET)
        return false;
    uint32_t size = UINT32_C(1) << (32 - bits);
    uint32_t first = ntohl(sources->first.v4.sin_addr.s_addr) & ~(size - 1);
    sources->networks = size > 256 ? size / 256 : 1;
    sources->hosts = size / sources->networks;
    if (sources->hosts > 2) { /* leave out the network and broadcast addresses */
        sources->hosts -= 2;
        first++;
    }
    sources->first.v4.sin_addr.s_addr = htonl(first);
    return true;
}

union address sources_pick(const struct sources *sources, uint64_t turn)
{
    union address address = sources->first;
    if (address.any.sa_family == AF_INET) {
        uint64_t offset =
            turn % sources->networks * 256 + turn / sources->networks % sources->hosts;
        address.v4.sin_addr.s_addr = htonl(ntohl(address.v4.sin_addr.s_addr) + (uint32_t)offset);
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
