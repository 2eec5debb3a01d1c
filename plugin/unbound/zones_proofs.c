/* The DNSSEC side of TopDomains: the short path from cached proofs to a reply, and which answers
 * selective mode validates. */
#include "config.h"

#include "unbound/zones.h"
#include "unbound/zones_hooks.h"

#include "iterator/iter_delegpt.h"
#include "iterator/iter_utils.h"
#include "iterator/iterator.h"
#include "services/cache/dns.h"
#include "services/cache/rrset.h"
#include "services/mesh.h"
#include "sldns/pkthdr.h"
#include "sldns/rrdef.h"
#include "sldns/sbuffer.h"
#include "util/config_file.h"
#include "util/data/dname.h"
#include "util/data/msgencode.h"
#include "util/net_help.h"
#include "util/netevent.h"
#include "validator/val_anchor.h"
#include "validator/val_neg.h"
#include "validator/val_nsec.h"
#include "validator/val_utils.h"

bool adtls_zones_read_denial(const struct reply_info *reply, const struct query_info *query,
                             struct adtls_miss *miss)
{
    bool has_soa = false;
    enum adtls_signing signing = ADTLS_SIGNING_UNSIGNED;
    for (size_t i = reply->an_numrrsets; i < reply->an_numrrsets + reply->ns_numrrsets; i++) {
        const struct packed_rrset_key *key = &reply->rrsets[i]->rk;
        uint16_t type = ntohs(key->type);
        if (type == LDNS_RR_TYPE_NSEC) {
            signing = ADTLS_SIGNING_NSEC;
        } else if (type == LDNS_RR_TYPE_NSEC3) {
            signing = ADTLS_SIGNING_NSEC3;
        } else if (type == LDNS_RR_TYPE_SOA && dname_subdomain_c(query->qname, key->dname)) {
            has_soa = true;
            miss->zone_labels = (unsigned)dname_count_labels(key->dname) - 1;
        }
    }
    if (has_soa)
        miss->signing = signing;
    return has_soa;
}

static bool is_all_validated(const struct reply_info *reply)
{
    for (size_t i = 0; i < reply->rrset_count; i++) {
        const struct packed_rrset_data *data = reply->rrsets[i]->entry.data;
        if (data->security != sec_status_secure)
            return false;
    }
    return true;
}

static bool is_signed_by(struct ub_packed_rrset_key *rrset, uint8_t *zone)
{
    uint8_t *signer;
    size_t size;
    val_find_rrset_signer(rrset, &signer, &size);
    return signer && query_dname_compare(signer, zone) == 0;
}

/* What the validator would ask of this message, whose signatures it has already checked: the
 * name is covered, and so is the wildcard at its closest encloser. */
static bool proves_name_error(const struct reply_info *reply, struct query_info *query,
                              uint8_t *zone)
{
    if (FLAGS_GET_RCODE(reply->flags) != LDNS_RCODE_NXDOMAIN || reply->an_numrrsets > 0 ||
        !is_all_validated(reply))
        return false;
    int encloser_labels = 0, no_wildcard_labels = 0;
    for (size_t i = 0; i < reply->rrset_count; i++) {
        struct ub_packed_rrset_key *rrset = reply->rrsets[i];
        if (!is_signed_by(rrset, zone))
            return false;
        if (ntohs(rrset->rk.type) != LDNS_RR_TYPE_NSEC)
            continue;
        uint8_t *encloser = nsec_closest_encloser(query->qname, rrset);
        if (!encloser || val_nsec_proves_insecuredelegation(rrset, query))
            return false;
        if (val_nsec_proves_name_error(rrset, query->qname))
            encloser_labels = dname_count_labels(encloser);
        if (val_nsec_proves_no_wc(rrset, query->qname, query->qname_len))
            no_wildcard_labels = dname_count_labels(encloser);
    }
    return encloser_labels > 0 && encloser_labels == no_wildcard_labels;
}

/* False under domain-insecure, and where a trust anchor below the zone has a say. */
static bool is_anchored_above(struct module_env *env, struct query_info *query, uint8_t *zone)
{
    struct trust_anchor *anchor =
        anchors_lookup(env->anchors, query->qname, query->qname_len, query->qclass);
    if (!anchor)
        return false;
    bool usable = anchor->numDS + anchor->numDNSKEY > 0 && dname_subdomain_c(zone, anchor->name);
    lock_basic_unlock(&anchor->lock);
    return usable;
}

/* The iterator prefers a cached alias to a proof, and the validator has a rule of its own for
 * the labels of RFC 8509. */
static bool is_special(struct module_env *env, struct query_info *query)
{
    char *rest;
    if (dname_lab_startswith(query->qname, "root-key-sentinel-", &rest))
        return true;
    struct ub_packed_rrset_key *alias =
        rrset_cache_lookup(env->rrset_cache, query->qname, query->qname_len, LDNS_RR_TYPE_CNAME,
                           query->qclass, 0, *env->now, 0);
    if (alias)
        lock_rw_unlock(&alias->entry.lock);
    return alias != NULL;
}

