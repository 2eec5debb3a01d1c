#include "topdomains/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

#define PROTECTING (ADTLS_MEASURE_SYNTHESIZE | ADTLS_MEASURE_THROTTLE)

_Static_assert(sizeof((struct adtls_flooded_zone){0}.name) == ADTLS_NAME_TEXT_MAX, "a name fits");

static void describe(struct adtls_flooded_zone *zone, const struct adtls_watch *watch,
                     const struct adtls_topdomains_policy *policy)
{
    adtls_name_to_text(&watch->name, zone->name);
    snprintf(zone->signing, sizeof zone->signing, "%s", adtls_signing_name(watch->signing));
    snprintf(zone->action, sizeof zone->action, "%s", adtls_watch_action(watch, policy));
    zone->rate = watch->rate;
    zone->percent = watch->percent;
    zone->since_ns = watch->since_ms * ADTLS_MILLISECOND;
}

bool adtls_report_attacks(struct adtls_flooded *attacks, const struct adtls_ledger *ledger,
                          const struct adtls_topdomains_policy *policy)
{
    const struct adtls_watch *watches[ADTLS_TOPDOMAINS_WATCHED_MAX];
    unsigned count = adtls_ledger_list(ledger, watches);
    if (attacks->attacked == 0 && (count == 0 || !watches[0]->attacked))
        return false;
    memset(attacks, 0, sizeof *attacks);
    for (unsigned i = 0; i < count && watches[i]->attacked; i++) {
        attacks->attacked++;
        attacks->protected += (adtls_watch_measures(watches[i], policy) & PROTECTING) != 0;
        if (i < ADTLS_FLOODED_ROOM)
            describe(&attacks->zones[i], watches[i], policy);
    }
    return true;
}

void adtls_report_zones(FILE *out, const struct adtls_ledger *ledger,
                        const struct adtls_topdomains_policy *policy, uint64_t now_ns,
                        uint64_t utc_ns)
{
    const struct adtls_watch *watches[ADTLS_TOPDOMAINS_WATCHED_MAX];
    unsigned count = adtls_ledger_list(ledger, watches);
    for (unsigned i = 0; i < count; i++) {
        struct adtls_flooded_zone zone;
        describe(&zone, watches[i], policy);
        uint64_t age_ns = adtls_elapsed(zone.since_ns, now_ns);
        time_t when = (time_t)(adtls_elapsed(age_ns, utc_ns) / ADTLS_SECOND);
        char since[32] = "";
        struct tm utc;
        if (gmtime_r(&when, &utc))
            strftime(since, sizeof since, "%Y-%m-%dT%H:%M:%SZ", &utc);
        fprintf(out,
                "%s rate=%" PRIu64 " share=%" PRIu64 "%% signing=%s attack=%s action=%s since=%s\n",
                zone.name, zone.rate, zone.percent, zone.signing,
                watches[i]->attacked ? "yes" : "no", zone.action, since);
    }
    if (count == 0)
        fprintf(out, "no zone has many negative or failed lookups\n");
}
