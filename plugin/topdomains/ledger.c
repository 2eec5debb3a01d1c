#include "topdomains/ledger.h"

#include <stdlib.h>
#include <string.h>

/* On a quiet resolver n/k is next to nothing, and one typing error would make a top zone. */
#define LEAST_FAILURES 8

void adtls_ledger_init(struct adtls_ledger *ledger, const uint8_t key[16])
{
    memcpy(ledger->key, key, sizeof ledger->key);
    ledger->version = 1;
}

static struct adtls_watch *find_watch(struct adtls_ledger *ledger, uint64_t hash)
{
    for (unsigned i = 0; i < ledger->slots; i++)
        if (ledger->slot[i].in_use && ledger->slot[i].watch.hash == hash)
            return &ledger->slot[i].watch;
    return NULL;
}

static void collect_counts(struct adtls_ledger *ledger, struct adtls_tally *tally)
{
    static const struct adtls_zone_counts nothing;
    for (unsigned i = 0; i < tally->size; i++) {
        struct adtls_tallied_zone *zone = &tally->zones[i];
        if (memcmp(&zone->counts, &nothing, sizeof nothing) == 0)
            continue;
        struct adtls_watch *watch = find_watch(ledger, zone->hash);
        if (watch) {
            adtls_zone_counts_add(&watch->pending, &zone->counts);
            if (zone->signing_is_new && watch->signing != zone->signing) {
                watch->signing = zone->signing;
                ledger->version++;
            }
        }
        zone->counts = nothing;
        zone->signing_is_new = false;
    }
}

/* The paper's threshold is n/k. It is capped, so that a large flood cannot hide a smaller one. */
static void prune(struct adtls_ranking *ranking, const struct adtls_topdomains_policy *policy)
{
    uint32_t threshold = ranking->sketch.total / policy->k;
    if (threshold < LEAST_FAILURES)
        threshold = LEAST_FAILURES;
    if (threshold > policy->attack_rate / 2 + 1)
        threshold = policy->attack_rate / 2 + 1;
    adtls_ranking_prune(ranking, policy->k, threshold);
}

static void rank(struct adtls_ledger *ledger, struct adtls_tally *tally,
                 const struct adtls_topdomains_policy *policy)
{
    if (ledger->now_ms - ledger->halved_ms >= policy->half_life_ms) {
        ledger->halved_ms = ledger->now_ms;
        adtls_ranking_halve(&ledger->failures);
        adtls_ranking_halve(&ledger->signed_failures);
    }
    adtls_ranking_drain(&ledger->failures, &tally->failures, policy->k);
    adtls_ranking_drain(&ledger->signed_failures, &tally->signed_failures, policy->k);
    if (policy->mode == ADTLS_TOPDOMAINS_OFF && ledger->failures.sketch.total > 0)
        adtls_ranking_clear(&ledger->failures);
    if (policy->mode != ADTLS_TOPDOMAINS_SELECTIVE && ledger->signed_failures.sketch.total > 0)
        adtls_ranking_clear(&ledger->signed_failures);
    prune(&ledger->failures, policy);
    prune(&ledger->signed_failures, policy);
}

static enum adtls_zone_kind ordered_kind(const struct adtls_name *zone,
                                         const struct adtls_ordered_zones *ordered)
{
    enum adtls_zone_kind kind = ADTLS_ZONE_ORDINARY;
    for (size_t i = 0; ordered && i < ordered->count; i++) {
        const struct adtls_ordered_zone *order = &ordered->entries[i];
        if (adtls_name_is(zone, &order->name))
            return order->kind;
        if (order->kind == ADTLS_ZONE_EXEMPT && adtls_name_is_within(zone, &order->name))
            kind = ADTLS_ZONE_EXEMPT;
    }
    return kind;
}

static void classify(struct adtls_ledger *ledger, struct adtls_watch *watch,
                     const struct adtls_topdomains_policy *policy)
{
    enum adtls_zone_kind kind = ordered_kind(&watch->name, policy->ordered);
    if (kind == ADTLS_ZONE_ORDINARY && policy->classify)
        kind = policy->classify(&watch->name, policy->lists);
    if (kind == ADTLS_ZONE_ORDINARY && watch->name.labels <= 1)
        kind = ADTLS_ZONE_REGISTRY;
    ledger->version += kind != watch->kind;
    watch->kind = kind;
}

/* Unless it is watched already, or there is no room. */
static void start_watching(struct adtls_ledger *ledger, const struct adtls_name *zone,
                           uint64_t hash, enum adtls_signing signing,
                           const struct adtls_topdomains_policy *policy)
{
    if (find_watch(ledger, hash))
        return;
    unsigned vacant = 0;
    while (vacant < ADTLS_TOPDOMAINS_WATCHED_MAX && ledger->slot[vacant].in_use)
        vacant++;
    if (vacant == ADTLS_TOPDOMAINS_WATCHED_MAX)
        return;
    struct adtls_ledger_slot *slot = &ledger->slot[vacant];
    adtls_watch_init(&slot->watch, zone, hash, ledger->now_ms);
    slot->watch.signing = signing;
    classify(ledger, &slot->watch, policy);
    slot->in_use = true;
    slot->measures = 0;
    adtls_budget_reset(&ledger->budgets[vacant]);
    if (vacant >= ledger->slots)
        ledger->slots = vacant + 1;
    ledger->version++;
}

static void watch_ranked(struct adtls_ledger *ledger, const struct adtls_ranking *ranking,
                         const struct adtls_topdomains_policy *policy)
{
    for (unsigned i = 0; i < ranking->size; i++) {
        const struct adtls_rank *rank = &ranking->heap[i];
        start_watching(ledger, &ranking->zones[rank->slot].name, rank->hash,
                       ranking->zones[rank->slot].signing, policy);
    }
}

