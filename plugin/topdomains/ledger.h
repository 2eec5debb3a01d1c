/* The whole daemon's view of which zones are heavy, and which of those are under attack.
 *
 * On a timer, each worker merges its tally into the ledger and copies the verdicts.
 * The caller lets one thread in at a time; only budgets[] is used outside that rule. */
#pragma once

#include "topdomains/budget.h"
#include "topdomains/tally.h"

struct adtls_ledger {
    uint8_t key[16];
    uint64_t version; /* rises when the workers' copies go out of date */
    uint64_t orders_version;
    uint64_t now_ms;
    uint64_t next_step_ms;
    uint64_t halved_ms;
    uint64_t steps;

    struct adtls_ranking failures;
    struct adtls_ranking signed_failures;

    unsigned slots; /* no slot from here on is in use */
    struct adtls_ledger_slot {
        bool in_use;
        unsigned measures;
        struct adtls_watch watch;
    } slot[ADTLS_TOPDOMAINS_WATCHED_MAX];
    struct adtls_budget budgets[ADTLS_TOPDOMAINS_WATCHED_MAX];
};

typedef void adtls_attack_listener(const struct adtls_watch *watch,
                                   const struct adtls_topdomains_policy *policy);

/* The ledger, and each tally before its first merge, must be zeroed. */
void adtls_ledger_init(struct adtls_ledger *ledger, const uint8_t key[16]);

/* Calls `listener` when an attack begins or ends. True if the zones were judged anew. */
bool adtls_ledger_merge(struct adtls_ledger *ledger, struct adtls_tally *tally,
                        const struct adtls_topdomains_policy *policy, uint64_t now_ms,
                        adtls_attack_listener *listener);

/* Lists the zones, those under attack first and then by rate. Returns how many. */
unsigned adtls_ledger_list(const struct adtls_ledger *ledger,
                           const struct adtls_watch *watches[ADTLS_TOPDOMAINS_WATCHED_MAX]);
