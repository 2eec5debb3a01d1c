/*
 * Whether a newcomer must prove its address before any work is done for it. The proof costs a round
 * trip, so it is asked for only under load, or while too many have claimed an address in vain.
 */
#pragma once

#include "admission/scheduler.h"

/* It starts zeroed. */
struct adtls_doubt {
    unsigned claims; /* that nobody has proven since; halved now and then */
    uint64_t halved_ns;
};

/* Notes one more unproven claim. True if it may be served on trust. */
bool adtls_doubt_trusts(struct adtls_doubt *doubt, const struct adtls_scheduler *scheduler,
                        const struct adtls_slots *slots, uint64_t now_ns);
/* A client has proven its address, and so its claims: a long hello makes one in each datagram. */
void adtls_doubt_note_proof(struct adtls_doubt *doubt, unsigned claims);
