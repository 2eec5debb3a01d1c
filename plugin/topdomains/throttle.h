/* Which lookups in a throttled zone may go upstream, and how long they may take. */
#pragma once

#include "topdomains/budget.h"
#include "topdomains/demand.h"
#include "topdomains/known.h"
#include "topdomains/lookup.h"

#define ADTLS_REFUSED_BUCKETS 8192
/* The extended error of a lookup that is refused or overdue. */
#define ADTLS_THROTTLE_REASON "zone is under a random-subdomain flood"

/* Shared by all workers. Zeroed at first, but for the lock in `demand`. */
struct adtls_throttle_tables {
    struct adtls_known_names known;
    struct adtls_name_bucket refused[ADTLS_REFUSED_BUCKETS];
    struct adtls_demand demand;
};

/* One worker's throttle. */
struct adtls_throttle {
    struct adtls_tally *tally;
    struct adtls_budget *budgets; /* the ledger's */
    struct adtls_throttle_tables *tables;
    unsigned per_second;
    bool (*is_exempt)(const void *context, const struct adtls_address *client);
    const void *context;
};

enum adtls_throttle_verdict {
    ADTLS_THROTTLE_ALLOWED,
    ADTLS_THROTTLE_PREFERRED, /* allowed, ahead of heavier sources */
    ADTLS_THROTTLE_REFUSED,
};

/* The lookup is about to ask a server. */
enum adtls_throttle_verdict adtls_throttle_judge(const struct adtls_throttle *throttle,
                                                 const struct adtls_lookup *lookup,
                                                 uint64_t now_ms);

/* The lookup has sent a query upstream. */
void adtls_throttle_charge(const struct adtls_throttle *throttle, const struct adtls_lookup *lookup,
                           uint64_t now_ms);

/* Counts a server's response, and remembers a name that it shows to exist. */
void adtls_throttle_learn(const struct adtls_throttle *throttle, const struct adtls_lookup *lookup,
                          const struct adtls_response *response);

/* Whether any zone is throttled. */
bool adtls_throttle_is_active(const struct adtls_throttle *throttle);

/* Whether a lookup must fail now, after its first client has waited that long. `list_usage` is the
 * share of the request list that is in use. */
bool adtls_throttle_is_overdue(const struct adtls_throttle *throttle,
                               const struct adtls_lookup *lookup, int64_t waited_ms,
                               double list_usage);
