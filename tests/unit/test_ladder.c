#include "unit.h"

#include <stdlib.h>

#include "base/clock.h"
#include "include/monitor.h"
#include "monitor/ladder.h"
#include "monitor/window.h"

#define STEP ADTLS_SAMPLE_INTERVAL_NS

extern const struct adtls_monitor adtls_monitor;

static const struct adtls_settings defaults = {
    .window_ns = 2 * ADTLS_SECOND,
    .hold_ns = 5 * ADTLS_SECOND,
    .balanced_at = 0.7,
    .fast_at = 0.9,
    .strong_below = 0.5,
    .balanced_below = 0.7,
};

TEST(follows_the_papers_table)
{
    static const double loads[] = {0.49, 0.5, 0.69, 0.7, 0.89, 0.9};
    static const enum adtls_level next[ADTLS_LEVELS][6] = {
        {ADTLS_STRONG, ADTLS_STRONG, ADTLS_STRONG, ADTLS_BALANCED, ADTLS_BALANCED, ADTLS_FAST},
        {ADTLS_STRONG, ADTLS_BALANCED, ADTLS_BALANCED, ADTLS_BALANCED, ADTLS_BALANCED, ADTLS_FAST},
        {ADTLS_STRONG, ADTLS_BALANCED, ADTLS_BALANCED, ADTLS_FAST, ADTLS_FAST, ADTLS_FAST},
    };
    for (enum adtls_level from = 0; from < ADTLS_LEVELS; from++) {
        for (size_t i = 0; i < 6; i++) {
            struct adtls_ladder ladder = {from, 0};
            assert_int_equal(adtls_ladder_step(&ladder, &defaults, loads[i], 60 * ADTLS_SECOND),
                             next[from][i]);
        }
    }
}

TEST(holds_a_level_before_stepping_up_but_not_down)
{
    struct adtls_ladder ladder = {0};
    assert_int_equal(adtls_ladder_step(&ladder, &defaults, 0.8, 1), ADTLS_BALANCED);
    assert_int_equal(adtls_ladder_step(&ladder, &defaults, 1, 2), ADTLS_FAST);
    assert_int_equal(adtls_ladder_step(&ladder, &defaults, 0, defaults.hold_ns + 1), ADTLS_FAST);
    assert_int_equal(adtls_ladder_step(&ladder, &defaults, 0, defaults.hold_ns + 2), ADTLS_STRONG);
}

TEST(the_window_weighs_samples_by_their_time)
{
    static struct adtls_window window;
    for (size_t i = 0; i < 3 * ADTLS_WINDOW_SAMPLES; i++)
        adtls_window_add(&window, STEP, 0.2);
    adtls_window_add(&window, ADTLS_SECOND, 1);
    assert_float_equal(adtls_window_average(&window, ADTLS_SECOND / 2), 1, 1e-6);
    assert_float_equal(adtls_window_average(&window, 2 * ADTLS_SECOND), 0.6, 1e-6);
    assert_float_equal(adtls_window_average(&window, 60 * ADTLS_SECOND), 12.8 / 60, 1e-6);
}

/* The whole monitor on a fake clock, with two workers whose lag is the load that a test wants. */
static struct {
    struct adtls_shared shared;
    void *monitor;
    uint64_t now_ns;
    struct adtls_reading reading;
} world;

static int begin(void **state)
{
    (void)state;
    memset(&world, 0, sizeof world);
    world.shared.magic = ADTLS_SHARED_MAGIC;
    world.shared.version = ADTLS_SHARED_VERSION;
    world.shared.size = sizeof world.shared;
    world.shared.workers_seen = 2;
    for (size_t i = 0; i < 2; i++) {
        world.shared.workers[i].run = 1;
        world.shared.workers[i].cpu_clock = CLOCK_THREAD_CPUTIME_ID;
    }
    adtls_section_write(world.shared.settings, &defaults, sizeof defaults);
    world.now_ns = 1000 * ADTLS_SECOND;
    world.monitor = adtls_monitor.start(&world.shared);
    return !world.monitor;
}

static int end(void **state)
{
    (void)state;
    adtls_monitor.stop(world.monitor);
    return 0;
}

