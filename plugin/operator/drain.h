/* How fast a draining worker lets its clients go. */
#pragma once

#include "admission/client.h"

#define ADTLS_USUAL_DRAIN_SECONDS 10

struct adtls_drain {
    uint64_t began_ns, ends_ns; /* both 0 while there is none */
};

static inline bool adtls_drain_is_on(const struct adtls_drain *drain)
{
    return drain->ends_ns != 0;
}

/* How many of `left` may go in the next `step_ns`, so that they do not all reconnect at once. */
size_t adtls_drain_quota(const struct adtls_drain *drain, size_t left, uint64_t step_ns,
                         uint64_t now_ns);
/* A query may be on its way, which is the less likely the longer the client has been silent. */
bool adtls_drain_lets_go(const struct adtls_drain *drain, const struct adtls_client *client,
                         const struct adtls_probes *probes, uint64_t now_ns);
/* From here on, a client that can be told to ask no more should be. */
bool adtls_drain_is_nearly_over(const struct adtls_drain *drain, uint64_t now_ns);
