/* What a handshake needs from its worker, and tells it, on any transport. */
#pragma once

#include "tls/handshake.h"
#include "unbound/context/worker.h"

/* With every permission. */
struct adtls_handshake_step adtls_next_step(const struct adtls_worker *worker,
                                            struct adtls_handshake *handshake,
                                            const struct adtls_peer *peer);
/* After a step: counts what was steered, or would have been. */
void adtls_report_plan(struct adtls_worker *worker, const struct adtls_handshake_step *step,
                       const struct adtls_peer *peer);
void adtls_count_handshake(struct adtls_worker *worker, const struct adtls_agreement *agreement);
