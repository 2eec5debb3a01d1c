/* TopDomains off the query path: options, the workers' meetings with the ledger, and reports. */
#include "config.h"

#include "unbound/topdomains/topdomains.h"

#include <inttypes.h>

#include "daemon/daemon.h"
#include "daemon/worker.h"
#include "util/config_file.h"
#include "util/storage/slabhash.h"
#include "util/ub_event.h"
#include "validator/val_anchor.h"

#include "unbound/context/runtime.h"

#define PROTECTING (ADTLS_MEASURE_SYNTHESIZE | ADTLS_MEASURE_THROTTLE)

_Static_assert(sizeof((struct adtls_flooded_zone){0}.name) == ADTLS_NAME_TEXT_MAX, "a name fits");

_Thread_local struct adtls_topdomains_worker *adtls_topdomains_self;

/* The lock is for timers and control commands, and guards all three. They outlast a reload. */
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static struct adtls_ledger ledger;
static struct adtls_flooded flooded;
static bool cache_holds_unvalidated;

struct adtls_budget *adtls_topdomains_budget(const struct adtls_tallied_zone *zone)
{
    return &ledger.budgets[zone->ledger_slot];
}

static void log_attack(const struct adtls_watch *watch,
                       const struct adtls_topdomains_policy *policy)
{
    struct adtls_worker *worker = adtls_this_worker;
    char name[ADTLS_NAME_TEXT_MAX];
    adtls_name_to_text(&watch->name, name);
    if (!watch->attacked) {
        log_info("adtls: attack on %s ended after %" PRIu64 " s: up to %" PRIu32
                 " failed lookups a second, %" PRIu64 " refused",
                 name, watch->lasted_ms / 1000, watch->peak_rate, watch->refused);
        return;
    }
    struct adtls_topdomains_policy wanted = *policy;
    wanted.mode = worker->options->topdomains;
    adtls_count(worker, ADTLS_COUNT_ZONE_ATTACKS);
    log_warn("adtls: attack on %s began: %" PRIu32 " failed lookups a second, %" PRIu32
             "%% of its cache misses, signing %s, action %s%s",
             name, watch->rate, watch->percent, adtls_signing_name(watch->signing),
             adtls_watch_action(watch, &wanted), wanted.mode != policy->mode ? " (dry run)" : "");
}

static void publish(const struct adtls_topdomains_policy *policy)
{
    const struct adtls_watch *watches[ADTLS_TOPDOMAINS_WATCHED_MAX];
    unsigned count = adtls_ledger_list(&ledger, watches);
    if (flooded.attacked == 0 && (count == 0 || !watches[0]->attacked))
        return;
    memset(&flooded, 0, sizeof flooded);
    for (unsigned i = 0; i < count && watches[i]->attacked; i++) {
        const struct adtls_watch *watch = watches[i];
        flooded.attacked++;
        flooded.protected += (adtls_watch_measures(watch, policy) & PROTECTING) != 0;
        if (i >= ADTLS_FLOODED_ROOM)
            continue;
        struct adtls_flooded_zone *zone = &flooded.zones[i];
        adtls_name_to_text(&watch->name, zone->name);
        snprintf(zone->signing, sizeof zone->signing, "%s", adtls_signing_name(watch->signing));
        snprintf(zone->action, sizeof zone->action, "%s", adtls_watch_action(watch, policy));
        zone->rate = watch->rate;
        zone->percent = watch->percent;
        zone->since_ns = watch->since_ms * ADTLS_MILLISECOND;
    }
    adtls_section_write(adtls_runtime.shared->flooded, &flooded, sizeof flooded);
}

/* With the lock held. */
static void meet_ledger(struct adtls_topdomains_worker *self)
{
    if (adtls_ledger_meet(&ledger, &self->tally, &self->policy, self->now_ms, log_attack))
        publish(&self->policy);
}

void adtls_topdomains_tick(struct adtls_worker *worker)
{
    struct adtls_topdomains_worker *self = worker->topdomains;
    if (!self || (self->policy.mode == ADTLS_TOPDOMAINS_OFF && self->tally.size == 0))
        return;
    self->now_ms = worker->now_ns / ADTLS_MILLISECOND;
    /* A worker never waits for another: its counts keep until the next tick. */
    if (pthread_mutex_trylock(&ledger_lock) == 0) {
        meet_ledger(self);
        pthread_mutex_unlock(&ledger_lock);
    }
    if (adtls_topdomains_self && (self->tally.measures & ADTLS_MEASURE_THROTTLE)) {
        /* Unbound's clock moves only with its own events. */
        ub_comm_base_now(worker->unbound->base);
        adtls_topdomains_fail_overdue(self, worker->unbound->env.mesh);
    }
}

static enum adtls_zone_kind classify(const struct adtls_name *zone, const void *lists)
{
    const struct adtls_options *options = lists;
    const struct adtls_name *exempt = options->topdomains_exempt.items;
    const struct adtls_name *suffixes = options->topdomains_suffixes.items;
    for (size_t i = 0; i < options->topdomains_exempt.count; i++)
        if (adtls_name_is_within(zone, &exempt[i]))
            return ADTLS_ZONE_EXEMPT;
    for (size_t i = 0; i < options->topdomains_suffixes.count; i++)
        if (zone->labels == suffixes[i].labels && adtls_name_is_within(zone, &suffixes[i]))
            return ADTLS_ZONE_REGISTRY;
    return ADTLS_ZONE_ORDINARY;
}

static enum adtls_topdomains_mode mode_in_force(const struct adtls_options *options)
{
    if (!options->enable || options->topdomains == ADTLS_TOPDOMAINS_OFF)
        return ADTLS_TOPDOMAINS_OFF;
    return options->dry_run ? ADTLS_TOPDOMAINS_REPORT : options->topdomains;
}

