/* The short path of TopDomains: from Unbound's cached NSEC proofs straight to a reply. */
#pragma once

#include "topdomains/name.h"

struct comm_reply;
struct edns_data;
struct module_env;
struct query_info;
struct regional;
struct respip_client_info;
struct worker;

/* A client's query that missed the message cache. */
struct adtls_missed_query {
    struct module_env *env;
    struct query_info *query;
    struct edns_data *edns;
    struct comm_reply *client;
    struct respip_client_info *tags; /* may be null */
    int rpz_passthru;
    struct regional *region;
};

/* Whether the resolver validates, and answers from cached NSEC records. */
bool adtls_proofs_are_used(struct worker *worker);

/* False if a module is loaded that might change a name error, such as dns64. */
bool adtls_proofs_may_bypass_modules(const struct worker *worker);

/* False unless it is an ordinary recursive query of class IN. */
bool adtls_proofs_read_name(const struct adtls_missed_query *missed, struct adtls_name *name);

/* Puts an NXDOMAIN in the client's buffer, if Unbound would give one from that zone's proofs. */
bool adtls_proofs_answer(const struct adtls_missed_query *missed, const struct adtls_name *zone);
