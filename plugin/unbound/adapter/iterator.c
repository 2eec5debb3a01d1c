#include "config.h"

#include "unbound/adapter/iterator.h"

#include "daemon/daemon.h"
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
#include "unbound/adapter/request_list.h"

#define OVERDUE_PER_RUN 512

_Static_assert(16 * OVERDUE_PER_RUN <= MESH_MAX_RUN_ITER, "one run of the mesh ends them all");

static bool was_cached(const struct adtls_lookup *lookup, unsigned labels, uint32_t type)
{
    const struct module_qstate *qstate = lookup->resolver;
    return adtls_cache_ever_held(qstate->env, &lookup->name, labels, type);
}

/* A query of class ANY is the one for which the iterator starts lookups that clients wait for. */
static bool waits_for_delegation(const struct mesh_state *super)
{
    return super->s.env->mesh->mods.mod[super->s.curmod]->operate == iter_operate &&
           super->s.qinfo.qclass != LDNS_RR_CLASS_ANY;
}

typedef void state_visitor(struct mesh_state *state, void *context);

/* Visits a state and those that pass its answer on, as dns64 passes on that of an A lookup.
 * Returns true if any of them is needed to follow a delegation. The mesh has no cycles. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool visit_dependents(struct mesh_state *state, state_visitor *visit, void *context)
{
    bool needed = false;
    visit(state, context);
    struct mesh_state_ref *super;
    RBTREE_FOR (super, struct mesh_state_ref *, &state->super_set) {
        needed |= waits_for_delegation(super->s) || visit_dependents(super->s, visit, context);
    }
    return needed;
}

struct waiters {
    bool has_callback, has_validator, has_delegation, has_class_any;
    const struct timeval *first_client; /* when it asked, or null */
};

static void note_waiters(struct mesh_state *state, void *context)
{
    struct waiters *waiters = context;
    waiters->has_callback |= state->cb_list != NULL;
    waiters->has_validator |= state->s.is_valrec != 0;
    waiters->has_class_any |= state->s.qinfo.qclass == LDNS_RR_CLASS_ANY;
    if (state->reply_list &&
        (!waiters->first_client || timercmp(&state->first_reply_time, waiters->first_client, <)))
        waiters->first_client = &state->first_reply_time;
}

static struct waiters waiters_of(const struct module_qstate *qstate)
{
    struct waiters waiters = {0};
    bool has_delegation = visit_dependents(qstate->mesh_info, note_waiters, &waiters);
    waiters.has_delegation = has_delegation;
    return waiters;
}

bool adtls_iterator_has_callback(const struct module_qstate *qstate)
{
    return waiters_of(qstate).has_callback;
}

struct client_walk {
    adtls_client_visitor *visit;
    void *context;
};

static void visit_clients(struct mesh_state *state, void *context)
{
    const struct client_walk *walk = context;
    for (const struct mesh_reply *reply = state->reply_list; reply; reply = reply->next) {
        struct adtls_asker asker = adtls_asker_of(&reply->query_reply);
        walk->visit(walk->context, &asker.address, asker.is_proven || reply->edns.cookie_valid);
    }
}

static void each_client(const struct adtls_lookup *lookup, adtls_client_visitor *visit,
                        void *context)
{
    const struct module_qstate *qstate = lookup->resolver;
    visit_dependents(qstate->mesh_info, visit_clients, &(struct client_walk){visit, context});
}

static bool is_internal(const struct module_qstate *qstate, const struct iter_qstate *iq)
{
    struct waiters waiters = waiters_of(qstate);
    return iq->depth > (waiters.has_class_any ? 1 : 0) || qstate->is_priming ||
           waiters.has_callback || waiters.has_validator || waiters.has_delegation;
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
    lookup->is_internal = is_internal(qstate, iq);
    lookup->awaits_policy = !iq->dp->target_list && qstate->env->worker->daemon->use_rpz;
    lookup->is_prefetch = qstate->prefetch_leeway != 0;
    lookup->is_retry = qstate->blacklist != NULL;
    lookup->flags = &iq->adtls_flags;
    lookup->paid_zone_labels = &iq->adtls_zone_labels;
    lookup->was_cached = was_cached;
    lookup->each_client = each_client;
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

static void cancel_state(struct mesh_state *state, void *context)
{
    const char *reason = *(const char **)context;
    if (state->adtls_cancelled)
        return;
    state->adtls_cancelled = 1;
    /* Or else serve-expired would answer, although the server was never asked. */
    state->s.no_cache_lookup = 1;
    for (struct mesh_reply *reply = state->reply_list; reply; reply = reply->next)
        edns_opt_list_append_ede(&reply->edns.opt_list_out, state->s.region, LDNS_EDE_OTHER,
                                 reason);
    errinf(&state->s, reason);
}

void adtls_iterator_cancel(struct module_qstate *qstate, const char *reason)
{
    visit_dependents(qstate->mesh_info, cancel_state, (void *)&reason);
}

bool adtls_iterator_end_if_cancelled(struct module_qstate *qstate)
{
    if (!qstate->mesh_info->adtls_cancelled)
        return false;
    qstate->return_msg = NULL;
    qstate->return_rcode = LDNS_RCODE_SERVFAIL;
    qstate->ext_state[qstate->curmod] = module_error;
    return true;
}

/* Negative if no client waits. */
static int64_t waited_ms(const struct module_qstate *qstate)
{
    const struct timeval *now = qstate->env->now_tv, *since = waiters_of(qstate).first_client;
    if (!since)
        return -1;
    return ((int64_t)now->tv_sec - since->tv_sec) * 1000 + (now->tv_usec - since->tv_usec) / 1000;
}

unsigned adtls_iterator_cancel_overdue(struct worker *worker, adtls_overdue_test *is_overdue,
                                       void *context, const char *reason)
{
    /* Unbound's clock moves only with its own events. */
    ub_comm_base_now(worker->base);
    struct mesh_area *mesh = worker->env.mesh;
    int iterator = modstack_find(&mesh->mods, "iterator");
    double list_usage = (double)mesh->num_reply_states / (double)mesh->max_reply_states;
    struct mesh_state *first = NULL, *state;
    unsigned found = 0;
    RBTREE_FOR (state, struct mesh_state *, &mesh->all) {
        struct iter_qstate *iq = state->s.curmod == iterator ? state->s.minfo[iterator] : NULL;
        struct adtls_lookup lookup;
        if (!iq || !adtls_iterator_read_lookup(&state->s, iq, &lookup) ||
            !is_overdue(context, &lookup, waited_ms(&state->s), list_usage))
            continue;
        adtls_iterator_cancel(&state->s, reason);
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
    return found;
}
