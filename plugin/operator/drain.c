#include "operator/drain.h"

/* Within what a worker of the next daemon can shake hands with. */
#define LEAST_A_SECOND 1000
#define LONGEST_SILENCE_NS (500 * ADTLS_MILLISECOND)

size_t adtls_drain_quota(const struct adtls_drain *drain, size_t left, uint64_t step_ns,
                         uint64_t now_ns)
{
    /* Twice the even pace leaves time for those who are busy when their turn comes. */
    uint64_t steps = adtls_elapsed(now_ns, drain->ends_ns) / step_ns / 2;
    size_t even = steps > 0 ? left / steps + 1 : left;
    size_t least = LEAST_A_SECOND * step_ns / ADTLS_SECOND;
    return even > least ? even : least;
}

bool adtls_drain_lets_go(const struct adtls_drain *drain, const struct adtls_client *client,
                         const struct adtls_probes *probes, uint64_t now_ns)
{
    if (now_ns >= drain->ends_ns)
        return true;
    uint64_t silence_ns = (drain->ends_ns - now_ns) / 10;
    if (silence_ns > LONGEST_SILENCE_NS)
        silence_ns = LONGEST_SILENCE_NS;
    return !adtls_is_pending(client) && adtls_elapsed(client->active_ns, now_ns) >= silence_ns &&
           probes->activity(client) == ADTLS_OWED_NOTHING && !probes->has_unread_input(client);
}

bool adtls_drain_is_nearly_over(const struct adtls_drain *drain, uint64_t now_ns)
{
    return adtls_elapsed(now_ns, drain->ends_ns) <= (drain->ends_ns - drain->began_ns) / 4;
}
