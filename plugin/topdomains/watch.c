#include "topdomains/watch.h"

#define WINDOW_MS (ADTLS_WATCH_STEPS * ADTLS_WATCH_STEP_MS)
/* How long an NSEC zone has to gather proofs before it is throttled as well. */
#define PROOF_GRACE_MS 2000
/* An attack goes on at a share of failures this much lower than it takes to begin. */
#define SHARE_SLACK_PERCENT 10
/* Fewer samples than this do not end an attack early. */
#define CONVINCING_SAMPLES 20

void adtls_watch_init(struct adtls_watch *watch, const struct adtls_name *zone, uint64_t hash,
                      uint64_t now_ms)
{
    *watch = (struct adtls_watch){.hash = hash, .stepped_ms = now_ms, .since_ms = now_ms};
    adtls_name_ancestor(&watch->name, zone, zone->labels);
}

void adtls_zone_counts_add(struct adtls_zone_counts *sum, const struct adtls_zone_counts *more)
{
    for (unsigned i = 0; i < ADTLS_OUTCOMES; i++)
        sum->outcomes[i] += more->outcomes[i];
    sum->samples += more->samples;
    sum->failed_samples += more->failed_samples;
}

/* Sums the window and returns its length. A young window counts as a whole second, so that a
 * burst is not mistaken for a rate. */
static uint64_t slide_window(struct adtls_watch *watch, uint64_t now_ms,
                             struct adtls_zone_counts *window)
{
    watch->steps[watch->next_step] = watch->pending;
    watch->step_lengths_ms[watch->next_step] = now_ms - watch->stepped_ms;
    watch->next_step = (watch->next_step + 1) % ADTLS_WATCH_STEPS;
    watch->pending = (struct adtls_zone_counts){0};
    watch->stepped_ms = now_ms;

    uint64_t length_ms = 0;
    for (unsigned i = 0; i < ADTLS_WATCH_STEPS; i++) {
        adtls_zone_counts_add(window, &watch->steps[i]);
        length_ms += watch->step_lengths_ms[i];
    }
    return length_ms > WINDOW_MS ? length_ms : WINDOW_MS;
}

/* If all refusals counted as failures, they would keep a busy zone throttled for
 * ever after one outage. They count only as far as the lookups that were let through fail. */
static void measure(struct adtls_watch *watch, const struct adtls_zone_counts *window,
                    uint64_t length_ms)
{
    if (window->samples > 0)
        watch->refused_failing = (double)window->failed_samples / window->samples;
    const uint32_t *outcomes = window->outcomes;
    double negative = (double)outcomes[ADTLS_OUTCOME_FAILED] + outcomes[ADTLS_OUTCOME_PROVEN];
    double failures = negative + outcomes[ADTLS_OUTCOME_REFUSED] * watch->refused_failing;
    double misses = negative + outcomes[ADTLS_OUTCOME_REFUSED] + outcomes[ADTLS_OUTCOME_ANSWERED];
    watch->rate = (uint32_t)(failures * 1000 / (double)length_ms);
    watch->percent = misses > 0 ? (uint32_t)(failures * 100 / misses) : 0;
}

/* Proofs fail in a zone that signs each denial on the fly, has no chain of trust, is larger than
 * the negative cache, or does not answer. */
static void judge_proofs(struct adtls_watch *watch, const struct adtls_zone_counts *window,
                         uint64_t now_ms)
{
    uint64_t proven = window->outcomes[ADTLS_OUTCOME_PROVEN];
    uint64_t unproven =
        (uint64_t)window->outcomes[ADTLS_OUTCOME_FAILED] + window->outcomes[ADTLS_OUTCOME_REFUSED];
    if (3 * proven >= unproven)
        watch->proofs_worked_ms = now_ms;
    if (proven > unproven)
        watch->needs_budget = false;
    else if (now_ms - watch->proofs_worked_ms >= PROOF_GRACE_MS)
        watch->needs_budget = true;
}

static enum adtls_watch_event begin_attack(struct adtls_watch *watch,
                                           const struct adtls_topdomains_policy *policy,
                                           uint64_t now_ms)
{
    watch->attacked = true;
    watch->needs_budget = !(policy->can_prove && watch->signing == ADTLS_SIGNING_NSEC);
    watch->since_ms = watch->flooded_ms = watch->proofs_worked_ms = now_ms;
    watch->refused_failing = 1;
    watch->peak_rate = watch->rate;
    watch->refused = 0;
    return ADTLS_WATCH_ATTACK_BEGAN;
}

