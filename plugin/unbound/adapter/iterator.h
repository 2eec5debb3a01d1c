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

/* Fails the lookup, and all that wait for it. Their clients get SERVFAIL with `reason` as an
 * extended error, even without `ede: yes`. No module sees the failure, since some would make an
 * answer of it: dns64 takes it for "no AAAA". */
void adtls_iterator_cancel(struct module_qstate *qstate, const char *reason);

/* Call this before a module runs. True if the lookup was cancelled, and is now set to end. */
bool adtls_iterator_end_if_cancelled(struct module_qstate *qstate);

/* `list_usage` is the share of the request list that is in use. */
typedef bool adtls_overdue_test(void *context, const struct adtls_lookup *lookup, int64_t waited_ms,
                                double list_usage);

/* Cancels the clients' lookups that the test selects, up to a few hundred. Returns how many. */
unsigned adtls_iterator_cancel_overdue(struct worker *worker, adtls_overdue_test *is_overdue,
                                       void *context, const char *reason);
