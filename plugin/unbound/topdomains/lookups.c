/* The hooks of TopDomains in the iterator. */
#include "config.h"

#include "unbound/adapter/iterator.h"
#include "unbound/hooks.h"
#include "unbound/topdomains/topdomains.h"

int adtls_hook_lookup_allowed(struct module_qstate *qstate, struct iter_qstate *iq)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    struct adtls_lookup lookup;
    if (!self || !adtls_iterator_read_lookup(qstate, iq, &lookup))
        return 1;
    enum adtls_throttle_verdict verdict =
        adtls_throttle_judge(&self->throttle, &lookup, self->now_ms);
    if (verdict == ADTLS_THROTTLE_PREFERRED)
        adtls_count(self->worker, ADTLS_COUNT_ZONE_PREFERRED);
    if (verdict != ADTLS_THROTTLE_REFUSED)
        return 1;
    adtls_iterator_cancel(qstate, ADTLS_THROTTLE_REASON);
    adtls_count(self->worker, ADTLS_COUNT_ZONE_REFUSED);
    return 0;
}

void adtls_hook_lookup_sent(struct module_qstate *qstate, struct iter_qstate *iq)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    struct adtls_lookup lookup;
    if (self && adtls_throttle_is_active(&self->throttle) &&
        adtls_iterator_read_lookup(qstate, iq, &lookup))
        adtls_throttle_charge(&self->throttle, &lookup, self->now_ms);
}

void adtls_hook_lookup_response(struct module_qstate *qstate, struct iter_qstate *iq, int type)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    struct adtls_lookup lookup;
    struct adtls_response response;
    if (self && adtls_iterator_read_lookup(qstate, iq, &lookup) &&
        adtls_iterator_read_response(iq, type, &response))
        adtls_throttle_learn(&self->throttle, &lookup, &response);
}

void adtls_hook_lookup_failed(struct module_qstate *qstate, struct iter_qstate *iq)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    struct adtls_lookup lookup;
    if (self && adtls_iterator_read_lookup(qstate, iq, &lookup))
        adtls_lookup_count_failure(&self->tally, &lookup);
}

int adtls_hook_lookup_cancelled(struct module_qstate *qstate)
{
    return adtls_iterator_end_if_cancelled(qstate);
}
