/* TopDomains off the query path: options, the workers' merges into the ledger, and reports. */
#include "config.h"

#include "unbound/topdomains/topdomains.h"

#include <inttypes.h>
#include <pthread.h>

#include "util/log.h"

#include "topdomains/report.h"
#include "unbound/adapter/cache.h"
#include "unbound/adapter/iterator.h"
#include "unbound/adapter/proofs.h"
#include "unbound/context/runtime.h"
#include "unbound/hooks.h"

_Thread_local struct adtls_topdomains_worker *adtls_topdomains_self;

/* All of these outlast a reload. No client's query takes the lock, which guards the three
 * variables after it. */
static struct adtls_throttle_tables throttle_tables = {.demand.lock = PTHREAD_MUTEX_INITIALIZER};
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static struct adtls_ledger ledger;
static struct adtls_flooded attacks;
static bool cache_holds_unvalidated;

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

/* With the lock held. */
static void merge_tally(struct adtls_topdomains_worker *self)
{
    if (adtls_ledger_merge(&ledger, &self->tally, &self->policy, self->now_ms, log_attack) &&
        adtls_report_attacks(&attacks, &ledger, &self->policy))
        adtls_section_write(adtls_runtime.shared->flooded, &attacks, sizeof attacks);
}

static bool is_overdue(void *throttle, const struct adtls_lookup *lookup, int64_t waited_ms,
                       double list_usage)
{
    return adtls_throttle_is_overdue(throttle, lookup, waited_ms, list_usage);
}

static void cancel_overdue(struct adtls_topdomains_worker *self)
{
    unsigned count = adtls_iterator_cancel_overdue(self->worker->unbound, is_overdue,
                                                   &self->throttle, ADTLS_THROTTLE_REASON);
    adtls_add(&self->worker->figures->counters[ADTLS_COUNT_ZONE_REFUSED], count);
}

void adtls_topdomains_tick(struct adtls_worker *worker)
{
    struct adtls_topdomains_worker *self = worker->topdomains;
    if (!self || (self->policy.mode == ADTLS_TOPDOMAINS_OFF && self->tally.size == 0))
        return;
    self->now_ms = worker->now_ns / ADTLS_MILLISECOND;
    /* A worker never waits for another: its counts keep until the next tick. */
    if (pthread_mutex_trylock(&ledger_lock) == 0) {
        merge_tally(self);
        pthread_mutex_unlock(&ledger_lock);
    }
    if (adtls_topdomains_self && adtls_throttle_is_active(&self->throttle))
        cancel_overdue(self);
}

static enum adtls_topdomains_mode mode_in_force(const struct adtls_options *options)
{
    return adtls_topdomains_mode_in_force(options->topdomains, options->enable, options->dry_run);
}

static bool is_exempt(const void *worker, const struct adtls_address *client)
{
    return adtls_worker_source_of(worker, client, true).standing == ADTLS_EXEMPT;
}

static void read_options(struct adtls_topdomains_worker *self)
{
    const struct adtls_options *options = self->worker->options;
    self->lists = (struct adtls_zone_lists){
        .exempt = options->topdomains_exempt.items,
        .exempt_count = options->topdomains_exempt.count,
        .suffixes = options->topdomains_suffixes.items,
        .suffix_count = options->topdomains_suffixes.count,
    };
    self->policy = (struct adtls_topdomains_policy){
        .mode = mode_in_force(options),
        .k = (unsigned)options->topdomains_k,
        .attack_rate = (unsigned)options->topdomains_rate,
        .attack_percent = (unsigned)(options->topdomains_share * 100 + 0.5),
        .budget = (unsigned)options->topdomains_budget,
        .hold_ms = (uint64_t)(options->topdomains_hold * 1000),
        .half_life_ms = (uint64_t)(options->topdomains_half_life * 1000),
        .can_prove = adtls_proofs_are_used(self->worker->unbound),
        .classify = adtls_zone_lists_classify,
        .lists = &self->lists,
        .ordered = &self->worker->orders.zones,
        .orders_version = self->worker->orders.version,
    };
    self->throttle = (struct adtls_throttle){
        .tally = &self->tally,
        .budgets = ledger.budgets,
        .tables = &throttle_tables,
        .per_second = self->policy.budget,
        .is_exempt = is_exempt,
        .context = self->worker,
    };
    self->may_bypass_modules = adtls_proofs_may_bypass_modules(self->worker->unbound);
}

