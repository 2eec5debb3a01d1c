/* The upstream queries that a throttled zone's unknown names may cause, shared by all workers
 * without a lock. A zeroed budget is unused.
 *
 * A flood asks for each name once, while real clients ask again. So a fifth of the budget is a
 * reserve for names that were refused before. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum adtls_grant {
    ADTLS_GRANT_NONE,
    ADTLS_GRANT_COMMON, /* open to every name, so these are a fair sample of the refused */
    ADTLS_GRANT_RESERVE,
};

/* For each part, the time up to which it is spent. */
struct adtls_budget {
    _Alignas(64) _Atomic uint64_t common_us;
    _Atomic uint64_t reserve_us;
};

/* Pays for a lookup's first query, if the budget allows. `per_second` is at least 1. */
enum adtls_grant adtls_budget_take(struct adtls_budget *budget, unsigned per_second,
                                   bool asked_before, uint64_t now_ms);

/* Pays for a further query of a lookup that was granted, on credit if need be. */
void adtls_budget_charge(struct adtls_budget *budget, unsigned per_second, enum adtls_grant grant,
                         uint64_t now_ms);

void adtls_budget_reset(struct adtls_budget *budget);
