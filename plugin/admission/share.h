/* How long handshakes may run in one pass of the event loop. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

/* In spare time: short enough that a query that comes meanwhile hardly notices. */
#define ADTLS_SPARE_SLICE_NS ADTLS_MILLISECOND

/* Time spent on other work earns credit, and handshakes in a busy pass use it up. */
struct adtls_share {
    int64_t credit_ns;
    uint64_t since_ns;
};

/* Returns 0 if the handshakes must wait for another pass. The one that ends a slice may overrun. */
static inline uint64_t adtls_share_slice(struct adtls_share *share, double fraction, bool spare,
                                         uint64_t now_ns)
{
    double other_work_ns = (double)adtls_elapsed(share->since_ns, now_ns);
    share->credit_ns += (int64_t)(other_work_ns * fraction / (1 - fraction));
    share->since_ns = now_ns;
    if (spare) {
        share->credit_ns = 0;
        return ADTLS_SPARE_SLICE_NS;
    }
    return share->credit_ns > 0 ? (uint64_t)share->credit_ns : 0;
}

static inline void adtls_share_spend(struct adtls_share *share, uint64_t now_ns)
{
    share->credit_ns -= (int64_t)adtls_elapsed(share->since_ns, now_ns);
    share->since_ns = now_ns;
}

/* Time in which nobody waited pays off a debt, and earns nothing beyond the first handshake. */
static inline void adtls_share_resume(struct adtls_share *share, double fraction, uint64_t now_ns)
{
    if (adtls_share_slice(share, fraction, false, now_ns) > 0)
        share->credit_ns = 1;
}
