#include "config.h"

#include "unbound/adapter/iterator.h"

#include "daemon/worker.h"
#include "iterator/iter_delegpt.h"
#include "iterator/iter_resptype.h"
#include "iterator/iterator.h"
#include "services/cache/dns.h"
#include "services/mesh.h"
#include "sldns/rrdef.h"
#include "util/data/dname.h"
#include "util/net_help.h"
#include "util/ub_event.h"

#include "unbound/adapter/cache.h"

#define OVERDUE_PER_RUN 512

_Static_assert(16 * OVERDUE_PER_RUN <= MESH_MAX_RUN_ITER, "one run of the mesh ends them all");

static bool was_cached(const struct adtls_lookup *lookup, unsigned labels, uint32_t type)
{
    const struct module_qstate *qstate = lookup->resolver;
    return adtls_cache_ever_held(qstate->env, &lookup->name, labels, type);
}

bool adtls_iterator_has_callback(const struct module_qstate *qstate)
{
    return qstate->mesh_info->cb_list != NULL;
}

bool adtls_iterator_read_lookup(struct module_qstate *qstate, struct iter_qstate *iq,
                                struct adtls_lookup *lookup)
{
    if (!iq->dp || iq->qchase.qclass != LDNS_RR_CLASS_IN ||
        !adtls_name_from_wire(&lookup->name, iq->qchase.qname, iq->qchase.qname_len))
        return false;
    lookup->type = iq->qchase.qtype;
    lookup->delegation_labels = (unsigned)iq->dp->namelabs - 1;
    lookup->is_forwarded = iq->chase_flags & BIT_RD;
    lookup->is_internal = iq->depth > 0 || qstate->is_valrec || qstate->is_priming ||
                          adtls_iterator_has_callback(qstate);
    lookup->is_prefetch = qstate->prefetch_leeway != 0;
    lookup->is_retry = qstate->blacklist != NULL;
    lookup->flags = &iq->adtls_flags;
    lookup->paid_zone_labels = &iq->adtls_zone_labels;
    lookup->was_cached = was_cached;
    lookup->resolver = qstate;
    return true;
}

static unsigned referred_labels(const struct reply_info *reply)
{
    for (size_t i = 0; i < reply->an_numrrsets + reply->ns_numrrsets; i++) {
        const struct packed_rrset_key *key = &reply->rrsets[i]->rk;
        if (ntohs(key->type) == LDNS_RR_TYPE_NS && !dname_is_root(key->dname))
            return (unsigned)dname_count_labels(key->dname) - 1;
    }
    return 0;
}

bool adtls_iterator_read_response(const struct iter_qstate *iq, int type,
                                  struct adtls_response *response)
{
    if (type != RESPONSE_TYPE_REFERRAL && type != RESPONSE_TYPE_ANSWER &&
        type != RESPONSE_TYPE_CNAME)
        return false;
    const struct reply_info *reply = iq->response->rep;
    *response = (struct adtls_response){
        .is_for_name = iq->qinfo_out.qname_len == iq->qchase.qname_len,
        .is_for_type = iq->qinfo_out.qtype == iq->qchase.qtype,
    };
    if (type == RESPONSE_TYPE_REFERRAL) {
        response->kind = ADTLS_RESPONSE_REFERRAL;
        response->child_labels = referred_labels(reply);
    } else if (reply->an_numrrsets > 0) {
        response->kind = type == RESPONSE_TYPE_CNAME ? ADTLS_RESPONSE_ALIAS : ADTLS_RESPONSE_DATA;
    } else {
        bool is_name_error = FLAGS_GET_RCODE(reply->flags) == LDNS_RCODE_NXDOMAIN;
        response->kind = is_name_error ? ADTLS_RESPONSE_NAME_ERROR : ADTLS_RESPONSE_NO_DATA;
        response->denial = adtls_cache_read_denial(reply, &iq->qchase);
    }
    return true;
}

bool adtls_iterator_read_zone(const struct delegpt *delegation, struct adtls_name *zone)
{
    return adtls_name_from_wire(zone, delegation->name, delegation->namelen);
}

void adtls_iterator_explain(struct module_qstate *qstate, const char *reason)
{
    for (struct mesh_reply *reply = qstate->mesh_info->reply_list; reply; reply = reply->next)
        edns_opt_list_append_ede(&reply->edns.opt_list_out, qstate->region, LDNS_EDE_OTHER, reason);
    errinf(qstate, reason);
}

static int64_t waited_ms(const struct mesh_state *state)
{
    const struct timeval *now = state->s.env->now_tv;
    return ((int64_t)now->tv_sec - state->first_reply_time.tv_sec) * 1000 +
           (now->tv_usec - state->first_reply_time.tv_usec) / 1000;
}

void adtls_iterator_wake_overdue(struct worker *worker, adtls_overdue_test *is_overdue,
                                 void *context)
{
    /* Unbound's clock moves only with its own events. */
    ub_comm_base_now(worker->base);
    struct mesh_area *mesh = worker->env.mesh;
    int iterator = modstack_find(&mesh->mods, "iterator");
    double list_usage = (double)mesh->num_reply_states / (double)mesh->max_reply_states;
    struct mesh_state *first = NULL, *state;
    unsigned found = 0;
    RBTREE_FOR(state, struct mesh_state *, &mesh->all)
    {
        struct iter_qstate *iq = state->s.curmod == iterator ? state->s.minfo[iterator] : NULL;
        struct adtls_lookup lookup;
        if (!iq || !state->reply_list || !adtls_iterator_read_lookup(&state->s, iq, &lookup) ||
            !is_overdue(context, &lookup, waited_ms(state), list_usage))
            continue;
        iq->adtls_flags |= ADTLS_LOOKUP_OVERDUE;
        /* Running one state can delete others. The mesh's own queue allows for that. */
        if (first)
            rbtree_insert(&mesh->run, &state->run_node);
        else
            first = state;
        if (++found == OVERDUE_PER_RUN)
            break;
    }
    if (first)
        mesh_run(mesh, first, module_event_pass, NULL);
}

bool adtls_iterator_is_overdue(const struct iter_qstate *iq)
{
    return iq->adtls_flags & ADTLS_LOOKUP_OVERDUE;
}
