/* Why a client was last refused or closed. It is found by a keyed hash, and cannot be listed. */
#pragma once

#include "admission/client.h"

#define ADTLS_INCIDENT_LIFETIME_NS (240 * ADTLS_SECOND)
#define ADTLS_INCIDENT_SETS 1024
#define ADTLS_INCIDENT_WAYS 4

/* It starts zeroed, and belongs to one thread. */
struct adtls_incidents {
    size_t next_to_wipe;
    struct adtls_incident {
        uint64_t key;
        uint64_t when_ns; /* 0 for none */
        enum adtls_reason reason;
    } sets[ADTLS_INCIDENT_SETS][ADTLS_INCIDENT_WAYS];
};

/* A new client takes the place of the oldest in its set. */
void adtls_incidents_note(struct adtls_incidents *incidents, struct adtls_incident incident);
struct adtls_incident adtls_incidents_last(const struct adtls_incidents *incidents, uint64_t key,
                                           uint64_t now_ns);
/* Erases what has run out, in one set a call. */
void adtls_incidents_wipe_some(struct adtls_incidents *incidents, uint64_t now_ns);