static enum adtls_watch_event end_attack(struct adtls_watch *watch, uint64_t now_ms)
{
    watch->attacked = false;
    watch->lasted_ms = now_ms - watch->since_ms;
    watch->since_ms = now_ms;
    return ADTLS_WATCH_ATTACK_ENDED;
}

enum adtls_watch_event adtls_watch_step(struct adtls_watch *watch,
                                        const struct adtls_topdomains_policy *policy,
                                        uint64_t now_ms)
{
    struct adtls_zone_counts window = {0};
    watch->refused += watch->pending.outcomes[ADTLS_OUTCOME_REFUSED];
    uint64_t length_ms = slide_window(watch, now_ms, &window);
    measure(watch, &window, length_ms);

    if (policy->mode == ADTLS_TOPDOMAINS_OFF || watch->kind == ADTLS_ZONE_EXEMPT)
        return watch->attacked ? end_attack(watch, now_ms) : ADTLS_WATCH_NO_CHANGE;
    bool heavy = watch->rate >= policy->attack_rate;
    if (!watch->attacked)
        return heavy && watch->percent >= policy->attack_percent
                   ? begin_attack(watch, policy, now_ms)
                   : ADTLS_WATCH_NO_CHANGE;

    if (watch->rate > watch->peak_rate)
        watch->peak_rate = watch->rate;
    bool dominant = watch->percent + SHARE_SLACK_PERCENT > policy->attack_percent;
    if (heavy && dominant) {
        watch->flooded_ms = now_ms;
        judge_proofs(watch, &window, now_ms);
        return ADTLS_WATCH_NO_CHANGE;
    }
    bool refusing_real_names = !dominant && window.outcomes[ADTLS_OUTCOME_REFUSED] > 0 &&
                               window.samples >= CONVINCING_SAMPLES && watch->refused_failing < 0.5;
    if (refusing_real_names || now_ms - watch->flooded_ms >= policy->hold_ms)
        return end_attack(watch, now_ms);
    return ADTLS_WATCH_NO_CHANGE;
}

unsigned adtls_watch_measures(const struct adtls_watch *watch,
                              const struct adtls_topdomains_policy *policy)
{
    bool provable = watch->attacked && policy->can_prove && watch->signing == ADTLS_SIGNING_NSEC;
    unsigned synthesize = provable ? ADTLS_MEASURE_SYNTHESIZE : 0;
    unsigned ordered = watch->kind == ADTLS_ZONE_PROTECTED && policy->mode != ADTLS_TOPDOMAINS_OFF
                           ? ADTLS_MEASURE_THROTTLE
                           : 0;
    if (policy->mode == ADTLS_TOPDOMAINS_SELECTIVE)
        return ordered | (watch->selected ? ADTLS_MEASURE_VALIDATE | synthesize : 0);
    if (ordered)
        return ordered | synthesize;
    if (policy->mode != ADTLS_TOPDOMAINS_PROTECT)
        return 0;
    bool throttle = watch->attacked && watch->needs_budget && watch->kind == ADTLS_ZONE_ORDINARY;
    return synthesize | (throttle ? ADTLS_MEASURE_THROTTLE : 0);
}

const char *adtls_watch_action(const struct adtls_watch *watch,
                               const struct adtls_topdomains_policy *policy)
{
    unsigned measures = adtls_watch_measures(watch, policy);
    if (measures & ADTLS_MEASURE_THROTTLE)
        return "throttle";
    if (measures & ADTLS_MEASURE_SYNTHESIZE)
        return "synthesize";
    if (measures & ADTLS_MEASURE_VALIDATE)
        return "validate";
    if (watch->kind == ADTLS_ZONE_EXEMPT)
        return "exempt";
    return watch->attacked ? "report" : "none";
}

const char *adtls_signing_name(enum adtls_signing signing)
{
    static const char *const names[] = {
        [ADTLS_SIGNING_UNKNOWN] = "unknown",
        [ADTLS_SIGNING_UNSIGNED] = "unsigned",
        [ADTLS_SIGNING_NSEC] = "nsec",
        [ADTLS_SIGNING_NSEC3] = "nsec3",
    };
    return names[signing];
}
