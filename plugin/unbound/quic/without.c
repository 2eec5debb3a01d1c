/* quic.h in a build without ngtcp2. */
#include "config.h"

#ifndef HAVE_NGTCP2

#include "unbound/quic/quic.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* clang-format off */
void adtls_quic_configure(struct adtls_worker *worker) {}
void adtls_quic_follow_orders(struct adtls_worker *worker) {}
void adtls_quic_tick(struct adtls_worker *worker) {}
void adtls_quic_halt(struct adtls_worker *worker) {}
void adtls_quic_clear(struct adtls_worker *worker) {}
void adtls_quic_visit(struct adtls_worker *worker,
                      void (*visit)(const struct adtls_address *, bool, void *), void *context) {}
size_t adtls_quic_slots(const struct adtls_worker *worker) { return 0; }
/* clang-format on */

void adtls_quic_print(FILE *out, const struct adtls_worker *worker,
                      const struct adtls_quic_totals *totals)
{
    fputs("doq: not in this build\n", out);
}

#endif
