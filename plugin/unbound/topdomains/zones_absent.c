/* The hooks of TopDomains for libunbound, the tools and the test programs, which do without it. */
#include "unbound/zones_hooks.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* clang-format off */
#define NO_ACTION(name, ...) __attribute__((weak)) void adtls_zones_##name(__VA_ARGS__) {}
#define RETURNS(type, value, name, ...) \
    __attribute__((weak)) type adtls_zones_##name(__VA_ARGS__) { return value; }

RETURNS(int, 0, answer_from_proofs, struct module_env *env, struct query_info *query,
        struct edns_data *edns, struct comm_reply *client, struct regional *region)
RETURNS(struct dns_msg *, message, synthesized, struct query_info *query, struct dns_msg *message)
RETURNS(int, 1, lookup_allowed, struct module_qstate *qstate, struct iter_qstate *iq)
NO_ACTION(lookup_sent, struct iter_qstate *iq)
NO_ACTION(lookup_response, struct module_qstate *qstate, struct iter_qstate *iq, int type)
NO_ACTION(lookup_failed, struct module_qstate *qstate, struct iter_qstate *iq)
RETURNS(int, 0, lookup_overdue, struct module_qstate *qstate, struct iter_qstate *iq)
RETURNS(int, 0, skips_validation, struct module_qstate *qstate, uint8_t *name, size_t size,
        uint8_t *signer)
RETURNS(int, 1, validates, struct delegpt *zone)
/* clang-format on */