static bool validates(struct module_env *env)
{
    struct trust_anchor *anchor =
        env->need_to_validate && env->anchors ? anchors_find_any_noninsecure(env->anchors) : NULL;
    if (anchor)
        lock_basic_unlock(&anchor->lock);
    return anchor != NULL;
}

/* respip, which also serves RPZ, has nothing to change in a name error. */
static bool has_plain_modules(const struct module_stack *modules)
{
    for (int i = 0; i < modules->num; i++) {
        const char *name = modules->mod[i]->name;
        if (strcmp(name, "validator") != 0 && strcmp(name, "iterator") != 0 &&
            strcmp(name, "respip") != 0)
            return false;
    }
    return true;
}

static struct adtls_topdomains_policy read_policy(struct adtls_worker *worker)
{
    const struct adtls_options *options = worker->options;
    struct module_env *env = &worker->unbound->env;
    return (struct adtls_topdomains_policy){
        .mode = mode_in_force(options),
        .k = (unsigned)options->topdomains_k,
        .attack_rate = (unsigned)options->topdomains_rate,
        .attack_percent = (unsigned)(options->topdomains_share * 100 + 0.5),
        .budget = (unsigned)options->topdomains_budget,
        .hold_ms = (uint64_t)(options->topdomains_hold * 1000),
        .half_life_ms = (uint64_t)(options->topdomains_half_life * 1000),
        .can_prove = env->cfg->aggressive_nsec && validates(env),
        .classify = classify,
        .lists = options,
    };
}

static void warn_about_selective(struct module_env *env)
{
    log_warn("adtls: %s", ADTLS_SELECTIVE_WARNING);
    if (!env->cfg->aggressive_nsec || !validates(env))
        log_warn("adtls: adtls-topdomains: selective shields no zone without the validator "
                 "module, a trust anchor and aggressive-nsec: yes");
}

void adtls_topdomains_configure(struct adtls_worker *worker)
{
    struct module_env *env = &worker->unbound->env;
    struct adtls_topdomains_policy policy = read_policy(worker);
    if (!worker->topdomains && !(worker->topdomains = calloc(1, sizeof *worker->topdomains))) {
        log_err("adtls: out of memory; this worker runs without adtls-topdomains");
        return;
    }
    struct adtls_topdomains_worker *self = worker->topdomains;
    bool selective = policy.mode == ADTLS_TOPDOMAINS_SELECTIVE;
    bool was_selective = self->policy.mode == ADTLS_TOPDOMAINS_SELECTIVE;
    self->worker = worker;
    self->policy = policy;
    self->has_plain_modules = has_plain_modules(&worker->unbound->daemon->mods);
    self->now_ms = adtls_now() / ADTLS_MILLISECOND;
    adtls_topdomains_self = policy.mode != ADTLS_TOPDOMAINS_OFF ? self : NULL;

    pthread_mutex_lock(&ledger_lock);
    if (ledger.version == 0)
        adtls_ledger_init(&ledger, worker->hash_key);
    meet_ledger(self);
    was_selective |= cache_holds_unvalidated;
    cache_holds_unvalidated = selective;
    pthread_mutex_unlock(&ledger_lock);

    /* A reload can keep the cache, and with it answers that would now be found bogus. */
    if (was_selective && !selective)
        slabhash_clear(env->msg_cache);
    if (selective && worker->unbound->thread_num == 0)
        warn_about_selective(env);
}

static void print_zone(FILE *out, const struct adtls_watch *watch,
                       const struct adtls_topdomains_policy *policy)
{
    char name[ADTLS_NAME_TEXT_MAX], since[32] = "";
    uint64_t age_ns = adtls_elapsed(watch->since_ms * ADTLS_MILLISECOND, adtls_now());
    time_t when = (time_t)(adtls_elapsed(age_ns, adtls_clock(CLOCK_REALTIME)) / ADTLS_SECOND);
    struct tm utc;
    if (gmtime_r(&when, &utc))
        strftime(since, sizeof since, "%Y-%m-%dT%H:%M:%SZ", &utc);
    adtls_name_to_text(&watch->name, name);
    fprintf(out,
            "%s rate=%" PRIu32 " share=%" PRIu32 "%% signing=%s attack=%s action=%s since=%s\n",
            name, watch->rate, watch->percent, adtls_signing_name(watch->signing),
            watch->attacked ? "yes" : "no", adtls_watch_action(watch, policy), since);
}

/* `out` is memory, so a slow reader does not keep the lock. */
void adtls_topdomains_print_zones(FILE *out, struct adtls_worker *worker)
{
    if (!adtls_topdomains_self) {
        fprintf(out, "error adtls-topdomains is off\n");
        return;
    }
    const struct adtls_watch *watches[ADTLS_TOPDOMAINS_WATCHED_MAX];
    pthread_mutex_lock(&ledger_lock);
    unsigned count = adtls_ledger_list(&ledger, watches);
    for (unsigned i = 0; i < count; i++)
        print_zone(out, watches[i], &worker->topdomains->policy);
    pthread_mutex_unlock(&ledger_lock);
    if (count == 0)
        fprintf(out, "no zone has many negative or failed lookups\n");
}

void adtls_topdomains_print_status(FILE *out, struct adtls_worker *worker,
                                   const struct adtls_flooded *zones)
{
    static const char *const modes[] = {"off", "report", "protect", "selective"};
    const struct adtls_options *options = worker->options;
    fprintf(out, "topdomains: %s%s\n", modes[options->topdomains],
            (int)mode_in_force(options) != options->topdomains ? ", dry run" : "");
    fprintf(out, "flooded zones: attacked=%" PRIu64 " protected=%" PRIu64 "\n", zones->attacked,
            zones->protected);
}