static void warn_about_selective(const struct adtls_topdomains_worker *self)
{
    log_warn("adtls: %s", ADTLS_SELECTIVE_WARNING);
    if (!self->policy.can_prove)
        log_warn("adtls: adtls-topdomains: selective shields no zone without the validator "
                 "module, a trust anchor and aggressive-nsec: yes");
}

void adtls_topdomains_configure(struct adtls_worker *worker)
{
    if (!worker->topdomains && !(worker->topdomains = calloc(1, sizeof *worker->topdomains))) {
        log_err("adtls: out of memory; this worker runs without adtls-topdomains");
        return;
    }
    struct adtls_topdomains_worker *self = worker->topdomains;
    bool was_selective = self->policy.mode == ADTLS_TOPDOMAINS_SELECTIVE;
    self->worker = worker;
    self->now_ms = adtls_now() / ADTLS_MILLISECOND;
    read_options(self);
    bool selective = self->policy.mode == ADTLS_TOPDOMAINS_SELECTIVE;
    adtls_topdomains_self = self->policy.mode != ADTLS_TOPDOMAINS_OFF ? self : NULL;

    pthread_mutex_lock(&ledger_lock);
    if (ledger.version == 0)
        adtls_ledger_init(&ledger, worker->hash_key);
    merge_tally(self);
    /* A reload can keep the cache, and with it answers that would now be found bogus. */
    if (!selective && (was_selective || cache_holds_unvalidated))
        adtls_cache_drop_answers(worker->unbound);
    cache_holds_unvalidated = selective;
    pthread_mutex_unlock(&ledger_lock);

    bool is_first_worker = worker->figures == adtls_runtime.shared->workers;
    if (selective && is_first_worker)
        warn_about_selective(self);
}

void adtls_topdomains_follow_orders(struct adtls_worker *worker)
{
    struct adtls_topdomains_worker *self = worker->topdomains;
    if (!self)
        return;
    self->policy.orders_version = worker->orders.version;
    pthread_mutex_lock(&ledger_lock);
    merge_tally(self);
    pthread_mutex_unlock(&ledger_lock);
}

int adtls_hook_cache_unvalidated(void)
{
    /* After a reload Unbound starts lookups before the worker is configured, and in a fast_reload
     * the workers leave selective mode one by one. */
    pthread_mutex_lock(&ledger_lock);
    bool unvalidated = cache_holds_unvalidated;
    pthread_mutex_unlock(&ledger_lock);
    return unvalidated || (adtls_topdomains_self && adtls_topdomains_self->tally.selective);
}

/* `out` is memory, so a slow reader does not keep the lock. */
void adtls_topdomains_print_zones(FILE *out, struct adtls_worker *worker)
{
    if (!adtls_topdomains_self) {
        fprintf(out, "error adtls-topdomains is off\n");
        return;
    }
    pthread_mutex_lock(&ledger_lock);
    adtls_report_zones(out, &ledger, &worker->topdomains->policy, adtls_now(),
                       adtls_clock(CLOCK_REALTIME));
    pthread_mutex_unlock(&ledger_lock);
}

void adtls_topdomains_print_status(FILE *out, struct adtls_worker *worker,
                                   const struct adtls_flooded *listed)
{
    static const char *const modes[] = {"off", "report", "protect", "selective"};
    const struct adtls_options *options = worker->options;
    fprintf(out, "topdomains: %s%s\n", modes[options->topdomains],
            (int)mode_in_force(options) != options->topdomains ? ", dry run" : "");
    fprintf(out, "flooded zones: attacked=%" PRIu64 " protected=%" PRIu64 "\n", listed->attacked,
            listed->protected);
}