static enum adtls_level sample(void)
{
    adtls_monitor.sample(world.monitor, &world.shared, world.now_ns);
    assert_true(adtls_section_read(world.shared.reading, &world.reading, sizeof world.reading));
    assert_int_equal(world.reading.heartbeat_ns, world.now_ns);
    return world.reading.level;
}

static enum adtls_level run_at(double load, unsigned tenths)
{
    for (unsigned i = 0; i < tenths; i++) {
        world.now_ns += STEP;
        world.shared.workers[0].tick_due_ns = world.shared.workers[1].tick_due_ns = world.now_ns;
        world.shared.workers[1].lag_ns += (uint64_t)(load * STEP);
        sample();
    }
    return world.reading.level;
}

TEST(steps_down_within_3_s_and_back_within_12)
{
    assert_int_equal(run_at(0, 50), ADTLS_STRONG);
    assert_int_equal(run_at(1, 25), ADTLS_FAST);
    assert_true(world.reading.worker_load[0] < 0.1 && world.reading.worker_load[1] > 0.99);
    assert_int_equal(run_at(0, 70), ADTLS_STRONG);
}

TEST(does_not_flap_at_a_threshold)
{
    static const double thresholds[] = {0.5, 0.7, 0.9};
    for (size_t t = 0; t < 3; t++) {
        unsigned changes = 0;
        for (enum adtls_level level = run_at(0, 200), i = 0; i < 3000; i++) {
            enum adtls_level now =
                run_at(thresholds[t] + (double)random_below(200) / 1000 - 0.1, 1);
            changes += now != level;
            level = now;
        }
        assert_int_equal(changes, t);
    }
}

TEST(a_stuck_worker_is_saturated)
{
    run_at(0, 10);
    for (int i = 0; i < 25; i++) {
        world.shared.workers[0].tick_due_ns = world.now_ns += STEP;
        sample();
    }
    assert_int_equal(world.reading.level, ADTLS_FAST);
}

TEST(a_reload_leaves_the_level_alone)
{
    run_at(1, 100);
    world.shared.workers[0].run = world.shared.workers[1].run = 0;
    assert_int_equal(run_at(0, 100), ADTLS_FAST);
    world.shared.workers[0].run = world.shared.workers[1].run = 2;
    assert_int_equal(run_at(1, 1), ADTLS_FAST);
}

TEST(throughput_is_measured_against_capacity)
{
    struct adtls_settings settings = defaults;
    settings.signal = ADTLS_SIGNAL_THROUGHPUT;
    settings.capacity = 1000;
    adtls_section_write(world.shared.settings, &settings, sizeof settings);
    for (int i = 0; i < 40; i++) {
        world.shared.workers[0].counters[ADTLS_COUNT_QUERIES] += 50;
        world.shared.workers[1].counters[ADTLS_COUNT_QUERIES] += 30;
        run_at(1, 1);
    }
    assert_float_equal(world.reading.load, 0.8, 1e-6);
    assert_int_equal(world.reading.level, ADTLS_BALANCED);
}

TEST(refuses_memory_of_another_version)
{
    world.shared.version++;
    assert_null(adtls_monitor.start(&world.shared));
}

TEST(a_section_in_mid_write_is_not_read)
{
    struct adtls_settings settings;
    world.shared.settings[0]++;
    assert_false(adtls_section_read(world.shared.settings, &settings, sizeof settings));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_papers_table),
        cmocka_unit_test(holds_a_level_before_stepping_up_but_not_down),
        cmocka_unit_test(the_window_weighs_samples_by_their_time),
        cmocka_unit_test_setup_teardown(steps_down_within_3_s_and_back_within_12, begin, end),
        cmocka_unit_test_setup_teardown(does_not_flap_at_a_threshold, begin, end),
        cmocka_unit_test_setup_teardown(a_stuck_worker_is_saturated, begin, end),
        cmocka_unit_test_setup_teardown(a_reload_leaves_the_level_alone, begin, end),
        cmocka_unit_test_setup_teardown(throughput_is_measured_against_capacity, begin, end),
        cmocka_unit_test_setup_teardown(refuses_memory_of_another_version, begin, end),
        cmocka_unit_test_setup_teardown(a_section_in_mid_write_is_not_read, begin, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
