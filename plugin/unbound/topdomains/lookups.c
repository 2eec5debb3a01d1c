/* The iterator's side of TopDomains: counts how each cache miss ends, and keeps a throttled
 * zone's unknown names to their budget. */
#include "config.h"

#include "topdomains/known.h"
#include "unbound/hooks.h"
#include "unbound/topdomains/topdomains.h"

#include "iterator/iter_delegpt.h"
#include "iterator/iter_resptype.h"
#include "iterator/iterator.h"
#include "services/cache/dns.h"
#include "services/cache/rrset.h"
#include "services/mesh.h"
#include "sldns/pkthdr.h"
#include "sldns/rrdef.h"
#include "util/data/dname.h"
#include "util/net_help.h"

#define REFUSED_BUCKETS 8192

/* A client's wait for an unknown name ends before Unbound would drop the reply as too old
 * (discard-timeout, 1.9 s). */
#define PATIENCE_MS 1500
/* For lookups from before the throttle, while they crowd the request list. */
#define CROWDED_PATIENCE_MS 200
/* Keeps one run of the mesh well under MESH_MAX_RUN_ITER. */
#define OVERDUE_PER_TICK 512

/* Bits of iter_qstate.adtls_flags. They describe the name being chased, and an alias clears them.
 */
enum {
    OPEN = 1,     /* it missed the cache, and its outcome is yet to be counted */
    COUNTED = 2,  /* its outcome has been */
    COMMON = 4,   /* paid for from that part of the budget */
    RESERVE = 8,  /* the same */
    KNOWN = 16,   /* exists, so it needs no budget */
    OVERDUE = 32, /* to be failed when it next runs */
    PREPAID = 64, /* its next query is paid for */
};

static struct adtls_known_names known_names;
static struct adtls_name_bucket refused_names[REFUSED_BUCKETS];

static bool read_chased_name(const struct iter_qstate *iq, struct adtls_name *name)
{
    return iq->dp && iq->qchase.qclass == LDNS_RR_CLASS_IN &&
           adtls_name_from_wire(name, iq->qchase.qname, iq->qchase.qname_len);
}

static unsigned delegation_labels(const struct iter_qstate *iq)
{
    return (unsigned)iq->dp->namelabs - 1;
}

/* A delegation below a watched zone is another zone, which its parent's troubles do not touch. */
static struct adtls_tallied_zone *watched_zone(struct adtls_topdomains_worker *self,
                                               const struct iter_qstate *iq,
                                               const struct adtls_name *name)
{
    return adtls_tally_find(&self->tally, name, delegation_labels(iq), name->labels);
}

static struct adtls_tallied_zone *throttled_zone(struct adtls_topdomains_worker *self,
                                                 const struct iter_qstate *iq,
                                                 struct adtls_name *name)
{
    if (!(self->tally.measures & ADTLS_MEASURE_THROTTLE) || !read_chased_name(iq, name))
        return NULL;
    struct adtls_tallied_zone *zone = watched_zone(self, iq, name);
    return zone && (zone->measures & ADTLS_MEASURE_THROTTLE) ? zone : NULL;
}

bool adtls_topdomains_cache_holds(struct module_env *env, uint8_t *owner, size_t size,
                                  uint16_t type, uint32_t flags, time_t when)
{
    struct ub_packed_rrset_key *rrset =
        rrset_cache_lookup(env->rrset_cache, owner, size, type, LDNS_RR_CLASS_IN, flags, when, 0);
    if (rrset)
        lock_rw_unlock(&rrset->entry.lock);
    return rrset != NULL;
}

/* At time 0 expired records are found too. */
static bool was_cached(struct module_env *env, uint8_t *owner, size_t size, uint16_t type,
                       uint32_t flags)
{
    return adtls_topdomains_cache_holds(env, owner, size, type, flags, 0);
}

/* A forwarder that fails names no zone. Take the closest one that the cache knows, or else the
 * name's parent. */
static unsigned zone_behind_forwarder(struct module_env *env, struct adtls_name *name,
                                      unsigned forward_labels)
{
    if (name->labels <= forward_labels + 1)
        return forward_labels;
    for (unsigned labels = name->labels - 1U; labels >= forward_labels && labels > 1; labels--) {
        size_t offset = adtls_name_offset(name, labels);
        if (was_cached(env, name->wire + offset, name->size - offset, LDNS_RR_TYPE_SOA,
                       PACKED_RRSET_SOA_NEG))
            return labels;
    }
    return forward_labels > 1 ? forward_labels : name->labels - 1U;
}

