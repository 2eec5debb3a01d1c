#include "level/governor.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/words.h"

void adtls_governor_expect_monitor(struct adtls_governor *governor, uint64_t now_ns)
{
    governor->reading = (struct adtls_reading){.heartbeat_ns = now_ns};
}

static bool is_load(double load)
{
    return isfinite(load) && load >= 0;
}

void adtls_governor_hear(struct adtls_governor *governor, const struct adtls_reading *reading,
                         uint64_t now_ns)
{
    if (reading->level >= ADTLS_LEVELS || !is_load(reading->load) ||
        reading->heartbeat_ns <= governor->reading.heartbeat_ns || reading->heartbeat_ns > now_ns)
        return;
    for (size_t i = 0; i < ADTLS_MAX_WORKERS; i++)
        if (!is_load(reading->worker_load[i]))
            return;
    governor->reading = *reading;
}

static struct adtls_verdict wanted(const struct adtls_governor *governor,
                                   const struct adtls_options *options)
{
    const struct adtls_override *override = &governor->override;
    if (override->active && override->level != ADTLS_AUTO)
        return (struct adtls_verdict){override->level, ADTLS_BY_OVERRIDE};
    if (!override->active && options->level != ADTLS_AUTO)
        return (struct adtls_verdict){options->level, ADTLS_BY_PIN};
    if (governor->monitor_is_stale)
        return (struct adtls_verdict){ADTLS_STRONG, ADTLS_BY_FALLBACK};
    return (struct adtls_verdict){governor->reading.level, ADTLS_BY_MONITOR};
}

const struct adtls_change *adtls_governor_decide(struct adtls_governor *governor,
                                                 const struct adtls_options *options,
                                                 uint64_t now_ns, time_t wall_time)
{
    uint64_t heartbeat = governor->reading.heartbeat_ns;
    governor->monitor_is_stale = heartbeat == 0 || adtls_elapsed(heartbeat, now_ns) >
                                                       adtls_nanoseconds(options->monitor_timeout);
    if (governor->override.ends_ns && now_ns >= governor->override.ends_ns)
        governor->override = (struct adtls_override){0};

    struct adtls_verdict before = governor->in_force;
    governor->wanted = wanted(governor, options);
    governor->in_force = adtls_with_floor(governor->wanted, options->floor);
    if (adtls_verdict_pack(before) == adtls_verdict_pack(governor->in_force))
        return NULL;

    struct adtls_change *change = &governor->history[governor->changes++ % ADTLS_HISTORY_LENGTH];
    *change = (struct adtls_change){wall_time, before, governor->in_force, governor->reading.load};
    return change;
}

bool adtls_override_parse(const char *arguments, uint64_t now_ns, struct adtls_override *override,
                          struct adtls_error *error)
{
    char word[64], duration[64], surplus[2];
    int words = sscanf(arguments, "%63s %63s %1s", word, duration, surplus);
    if (words < 1 || words > 2)
        return adtls_fail(error, "usage: adtls_level strong|balanced|fast|auto [SECONDS]");

    struct adtls_override parsed = {0};
    if (!adtls_level_parse(word, &parsed.level))
        return adtls_fail(error, "level '%s' is not one of: strong, balanced, fast, auto", word);
    if (words == 2) {
        uint64_t seconds;
        if (!adtls_count_parse(duration, ADTLS_LONGEST_SECONDS, "seconds", &seconds, error))
            return false;
        parsed.ends_ns = now_ns + seconds * ADTLS_SECOND;
    }
    parsed.active = parsed.level != ADTLS_AUTO || parsed.ends_ns;
    *override = parsed;
    return true;
}

const char *adtls_verdict_name(struct adtls_verdict verdict)
{
    return verdict.cause == ADTLS_BY_FALLBACK ? "stock" : adtls_level_name(verdict.level);
}

void adtls_change_describe(const struct adtls_change *change, char *text, size_t size)
{
    snprintf(text, size, "%s -> %s (%s, load %.2f)", adtls_verdict_name(change->from),
             adtls_verdict_name(change->to), adtls_cause_name(change->to.cause), change->load);
}
