/* The hooks of TopDomains in the iterator. */
#include "config.h"

#include "unbound/adapter/iterator.h"
#include "unbound/hooks.h"
#include "unbound/topdomains/topdomains.h"

static void explain_refusal(struct adtls_topdomains_worker *self, struct module_qstate *qstate)
{
    adtls_iterator_explain(qstate, "zone is under a random-subdomain flood");
    adtls_count(self->worker, ADTLS_COUNT_ZONE_REFUSED);
}

int adtls_hook_lookup_allowed(struct module_qstate *qstate, struct iter_qstate *iq)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    struct adtls_lookup lookup;
    if (!self || !adtls_iterator_read_lookup(qstate, iq, &lookup) ||
        adtls_throttle_allows(&self->throttle, &lookup, self->now_ms))
        return 1;
    explain_refusal(self, qstate);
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

int adtls_hook_lookup_overdue(struct module_qstate *qstate, struct iter_qstate *iq)
{
    if (!adtls_topdomains_self || !adtls_iterator_is_overdue(iq))
        return 0;
    explain_refusal(adtls_topdomains_self, qstate);
    return 1;
}
