#include "config.h"

#include "unbound/adapter/proofs.h"

#include "daemon/daemon.h"
#include "daemon/worker.h"
#include "iterator/iter_utils.h"
#include "iterator/iterator.h"
#include "services/cache/dns.h"
#include "services/rpz.h"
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
#include "validator/validator.h"

#include "unbound/adapter/cache.h"

bool adtls_proofs_are_used(struct worker *worker)
{
    struct module_env *env = &worker->env;
    if (!env->cfg->aggressive_nsec || !env->need_to_validate || !env->anchors)
        return false;
    struct trust_anchor *anchor = anchors_find_any_noninsecure(env->anchors);
    if (anchor)
        lock_basic_unlock(&anchor->lock);
    return anchor != NULL;
}

/* respip, which also serves RPZ, acts on addresses, and a name error has none. */
bool adtls_proofs_may_bypass_modules(const struct worker *worker)
{
    const struct module_stack *modules = &worker->daemon->mods;
    for (int i = 0; i < modules->num; i++) {
        const char *name = modules->mod[i]->name;
        if (strcmp(name, "validator") != 0 && strcmp(name, "iterator") != 0 &&
            strcmp(name, "respip") != 0)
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

/* What the validator asks of a name error whose signatures it has checked: one record covers the
 * name, and one denies the wildcard at the closest encloser that any of them shows. */
static bool proves_name_error(const struct reply_info *reply, struct query_info *query,
                              uint8_t *zone)
{
    if (FLAGS_GET_RCODE(reply->flags) != LDNS_RCODE_NXDOMAIN || reply->an_numrrsets > 0 ||
        !adtls_cache_all_validated(reply))
        return false;
    int closest = 0, for_name = -1, for_wildcard = -1; /* labels of enclosers */
    for (size_t i = 0; i < reply->rrset_count; i++) {
        struct ub_packed_rrset_key *rrset = reply->rrsets[i];
        if (!is_signed_by(rrset, zone))
            return false;
        if (ntohs(rrset->rk.type) != LDNS_RR_TYPE_NSEC)
            continue;
        uint8_t *encloser = nsec_closest_encloser(query->qname, rrset);
        if (!encloser || val_nsec_proves_insecuredelegation(rrset, query))
            return false;
        int labels = dname_count_labels(encloser);
        if (labels > closest)
            closest = labels;
        if (labels > for_name && val_nsec_proves_name_error(rrset, query->qname))
            for_name = labels;
        if (labels > for_wildcard && val_nsec_proves_no_wc(rrset, query->qname, query->qname_len))
            for_wildcard = labels;
    }
    return for_name == closest && for_wildcard == closest;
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

/* The validator has a rule of its own for these names (RFC 8509). */
static bool is_sentinel(uint8_t *name)
{
    char *rest;
    return dname_lab_startswith(name, SENTINEL_IS, &rest) ||
           dname_lab_startswith(name, SENTINEL_NOT, &rest);
}

/* The iterator prefers a cached record, such as an alias, to a proof. With the name itself as the
 * delegation, the search skips the name errors of its ancestors, which would change nothing. */
static bool has_cached_answer(struct module_env *env, struct query_info *query,
                              struct regional *region)
{
    return dns_cache_lookup(env, query->qname, query->qname_len, query->qtype, query->qclass,
                            BIT_RD, region, region, 0, query->qname, query->qname_len) != NULL;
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
        !is_anchored_above(env, query, zone) || query->qtype == LDNS_RR_TYPE_ANY ||
        is_sentinel(query->qname) || has_cached_answer(env, query, region))
        return NULL;
    struct dns_msg *message = val_neg_getmsg(env->neg_cache, query, region, env->rrset_cache,
                                             env->scratch_buffer, *env->now, 1, stub, env->cfg);
    return message && proves_name_error(message->rep, query, zone) ? message : NULL;
}

/* Overwrites the query in the client's buffer, as answer_from_cache does. */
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

/* The iterator applies RPZ's QNAME triggers again before it looks in the cache, and so catches
 * those that the worker passed over, as it does for a client under rpz-tcp-only. */
static bool policy_applies(const struct adtls_missed_query *missed)
{
    struct module_env *env = missed->env;
    if (!env->auth_zones || !env->worker->daemon->use_rpz)
        return false;
    struct module_qstate qstate = {.qinfo = *missed->query,
                                   .env = env,
                                   .region = missed->region,
                                   .client_info = missed->tags,
                                   .rpz_passthru = missed->rpz_passthru};
    struct iter_qstate iq = {.qchase = *missed->query};
    return rpz_callback_from_iterator_cname(&qstate, &iq) || qstate.rpz_applied ||
           qstate.tcp_required;
}

bool adtls_proofs_read_name(const struct adtls_missed_query *missed, struct adtls_name *name)
{
    const struct query_info *query = missed->query;
    return query->qclass == LDNS_RR_CLASS_IN && !query->local_alias &&
           LDNS_RD_WIRE(sldns_buffer_begin(missed->client->c->buffer)) &&
           adtls_name_from_wire(name, query->qname, query->qname_len);
}

bool adtls_proofs_answer(const struct adtls_missed_query *missed, const struct adtls_name *zone)
{
    struct module_env *env = missed->env;
    if (!env->neg_cache || !env->anchors)
        return false;
    /* Unbound's functions only read a name, but do not declare it const. */
    struct dns_msg *message =
        prove_absent(env, missed->query, (uint8_t *)zone->wire, missed->region);
    return message && !policy_applies(missed) &&
           encode(env, missed->query, message->rep, *missed->edns, missed->client, missed->region);
}
