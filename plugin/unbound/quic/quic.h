/* DNS over QUIC on one worker, as the rest of the glue sees it. Without ngtcp2 these do nothing. */
#pragma once

#include <stdio.h>

#include "unbound/context/worker.h"

/* After the worker's options or orders have changed. */
void adtls_quic_configure(struct adtls_worker *worker);
void adtls_quic_follow_orders(struct adtls_worker *worker);
void adtls_quic_tick(struct adtls_worker *worker);
/* On the worker's own thread, while its sockets are open; and after the scheduler has gone. */
void adtls_quic_halt(struct adtls_worker *worker);
void adtls_quic_clear(struct adtls_worker *worker);

/* For each connection whose address is proven. */
void adtls_quic_visit(struct adtls_worker *worker,
                      void (*visit)(const struct adtls_address *address, bool is_open,
                                    void *context),
                      void *context);
/* Of this worker. 0 without DoQ. */
size_t adtls_quic_slots(const struct adtls_worker *worker);
/* The line "doq: ...". */
void adtls_quic_print(FILE *out, const struct adtls_worker *worker,
                      const struct adtls_quic_totals *totals);
