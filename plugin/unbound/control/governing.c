#include "config.h"

#include "unbound/control/governing.h"

#include "util/log.h"

#include "unbound/context/runtime.h"

/* So long without a refusal ends a spell of them. */
#define CALM_NS (5 * ADTLS_SECOND)

const char *adtls_monitor_trouble(void)
{
    if (!adtls_runtime.monitor.monitor)
        return adtls_runtime.monitor.problem.text;
    return adtls_runtime.governor.monitor_is_stale ? "its heartbeat is stale" : NULL;
}

static void log_monitor(void)
{
    static bool was_in_trouble;
    const char *trouble = adtls_monitor_trouble();
    if (trouble && !was_in_trouble)
        log_warn("adtls: no working monitor (%s); fallback: the suite is stock's choice, unless a "
                 "level is pinned or overridden",
                 trouble);
    was_in_trouble = trouble != NULL;
}

static void log_change(const struct adtls_change *change, const struct adtls_options *options)
{
    char text[96];
    adtls_change_describe(change, text, sizeof text);
    /* The line about the monitor has said it. */
    if (change->to.cause != ADTLS_BY_FALLBACK)
        log_info("adtls: level %s%s", text, options->dry_run ? "; dry run, not applied" : "");
}

/* One line where a spell starts and one where it ends, as an overload must not flood the log. */
struct spell {
    enum adtls_counter counter;
    const char *what;
    uint64_t count, count_at_start, last_ns;
};

static void log_spell(struct spell *spell, uint64_t now_ns)
{
    uint64_t count = adtls_total(adtls_runtime.shared, spell->counter);
    if (count > spell->count) {
        if (!spell->last_ns) {
            log_info("adtls: started %s", spell->what);
            spell->count_at_start = spell->count;
        }
        spell->count = count;
        spell->last_ns = now_ns;
    } else if (spell->last_ns && now_ns - spell->last_ns > CALM_NS) {
        log_info("adtls: stopped %s, after %llu", spell->what,
                 (unsigned long long)(count - spell->count_at_start));
        spell->last_ns = 0;
    }
}

static void publish(const struct adtls_worker *worker)
{
    const struct adtls_options *options = worker->options;
    const struct adtls_governor *governor = &adtls_runtime.governor;
    struct adtls_shared *shared = adtls_runtime.shared;
    struct adtls_settings settings = {
        .signal = (uint64_t)options->signal,
        .window_ns = adtls_nanoseconds(options->window),
        .hold_ns = adtls_nanoseconds(options->hold),
        .capacity = options->capacity,
        .balanced_at = options->balanced_at,
        .fast_at = options->fast_at,
        .strong_below = options->strong_below,
        .balanced_below = options->balanced_below,
    };
    struct adtls_state state = {
        .enabled = options->enable,
        .dry_run = options->dry_run,
        .level = governor->in_force.level,
        .cause = governor->in_force.cause,
        .override_ends_ns = governor->override.ends_ns,
        .level_changes = governor->changes,
        .workers = worker->thread.count,
    };
    struct adtls_tls_summary tls = adtls_tls_service_summary(worker->policy->tls);
    struct adtls_renewal renewal = {
        .last_reload_failed = adtls_runtime.last_reload_failed,
        .first_expires = tls.first_expires,
        .second_expires = tls.second_expires,
    };
    adtls_section_write(shared->renewal, &renewal, sizeof renewal);
    adtls_section_write(shared->settings, &settings, sizeof settings);
    adtls_section_write(shared->state, &state, sizeof state);
    adtls_store(&shared->verdict, adtls_verdict_pack(governor->wanted));
}

void adtls_govern(struct adtls_worker *worker)
{
    static struct spell spells[] = {
        {.counter = ADTLS_COUNT_REFUSED, .what = "refusing newcomers"},
        {.counter = ADTLS_COUNT_DRY_QUEUED,
         .what = "seeing handshakes that admission would hurry or refuse (dry run)"},
    };
    struct adtls_governor *governor = &adtls_runtime.governor;
    struct adtls_reading reading;
    bool whole = adtls_section_read(adtls_runtime.shared->reading, &reading, sizeof reading);
    uint64_t now_ns = adtls_now();
    if (whole)
        adtls_governor_hear(governor, &reading, now_ns);

    if (worker->options->enable) {
        const struct adtls_change *change =
            adtls_governor_decide(governor, worker->options, now_ns, time(NULL));
        log_monitor();
        if (change)
            log_change(change, worker->options);
        for (size_t i = 0; i < ADTLS_LENGTH(spells); i++)
            log_spell(&spells[i], now_ns);
    }
    publish(worker);
}
