/* PROXYv2 headers, before TLS or as the first bytes of a stream. Unbound does the parsing. */
#pragma once

#include "unbound/accept/door.h"

/* Before TLS. A load balancer's own extensions come to a few hundred bytes. */
#define ADTLS_LONGEST_PROXY_HEADER 4096

enum adtls_proxy_progress {
    ADTLS_PROXY_PENDING,
    ADTLS_PROXY_ABSENT, /* TLS starts at once, so the header is to come inside it */
    ADTLS_PROXY_READ,
    ADTLS_PROXY_REFUSED, /* and counted */
    ADTLS_PROXY_GONE,
};

/* By access control, for the address that the connection really comes from. */
bool adtls_proxy_is_allowed(const struct adtls_listener *listener, struct comm_reply *addresses);

/* Reads no byte beyond the header. `so_far` holds a part of it between calls. */
enum adtls_proxy_progress adtls_proxy_read_before_tls(struct adtls_listener *listener, int fd,
                                                      struct adtls_bytes *so_far,
                                                      struct comm_reply *addresses);

/* As far as `input` tells. With a wrong signature the fixed part is all there is to judge. */
size_t adtls_proxy_header_size(struct adtls_cursor input);
bool adtls_proxy_header_apply(struct adtls_worker *worker, struct adtls_cursor header,
                              struct comm_reply *addresses);
