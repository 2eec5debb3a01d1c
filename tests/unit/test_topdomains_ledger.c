/* Detection from end to end: workers' tallies and the ledger, on a fake clock. */
#include "topdomains_support.h"

#include "topdomains/ledger.h"

#define WORKERS 4
#define TICK_MS 50
#define VICTIM "victim.co.test."

/* Cache misses of one zone, per second and by outcome. */
struct traffic {
    const char *zone;
    enum adtls_signing signing;
    unsigned answered, failed, proven, refused, good_samples, failed_samples;
};

static struct world {
    struct adtls_ledger ledger;
    struct adtls_tally tallies[WORKERS];
    struct adtls_topdomains_policy policy;
    uint64_t now_ms, random;
    unsigned noise; /* failures a second, over 5,000 other zones */
    unsigned began, ended;
} world;

static void count_attacks(const struct adtls_watch *watch,
                          const struct adtls_topdomains_policy *policy)
{
    (void)policy;
    world.began += watch->attacked;
    world.ended += !watch->attacked;
}

static void meet(void)
{
    for (int worker = 0; worker < WORKERS; worker++)
        adtls_ledger_merge(&world.ledger, &world.tallies[worker], &world.policy, world.now_ms,
                           count_attacks);
}

static int set_up(void **state)
{
    (void)state;
    memset(&world, 0, sizeof world);
    world.now_ms = 1000000;
    world.policy = (struct adtls_topdomains_policy){.mode = ADTLS_TOPDOMAINS_PROTECT,
                                                    .k = 32,
                                                    .attack_rate = 1000,
                                                    .attack_percent = 90,
                                                    .budget = 100,
                                                    .hold_ms = 10000,
                                                    .half_life_ms = 2000,
                                                    .can_prove = true};
    adtls_ledger_init(&world.ledger, (const uint8_t[16]){42});
    meet();
    return 0;
}

static void count(struct adtls_miss miss, enum adtls_outcome outcome, unsigned per_second)
{
    miss.outcome = outcome;
    for (unsigned i = 0; i < per_second * TICK_MS / 1000; i++)
        adtls_tally_count(&world.tallies[next_random(&world.random) % WORKERS], &miss);
}

static void play_tick(const struct traffic *traffic)
{
    char text[64];
    snprintf(text, sizeof text, "random.%s", traffic->zone);
    struct adtls_name name = name_of(text);
    struct adtls_miss miss = {&name, name.labels - 1U, .signing = traffic->signing};
    count(miss, ADTLS_OUTCOME_ANSWERED, traffic->answered);
    count(miss, ADTLS_OUTCOME_FAILED, traffic->failed);
    count(miss, ADTLS_OUTCOME_PROVEN, traffic->proven);
    count(miss, ADTLS_OUTCOME_REFUSED, traffic->refused);
    miss.is_sample = true;
    count(miss, ADTLS_OUTCOME_ANSWERED, traffic->good_samples);
    count(miss, ADTLS_OUTCOME_FAILED, traffic->failed_samples);
}

static void play_all(unsigned ms, const struct traffic *traffic, size_t zones)
{
    for (uint64_t end = world.now_ms + ms; world.now_ms < end;) {
        for (size_t i = 0; i < zones; i++)
            play_tick(&traffic[i]);
        for (unsigned i = 0; i < world.noise * TICK_MS / 1000; i++) {
            struct adtls_name zone = numbered_zone((unsigned)(next_random(&world.random) % 5000));
            count((struct adtls_miss){&zone, 2, .signing = ADTLS_SIGNING_NSEC},
                  ADTLS_OUTCOME_FAILED, 1000 / TICK_MS);
        }
        world.now_ms += TICK_MS;
        meet();
    }
}

#define PLAY(ms, ...) play_all(ms, &(struct traffic){__VA_ARGS__}, 1)

/* As the last worker sees it. */
static unsigned measures_of(const char *zone)
{
    struct adtls_name name = name_of(zone);
    const struct adtls_tallied_zone *found =
        adtls_tally_find(&world.tallies[WORKERS - 1], &name, name.labels, name.labels);
    return found ? found->measures : 0;
}