static void follow_orders(struct adtls_ledger *ledger, const struct adtls_topdomains_policy *policy)
{
    for (size_t i = 0; policy->ordered && i < policy->ordered->count; i++) {
        const struct adtls_name *zone = &policy->ordered->entries[i].name;
        if (policy->ordered->entries[i].kind == ADTLS_ZONE_PROTECTED)
            start_watching(ledger, zone, adtls_name_hash(zone, zone->labels, ledger->key),
                           ADTLS_SIGNING_UNKNOWN, policy);
    }
    if (ledger->orders_version == policy->orders_version)
        return;
    ledger->orders_version = policy->orders_version;
    for (unsigned i = 0; i < ledger->slots; i++)
        if (ledger->slot[i].in_use)
            classify(ledger, &ledger->slot[i].watch, policy);
}

static bool step_is_due(struct adtls_ledger *ledger)
{
    if (ledger->now_ms < ledger->next_step_ms)
        return false;
    ledger->next_step_ms += ADTLS_WATCH_STEP_MS;
    if (ledger->next_step_ms <= ledger->now_ms)
        ledger->next_step_ms = ledger->now_ms + ADTLS_WATCH_STEP_MS;
    ledger->steps++;
    return true;
}

static void judge(struct adtls_ledger *ledger, struct adtls_watch *watch,
                  const struct adtls_topdomains_policy *policy, adtls_attack_listener *listener)
{
    /* A reload may have changed the lists. They can be long, so search them only once a second. */
    if (ledger->steps % ADTLS_WATCH_STEPS == 0)
        classify(ledger, watch, policy);
    if (adtls_watch_step(watch, policy, ledger->now_ms) != ADTLS_WATCH_NO_CHANGE) {
        ledger->version++;
        listener(watch, policy);
    }
}

static void review(struct adtls_ledger *ledger, const struct adtls_topdomains_policy *policy,
                   bool step, adtls_attack_listener *listener)
{
    for (unsigned i = 0; i < ledger->slots; i++) {
        struct adtls_ledger_slot *slot = &ledger->slot[i];
        if (!slot->in_use)
            continue;
        struct adtls_watch *watch = &slot->watch;
        watch->selected = adtls_ranking_holds(&ledger->signed_failures, watch->hash);
        if (step)
            judge(ledger, watch, policy, listener);
        slot->in_use = watch->attacked || watch->selected || watch->kind == ADTLS_ZONE_PROTECTED ||
                       adtls_ranking_holds(&ledger->failures, watch->hash);
        unsigned measures = adtls_watch_measures(watch, policy);
        ledger->version += !slot->in_use || measures != slot->measures;
        slot->measures = measures;
    }
    while (ledger->slots > 0 && !ledger->slot[ledger->slots - 1].in_use)
        ledger->slots--;
}

static void copy_verdicts(const struct adtls_ledger *ledger, struct adtls_tally *tally,
                          const struct adtls_topdomains_policy *policy)
{
    tally->k = policy->k;
    tally->selective = policy->mode == ADTLS_TOPDOMAINS_SELECTIVE;
    if (tally->ledger_version == ledger->version)
        return;
    tally->ledger_version = ledger->version;
    memcpy(tally->key, ledger->key, sizeof tally->key);
    adtls_tally_forget_zones(tally);
    for (unsigned i = 0; i < ledger->slots; i++) {
        const struct adtls_ledger_slot *slot = &ledger->slot[i];
        if (!slot->in_use)
            continue;
        struct adtls_tallied_zone *zone =
            adtls_tally_add_zone(tally, &slot->watch.name, slot->watch.hash, slot->measures);
        zone->ledger_slot = i;
        zone->attacked = slot->watch.attacked;
        zone->kind = slot->watch.kind;
        zone->signing = slot->watch.signing;
    }
}

bool adtls_ledger_merge(struct adtls_ledger *ledger, struct adtls_tally *tally,
                        const struct adtls_topdomains_policy *policy, uint64_t now_ms,
                        adtls_attack_listener *listener)
{
    /* A worker's time can be older than the last one's, and the ledger's must not go back. */
    if (now_ms > ledger->now_ms)
        ledger->now_ms = now_ms;
    rank(ledger, tally, policy);
    follow_orders(ledger, policy);
    watch_ranked(ledger, &ledger->failures, policy);
    watch_ranked(ledger, &ledger->signed_failures, policy);
    collect_counts(ledger, tally);
    bool step = step_is_due(ledger);
    review(ledger, policy, step, listener);
    copy_verdicts(ledger, tally, policy);
    return step;
}

static int most_urgent_first(const void *left, const void *right)
{
    const struct adtls_watch *a = *(const struct adtls_watch *const *)left;
    const struct adtls_watch *b = *(const struct adtls_watch *const *)right;
    if (a->attacked != b->attacked)
        return a->attacked ? -1 : 1;
    if (a->rate != b->rate)
        return a->rate > b->rate ? -1 : 1;
    return (a > b) - (a < b);
}

unsigned adtls_ledger_list(const struct adtls_ledger *ledger,
                           const struct adtls_watch *watches[ADTLS_TOPDOMAINS_WATCHED_MAX])
{
    unsigned count = 0;
    for (unsigned i = 0; i < ledger->slots; i++)
        if (ledger->slot[i].in_use)
            watches[count++] = &ledger->slot[i].watch;
    qsort(watches, count, sizeof(const struct adtls_watch *), most_urgent_first);
    return count;
}
