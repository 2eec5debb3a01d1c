#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* IPv4 is held in its IPv6-mapped form, so that both spellings of a client are one client. */
struct adtls_address {
    uint8_t bytes[16];
};

struct adtls_netblock {
    struct adtls_address first;
    unsigned bits; /* of the 128 */
};

#define ADTLS_IPV4_OFFSET_BITS 96

struct adtls_address adtls_address_of(const struct sockaddr_storage *socket_address);
bool adtls_address_is_ipv4(const struct adtls_address *address);
struct adtls_address adtls_address_masked(struct adtls_address address, unsigned bits);

/* Takes an address, with or without a prefix length. */
bool adtls_netblock_parse(const char *text, struct adtls_netblock *netblock);
#define ADTLS_NETBLOCK_TEXT_MAX 52
void adtls_netblock_to_text(const struct adtls_netblock *netblock,
                            char text[ADTLS_NETBLOCK_TEXT_MAX]);
bool adtls_netblock_contains(const struct adtls_netblock *netblock,
                             const struct adtls_address *address);
