#include "stat/endpoint.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool parse_port(const char *text, in_port_t *port)
{
    unsigned long number = strtoul(text, NULL, 10);
    *port = htons((uint16_t)number);
    return text[0] && !text[strspn(text, "0123456789")] && number <= UINT16_MAX;
}

bool adtls_endpoint_parse(const char *text, struct adtls_endpoint *endpoint)
{
    char host[INET6_ADDRSTRLEN + sizeof "[]"] = "";
    const char *colon = strrchr(text, ':');
    size_t size = colon ? (size_t)(colon - text) : 0;
    in_port_t port;
    if (size >= sizeof host || !parse_port(colon ? colon + 1 : text, &port))
        return false;
    memcpy(host, text, size);

    if (size >= 2 && host[0] == '[' && host[size - 1] == ']') {
        host[size - 1] = '\0';
        endpoint->ipv6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
        endpoint->size = sizeof endpoint->ipv6;
        return inet_pton(AF_INET6, host + 1, &endpoint->ipv6.sin6_addr) == 1;
    }
    bool is_loopback = size == 0 || strcmp(host, "localhost") == 0;
    endpoint->ipv4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
    endpoint->size = sizeof endpoint->ipv4;
    return inet_pton(AF_INET, is_loopback ? "127.0.0.1" : host, &endpoint->ipv4.sin_addr) == 1;
}

void adtls_endpoint_format(const struct adtls_endpoint *endpoint,
                           char text[ADTLS_ENDPOINT_TEXT_SIZE])
{
    char host[INET6_ADDRSTRLEN] = "";
    if (endpoint->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &endpoint->ipv6.sin6_addr, host, sizeof host);
        snprintf(text, ADTLS_ENDPOINT_TEXT_SIZE, "[%s]:%u", host, ntohs(endpoint->ipv6.sin6_port));
    } else {
        inet_ntop(AF_INET, &endpoint->ipv4.sin_addr, host, sizeof host);
        snprintf(text, ADTLS_ENDPOINT_TEXT_SIZE, "%s:%u", host, ntohs(endpoint->ipv4.sin_port));
    }
}
