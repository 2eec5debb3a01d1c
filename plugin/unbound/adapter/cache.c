#include "config.h"

#include "unbound/adapter/cache.h"

#include "daemon/worker.h"
#include "services/cache/dns.h"
#include "services/cache/rrset.h"
#include "sldns/rrdef.h"
#include "util/data/dname.h"
#include "validator/val_utils.h"
#ifdef CLIENT_SUBNET
#include "edns-subnet/subnetmod.h"
#include "services/mesh.h"
#endif

bool adtls_cache_ever_held(struct module_env *env, const struct adtls_name *name, unsigned labels,
                           uint32_t type)
{
    struct adtls_name owner;
    adtls_name_ancestor(&owner, name, labels);
    bool negative = type == ADTLS_TYPE_NEGATIVE_SOA;
    /* At time 0 no record has expired. */
    struct ub_packed_rrset_key *rrset = rrset_cache_lookup(
        env->rrset_cache, owner.wire, owner.size, negative ? LDNS_RR_TYPE_SOA : (uint16_t)type,
        LDNS_RR_CLASS_IN, negative ? PACKED_RRSET_SOA_NEG : 0, 0, 0);
    if (rrset)
        lock_rw_unlock(&rrset->entry.lock);
    return rrset != NULL;
}

void adtls_cache_drop_answers(struct worker *worker)
{
    slabhash_clear(worker->env.msg_cache);
#ifdef CLIENT_SUBNET
    int module = modstack_find(&worker->env.mesh->mods, "subnetcache");
    struct subnet_env *subnet = module >= 0 ? worker->env.modinfo[module] : NULL;
    if (subnet) {
        lock_rw_wrlock(&subnet->biglock);
        slabhash_clear(subnet->subnet_msg_cache);
        lock_rw_unlock(&subnet->biglock);
    }
#endif
}

struct adtls_denial adtls_cache_read_denial(const struct reply_info *reply,
                                            const struct query_info *query)
{
    struct adtls_denial denial = {.signing = ADTLS_SIGNING_UNSIGNED};
    for (size_t i = reply->an_numrrsets; i < reply->an_numrrsets + reply->ns_numrrsets; i++) {
        const struct packed_rrset_key *key = &reply->rrsets[i]->rk;
        uint16_t type = ntohs(key->type);
        if (type == LDNS_RR_TYPE_NSEC) {
            denial.signing = ADTLS_SIGNING_NSEC;
        } else if (type == LDNS_RR_TYPE_NSEC3) {
            denial.signing = ADTLS_SIGNING_NSEC3;
        } else if (type == LDNS_RR_TYPE_SOA && dname_subdomain_c(query->qname, key->dname)) {
            denial.has_soa = true;
            denial.zone_labels = (unsigned)dname_count_labels(key->dname) - 1;
        }
    }
    return denial.has_soa ? denial : (struct adtls_denial){0};
}

bool adtls_cache_all_validated(const struct reply_info *reply)
{
    for (size_t i = 0; i < reply->rrset_count; i++) {
        const struct packed_rrset_data *data = reply->rrsets[i]->entry.data;
        if (data->security != sec_status_secure)
            return false;
    }
    return true;
}

int adtls_cache_signer_labels(uint8_t *signer)
{
    return signer ? dname_count_labels(signer) - 1 : ADTLS_NO_SIGNER;
}

bool adtls_cache_read_synthesis(const struct dns_msg *message, const struct query_info *query,
                                struct adtls_synthesis *synthesis)
{
    const struct reply_info *reply = message->rep;
    uint8_t *signer = NULL;
    size_t size;
    /* All its records come from one zone, so any of them names the signer. */
    for (size_t i = 0; i < reply->rrset_count && !signer; i++)
        val_find_rrset_signer(reply->rrsets[i], &signer, &size);
    synthesis->is_class_in = query->qclass == LDNS_RR_CLASS_IN;
    synthesis->is_validated = adtls_cache_all_validated(reply);
    synthesis->signer_labels = adtls_cache_signer_labels(signer);
    synthesis->denial = adtls_cache_read_denial(reply, query);
    return adtls_name_from_wire(&synthesis->name, query->qname, query->qname_len);
}
