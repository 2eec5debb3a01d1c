#include "unit.h"

#include <math.h>

#include "base/clock.h"
#include "level/governor.h"

static struct adtls_options *options;
static struct adtls_governor governor;
static uint64_t now_ns;

static int begin(void **state)
{
    (void)state;
    governor = (struct adtls_governor){0};
    now_ns = 100 * ADTLS_SECOND;
    adtls_governor_expect_monitor(&governor, now_ns);
    return !(options = adtls_options_create());
}

static int end(void **state)
{
    (void)state;
    adtls_options_release(options);
    return 0;
}

static void set(const char *name, const char *value)
{
    struct adtls_error error;
    assert_true(adtls_options_set(options, name, &value, "test.conf", 1, &error));
}

static void hear(uint64_t level, double load)
{
    struct adtls_reading reading = {.heartbeat_ns = ++now_ns, .level = level, .load = load};
    adtls_governor_hear(&governor, &reading, now_ns);
}

static void command(const char *arguments)
{
    struct adtls_error error;
    assert_true(adtls_override_parse(arguments, now_ns, &governor.override, &error));
}

#define expect_after(seconds, wanted_level, wanted_cause)                                          \
    do {                                                                                           \
        now_ns += adtls_nanoseconds(seconds);                                                      \
        adtls_governor_decide(&governor, options, now_ns, 0);                                      \
        assert_int_equal(governor.in_force.level, wanted_level);                                   \
        assert_int_equal(governor.in_force.cause, wanted_cause);                                   \
    } while (0)

TEST(an_override_outranks_a_pin_and_a_pin_the_monitor)
{
    hear(ADTLS_FAST, 1);
    expect_after(0, ADTLS_FAST, ADTLS_BY_MONITOR);
    set("adtls-level", "balanced");
    expect_after(0, ADTLS_BALANCED, ADTLS_BY_PIN);
    command("strong 10");
    expect_after(9.9, ADTLS_STRONG, ADTLS_BY_OVERRIDE);
    expect_after(0.1, ADTLS_BALANCED, ADTLS_BY_PIN);
    assert_int_equal(governor.changes, 4);
}

TEST(the_floor_bounds_them_all)
{
    set("adtls-floor", "balanced");
    hear(ADTLS_FAST, 1);
    expect_after(0, ADTLS_BALANCED, ADTLS_BY_MONITOR);
    command("fast");
    expect_after(0, ADTLS_BALANCED, ADTLS_BY_OVERRIDE);
}

TEST(a_stale_monitor_falls_back_until_it_beats_again)
{
    hear(ADTLS_FAST, 1);
    expect_after(2, ADTLS_FAST, ADTLS_BY_MONITOR);
    expect_after(0.1, ADTLS_STRONG, ADTLS_BY_FALLBACK);
    hear(ADTLS_BALANCED, 0.8);
    expect_after(0, ADTLS_BALANCED, ADTLS_BY_MONITOR);
}

TEST(nonsense_is_no_heartbeat)
{
    expect_after(1.5, ADTLS_STRONG, ADTLS_BY_MONITOR);
    hear(3, 0.5);
    hear(ADTLS_FAST, NAN);
    hear(ADTLS_FAST, -1);
    adtls_governor_hear(&governor, &(struct adtls_reading){.heartbeat_ns = UINT64_MAX}, now_ns);
    expect_after(1, ADTLS_STRONG, ADTLS_BY_FALLBACK);
}

static struct adtls_address address(const char *text)
{
    struct adtls_netblock netblock;
    assert_true(adtls_netblock_parse(text, &netblock));
    return netblock.first;
}

TEST(a_netblock_holds_exactly_the_addresses_that_share_its_prefix)
{
    for (int round = 0; round < 20000; round++) {
        uint32_t base = (uint32_t)random_below(UINT64_C(1) << 32);
        unsigned bits = (unsigned)random_below(33), flipped = (unsigned)random_below(32);
        uint32_t other = base ^ UINT32_C(1) << (31 - flipped);
        char block[32], client[32];
        snprintf(block, sizeof block, "%u.%u.%u.%u/%u", base >> 24, base >> 16 & 255,
                 base >> 8 & 255, base & 255, bits);
        snprintf(client, sizeof client, "::ffff:%x:%x", other >> 16, other & 0xffff);
        struct adtls_netblock netblock;
        struct adtls_address mapped = address(client);
        assert_true(adtls_netblock_parse(block, &netblock));
        assert_int_equal(adtls_netblock_contains(&netblock, &mapped), flipped >= bits);
    }
}

TEST(a_server_name_matches_whole_labels_only)
{
    static const struct {
        const char *rule, *name;
        size_t size;
        bool matches;
    } cases[] = {
        {"a.example", "A.Example.", 10, true},
        {"a.example", "ba.example", 10, false},
        {"a.example", "a.example\0x", 11, false},
        {"*.example", "a.b.example", 11, true},
        {"*.example", "example", 7, false},
        {"*.example", "anexample", 9, false},
        {"*.example", "", 0, false},
    };
    struct adtls_address client = address("192.0.2.1");
    for (size_t i = 0; i < ADTLS_LENGTH(cases); i++) {
        struct adtls_rule rule;
        struct adtls_error error;
        assert_true(
            adtls_rule_parse((const char *[]){cases[i].rule, "floor", "fast"}, &rule, &error));
        assert_int_equal(
            adtls_rule_matches(&rule, &client, adtls_cursor_over(cases[i].name, cases[i].size)),
            cases[i].matches);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_override_outranks_a_pin_and_a_pin_the_monitor, begin,
                                        end),
        cmocka_unit_test_setup_teardown(the_floor_bounds_them_all, begin, end),
        cmocka_unit_test_setup_teardown(a_stale_monitor_falls_back_until_it_beats_again, begin,
                                        end),
        cmocka_unit_test_setup_teardown(nonsense_is_no_heartbeat, begin, end),
        cmocka_unit_test(a_netblock_holds_exactly_the_addresses_that_share_its_prefix),
        cmocka_unit_test(a_server_name_matches_whole_labels_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
