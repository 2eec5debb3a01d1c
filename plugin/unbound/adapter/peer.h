/* The two ends of a connection that Unbound tells apart: who connected, and for whom. */
#pragma once

#include <netinet/in.h>

#include "base/address.h"
#include "base/cursor.h"

struct comm_reply;

/* A fraction of the size of a sockaddr_storage, which matters with a million connections. */
struct adtls_endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in6 largest;
    };
    socklen_t size;
};

enum adtls_proxying {
    ADTLS_DIRECT,
    ADTLS_HEADER_MAY_PRECEDE_TLS,
    ADTLS_HEADER_IS_IN_STREAM, /* as stock expects it: inside TLS, or on plain TCP */
    ADTLS_HEADER_READ,
};

struct adtls_peer {
    struct adtls_endpoint remote, client; /* the same, until a PROXYv2 header names the client */
    enum adtls_proxying proxying;
    bool is_proxied;
};

struct adtls_address adtls_endpoint_address(const struct adtls_endpoint *endpoint);
struct adtls_endpoint adtls_endpoint_at(const struct adtls_address *address);
/* At Unbound's verbosity `level`, the text and then the address and port. */
void adtls_endpoint_log(int level, const char *text, const struct adtls_endpoint *endpoint);

/* Both leave `proxying` alone. */
void adtls_peer_from_reply(struct adtls_peer *peer, const struct comm_reply *reply);
void adtls_peer_to_reply(const struct adtls_peer *peer, struct comm_reply *reply);

/* As far as `input` tells. With a wrong signature the fixed part is all there is to judge. */
size_t adtls_proxy_header_size(struct adtls_cursor input);
bool adtls_may_start_proxy_header(uint8_t byte);
/* Unbound does the parsing. False for a bad header. */
bool adtls_peer_apply_proxy_header(struct adtls_peer *peer, struct adtls_cursor header);
