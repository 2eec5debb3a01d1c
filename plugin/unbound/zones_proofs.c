/* The short path of TopDomains: from cached NSEC proofs straight to a reply. */
#include "config.h"

#include "unbound/zones.h"
#include "unbound/zones_hooks.h"

#include "iterator/iter_utils.h"
#include "services/cache/dns.h"
#include "services/cache/rrset.h"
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

bool adtls_zones_all_validated(const struct reply_info *reply)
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
 * record before the SOA covers the name, and the first one the wildcard at its closest encloser.
 * Returns that encloser's labels, or 0 if no name error is proven. */
static int proven_encloser(const struct reply_info *reply, struct query_info *query, uint8_t *zone)
{
    if (FLAGS_GET_RCODE(reply->flags) != LDNS_RCODE_NXDOMAIN || reply->an_numrrsets > 0 ||
        reply->rrset_count < 2 || !adtls_zones_all_validated(reply))
        return 0;
    for (size_t i = 0; i < reply->rrset_count; i++)
        if (!is_signed_by(reply->rrsets[i], zone))
            return 0;
    struct ub_packed_rrset_key *for_name = reply->rrsets[reply->rrset_count - 2];
    struct ub_packed_rrset_key *for_wildcard = reply->rrsets[0];
    int labels = encloser_by(for_name, query);
    bool proven = labels > 0 && val_nsec_proves_name_error(for_name, query->qname) &&
                  encloser_by(for_wildcard, query) == labels &&
                  val_nsec_proves_no_wc(for_wildcard, query->qname, query->qname_len);
    return proven ? labels : 0;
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

/* A query for a name below an attacked zone. */
struct question {
    struct module_env *env;
    struct query_info *query;
    struct regional *region;
    struct adtls_name name;
    struct adtls_tallied_zone *zone;
    struct adtls_gaps *gaps;
};

/* The caller unlocks it. */
static struct ub_packed_rrset_key *find(const struct question *asked, struct adtls_name *name,
                                        unsigned labels, uint16_t type, uint32_t flags)
{
    size_t offset = adtls_name_offset(name, labels);
    return rrset_cache_lookup(asked->env->rrset_cache, name->wire + offset, name->size - offset,
                              type, LDNS_RR_CLASS_IN, flags, *asked->env->now, 0);
}

static bool is_cached(const struct question *asked, struct adtls_name *name, unsigned labels,
                      uint16_t type)
{
    struct ub_packed_rrset_key *rrset = find(asked, name, labels, type, 0);
    if (rrset)
        lock_rw_unlock(&rrset->entry.lock);
    return rrset != NULL;
}

/* What dns_cache_lookup prefers to a proof, ANY with its deny-any, and the labels of RFC 8509. */
static bool is_special(struct question *asked)
{
    struct adtls_name *name = &asked->name;
    uint16_t type = asked->query->qtype;
    char *rest;
    if (type == LDNS_RR_TYPE_ANY || dname_lab_startswith(name->wire, "root-key-sentinel-", &rest))
        return true;
    for (unsigned labels = asked->zone->name.labels; labels < name->labels; labels++)
        if (is_cached(asked, name, labels, LDNS_RR_TYPE_DNAME))
            return true;
    return is_cached(asked, name, name->labels, LDNS_RR_TYPE_CNAME) ||
           ((type == LDNS_RR_TYPE_DS || type == LDNS_RR_TYPE_DNSKEY) &&
            is_cached(asked, name, name->labels, type));
}

static struct adtls_gap_zone gap_zone(const struct question *asked)
{
    return (struct adtls_gap_zone){asked->zone->hash, asked->zone->name.labels};
}

static bool add_cached(const struct question *asked, struct dns_msg *message,
                       struct adtls_name *owner, uint16_t type, uint32_t flags)
{
    struct ub_packed_rrset_key *rrset = find(asked, owner, owner->labels, type, flags);
    if (!rrset)
        return false;
    bool added = dns_msg_authadd(message, asked->region, rrset, *asked->env->now);
    lock_rw_unlock(&rrset->entry.lock);
    return added;
}

static bool add_nsec(const struct question *asked, struct dns_msg *message,
                     struct adtls_name *owner)
{
    return add_cached(asked, message, owner, LDNS_RR_TYPE_NSEC,
                      owner->labels == asked->zone->name.labels ? PACKED_RRSET_NSEC_AT_APEX : 0);
}

/* The message that val_neg_getmsg would give if the zone is the closest encloser. Unchecked. */
static struct dns_msg *guess_denial(struct question *asked)
{
    struct adtls_name *zone = &asked->zone->name, covering, before_wildcard;
    /* It fits, being no longer than the name that was asked. */
    struct adtls_name wildcard = {zone->size + 2, zone->labels + 1, {1, '*'}};
    memcpy(wildcard.wire + 2, zone->wire, zone->size);
    struct query_info *query = asked->query;
    if (!adtls_gaps_guess(asked->gaps, gap_zone(asked), &asked->name, &covering) ||
        !adtls_gaps_guess(asked->gaps, gap_zone(asked), &wildcard, &before_wildcard) ||
        is_cached(asked, &wildcard, wildcard.labels, query->qtype))
        return NULL;
    struct dns_msg *message = dns_msg_create(query->qname, query->qname_len, query->qtype,
                                             query->qclass, asked->region, 3);
    bool takes_two = query_dname_compare(covering.wire, before_wildcard.wire) != 0;
    if (!message || (takes_two && !add_nsec(asked, message, &before_wildcard)) ||
        !add_nsec(asked, message, &covering) ||
        !add_cached(asked, message, zone, LDNS_RR_TYPE_SOA, PACKED_RRSET_SOA_NEG))
        return NULL;
    message->rep->flags |= BIT_RA | LDNS_RCODE_NXDOMAIN;
    return message;
}

static void remember_gaps(const struct question *asked, const struct reply_info *reply)
{
    struct adtls_name owner;
    for (size_t i = 0; i < reply->rrset_count; i++) {
        const struct packed_rrset_key *key = &reply->rrsets[i]->rk;
        if (ntohs(key->type) == LDNS_RR_TYPE_NSEC &&
            adtls_name_from_wire(&owner, key->dname, key->dname_len))
            adtls_gaps_add(asked->gaps, gap_zone(asked), &owner);
    }
}

/* Only a plain name error. Wildcards, empty non-terminals and delegations go Unbound's way. */
static struct dns_msg *prove_absent(struct question *asked)
{
    struct module_env *env = asked->env;
    struct query_info *query = asked->query;
    uint8_t *zone = asked->zone->name.wire;
    /* A stub or forward zone inside the attacked one is not bound by its proofs. */
    struct module_qstate only_env = {.env = env};
    uint8_t storage[LDNS_MAX_DOMAINLEN + 1], *stub = NULL;
    size_t stub_size;
    if (iter_stub_fwd_no_cache(&only_env, query, &stub, &stub_size, storage, sizeof storage) ||
        (stub && !dname_subdomain_c(zone, stub)) || !is_anchored_above(env, query, zone) ||
        is_special(asked))
        return NULL;

    int zone_labels = asked->zone->name.labels + 1; /* Unbound counts the root too */
    struct dns_msg *message = guess_denial(asked);
    if (message && proven_encloser(message->rep, query, zone) == zone_labels) {
        lock_basic_lock(&env->neg_cache->lock);
        env->neg_cache->num_neg_cache_nxdomain++;
        lock_basic_unlock(&env->neg_cache->lock);
        return message;
    }
    message = val_neg_getmsg(env->neg_cache, query, asked->region, env->rrset_cache,
                             env->scratch_buffer, *env->now, 1, stub, env->cfg);
    int encloser_labels = message ? proven_encloser(message->rep, query, zone) : 0;
    if (encloser_labels == zone_labels)
        remember_gaps(asked, message->rep);
    return encloser_labels > 0 ? message : NULL;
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
    struct question asked = {.env = env, .query = query, .region = region, .gaps = &self->gaps};
    struct adtls_name *name = &asked.name;
    if (query->qclass != LDNS_RR_CLASS_IN || query->local_alias || !env->neg_cache ||
        !env->anchors || !env->cfg->aggressive_nsec ||
        !LDNS_RD_WIRE(sldns_buffer_begin(client->c->buffer)) ||
        !adtls_name_from_wire(name, query->qname, query->qname_len))
        return 0;
    struct adtls_tallied_zone *zone = asked.zone =
        adtls_tally_find(&self->tally, name, 0, name->labels);
    if (!zone || !(zone->measures & ADTLS_MEASURE_SYNTHESIZE) || zone->name.labels == name->labels)
        return 0;
    struct dns_msg *message = prove_absent(&asked);
    if (!message || !encode(env, query, message->rep, *edns, client, region))
        return 0;
    adtls_tally_count(&self->tally,
                      &(struct adtls_miss){name, zone->name.labels, ADTLS_OUTCOME_PROVEN,
                                           .signing = ADTLS_SIGNING_NSEC});
    adtls_count(self->worker, ADTLS_COUNT_ZONE_SYNTHESIZED);
    return 1;
}