/* For a failure that carries no SOA record. */
static unsigned failing_zone(struct adtls_topdomains_worker *self, struct module_qstate *qstate,
                             const struct iter_qstate *iq, struct adtls_name *name)
{
    const struct adtls_tallied_zone *zone = watched_zone(self, iq, name);
    if (!(iq->chase_flags & BIT_RD))
        return zone ? zone->name.labels : delegation_labels(iq);
    if (zone && zone->kind != ADTLS_ZONE_REGISTRY)
        return zone->name.labels;
    return zone_behind_forwarder(qstate->env, name, delegation_labels(iq));
}

static void count(struct adtls_topdomains_worker *self, struct iter_qstate *iq,
                  struct adtls_miss miss)
{
    if (!(iq->adtls_flags & OPEN))
        return;
    iq->adtls_flags = (iq->adtls_flags & ~OPEN) | COUNTED;
    miss.is_sample = (iq->adtls_flags & COMMON) && miss.zone_labels == iq->adtls_zone_labels;
    adtls_tally_count(&self->tally, &miss);
}

static void count_answer(struct adtls_topdomains_worker *self, struct iter_qstate *iq,
                         const struct adtls_name *name, unsigned most_labels)
{
    const struct adtls_tallied_zone *zone =
        adtls_tally_find(&self->tally, name, delegation_labels(iq), most_labels);
    if (zone)
        count(self, iq,
              (struct adtls_miss){name, zone->name.labels, .outcome = ADTLS_OUTCOME_ANSWERED});
    iq->adtls_flags = (iq->adtls_flags & ~OPEN) | COUNTED;
}

bool adtls_topdomains_read_denial(const struct reply_info *reply, const struct query_info *query,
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

static void count_negative(struct adtls_topdomains_worker *self, struct module_qstate *qstate,
                           struct iter_qstate *iq, struct adtls_name *name)
{
    struct adtls_miss miss = {.name = name, .outcome = ADTLS_OUTCOME_FAILED};
    if (!adtls_topdomains_read_denial(iq->response->rep, &iq->qchase, &miss) ||
        miss.zone_labels < delegation_labels(iq))
        miss.zone_labels = failing_zone(self, qstate, iq, name);
    count(self, iq, miss);
}

static void count_referral(struct adtls_topdomains_worker *self, struct iter_qstate *iq,
                           const struct adtls_name *name)
{
    const struct reply_info *reply = iq->response->rep;
    for (size_t i = 0; i < reply->an_numrrsets + reply->ns_numrrsets; i++) {
        const struct packed_rrset_key *key = &reply->rrsets[i]->rk;
        if (ntohs(key->type) == LDNS_RR_TYPE_NS && !dname_is_root(key->dname)) {
            count_answer(self, iq, name, (unsigned)dname_count_labels(key->dname) - 2);
            break;
        }
    }
    /* The child has an outcome of its own to come. */
    iq->adtls_flags &= ~(OPEN | COUNTED);
}

/* Some servers say that every name exists and has no data, so under attack that proves nothing. */
static void learn_from_no_data(struct adtls_topdomains_worker *self, const struct iter_qstate *iq,
                               const struct adtls_name *name)
{
    const struct adtls_tallied_zone *zone = watched_zone(self, iq, name);
    if (!zone || !zone->attacked)
        adtls_known_add(&known_names, name, self->tally.key);
}

void adtls_hook_lookup_response(struct module_qstate *qstate, struct iter_qstate *iq, int type)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    struct adtls_name name;
    if (!self || !read_chased_name(iq, &name))
        return;
    if (type == RESPONSE_TYPE_REFERRAL) {
        count_referral(self, iq, &name);
        return;
    }
    if (type != RESPONSE_TYPE_ANSWER && type != RESPONSE_TYPE_CNAME)
        return;
    const struct reply_info *reply = iq->response->rep;
    bool has_data = reply->an_numrrsets > 0;
    if (!has_data && FLAGS_GET_RCODE(reply->flags) == LDNS_RCODE_NXDOMAIN) {
        count_negative(self, qstate, iq, &name);
        return;
    }
    /* The rest of the way down a minimised name is still to come. */
    if (iq->qinfo_out.qname_len != iq->qchase.qname_len)
        return;
    if (has_data) {
        adtls_known_add(&known_names, &name, self->tally.key);
        count_answer(self, iq, &name, name.labels);
        if (type == RESPONSE_TYPE_CNAME)
            iq->adtls_flags = 0;
    } else if (iq->qinfo_out.qtype == iq->qchase.qtype) {
        learn_from_no_data(self, iq, &name);
        count_negative(self, qstate, iq, &name);
    }
}

