/* The scheduler under known loads, on the simulator's clock and costs. */
#include "unit.h"

#include "simulator/simulator.h"

#define RSA_4096 (5 * MS)
#define MANY "10.0.0.0/8"
#define ONE "198.18.0.1"
/* By then the scheduler has learnt what a handshake costs. */
#define WARM (2 * SECONDS)

static const struct population established = {MANY, KEEPS_ASKING, .connections = 200,
                                              .interval_ns = 100 * MS};
static const struct population ordinary = {MANY, ASKS_ONCE, .rate = 30, .start_ns = 2 * WARM};
static const struct population idle = {"10.0.0.0/16", STAYS_IDLE, .connections = 100};
static const char *const networks[] = {ONE, "198.18.0.0/24", "198.18.0.0/20", "2001:db8::/56",
                                       "2001:db8::/48"};

static struct scenario scenario_with(size_t slots, uint64_t handshake_ns, struct population first,
                                     struct population second, struct population third)
{
    return (struct scenario){.length_ns = 10 * SECONDS,
                             .slots = slots,
                             .handshake_ns = handshake_ns,
                             .populations = {first, second, third}};
}

#define assert_all_answered(outcome)                                                               \
    assert_true((outcome).asked > 0 && (outcome).answered == (outcome).asked)

TEST(below_capacity_even_one_large_source_is_never_refused)
{
    struct population large = {ONE, ASKS_ONCE, .rate = 150};
    struct scenario scenario = scenario_with(1000, RSA_4096, large, established, idle);
    scenario.populations[0].start_ns = 2 * WARM;
    struct result result = simulate(&scenario, &ours);
    assert_all_answered(result.of[0]);
    assert_all_answered(result.of[1]);
    assert_true(result.of[0].median_ns < 50 * MS && result.of[2].kept == 100);
}

TEST(in_a_minute_of_surge_the_served_wait_briefly_and_the_rest_hear_early)
{
    struct population surge = {MANY, ASKS_ONCE, .rate = 900, .start_ns = WARM};
    struct scenario scenario =
        scenario_with(1000, RSA_4096, surge, established, (struct population){0});
    scenario.length_ns = WARM + 60 * SECONDS;
    struct result result = simulate(&scenario, &ours);
    assert_true(result.of[0].answered > 60 * 180 && result.of[0].median_ns < 20 * MS);
    assert_true(result.of[0].slowest_refusal_ns < 1600 * MS);
    assert_int_equal(result.of[0].refused, result.of[0].asked - result.of[0].answered);
    assert_int_equal(result.closed[ADTLS_REFUSED_OVERLOAD], result.of[0].refused);
    assert_all_answered(result.of[1]);
    assert_true(result.of[1].p99_ns < 2 * RSA_4096);
}

TEST(a_short_burst_is_served_whole_and_as_quickly_as_on_stock)
{
    const char *const sources[] = {MANY, "10.0.0.0/16", "198.18.0.0/24", ONE};
    for (size_t i = 0; i < ADTLS_LENGTH(sources); i++) {
        struct population burst = {sources[i], ASKS_ONCE, .rate = 400, .start_ns = 3500 * MS,
                                   .stop_ns = 4300 * MS};
        struct scenario scenario = scenario_with(1000, RSA_4096, burst, established, idle);
        struct result result = simulate(&scenario, &ours);
        assert_all_answered(result.of[0]);
        assert_true(result.of[0].p99_ns < simulate(&scenario, &stock).of[0].p99_ns * 13 / 10);
    }
}

TEST(newcomers_do_not_wait_behind_what_a_surge_has_left)
{
    struct population surge = {MANY, ASKS_ONCE, .rate = 1800, .start_ns = WARM,
                               .stop_ns = 5 * SECONDS};
    struct population after = {MANY, ASKS_ONCE, .rate = 30, .start_ns = surge.stop_ns,
                               .stop_ns = surge.stop_ns + SECONDS};
    struct scenario scenario = scenario_with(1000, RSA_4096, surge, after, established);
    struct outcome outcome = simulate(&scenario, &ours).of[1];
    assert_all_answered(outcome);
    assert_true(outcome.median_ns < 20 * MS);
}

