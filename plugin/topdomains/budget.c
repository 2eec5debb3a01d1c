#include "topdomains/budget.h"

#include "base/clock.h"

#define RESERVE_DIVISOR 5
/* How far ahead of the clock anyone may spend. Workers' clocks move in steps of half this. */
#define BURST_US 100000
/* How much further a source may spend for each halving of its weight. */
#define STEP_US 250000
/* Weights halve this often, and so does the record of the heaviest. */
#define HALF_LIFE_MS 2000
/* Sources are compared with a weight of at least this many seconds of the budget, so that they
 * keep their room for a burst when the flood pauses. */
#define LEAST_TOP_SECONDS 16
/* A source above this weight asks for about half of the budget by itself. */
#define MODEST_SECONDS 2
/* Ranks start from this fraction of a lookup, which no source is as light as. */
#define WEIGHT_PARTS 16
#define ON_CREDIT UINT32_MAX

/* Pays for one query, unless the part is spent up to `limit_us` ahead of the clock. */
static bool spend(_Atomic uint64_t *spent_us, unsigned per_second, uint64_t now_ms,
                  uint64_t limit_us)
{
    if (per_second == 0)
        return false;
    uint64_t now_us = now_ms * 1000;
    uint64_t price_us = (1000000 + per_second - 1) / per_second;
    uint64_t seen = atomic_load_explicit(spent_us, memory_order_relaxed);
    do {
        if (seen >= now_us + limit_us)
            return false;
    } while (!atomic_compare_exchange_weak_explicit(spent_us, &seen,
                                                    (seen > now_us ? seen : now_us) + price_us,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

/* STEP_US times the weight's binary logarithm, in straight lines between the powers of two. */
static uint64_t rank_us(double weight)
{
    uint64_t parts = (uint64_t)(weight * WEIGHT_PARTS) + 1;
    unsigned doublings = 63 - (unsigned)__builtin_clzll(parts);
    return doublings * STEP_US + ((parts * STEP_US) >> doublings) - STEP_US;
}

/* Notes a source's rank, and returns the greatest of late. A note that is lost to another thread's
 * is made again with that source's next lookup. */
static uint64_t note_heaviest(struct adtls_budget *budget, uint64_t rank, uint64_t now_ms)
{
    uint64_t faded_us = now_ms * (STEP_US / HALF_LIFE_MS);
    uint64_t heaviest =
        adtls_elapsed(faded_us, atomic_load_explicit(&budget->heaviest_us, memory_order_relaxed));
    if (rank <= heaviest)
        return heaviest;
    atomic_store_explicit(&budget->heaviest_us, rank + faded_us, memory_order_relaxed);
    return rank;
}

struct standing {
    uint64_t lead_us; /* how much further ahead than BURST_US it may spend */
    bool is_lighter;  /* clearly, than the heaviest source */
};

static struct standing standing_of(struct adtls_budget *budget, unsigned per_second,
                                   struct adtls_budget_claim claim, uint64_t now_ms)
{
    if (claim.weight <= 0 && !claim.is_exempt)
        return (struct standing){0};
    uint64_t rank = claim.is_exempt ? 0 : rank_us(claim.weight);
    uint64_t heaviest = note_heaviest(budget, rank, now_ms);
    uint64_t least_top = rank_us((double)per_second * LEAST_TOP_SECONDS);
    /* The first step does not count, or the heaviest would gain one whenever weights halve. */
    rank += STEP_US;
    return (struct standing){
        .lead_us = adtls_elapsed(rank, heaviest > least_top ? heaviest : least_top),
        .is_lighter = rank < heaviest,
    };
}

/* A forged flood has endless light sources. Modest ones that are proven still get half. */
static bool spend_as_proven(struct adtls_budget *budget, unsigned common,
                            struct adtls_budget_claim claim, uint64_t now_ms, uint64_t limit_us)
{
    return claim.is_proven && claim.weight < (double)common * MODEST_SECONDS &&
           spend(&budget->proven_us, common / 2, now_ms, limit_us) &&
           spend(&budget->common_us, common, now_ms, ON_CREDIT);
}

/* If debt remains, nothing is left to spend within that limit. */
static void repay_debt(struct adtls_budget *budget, unsigned common, uint64_t now_ms,
                       uint64_t limit_us)
{
    uint64_t debtor_limit_us = atomic_load_explicit(&budget->debtor_limit_us, memory_order_relaxed);
    if (limit_us > debtor_limit_us + STEP_US)
        return;
    while (atomic_load_explicit(&budget->debt, memory_order_relaxed) > 0) {
        if (!spend(&budget->common_us, common, now_ms, limit_us))
            return;
        atomic_fetch_sub_explicit(&budget->debt, 1, memory_order_relaxed);
    }
    atomic_store_explicit(&budget->debtor_limit_us, 0, memory_order_relaxed);
}

enum adtls_grant adtls_budget_take(struct adtls_budget *budget, unsigned per_second,
                                   struct adtls_budget_claim claim, uint64_t now_ms)
{
    unsigned reserve = per_second / RESERVE_DIVISOR, common = per_second - reserve;
    struct standing standing = standing_of(budget, per_second, claim, now_ms);
    uint64_t limit_us = BURST_US + standing.lead_us;
    repay_debt(budget, common, now_ms, limit_us);
    if (standing.is_lighter && spend(&budget->common_us, common, now_ms, standing.lead_us))
        return ADTLS_GRANT_PREFERRED;
    if (spend(&budget->common_us, common, now_ms, limit_us))
        return ADTLS_GRANT_COMMON;
    if (spend_as_proven(budget, common, claim, now_ms, limit_us))
        return ADTLS_GRANT_PREFERRED;
    if (claim.asked_before && spend(&budget->reserve_us, reserve, now_ms, limit_us))
        return ADTLS_GRANT_RESERVE;
    return ADTLS_GRANT_NONE;
}

void adtls_budget_charge(struct adtls_budget *budget, unsigned per_second, enum adtls_grant grant,
                         struct adtls_budget_claim claim, uint64_t now_ms)
{
    unsigned reserve = per_second / RESERVE_DIVISOR;
    if (grant == ADTLS_GRANT_RESERVE) {
        spend(&budget->reserve_us, reserve, now_ms, ON_CREDIT);
        return;
    }
    uint64_t limit_us = BURST_US + standing_of(budget, per_second, claim, now_ms).lead_us;
    if (spend(&budget->common_us, per_second - reserve, now_ms, limit_us))
        return;
    atomic_fetch_add_explicit(&budget->debt, 1, memory_order_relaxed);
    if (limit_us > atomic_load_explicit(&budget->debtor_limit_us, memory_order_relaxed))
        atomic_store_explicit(&budget->debtor_limit_us, limit_us, memory_order_relaxed);
}

void adtls_budget_reset(struct adtls_budget *budget)
{
    atomic_store_explicit(&budget->common_us, 0, memory_order_relaxed);
    atomic_store_explicit(&budget->reserve_us, 0, memory_order_relaxed);
    atomic_store_explicit(&budget->proven_us, 0, memory_order_relaxed);
    atomic_store_explicit(&budget->heaviest_us, 0, memory_order_relaxed);
    atomic_store_explicit(&budget->debt, 0, memory_order_relaxed);
    atomic_store_explicit(&budget->debtor_limit_us, 0, memory_order_relaxed);
}