static const struct adtls_watch *heaviest(void)
{
    const struct adtls_watch *watches[ADTLS_TOPDOMAINS_WATCHED_MAX];
    return adtls_ledger_list(&world.ledger, watches) > 0 ? watches[0] : NULL;
}

TEST(a_flood_is_throttled_within_a_second_and_freed_after_the_hold)
{
    world.noise = 3000;
    PLAY(800, VICTIM, ADTLS_SIGNING_UNSIGNED, .failed = 2500);
    assert_int_equal(measures_of(VICTIM), ADTLS_MEASURE_THROTTLE);
    PLAY(60000, VICTIM, .refused = 2420, .failed_samples = 80);
    assert_in_range(heaviest()->rate, 2400, 2600);
    assert_int_equal(heaviest()->percent, 100);
    assert_int_equal(heaviest()->signing, ADTLS_SIGNING_UNSIGNED);
    play_all(10000, NULL, 0);
    assert_int_equal(measures_of(VICTIM), ADTLS_MEASURE_THROTTLE);
    play_all(1000, NULL, 0);
    assert_int_equal(measures_of(VICTIM), 0);
    assert_int_equal(world.began, 1);
    assert_int_equal(world.ended, 1);
    world.noise = 0;
    play_all(30000, NULL, 0);
    assert_null(heaviest());
}

TEST(a_top_zone_needs_both_the_rate_and_the_share)
{
    PLAY(20000, VICTIM, .failed = 900);
    assert_in_range(heaviest()->rate, 860, 940);
    play_all(1000, NULL, 0);
    PLAY(20000, VICTIM, .failed = 5000, .answered = 2000);
    PLAY(20000, VICTIM, .failed = 5000, .answered = 700);
    assert_int_equal(world.began, 0);
    PLAY(2000, VICTIM, .failed = 5000, .answered = 400);
    assert_int_equal(world.began, 1);
}

TEST(a_rate_that_hovers_at_the_threshold_is_one_attack)
{
    for (int swing = 0; swing < 10; swing++) {
        PLAY(3000, VICTIM, .failed = 1200);
        PLAY(3000, VICTIM, .failed = 800);
    }
    assert_int_equal(world.began, 1);
    assert_int_equal(world.ended, 0);
}

TEST(our_own_refusals_do_not_keep_a_recovered_zone_throttled)
{
    PLAY(2000, VICTIM, .failed = 5000);
    assert_int_equal(measures_of(VICTIM), ADTLS_MEASURE_THROTTLE);
    PLAY(1500, VICTIM, .refused = 4920, .good_samples = 80);
    assert_int_equal(measures_of(VICTIM), 0);
}

TEST(a_zone_with_many_negative_answers_is_freed_after_an_outage)
{
    PLAY(2000, VICTIM, .failed = 5000);
    PLAY(12000, VICTIM, .refused = 4900, .failed_samples = 60, .good_samples = 40);
    assert_int_equal(world.began, 1);
    assert_int_equal(world.ended, 1);
}

TEST(a_large_flood_does_not_hide_a_small_one)
{
    const struct traffic floods[] = {{"large.test.", .failed = 80000}, {VICTIM, .failed = 1200}};
    play_all(3000, floods, 1);
    play_all(2500, floods, 2);
    assert_int_equal(measures_of(VICTIM), ADTLS_MEASURE_THROTTLE);
}

TEST(the_root_and_tlds_are_reported_but_never_throttled)
{
    const struct traffic floods[] = {{"", .failed = 3000}, {"test.", .failed = 3000}};
    play_all(5000, floods, 2);
    assert_int_equal(world.began, 2);
    assert_int_equal(world.tallies[0].measures, 0);
}

static enum adtls_zone_kind always(const struct adtls_name *zone, const void *kind)
{
    (void)zone;
    return *(const enum adtls_zone_kind *)kind;
}