/* Only a plain name error. Wildcards, empty non-terminals and delegations go Unbound's way. */
static struct dns_msg *prove_absent(struct module_env *env, struct query_info *query, uint8_t *zone,
                                    struct regional *region)
{
    /* A stub or forward zone inside the attacked one is not bound by its proofs. */
    struct module_qstate only_env = {.env = env};
    uint8_t storage[LDNS_MAX_DOMAINLEN + 1], *stub = NULL;
    size_t stub_size;
    if (iter_stub_fwd_no_cache(&only_env, query, &stub, &stub_size, storage, sizeof storage) ||
        !is_anchored_above(env, query, zone) || is_special(env, query))
        return NULL;
    struct dns_msg *message = val_neg_getmsg(env->neg_cache, query, region, env->rrset_cache,
                                             env->scratch_buffer, *env->now, 1, stub, env->cfg);
    return message && proves_name_error(message->rep, query, zone) ? message : NULL;
}

/* As a cached answer is encoded, over the query in the client's buffer. */
static bool encode(struct module_env *env, struct query_info *query, struct reply_info *reply,
                   struct edns_data edns, struct comm_reply *client, struct regional *region)
{
    sldns_buffer *buffer = client->c->buffer;
    uint16_t id, flags = sldns_buffer_read_u16_at(buffer, 2), udp_size = edns.udp_size;
    sldns_buffer_read_at(buffer, 0, &id, sizeof id);
    edns.edns_version = EDNS_ADVERTISED_VERSION;
    edns.udp_size = EDNS_ADVERTISED_SIZE;
    edns.ext_rcode = 0;
    edns.bits &= EDNS_DO;
    if (env->cfg->disable_edns_do && edns.bits)
        edns.edns_present = 0;
    reply->security = sec_status_secure;
    if (!inplace_cb_reply_cache_call(env, query, NULL, reply, LDNS_RCODE_NXDOMAIN, &edns, client,
                                     region, env->now_tv))
        return false;
    if (!reply_info_answer_encode(query, reply, id, flags, buffer, 0, 1, region, udp_size, &edns,
                                  edns.bits, 1))
        error_encode(buffer, LDNS_RCODE_SERVFAIL, query, id, flags, &edns);
    return true;
}

int adtls_zones_answer_from_proofs(struct module_env *env, struct query_info *query,
                                   struct edns_data *edns, struct comm_reply *client,
                                   struct regional *region)
{
    struct adtls_zones_worker *self = adtls_zones_self;
    if (!self || !(self->tally.measures & ADTLS_MEASURE_SYNTHESIZE) || !self->has_plain_modules)
        return 0;
    struct adtls_name name;
    if (query->qclass != LDNS_RR_CLASS_IN || query->local_alias || !env->neg_cache ||
        !env->anchors || !LDNS_RD_WIRE(sldns_buffer_begin(client->c->buffer)) ||
        !adtls_name_from_wire(&name, query->qname, query->qname_len))
        return 0;
    struct adtls_tallied_zone *zone = adtls_tally_find(&self->tally, &name, 0, name.labels);
    if (!zone || !(zone->measures & ADTLS_MEASURE_SYNTHESIZE) || zone->name.labels == name.labels)
        return 0;
    struct dns_msg *message = prove_absent(env, query, zone->name.wire, region);
    if (!message || !encode(env, query, message->rep, *edns, client, region))
        return 0;
    adtls_tally_count(&self->tally,
                      &(struct adtls_miss){&name, zone->name.labels, ADTLS_OUTCOME_PROVEN,
                                           .signing = ADTLS_SIGNING_NSEC});
    adtls_count(self->worker, ADTLS_COUNT_ZONE_SYNTHESIZED);
    return 1;
}

/* A selected zone brings the zones below it, since a forger can name any signer, or none. Under
 * the root or a TLD that would be most of the DNS, so there the signer decides. */
static bool is_selected(struct adtls_zones_worker *self, const uint8_t *owner, size_t size,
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

static bool is_selective(const struct adtls_zones_worker *self)
{
    return self && self->policy.mode == ADTLS_ZONES_SELECTIVE;
}

int adtls_zones_skips_validation(struct module_qstate *qstate, uint8_t *name, size_t size,
                                 uint8_t *signer)
{
    struct adtls_zones_worker *self = adtls_zones_self;
    /* Lookups with a callback are Unbound's own, such as those that keep trust anchors fresh. */
    if (!is_selective(self) || qstate->mesh_info->cb_list || is_selected(self, name, size, signer))
        return 0;
    adtls_count(self->worker, ADTLS_COUNT_ZONE_UNVALIDATED);
    return 1;
}

int adtls_zones_validates(struct delegpt *zone)
{
    struct adtls_zones_worker *self = adtls_zones_self;
    return !is_selective(self) || is_selected(self, zone->name, zone->namelen, zone->name);
}

struct dns_msg *adtls_zones_synthesized(struct query_info *query, struct dns_msg *message)
{
    struct adtls_zones_worker *self = adtls_zones_self;
    if (!self || !message)
        return message;
    /* Unbound also synthesizes from records that it has yet to validate, and counts on the
     * validator to catch a forgery. In selective mode the validator may never look. */
    if (is_selective(self)) {
        uint8_t *signer = NULL;
        size_t size;
        val_find_rrset_signer(message->rep->rrsets[0], &signer, &size);
        if (!signer || !is_all_validated(message->rep) ||
            !is_selected(self, query->qname, query->qname_len, signer))
            return NULL;
    }
    struct adtls_name name;
    struct adtls_miss miss = {.name = &name, .outcome = ADTLS_OUTCOME_PROVEN};
    if (query->qclass == LDNS_RR_CLASS_IN && adtls_zones_read_denial(message->rep, query, &miss) &&
        adtls_name_from_wire(&name, query->qname, query->qname_len))
        adtls_tally_count(&self->tally, &miss);
    return message;
}
