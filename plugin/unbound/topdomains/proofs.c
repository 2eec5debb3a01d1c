/* The short path of TopDomains: from cached NSEC proofs straight to a reply. */
#include "config.h"

#include "unbound/hooks.h"
#include "unbound/topdomains/topdomains.h"

#include "iterator/iter_utils.h"
#include "services/cache/dns.h"
#include "sldns/pkthdr.h"
#include "sldns/rrdef.h"
#include "sldns/sbuffer.h"
#include "util/config_file.h"
#include "util/data/dname.h"
#include "util/data/msgencode.h"
#include "util/module.h"
#include "util/net_help.h"
#include "util/netevent.h"
#include "validator/val_anchor.h"
#include "validator/val_neg.h"
#include "validator/val_nsec.h"
#include "validator/val_utils.h"

bool adtls_topdomains_all_validated(const struct reply_info *reply)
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

/* The labels of the closest encloser that this record gives the name; 0 if it is of no use. */
static int encloser_by(struct ub_packed_rrset_key *nsec, struct query_info *query)
{
    if (ntohs(nsec->rk.type) != LDNS_RR_TYPE_NSEC ||
        val_nsec_proves_insecuredelegation(nsec, query))
        return 0;
    uint8_t *encloser = nsec_closest_encloser(query->qname, nsec);
    return encloser ? dname_count_labels(encloser) : 0;
}

/* What the validator would ask of this message, whose signatures it has already checked. The
 * record before the SOA covers the name, and the first one the wildcard at its closest encloser. */
static bool proves_name_error(const struct reply_info *reply, struct query_info *query,
                              uint8_t *zone)
{
    if (FLAGS_GET_RCODE(reply->flags) != LDNS_RCODE_NXDOMAIN || reply->an_numrrsets > 0 ||
        reply->rrset_count < 2 || !adtls_topdomains_all_validated(reply))
        return false;
    for (size_t i = 0; i < reply->rrset_count; i++)
        if (!is_signed_by(reply->rrsets[i], zone))
            return false;
    struct ub_packed_rrset_key *for_name = reply->rrsets[reply->rrset_count - 2];
    struct ub_packed_rrset_key *for_wildcard = reply->rrsets[0];
    int labels = encloser_by(for_name, query);
    return labels > 0 && val_nsec_proves_name_error(for_name, query->qname) &&
           encloser_by(for_wildcard, query) == labels &&
           val_nsec_proves_no_wc(for_wildcard, query->qname, query->qname_len);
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

static bool is_cached(struct module_env *env, uint8_t *owner, size_t size, uint16_t type)
{
    return adtls_topdomains_cache_holds(env, owner, size, type, 0, *env->now);
}

/* The records that dns_cache_lookup prefers to a proof, ANY with its deny-any, and the labels for
 * which the validator has a rule of its own (RFC 8509). */
static bool is_special(struct module_env *env, struct query_info *query, size_t zone_size)
{
    uint8_t *name = query->qname;
    size_t size = query->qname_len;
    uint16_t type = query->qtype;
    char *rest;
    if (type == LDNS_RR_TYPE_ANY || dname_lab_startswith(name, "root-key-sentinel-", &rest) ||
        is_cached(env, name, size, LDNS_RR_TYPE_CNAME) ||
        ((type == LDNS_RR_TYPE_DS || type == LDNS_RR_TYPE_DNSKEY) &&
         is_cached(env, name, size, type)))
        return true;
    while (size > zone_size) {
        dname_remove_label(&name, &size);
        if (is_cached(env, name, size, LDNS_RR_TYPE_DNAME))
            return true;
    }
    return false;
}

/* Only a plain name error. Wildcards, empty non-terminals and delegations go Unbound's way. */
static struct dns_msg *prove_absent(struct module_env *env, struct query_info *query,
                                    struct adtls_name *zone, struct regional *region)
{
    /* A stub or forward zone inside the attacked one is not bound by its proofs. */
    struct module_qstate only_env = {.env = env};
    uint8_t storage[LDNS_MAX_DOMAINLEN + 1], *stub = NULL;
    size_t stub_size;
    if (iter_stub_fwd_no_cache(&only_env, query, &stub, &stub_size, storage, sizeof storage) ||
        !is_anchored_above(env, query, zone->wire) || is_special(env, query, zone->size))
        return NULL;
    struct dns_msg *message = val_neg_getmsg(env->neg_cache, query, region, env->rrset_cache,
                                             env->scratch_buffer, *env->now, 1, stub, env->cfg);
    return message && proves_name_error(message->rep, query, zone->wire) ? message : NULL;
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

int adtls_hook_answer_from_proofs(struct module_env *env, struct query_info *query,
                                  struct edns_data *edns, struct comm_reply *client,
                                  struct regional *region)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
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
    struct dns_msg *message = prove_absent(env, query, &zone->name, region);
    if (!message || !encode(env, query, message->rep, *edns, client, region))
        return 0;
    adtls_tally_count(&self->tally,
                      &(struct adtls_miss){&name, zone->name.labels, ADTLS_OUTCOME_PROVEN,
                                           .signing = ADTLS_SIGNING_NSEC});
    adtls_count(self->worker, ADTLS_COUNT_ZONE_SYNTHESIZED);
    return 1;
}
