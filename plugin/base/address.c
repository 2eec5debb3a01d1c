#include "base/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct adtls_address ipv4_mapped = {.bytes = {[10] = 0xff, [11] = 0xff}};

struct adtls_address adtls_address_of(const struct sockaddr_storage *socket_address)
{
    struct adtls_address address = ipv4_mapped;
    if (socket_address->ss_family == AF_INET6)
        memcpy(address.bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, 16);
    else if (socket_address->ss_family == AF_INET)
        memcpy(address.bytes + 12, &((const struct sockaddr_in *)socket_address)->sin_addr, 4);
    return address;
}

bool adtls_address_is_ipv4(const struct adtls_address *address)
{
    return memcmp(address->bytes, ipv4_mapped.bytes, 12) == 0;
}

struct adtls_address adtls_address_masked(struct adtls_address address, unsigned bits)
{
    for (unsigned i = bits / 8; i < sizeof address.bytes; i++)
        address.bytes[i] &= i == bits / 8 ? (uint8_t)(0xff00 >> bits % 8) : 0;
    return address;
}

bool adtls_netblock_parse(const char *text, struct adtls_netblock *netblock)
{
    char host[INET6_ADDRSTRLEN] = "";
    size_t host_size = strcspn(text, "/");
    if (host_size >= sizeof host)
        return false;
    memcpy(host, text, host_size);

    struct adtls_address address = ipv4_mapped;
    unsigned offset = 0;
    if (inet_pton(AF_INET, host, address.bytes + 12) == 1)
        offset = ADTLS_IPV4_OFFSET_BITS;
    else if (inet_pton(AF_INET6, host, address.bytes) != 1)
        return false;

    netblock->bits = 128;
    if (text[host_size] == '/') {
        const char *length = text + host_size + 1;
        size_t digits = strspn(length, "0123456789");
        if (digits == 0 || digits > 3 || length[digits])
            return false;
        netblock->bits = offset + (unsigned)strtoul(length, NULL, 10);
    }
    netblock->first = adtls_address_masked(address, netblock->bits);
    return netblock->bits <= 128;
}

void adtls_netblock_to_text(const struct adtls_netblock *netblock,
                            char text[ADTLS_NETBLOCK_TEXT_MAX])
{
    char host[INET6_ADDRSTRLEN];
    bool ipv4 = adtls_address_is_ipv4(&netblock->first);
    inet_ntop(ipv4 ? AF_INET : AF_INET6, netblock->first.bytes + (ipv4 ? 12 : 0), host,
              sizeof host);
    snprintf(text, ADTLS_NETBLOCK_TEXT_MAX, "%s/%u", host,
             (uint8_t)(netblock->bits - (ipv4 ? ADTLS_IPV4_OFFSET_BITS : 0)));
}

bool adtls_netblock_contains(const struct adtls_netblock *netblock,
                             const struct adtls_address *address)
{
    struct adtls_address masked = adtls_address_masked(*address, netblock->bits);
    return adtls_address_is_ipv4(address) == adtls_address_is_ipv4(&netblock->first) &&
           memcmp(masked.bytes, netblock->first.bytes, sizeof masked.bytes) == 0;
}
