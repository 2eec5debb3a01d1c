#include "topdomains_support.h"

#include "topdomains/budget.h"

#include <pthread.h>

#define START_MS 1000000
#define SECONDS 20

static struct adtls_budget_claim heaviest(bool asked_before)
{
    return (struct adtls_budget_claim){.asked_before = asked_before};
}

/* Lookups arrive at 2,000 a second, and the clock moves in a worker's steps. */
static unsigned queries_sent(unsigned per_second, bool asked_before, unsigned queries_per_lookup)
{
    struct adtls_budget budget = {0};
    unsigned sent = 0;
    for (uint64_t now = START_MS; now < START_MS + SECONDS * 1000; now += 50) {
        for (int lookup = 0; lookup < 100; lookup++) {
            enum adtls_grant grant =
                adtls_budget_take(&budget, per_second, heaviest(asked_before), now);
            if (grant == ADTLS_GRANT_NONE)
                continue;
            for (unsigned further = 1; further < queries_per_lookup; further++)
                adtls_budget_charge(&budget, per_second, grant, heaviest(false), now);
            sent += queries_per_lookup;
        }
    }
    return sent;
}

TEST(new_names_get_four_fifths_and_repeated_ones_all)
{
    assert_in_range(queries_sent(100, false, 1), 80 * SECONDS, 80 * SECONDS + 8);
    assert_in_range(queries_sent(100, true, 1), 100 * SECONDS, 100 * SECONDS + 10);
}

TEST(further_queries_of_a_lookup_are_paid_for)
{
    assert_in_range(queries_sent(100, true, 5), 100 * SECONDS, 100 * SECONDS + 20);
}

TEST(the_smallest_budget_still_lets_lookups_through)
{
    assert_in_range(queries_sent(1, true, 1), SECONDS, SECONDS + 1);
}

TEST(a_repeated_name_passes_when_the_flood_has_spent_the_rest)
{
    struct adtls_budget budget = {0};
    while (adtls_budget_take(&budget, 100, heaviest(false), START_MS) != ADTLS_GRANT_NONE)
        continue;
    assert_int_equal(adtls_budget_take(&budget, 100, heaviest(true), START_MS),
                     ADTLS_GRANT_RESERVE);
}

static struct adtls_budget contested;
static _Atomic unsigned granted;

static void *compete(void *unused)
{
    for (int i = 0; i < 200000; i++)
        granted +=
            adtls_budget_take(&contested, 1000000, heaviest(true), START_MS) != ADTLS_GRANT_NONE;
    return unused;
}

TEST(threads_together_get_one_budget)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, compete, NULL), 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    /* A tenth of a second, at prices of 2 and 5 microseconds. */
    assert_int_equal(granted, 50000 + 20000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_names_get_four_fifths_and_repeated_ones_all),
        cmocka_unit_test(further_queries_of_a_lookup_are_paid_for),
        cmocka_unit_test(the_smallest_budget_still_lets_lookups_through),
        cmocka_unit_test(a_repeated_name_passes_when_the_flood_has_spent_the_rest),
        cmocka_unit_test(threads_together_get_one_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
