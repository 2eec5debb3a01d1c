/* What the bytes of a stream mean: DNS frames for Unbound's worker, or HTTP/2 for nghttp2. */
#pragma once

#include "stream/stream.h"

extern const struct adtls_protocol adtls_dns_protocol, adtls_doh_protocol;
