/* Unbound's iterator and the lookups that it runs, in the terms of TopDomains. */
#pragma once

#include "topdomains/lookup.h"

struct delegpt;
struct iter_qstate;
struct module_qstate;
struct worker;

/* False for a lookup that has no delegation yet, or is not of class IN. */
bool adtls_iterator_read_lookup(struct module_qstate *qstate, struct iter_qstate *iq,
                                struct adtls_lookup *lookup);

/* `type` is an enum response_type. False for a response that the iterator throws away. */
bool adtls_iterator_read_response(const struct iter_qstate *iq, int type,
                                  struct adtls_response *response);

bool adtls_iterator_read_zone(const struct delegpt *delegation, struct adtls_name *zone);

/* Whether Unbound itself waits for the answer, as it does to refresh a trust anchor. */
bool adtls_iterator_has_callback(const struct module_qstate *qstate);

/* Gives each waiting client an extended error with this text, even without `ede: yes`. */
void adtls_iterator_explain(struct module_qstate *qstate, const char *reason);

/* `list_usage` is the share of the request list that is in use. */
typedef bool adtls_overdue_test(void *context, const struct adtls_lookup *lookup, int64_t waited_ms,
                                double list_usage);

/* Marks the clients' lookups that the test selects, up to a few hundred, and runs them. */
void adtls_iterator_wake_overdue(struct worker *worker, adtls_overdue_test *is_overdue,
                                 void *context);
bool adtls_iterator_is_overdue(const struct iter_qstate *iq);
