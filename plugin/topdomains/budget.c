#include "topdomains/budget.h"

#define RESERVE_DIVISOR 5
/* How far ahead of the clock a part may be spent. Workers' clocks move in steps of half this. */
#define BURST_US 100000

static bool spend(_Atomic uint64_t *spent_us, unsigned per_second, uint64_t now_ms, bool on_credit)
{
    if (per_second == 0)
        return false;
    uint64_t now_us = now_ms * 1000;
    uint64_t price_us = (1000000 + per_second - 1) / per_second;
    uint64_t seen = atomic_load_explicit(spent_us, memory_order_relaxed);
    do {
        if (!on_credit && seen >= now_us + BURST_US)
            return false;
    } while (!atomic_compare_exchange_weak_explicit(spent_us, &seen,
                                                    (seen > now_us ? seen : now_us) + price_us,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

enum adtls_grant adtls_budget_take(struct adtls_budget *budget, unsigned per_second,
                                   bool asked_before, uint64_t now_ms)
{
    unsigned reserve = per_second / RESERVE_DIVISOR;
    if (spend(&budget->common_us, per_second - reserve, now_ms, false))
        return ADTLS_GRANT_COMMON;
    if (asked_before && spend(&budget->reserve_us, reserve, now_ms, false))
        return ADTLS_GRANT_RESERVE;
    return ADTLS_GRANT_NONE;
}

void adtls_budget_charge(struct adtls_budget *budget, unsigned per_second, enum adtls_grant grant,
                         uint64_t now_ms)
{
    unsigned reserve = per_second / RESERVE_DIVISOR;
    if (grant == ADTLS_GRANT_RESERVE)
        spend(&budget->reserve_us, reserve, now_ms, true);
    else
        spend(&budget->common_us, per_second - reserve, now_ms, true);
}

void adtls_budget_reset(struct adtls_budget *budget)
{
    atomic_store_explicit(&budget->common_us, 0, memory_order_relaxed);
    atomic_store_explicit(&budget->reserve_us, 0, memory_order_relaxed);
}