TEST(an_exemption_ends_a_running_attack)
{
    static const enum adtls_zone_kind exempt = ADTLS_ZONE_EXEMPT;
    PLAY(2000, VICTIM, .failed = 3000);
    world.policy.classify = always;
    world.policy.lists = &exempt;
    PLAY(5000, VICTIM, .failed = 3000);
    assert_int_equal(world.began, 1);
    assert_int_equal(world.ended, 1);
    assert_string_equal(adtls_watch_action(heaviest(), &world.policy), "exempt");
}

static void order(const char *zone, enum adtls_zone_kind kind)
{
    static struct adtls_ordered_zones zones;
    zones.count = kind != ADTLS_ZONE_ORDINARY;
    zones.entries[0] = (struct adtls_ordered_zone){name_of(zone), kind, 0};
    world.policy.ordered = &zones;
    world.policy.orders_version++;
}

TEST(an_order_exempts_all_below_a_zone_until_it_is_lifted)
{
    PLAY(2000, VICTIM, .failed = 3000);
    order("co.test.", ADTLS_ZONE_EXEMPT);
    PLAY(1000, VICTIM, .failed = 3000);
    assert_string_equal(adtls_watch_action(heaviest(), &world.policy), "exempt");
    order("co.test.", ADTLS_ZONE_ORDINARY);
    PLAY(2000, VICTIM, .failed = 3000);
    assert_string_equal(adtls_watch_action(heaviest(), &world.policy), "throttle");
}

TEST(an_order_throttles_a_quiet_zone_though_the_configuration_exempts_it)
{
    static const enum adtls_zone_kind exempt = ADTLS_ZONE_EXEMPT;
    world.policy.classify = always;
    world.policy.lists = &exempt;
    world.policy.mode = ADTLS_TOPDOMAINS_REPORT;
    order(VICTIM, ADTLS_ZONE_PROTECTED);
    PLAY(60000, VICTIM, .answered = 20);
    assert_string_equal(adtls_watch_action(heaviest(), &world.policy), "throttle");
    order(VICTIM, ADTLS_ZONE_ORDINARY);
    PLAY(100, VICTIM, .answered = 20);
    assert_null(heaviest());
}

TEST(report_takes_no_measure_and_off_forgets)
{
    world.policy.mode = ADTLS_TOPDOMAINS_REPORT;
    PLAY(5000, VICTIM, ADTLS_SIGNING_NSEC, .failed = 3000);
    assert_string_equal(adtls_watch_action(heaviest(), &world.policy), "report");
    assert_int_equal(world.tallies[0].measures, 0);
    world.policy.mode = ADTLS_TOPDOMAINS_OFF;
    play_all(200, NULL, 0);
    assert_int_equal(world.ended, 1);
    assert_null(heaviest());
}

TEST(an_nsec_zone_is_throttled_only_while_its_proofs_do_not_help)
{
    PLAY(1500, VICTIM, ADTLS_SIGNING_NSEC, .failed = 3000);
    assert_int_equal(measures_of(VICTIM), ADTLS_MEASURE_SYNTHESIZE);
    PLAY(10000, VICTIM, ADTLS_SIGNING_NSEC, .failed = 1500, .proven = 1500);
    assert_int_equal(measures_of(VICTIM), ADTLS_MEASURE_SYNTHESIZE);
    PLAY(3000, VICTIM, ADTLS_SIGNING_NSEC, .failed = 3000);
    assert_int_equal(measures_of(VICTIM), ADTLS_MEASURE_SYNTHESIZE | ADTLS_MEASURE_THROTTLE);
    PLAY(1500, VICTIM, ADTLS_SIGNING_NSEC, .proven = 2800, .refused = 120, .failed_samples = 80);
    assert_int_equal(measures_of(VICTIM), ADTLS_MEASURE_SYNTHESIZE);
}

TEST(without_validation_an_nsec_zone_is_throttled_at_once)
{
    world.policy.can_prove = false;
    PLAY(800, VICTIM, ADTLS_SIGNING_NSEC, .failed = 3000);
    assert_int_equal(measures_of(VICTIM), ADTLS_MEASURE_THROTTLE);
}

