/* What is kept for adtls_sources and adtls_source, and how it fades. */
#include "unit.h"

#include "operator/incidents.h"
#include "operator/survey.h"

#include <stdlib.h>
#include <string.h>

#define NOW_NS (1000 * ADTLS_TRAFFIC_PERIOD_NS)
#define SALT UINT64_C(0x9e3779b97f4a7c15)

static struct adtls_traffic traffic;
static struct adtls_incidents incidents;
static struct adtls_survey survey;

static int set_up(void **state)
{
    (void)state;
    memset(&traffic, 0, sizeof traffic);
    memset(&incidents, 0, sizeof incidents);
    traffic.salt = SALT;
    return 0;
}

static void spend(const char *address, uint32_t microseconds, uint64_t now_ns)
{
    struct adtls_netblock netblock;
    assert_true(adtls_netblock_parse(address, &netblock));
    adtls_traffic_add(&traffic, adtls_subnet_of(&netblock.first), ADTLS_MICROSECONDS, microseconds,
                      now_ns);
}

static const char *listing(size_t count, uint64_t now_ns)
{
    static char text[4096];
    memset(&survey, 0, sizeof survey);
    survey.salt = SALT;
    survey.capacity = (struct adtls_capacity){1000000, 100, 100};
    adtls_survey_add_traffic(&survey, &traffic, now_ns);
    text[0] = '\0';
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_true(adtls_survey_print(out, &survey, count));
    fclose(out);
    return text;
}

static bool is_blank(const void *bytes, size_t size)
{
    return !*(const char *)bytes && memcmp(bytes, (const char *)bytes + 1, size - 1) == 0;
}

TEST(a_heavy_subnet_is_counted_exactly_among_far_more_than_the_table_holds)
{
    for (unsigned i = 0; i < 100000; i++) {
        char address[64];
        snprintf(address, sizeof address, "%x:%x::1", 0x2000 + (unsigned)random_below(0x1000),
                 (unsigned)random_below(0x10000));
        spend(address, 3, NOW_NS);
        if (i % 100 == 0)
            spend("192.0.2.77", 100, NOW_NS);
    }
    assert_non_null(strstr(listing(1, NOW_NS), "192.0.2.0/24 time=25.0% "));
}

TEST(a_wide_prefix_is_listed_only_if_its_weight_is_spread)
{
    static const char *const spread[] = {"10.0.1.1", "10.0.2.1", "10.0.3.1", "10.0.4.1"};
    for (size_t i = 0; i < ADTLS_LENGTH(spread); i++)
        spend(spread[i], 100, NOW_NS);
    spend("192.0.2.1", 200, NOW_NS);
    assert_non_null(strstr(listing(1, NOW_NS), "10.0.0.0/20 time=66.7% "));
    assert_null(strstr(listing(20, NOW_NS), "/16"));
    spend(spread[0], 300, NOW_NS);
    assert_null(strstr(listing(20, NOW_NS), "/20"));
}

TEST(traffic_leaves_the_list_after_two_periods_and_then_the_memory)
{
    spend("2001:db8:1:2ff::1", 100, NOW_NS);
    uint64_t gone_ns = NOW_NS + 2 * ADTLS_TRAFFIC_PERIOD_NS;
    for (size_t i = 0; i < ADTLS_TRAFFIC_SETS; i++)
        adtls_traffic_wipe_some(&traffic, gone_ns - 1);
    assert_non_null(strstr(listing(1, gone_ns - 1), "2001:db8:1:200::/56 time=100.0% "));
    assert_string_equal(listing(1, gone_ns), "");
    for (size_t i = 0; i < ADTLS_TRAFFIC_SETS; i++)
        adtls_traffic_wipe_some(&traffic, gone_ns);
    assert_true(is_blank(traffic.sets, sizeof traffic.sets));
}

TEST(a_client_has_its_latest_incident_until_that_fades)
{
    uint64_t now_ns = NOW_NS;
    for (int round = 0; round < 1000; round++) {
        uint64_t key = 7 + ADTLS_INCIDENT_SETS * random_below(6);
        enum adtls_reason reason = (enum adtls_reason)random_below(ADTLS_REASONS);
        adtls_incidents_note(&incidents, (struct adtls_incident){key, ++now_ns, reason});
        struct adtls_incident last = adtls_incidents_last(&incidents, key, now_ns);
        assert_true(last.when_ns == now_ns && last.reason == reason);
        assert_false(
            adtls_incidents_last(&incidents, key, now_ns + ADTLS_INCIDENT_LIFETIME_NS + 1).when_ns);
    }
    for (size_t i = 0; i < ADTLS_INCIDENT_SETS; i++)
        adtls_incidents_wipe_some(&incidents, now_ns + ADTLS_INCIDENT_LIFETIME_NS + 1);
    for (size_t way = 0; way < ADTLS_INCIDENT_WAYS; way++)
        assert_int_equal(incidents.sets[7][way].key, 0);
}

#define FRESH(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(a_heavy_subnet_is_counted_exactly_among_far_more_than_the_table_holds),
        FRESH(a_wide_prefix_is_listed_only_if_its_weight_is_spread),
        FRESH(traffic_leaves_the_list_after_two_periods_and_then_the_memory),
        FRESH(a_client_has_its_latest_incident_until_that_fades),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
