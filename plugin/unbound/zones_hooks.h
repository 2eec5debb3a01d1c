/* What the TopDomains patch calls. Each hook does nothing while adtls-topdomains is off. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct comm_reply;
struct delegpt;
struct dns_msg;
struct edns_data;
struct iter_qstate;
struct module_env;
struct module_qstate;
struct query_info;
struct regional;

/* A query missed the message cache. True if a validated NXDOMAIN is now in the client's buffer. */
int adtls_zones_answer_from_proofs(struct module_env *env, struct query_info *query,
                                   struct edns_data *edns, struct comm_reply *client,
                                   struct regional *region);

/* Passes on what the negative cache made, or null if it must not be used. */
struct dns_msg *adtls_zones_synthesized(struct query_info *query, struct dns_msg *message);

/* A lookup is about to choose a server. False if it must fail instead. */
int adtls_zones_lookup_allowed(struct module_qstate *qstate, struct iter_qstate *iq);
void adtls_zones_lookup_sent(struct iter_qstate *iq);
/* `type` is an enum response_type. */
void adtls_zones_lookup_response(struct module_qstate *qstate, struct iter_qstate *iq, int type);
/* A query timed out, or the lookup is being deleted. Counts only if nothing else has. */
void adtls_zones_lookup_failed(struct module_qstate *qstate, struct iter_qstate *iq);
/* True if the lookup was woken only to fail. */
int adtls_zones_lookup_overdue(struct module_qstate *qstate, struct iter_qstate *iq);

/* Both give Unbound's own behaviour, except in selective mode. `signer` may be null. */
int adtls_zones_skips_validation(struct module_qstate *qstate, uint8_t *name, size_t size,
                                 uint8_t *signer);
int adtls_zones_validates(struct delegpt *zone);