TEST(one_heavy_network_costs_nobody_else_a_handshake)
{
    for (size_t i = 0; i < ADTLS_LENGTH(networks); i++) {
        struct population heavy = {networks[i], ASKS_ONCE, .rate = 1800, .start_ns = WARM};
        struct scenario scenario = scenario_with(1000, RSA_4096, heavy, ordinary, established);
        struct result result = simulate(&scenario, &ours);
        assert_all_answered(result.of[1]);
        assert_true(result.of[1].p99_ns < 100 * MS && result.of[0].answered > 1200);
    }
}

TEST(an_exempt_netblock_goes_first_and_a_refused_one_last)
{
    struct population crowd = {MANY, ASKS_ONCE, .rate = 900};
    struct population exempt = {ONE, ASKS_ONCE, .rate = 100, .standing = ADTLS_EXEMPT};
    struct population refused = {"192.0.2.1",
                                 ASKS_ONCE,
                                 .rate = 20,
                                 .start_ns = WARM,
                                 .stop_ns = 8 * SECONDS,
                                 .standing = ADTLS_UNWELCOME};
    struct scenario scenario = scenario_with(1000, RSA_4096, crowd, exempt, refused);
    struct result result = simulate(&scenario, &ours);
    assert_all_answered(result.of[1]);
    assert_true(result.of[0].refused > 0 && result.of[2].answered == 0);
    scenario.populations[0].rate = 20;
    assert_all_answered(simulate(&scenario, &ours).of[2]);
}

TEST(resumption_goes_first_and_a_false_ticket_buys_nothing)
{
    struct population crowd = {MANY, ASKS_ONCE, .rate = 600};
    struct population good = {MANY, ASKS_ONCE, .rate = 100, .start_ns = WARM,
                              .ticket = GOOD_TICKET};
    struct population forged = {MANY, ASKS_ONCE, .rate = 600, .ticket = FALSE_TICKET};
    struct scenario scenario = scenario_with(1000, RSA_4096, crowd, good, forged);
    struct result result = simulate(&scenario, &ours);
    assert_all_answered(result.of[1]);
    assert_int_equal(result.of[1].resumed, result.of[1].asked);
    assert_true(result.false_tickets > result.of[2].asked / 2);
    assert_true(result.of[2].answered < result.of[0].answered * 12 / 10);
}

TEST(the_heaviest_holder_gives_way_however_busy_it_looks)
{
    const enum behaviour behaviours[] = {STAYS_IDLE, KEEPS_ASKING, ASKS_IN_VAIN};
    for (size_t i = 0; i < ADTLS_LENGTH(networks) * ADTLS_LENGTH(behaviours); i++) {
        struct population hoarder = {networks[i % ADTLS_LENGTH(networks)],
                                     behaviours[i / ADTLS_LENGTH(networks)], .connections = 400,
                                     .start_ns = SECONDS, .interval_ns = 100 * MS};
        struct scenario scenario = scenario_with(250, 0, hoarder, ordinary, idle);
        struct result result = simulate(&scenario, &ours);
        assert_all_answered(result.of[1]);
        assert_true(result.of[1].median_ns < 5 * MS && result.of[2].kept == 100);

        /* Also for those who come after it, whom stock would not keep. */
        scenario.populations[2].start_ns = 3 * SECONDS;
        assert_int_equal(simulate(&scenario, &ours).of[2].kept, 100);
    }
}

TEST(in_an_upstream_outage_newcomers_with_cached_names_fare_as_on_stock)
{
    const size_t sizes[] = {10, 50, 250};
    for (size_t i = 0; i < ADTLS_LENGTH(sizes) * 2; i++) {
        size_t slots = sizes[i / 2];
        struct population unlucky = {MANY, ASKS_IN_VAIN, .rate = (double)(slots * (1 + i % 2))};
        struct population lucky = {MANY, ASKS_ONCE, .rate = (double)slots / 2, .start_ns = WARM};
        struct scenario scenario = scenario_with(slots, 0, unlucky, lucky, (struct population){0});
        struct outcome outcome = simulate(&scenario, &ours).of[1];
        assert_all_answered(outcome);
        assert_true(outcome.median_ns < simulate(&scenario, &stock).of[1].median_ns + 10 * MS);
    }
}

