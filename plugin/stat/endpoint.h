#pragma once

#include <netinet/in.h>
#include <stdbool.h>

struct adtls_endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    };
    socklen_t size; /* 0 for no endpoint */
};

#define ADTLS_ENDPOINT_TEXT_SIZE (INET6_ADDRSTRLEN + sizeof "[]:65535")

/* Takes IPV4:PORT or [IPV6]:PORT. PORT, :PORT and localhost:PORT are on 127.0.0.1. */
bool adtls_endpoint_parse(const char *text, struct adtls_endpoint *endpoint);
void adtls_endpoint_format(const struct adtls_endpoint *endpoint,
                           char text[ADTLS_ENDPOINT_TEXT_SIZE]);
