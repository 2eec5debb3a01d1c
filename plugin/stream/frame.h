/* DNS messages on a byte stream, each behind its 16-bit length (RFC 1035, 4.2.2). */
#pragma once

#include "base/cursor.h"

#define ADTLS_FRAME_PREFIX 2
#define ADTLS_SHORTEST_MESSAGE 12
#define ADTLS_LONGEST_MESSAGE 65535

enum adtls_framing {
    ADTLS_FRAME_PARTIAL,
    ADTLS_FRAME_WHOLE,
    ADTLS_FRAME_INVALID, /* known from the length alone */
};

static inline enum adtls_framing adtls_frame_first(struct adtls_cursor input, size_t longest,
                                                   struct adtls_cursor *message)
{
    size_t size = adtls_take_number(&input, ADTLS_FRAME_PREFIX);
    if (!input.overrun && (size < ADTLS_SHORTEST_MESSAGE || size > longest))
        return ADTLS_FRAME_INVALID;
    *message = adtls_take(&input, size);
    return input.overrun ? ADTLS_FRAME_PARTIAL : ADTLS_FRAME_WHOLE;
}