TEST(handshakes_that_are_never_finished_keep_nobody_out_and_are_bounded)
{
    struct population stalled = {"198.18.0.0/16", NEVER_FINISHES, .rate = 60};
    struct population few = {MANY, STAYS_IDLE, .connections = 5};
    struct scenario scenario = scenario_with(10, 0, stalled, ordinary, few);
    assert_all_answered(simulate(&scenario, &ours).of[1]);
    scenario.populations[0] = (struct population){"198.18.0.0/20", NEVER_FINISHES, .rate = 5000};
    struct result result = simulate(&scenario, &ours);
    assert_all_answered(result.of[1]);
    assert_true(result.of[2].kept == 5 && result.most_pending <= 4096);
    assert_int_equal(result.most_handshakes, ADTLS_MOST_HANDSHAKES);
}

TEST(a_network_that_fills_the_waiting_room_is_the_one_to_leave_it)
{
    struct population silent = {"198.18.0.0/20", SENDS_NOTHING, .rate = 8000};
    struct scenario scenario = scenario_with(10, 0, silent, ordinary, (struct population){0});
    scenario.waiting_room = 128;
    scenario.round_trip_ns = 150 * MS;
    scenario.populations[1].rate = 10;
    struct result result = simulate(&scenario, &ours);
    assert_all_answered(result.of[1]);
    assert_true(result.of[1].p99_ns < 200 * MS && result.most_pending == 128);
}

TEST(handshakes_by_satellite_do_not_keep_ending_each_other)
{
    const char *const sources[] = {MANY, "198.18.0.0/24"};
    for (size_t i = 0; i < ADTLS_LENGTH(sources); i++) {
        struct population far = {sources[i], ASKS_ONCE, .rate = 300};
        struct scenario scenario =
            scenario_with(1000, 0, far, (struct population){0}, (struct population){0});
        scenario.waiting_room = 128;
        scenario.round_trip_ns = 650 * MS;
        struct result result = simulate(&scenario, &ours);
        /* Half of the room, once in each round trip, is about 100 a second. */
        assert_true(result.of[0].answered > 700);
    }
}

TEST(light_sources_are_served_first_and_heavy_ones_get_the_rest)
{
    for (size_t i = 0; i < ADTLS_LENGTH(networks); i++) {
        struct population heavy = {networks[i], KEEPS_ASKING, .connections = 200,
                                   .start_ns = SECONDS, .answer_ns = MS / 10};
        struct scenario scenario = scenario_with(1000, 0, heavy, ordinary, established);
        struct result result = simulate(&scenario, &ours);
        assert_all_answered(result.of[0]);
        assert_all_answered(result.of[1]);
        assert_all_answered(result.of[2]);
        assert_true(result.of[1].median_ns < 5 * MS && result.of[2].median_ns < 2 * MS);
        assert_true(result.of[2].p99_ns < 50 * MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(below_capacity_even_one_large_source_is_never_refused),
        cmocka_unit_test(in_a_minute_of_surge_the_served_wait_briefly_and_the_rest_hear_early),
        cmocka_unit_test(a_short_burst_is_served_whole_and_as_quickly_as_on_stock),
        cmocka_unit_test(newcomers_do_not_wait_behind_what_a_surge_has_left),
        cmocka_unit_test(one_heavy_network_costs_nobody_else_a_handshake),
        cmocka_unit_test(an_exempt_netblock_goes_first_and_a_refused_one_last),
        cmocka_unit_test(resumption_goes_first_and_a_false_ticket_buys_nothing),
        cmocka_unit_test(the_heaviest_holder_gives_way_however_busy_it_looks),
        cmocka_unit_test(in_an_upstream_outage_newcomers_with_cached_names_fare_as_on_stock),
        cmocka_unit_test(handshakes_that_are_never_finished_keep_nobody_out_and_are_bounded),
        cmocka_unit_test(a_network_that_fills_the_waiting_room_is_the_one_to_leave_it),
        cmocka_unit_test(handshakes_by_satellite_do_not_keep_ending_each_other),
        cmocka_unit_test(light_sources_are_served_first_and_heavy_ones_get_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
