/* The upstream queries that a throttled zone's unknown names may cause, shared by all workers
 * without a lock. A zeroed budget is unused.
 *
 * Each part of the budget is the time up to which it is spent. The heaviest source may spend only
 * a little ahead of the clock, and a lighter one further. So the heaviest gets what the others
 * leave, and the total keeps to the rate. A lookup's further queries cannot be refused. Those that
 * do not fit become a debt, which holds back only sources that are about as heavy as the debtor.
 *
 * A flood asks for each name once, while real clients ask again. So a fifth of the budget is a
 * reserve for names that were refused before. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Who asks for a lookup. */
struct adtls_budget_claim {
    double weight; /* its source's recent lookups in the zone; 0 ranks it with the heaviest */
    bool is_exempt;
    bool is_proven;    /* its address cannot be forged */
    bool asked_before; /* the name was refused lately */
};

enum adtls_grant {
    ADTLS_GRANT_NONE,
    ADTLS_GRANT_COMMON,    /* to a source like those being refused, so it is a sample of them */
    ADTLS_GRANT_PREFERRED, /* from the common part too, ahead of heavier sources */
    ADTLS_GRANT_RESERVE,
};

struct adtls_budget {
    _Alignas(64) _Atomic uint64_t common_us;
    _Atomic uint64_t reserve_us;
    _Atomic uint64_t proven_us;   /* the half of the common part that forgers cannot take */
    _Atomic uint64_t heaviest_us; /* the greatest rank, plus the fading up to when it was seen */
    _Atomic int64_t debt;         /* in queries */
    _Atomic uint64_t debtor_limit_us; /* how far ahead the lightest debtor may spend */
};

/* Pays for a lookup's first query, if the budget allows. `per_second` is at least 1. */
enum adtls_grant adtls_budget_take(struct adtls_budget *budget, unsigned per_second,
                                   struct adtls_budget_claim claim, uint64_t now_ms);

/* Pays for a further query of a lookup that was granted, on credit if need be. */
void adtls_budget_charge(struct adtls_budget *budget, unsigned per_second, enum adtls_grant grant,
                         struct adtls_budget_claim claim, uint64_t now_ms);

void adtls_budget_reset(struct adtls_budget *budget);