void adtls_hook_lookup_failed(struct module_qstate *qstate, struct iter_qstate *iq)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    struct adtls_name name;
    if (self && (iq->adtls_flags & OPEN) && read_chased_name(iq, &name))
        count(self, iq,
              (struct adtls_miss){&name, failing_zone(self, qstate, iq, &name),
                                  .outcome = ADTLS_OUTCOME_FAILED});
}

/* Refusing one of the resolver's own lookups could break a delegation or a chain of trust. */
static bool serves_the_resolver(const struct module_qstate *qstate, const struct iter_qstate *iq)
{
    return iq->depth > 0 || qstate->is_valrec || qstate->is_priming || qstate->mesh_info->cb_list;
}

/* Each of 65,000 types would miss the cache, so a known name is free only for those in use. */
static bool is_usual_type(uint16_t type)
{
    static const uint16_t usual[] = {
        LDNS_RR_TYPE_A,     LDNS_RR_TYPE_AAAA,   LDNS_RR_TYPE_HTTPS, LDNS_RR_TYPE_SVCB,
        LDNS_RR_TYPE_MX,    LDNS_RR_TYPE_TXT,    LDNS_RR_TYPE_SRV,   LDNS_RR_TYPE_PTR,
        LDNS_RR_TYPE_NS,    LDNS_RR_TYPE_SOA,    LDNS_RR_TYPE_CNAME, LDNS_RR_TYPE_CAA,
        LDNS_RR_TYPE_DS,    LDNS_RR_TYPE_DNSKEY, LDNS_RR_TYPE_TLSA,  LDNS_RR_TYPE_NAPTR,
        LDNS_RR_TYPE_SSHFP, LDNS_RR_TYPE_ANY,
    };
    for (size_t i = 0; i < ADTLS_LENGTH(usual); i++)
        if (type == usual[i])
            return true;
    return false;
}

static bool is_known(struct adtls_topdomains_worker *self, struct module_env *env,
                     const struct iter_qstate *iq, struct adtls_name *name,
                     const struct adtls_tallied_zone *zone)
{
    uint16_t type = iq->qchase.qtype;
    if (was_cached(env, name->wire, name->size, type, 0))
        return true;
    return is_usual_type(type) &&
           (name->labels == zone->name.labels ||
            adtls_known_holds(&known_names, name, self->tally.key) ||
            was_cached(env, name->wire, name->size, LDNS_RR_TYPE_CNAME, 0) ||
            (type != LDNS_RR_TYPE_A && was_cached(env, name->wire, name->size, LDNS_RR_TYPE_A, 0)));
}

/* Like Unbound's own reply over wait-limit, this one is explained even without `ede: yes`. */
static void explain_refusal(struct adtls_topdomains_worker *self, struct module_qstate *qstate)
{
    static const char reason[] = "zone is under a random-subdomain flood";
    for (struct mesh_reply *reply = qstate->mesh_info->reply_list; reply; reply = reply->next)
        edns_opt_list_append_ede(&reply->edns.opt_list_out, qstate->region, LDNS_EDE_OTHER, reason);
    errinf(qstate, reason);
    adtls_count(self->worker, ADTLS_COUNT_ZONE_REFUSED);
}

static bool take_from_budget(struct adtls_topdomains_worker *self, struct iter_qstate *iq,
                             const struct adtls_name *name, const struct adtls_tallied_zone *zone)
{
    uint64_t hash = adtls_name_hash(name, name->labels, self->tally.key);
    enum adtls_grant grant =
        adtls_budget_take(adtls_topdomains_budget(zone), self->policy.budget,
                          adtls_name_set_holds(refused_names, REFUSED_BUCKETS, hash), self->now_ms);
    if (grant == ADTLS_GRANT_NONE) {
        adtls_name_set_add(refused_names, REFUSED_BUCKETS, hash);
        return false;
    }
    iq->adtls_flags |= PREPAID | (grant == ADTLS_GRANT_COMMON ? COMMON : RESERVE);
    iq->adtls_zone_labels = zone->name.labels;
    return true;
}

