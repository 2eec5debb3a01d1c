/* The hooks of TopDomains for selective mode, the negative cache and the short path. */
#include "config.h"

#include "unbound/adapter/cache.h"
#include "unbound/adapter/iterator.h"
#include "unbound/adapter/proofs.h"
#include "unbound/hooks.h"
#include "unbound/topdomains/topdomains.h"

int adtls_hook_skips_validation(struct module_qstate *qstate, uint8_t *name, size_t size,
                                uint8_t *signer)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    struct adtls_name owner;
    if (!self || !adtls_name_from_wire(&owner, name, size) ||
        adtls_is_validated(&self->tally, &owner, adtls_cache_signer_labels(signer)) ||
        adtls_iterator_has_callback(qstate))
        return 0;
    adtls_count(self->worker, ADTLS_COUNT_ZONE_UNVALIDATED);
    return 1;
}

int adtls_hook_validates(struct delegpt *zone)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    struct adtls_name apex;
    return !self || !adtls_iterator_read_zone(zone, &apex) ||
           adtls_is_validated(&self->tally, &apex, apex.labels);
}

struct dns_msg *adtls_hook_synthesized(struct query_info *query, struct dns_msg *message)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    if (!self || !message)
        return message;
    struct adtls_synthesis synthesis;
    bool usable = adtls_cache_read_synthesis(message, query, &synthesis) &&
                  adtls_synthesis_accept(&self->tally, &synthesis);
    return usable ? message : NULL;
}

int adtls_hook_answer_from_proofs(struct module_env *env, struct query_info *query,
                                  struct edns_data *edns, struct comm_reply *client,
                                  struct respip_client_info *tags, int rpz_passthru,
                                  struct regional *region)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    struct adtls_missed_query missed = {env, query, edns, client, tags, rpz_passthru, region};
    struct adtls_name name;
    if (!self || !adtls_short_path_is_active(&self->tally) || !self->may_bypass_modules ||
        !adtls_proofs_read_name(&missed, &name))
        return 0;
    const struct adtls_name *zone = adtls_short_path_zone(&self->tally, &name);
    if (!zone || !adtls_proofs_answer(&missed, zone))
        return 0;
    adtls_short_path_count(&self->tally, &name, zone);
    adtls_count(self->worker, ADTLS_COUNT_ZONE_SYNTHESIZED);
    return 1;
}
