/* What the bytes of a stream mean: DNS frames for Unbound's worker, or HTTP/2 for nghttp2. */
#pragma once

#include "stream/stream.h"

extern const struct adtls_protocol adtls_dns_protocol, adtls_doh_protocol;
/* Answers with status 505. */
extern const struct adtls_protocol adtls_http1_protocol;
/* Without TLS there is no ALPN. This becomes one of the last two, by the client's first bytes. */
extern const struct adtls_protocol adtls_unknown_http_protocol;

struct comm_point;

/* It goes out with the next pass. Requests that are already on their way are still answered. */
void adtls_doh_say_goaway(struct comm_point *handler);
