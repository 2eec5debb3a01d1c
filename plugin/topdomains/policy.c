#include "topdomains/policy.h"

enum adtls_topdomains_mode adtls_topdomains_mode_in_force(enum adtls_topdomains_mode chosen,
                                                          bool enabled, bool dry_run)
{
    if (!enabled || chosen == ADTLS_TOPDOMAINS_OFF)
        return ADTLS_TOPDOMAINS_OFF;
    return dry_run ? ADTLS_TOPDOMAINS_REPORT : chosen;
}

enum adtls_zone_kind adtls_zone_lists_classify(const struct adtls_name *zone, const void *lists)
{
    const struct adtls_zone_lists *listed = lists;
    for (size_t i = 0; i < listed->exempt_count; i++)
        if (adtls_name_is_within(zone, &listed->exempt[i]))
            return ADTLS_ZONE_EXEMPT;
    for (size_t i = 0; i < listed->suffix_count; i++)
        if (zone->labels == listed->suffixes[i].labels &&
            adtls_name_is_within(zone, &listed->suffixes[i]))
            return ADTLS_ZONE_REGISTRY;
    return ADTLS_ZONE_ORDINARY;
}