int adtls_hook_lookup_allowed(struct module_qstate *qstate, struct iter_qstate *iq)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    /* With a blacklist, the validator is retrying a lookup that was allowed and counted. */
    if (!self || qstate->blacklist)
        return 1;
    if (!(iq->adtls_flags & COUNTED))
        iq->adtls_flags |= OPEN;
    if (iq->adtls_flags & (COMMON | RESERVE | KNOWN))
        return 1;
    struct adtls_name name;
    const struct adtls_tallied_zone *zone = throttled_zone(self, iq, &name);
    if (!zone || serves_the_resolver(qstate, iq))
        return 1;
    if (qstate->prefetch_leeway || is_known(self, qstate->env, iq, &name, zone)) {
        iq->adtls_flags |= KNOWN;
        return 1;
    }
    if (take_from_budget(self, iq, &name, zone))
        return 1;
    count(self, iq,
          (struct adtls_miss){&name, zone->name.labels, .outcome = ADTLS_OUTCOME_REFUSED});
    explain_refusal(self, qstate);
    return 0;
}

void adtls_hook_lookup_sent(struct iter_qstate *iq)
{
    struct adtls_topdomains_worker *self = adtls_topdomains_self;
    if (!self || !(iq->adtls_flags & (COMMON | RESERVE)))
        return;
    if (iq->adtls_flags & PREPAID) {
        iq->adtls_flags &= ~PREPAID;
        return;
    }
    struct adtls_name name;
    const struct adtls_tallied_zone *zone = throttled_zone(self, iq, &name);
    if (zone)
        adtls_budget_charge(adtls_topdomains_budget(zone), self->policy.budget,
                            iq->adtls_flags & COMMON ? ADTLS_GRANT_COMMON : ADTLS_GRANT_RESERVE,
                            self->now_ms);
}

int adtls_hook_lookup_overdue(struct module_qstate *qstate, struct iter_qstate *iq)
{
    if (!adtls_topdomains_self || !(iq->adtls_flags & OVERDUE))
        return 0;
    explain_refusal(adtls_topdomains_self, qstate);
    return 1;
}

static int64_t waited_ms(const struct mesh_state *state)
{
    const struct timeval *now = state->s.env->now_tv;
    return ((int64_t)now->tv_sec - state->first_reply_time.tv_sec) * 1000 +
           (now->tv_usec - state->first_reply_time.tv_usec) / 1000;
}

static bool is_overdue(struct adtls_topdomains_worker *self, struct mesh_state *state,
                       struct iter_qstate *iq, bool crowded)
{
    if (!state->reply_list || !(iq->adtls_flags & (OPEN | COUNTED)) || (iq->adtls_flags & KNOWN) ||
        state->s.prefetch_leeway || serves_the_resolver(&state->s, iq))
        return false;
    bool paid = iq->adtls_flags & (COMMON | RESERVE);
    if (waited_ms(state) < (crowded && !paid ? CROWDED_PATIENCE_MS : PATIENCE_MS))
        return false;
    struct adtls_name name;
    const struct adtls_tallied_zone *zone = throttled_zone(self, iq, &name);
    return zone && !is_known(self, state->s.env, iq, &name, zone);
}

void adtls_topdomains_fail_overdue(struct adtls_topdomains_worker *self, struct mesh_area *mesh)
{
    int iterator = modstack_find(&mesh->mods, "iterator");
    bool crowded = mesh->num_reply_states > mesh->max_reply_states / 2;
    struct mesh_state *first = NULL, *state;
    unsigned found = 0;
    RBTREE_FOR(state, struct mesh_state *, &mesh->all)
    {
        struct iter_qstate *iq = state->s.curmod == iterator ? state->s.minfo[iterator] : NULL;
        if (!iq || !is_overdue(self, state, iq, crowded))
            continue;
        iq->adtls_flags |= OVERDUE;
        /* Running one state can delete others. The mesh's own queue allows for that. */
        if (first)
            rbtree_insert(&mesh->run, &state->run_node);
        else
            first = state;
        if (++found == OVERDUE_PER_TICK)
            break;
    }
    if (first)
        mesh_run(mesh, first, module_event_pass, NULL);
}
