/* Unbound's caches and the messages in them, in the terms of TopDomains. */
#pragma once

#include "topdomains/validation.h"

struct dns_msg;
struct module_env;
struct query_info;
struct reply_info;
struct worker;

/* Whether the cache has a record, even an expired one, at the name's ancestor with `labels`. */
bool adtls_cache_ever_held(struct module_env *env, const struct adtls_name *name, unsigned labels,
                           uint32_t type);

/* Empties the caches of whole answers. Their records stay, each with its own DNSSEC status. */
void adtls_cache_drop_answers(struct worker *worker);

struct adtls_denial adtls_cache_read_denial(const struct reply_info *reply,
                                            const struct query_info *query);

/* Reads what the negative cache made. False if the name is malformed. */
bool adtls_cache_read_synthesis(const struct dns_msg *message, const struct query_info *query,
                                struct adtls_synthesis *synthesis);

bool adtls_cache_all_validated(const struct reply_info *reply);

/* The labels of a name in wire format, or ADTLS_NO_SIGNER for null. */
int adtls_cache_signer_labels(uint8_t *signer);
