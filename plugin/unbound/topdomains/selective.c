/* Selective mode: which answers are validated, and which records may serve as proof. */
#include "config.h"

#include "unbound/hooks.h"
#include "unbound/topdomains/topdomains.h"

#include "iterator/iter_delegpt.h"
#include "services/cache/dns.h"
#include "services/mesh.h"
#include "sldns/rrdef.h"
#include "util/data/dname.h"
#include "validator/val_utils.h"

/* A selected zone brings the zones below it, since a forger can name any signer, or none. Under
 * the root or a TLD that would be most of the DNS, so there the signer decides. */
static bool is_selected(struct adtls_topdomains_worker *self, const uint8_t *owner, size_t size,
                        uint8_t *signer)
{
    struct adtls_name name;
    if (self->tally.validated == 0 || !adtls_name_from_wire(&name, owner, size))
        return false;
    for (unsigned labels = 0; labels <= name.labels; labels++) {
        const struct adtls_tallied_zone *zone =
            adtls_tally_find(&self->tally, &name, labels, labels);
        if (zone && (zone->measures & ADTLS_MEASURE_VALIDATE) &&
            (zone->kind != ADTLS_ZONE_REGISTRY ||
             (signer && dname_count_labels(signer) == (int)labels + 1)))
            return true;
    }
    return false;
}

static bool is_selective(const struct adtls_topdomains_worker *self)
{
    return self && self->policy.mode == ADTLS_TOPDOMAINS_SELECTIVE;
}

int adtls_hook_skips_validation(struct module_qstate *qstate, uint8_t *name, size_t size,
                                uint8_t *signer)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    /* Lookups with a callback are Unbound's own, such as those that keep trust anchors fresh. */
    if (!is_selective(self) || qstate->mesh_info->cb_list || is_selected(self, name, size, signer))
        return 0;
    adtls_count(self->worker, ADTLS_COUNT_ZONE_UNVALIDATED);
    return 1;
}

int adtls_hook_validates(struct delegpt *zone)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    return !is_selective(self) || is_selected(self, zone->name, zone->namelen, zone->name);
}

struct dns_msg *adtls_hook_synthesized(struct query_info *query, struct dns_msg *message)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    if (!self || !message)
        return message;
    /* Unbound also synthesizes from records that it has yet to validate, and counts on the
     * validator to catch a forgery. In selective mode the validator may never look. */
    if (is_selective(self)) {
        uint8_t *signer = NULL;
        size_t size;
        val_find_rrset_signer(message->rep->rrsets[0], &signer, &size);
        if (!signer || !adtls_topdomains_all_validated(message->rep) ||
            !is_selected(self, query->qname, query->qname_len, signer))
            return NULL;
    }
    struct adtls_name name;
    struct adtls_miss miss = {.name = &name, .outcome = ADTLS_OUTCOME_PROVEN};
    if (query->qclass == LDNS_RR_CLASS_IN &&
        adtls_topdomains_read_denial(message->rep, query, &miss) &&
        adtls_name_from_wire(&name, query->qname, query->qname_len))
        adtls_tally_count(&self->tally, &miss);
    return message;
}