TEST(selective_validates_the_k_heaviest_signed_zones)
{
    world.policy.mode = ADTLS_TOPDOMAINS_SELECTIVE;
    world.policy.k = 2;
    const struct traffic floods[] = {{"a.test.", ADTLS_SIGNING_UNSIGNED, .failed = 9000},
                                     {"b.test.", ADTLS_SIGNING_NSEC3, .failed = 900},
                                     {"c.test.", ADTLS_SIGNING_NSEC, .failed = 800},
                                     {"d.test.", ADTLS_SIGNING_NSEC, .failed = 400}};
    play_all(5000, floods, 4);
    assert_int_equal(measures_of("a.test."), 0);
    assert_int_equal(measures_of("b.test."), ADTLS_MEASURE_VALIDATE);
    assert_int_equal(measures_of("c.test."), ADTLS_MEASURE_VALIDATE);
    assert_int_equal(measures_of("d.test."), 0);
    play_all(10000, &floods[3], 1);
    assert_int_equal(measures_of("b.test."), 0);
    assert_int_equal(measures_of("d.test."), ADTLS_MEASURE_VALIDATE);
}

TEST(a_sudden_flood_is_validated_before_the_next_meeting)
{
    world.policy.mode = ADTLS_TOPDOMAINS_SELECTIVE;
    meet();
    play_tick(&(struct traffic){VICTIM, ADTLS_SIGNING_NSEC, .failed = 20000});
    assert_int_equal(measures_of(VICTIM), ADTLS_MEASURE_VALIDATE);
}

TEST(more_attacks_than_the_table_holds_do_no_harm)
{
    world.policy.k = ADTLS_TOPDOMAINS_K_MAX;
    world.policy.attack_rate = 10;
    world.policy.half_life_ms = 100;
    world.policy.hold_ms = 60000;
    static char names[64][32];
    struct traffic floods[64];
    for (unsigned wave = 0; wave < 10; wave++) {
        for (unsigned i = 0; i < 64; i++) {
            snprintf(names[i], sizeof names[i], "z%u.w%u.test.", i, wave);
            floods[i] = (struct traffic){names[i], .failed = 200};
        }
        play_all(1000, floods, 64);
    }
    assert_int_equal(world.began, ADTLS_TOPDOMAINS_WATCHED_MAX);
    play_all(62000, NULL, 0);
    assert_int_equal(world.ended, ADTLS_TOPDOMAINS_WATCHED_MAX);
    assert_null(heaviest());
}

#define IN_NEW_WORLD(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_NEW_WORLD(a_flood_is_throttled_within_a_second_and_freed_after_the_hold),
        IN_NEW_WORLD(a_top_zone_needs_both_the_rate_and_the_share),
        IN_NEW_WORLD(a_rate_that_hovers_at_the_threshold_is_one_attack),
        IN_NEW_WORLD(our_own_refusals_do_not_keep_a_recovered_zone_throttled),
        IN_NEW_WORLD(a_zone_with_many_negative_answers_is_freed_after_an_outage),
        IN_NEW_WORLD(a_large_flood_does_not_hide_a_small_one),
        IN_NEW_WORLD(the_root_and_tlds_are_reported_but_never_throttled),
        IN_NEW_WORLD(an_exemption_ends_a_running_attack),
        IN_NEW_WORLD(an_order_exempts_all_below_a_zone_until_it_is_lifted),
        IN_NEW_WORLD(an_order_throttles_a_quiet_zone_though_the_configuration_exempts_it),
        IN_NEW_WORLD(report_takes_no_measure_and_off_forgets),
        IN_NEW_WORLD(an_nsec_zone_is_throttled_only_while_its_proofs_do_not_help),
        IN_NEW_WORLD(without_validation_an_nsec_zone_is_throttled_at_once),
        IN_NEW_WORLD(selective_validates_the_k_heaviest_signed_zones),
        IN_NEW_WORLD(a_sudden_flood_is_validated_before_the_next_meeting),
        IN_NEW_WORLD(more_attacks_than_the_table_holds_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
