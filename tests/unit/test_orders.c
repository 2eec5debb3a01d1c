/* The operator's lists of netblocks, and the pace of a drain. */
#include "unit.h"

#include "operator/orders.h"

#include <stdlib.h>
#include <string.h>

#define NOW_NS (1000 * ADTLS_SECOND)
#define STEP_NS (50 * ADTLS_MILLISECOND)

static struct adtls_orders orders;
static struct adtls_error error;

static int set_up(void **state)
{
    (void)state;
    memset(&orders, 0, sizeof orders);
    return 0;
}

static bool is_blocked(const char *address)
{
    struct adtls_netblock netblock;
    assert_true(adtls_netblock_parse(address, &netblock));
    return adtls_netblocks_find(&orders.blocked, &netblock.first) != NULL;
}

/* From so few that many lie within one another. */
static struct adtls_netblock random_netblock(void)
{
    char text[64];
    unsigned one = random_below(4), two = random_below(256);
    if (random_below(2))
        snprintf(text, sizeof text, "10.%u.%u.0/%u", one, two, 14 + (unsigned)random_below(19));
    else
        snprintf(text, sizeof text, "2001:%x:%x::/%u", one, two, 30 + (unsigned)random_below(99));
    struct adtls_netblock netblock;
    assert_true(adtls_netblock_parse(text, &netblock));
    return netblock;
}

TEST(a_search_finds_the_widest_netblock_as_a_plain_scan_does)
{
    struct adtls_netblocks *list = &orders.blocked;
    size_t found = 0;
    for (int round = 0; round < 4000; round++) {
        struct adtls_netblock netblock = random_netblock();
        if (random_below(100) >= list->count) {
            assert_true(adtls_netblocks_add(list, &netblock, 0));
        } else {
            netblock = list->entries[random_below(list->count)].netblock;
            assert_true(adtls_netblocks_remove(list, &netblock));
            assert_false(adtls_netblocks_remove(list, &netblock));
        }
        struct adtls_address address = random_netblock().first;
        const struct adtls_listed_netblock *widest = NULL;
        for (size_t i = 0; i < list->count; i++)
            if (adtls_netblock_contains(&list->entries[i].netblock, &address) &&
                (!widest || list->entries[i].netblock.bits < widest->netblock.bits))
                widest = &list->entries[i];
        assert_ptr_equal(adtls_netblocks_find(list, &address), widest);
        found += widest != NULL;
    }
    assert_in_range(found, 400, 3600);
}

TEST(all_of_one_family_leaves_the_other_alone)
{
    assert_true(adtls_order_block(&orders, "::/0", NOW_NS, &error));
    assert_true(is_blocked("2001:db8::1") && is_blocked("::1") && !is_blocked("192.0.2.1"));
    assert_true(adtls_order_unblock(&orders, "::/0", NOW_NS, &error));
    assert_true(adtls_order_block(&orders, "0.0.0.0/0", NOW_NS, &error));
    assert_true(is_blocked("192.0.2.1") && is_blocked("::ffff:192.0.2.1") && !is_blocked("::1"));
}

static void expect_end(const char *what, const char *whom)
{
    assert_string_equal(what, "block");
    assert_string_equal(whom, "10.0.0.0/8");
}

TEST(a_narrow_block_outlasts_the_wide_one_around_it)
{
    assert_true(adtls_order_block(&orders, "10.0.0.0/8", NOW_NS, &error));
    assert_true(adtls_order_block(&orders, "10.1.0.0/16", NOW_NS, &error));
    assert_true(adtls_order_block(&orders, "10.9.9.9/8 60", NOW_NS, &error));
    adtls_orders_expire(&orders, NOW_NS + 60 * ADTLS_SECOND - 1, expect_end);
    assert_true(is_blocked("10.2.0.1"));
    adtls_orders_expire(&orders, NOW_NS + 60 * ADTLS_SECOND, expect_end);
    assert_true(is_blocked("10.1.0.1") && !is_blocked("10.2.0.1"));
}

TEST(a_repeated_drain_can_only_end_sooner)
{
    static const char *const repeats[] = {"60", "", "600"};
    for (size_t i = 0; i < ADTLS_LENGTH(repeats); i++) {
        assert_true(adtls_order_drain(&orders, repeats[i], NOW_NS + i * ADTLS_SECOND, &error));
        assert_int_equal(orders.drain.ends_ns, NOW_NS + 60 * ADTLS_SECOND);
    }
    assert_true(adtls_order_drain(&orders, "5", NOW_NS, &error));
    assert_int_equal(orders.drain.ends_ns, NOW_NS + 5 * ADTLS_SECOND);
}

TEST(idle_clients_go_before_the_deadline_and_not_all_at_once)
{
    for (int round = 0; round < 200; round++) {
        uint64_t seconds = 1 + random_below(120), now_ns = NOW_NS;
        struct adtls_drain drain = {NOW_NS, NOW_NS + seconds * ADTLS_SECOND};
        size_t all = 1 + random_below(1000000), left = all;
        for (; left > 0; now_ns += STEP_NS) {
            size_t quota = adtls_drain_quota(&drain, left, STEP_NS, now_ns);
            assert_in_range(quota, 1, 51 + 2 * all / (seconds * ADTLS_SECOND / STEP_NS));
            left -= quota < left ? quota : left;
        }
        assert_true(now_ns <= drain.ends_ns);
    }
}

#define FRESH(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(a_search_finds_the_widest_netblock_as_a_plain_scan_does),
        FRESH(all_of_one_family_leaves_the_other_alone),
        FRESH(a_narrow_block_outlasts_the_wide_one_around_it),
        FRESH(a_repeated_drain_can_only_end_sooner),
        FRESH(idle_clients_go_before_the_deadline_and_not_all_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
