/* Timing on a machine where all work costs the same, except during one slow spell. */
#include "unit.h"

#include <openssl/evp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "tls/costs.h"

static struct machine {
    uint64_t readings, cpu_ns;
    uint64_t slow_from, slow_until; /* in readings */
} machine;

/* Takes the place of the C library's, whose parameter names are reserved. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (clock != CLOCK_THREAD_CPUTIME_ID)
        return (int)syscall(SYS_clock_gettime, clock, now);
    bool slow = machine.readings >= machine.slow_from && machine.readings < machine.slow_until;
    machine.readings++;
    machine.cpu_ns += (slow ? 4 : 1) * ADTLS_MILLISECOND;
    *now = (struct timespec){(time_t)(machine.cpu_ns / ADTLS_SECOND),
                             (long)(machine.cpu_ns % ADTLS_SECOND)};
    return 0;
}

static void slow_down_half(uint64_t readings, uint64_t from)
{
    machine = (struct machine){.slow_from = from, .slow_until = from + readings / 2};
}

TEST(a_slow_spell_changes_no_suites_cost)
{
    machine = (struct machine){0};
    struct adtls_suite_costs calm = adtls_measure_suites();
    uint64_t readings = machine.readings;
    assert_true(readings > 0 && calm.ns[ADTLS_CHACHA20] > 0);
    for (uint64_t from = 0; from < readings; from++) {
        slow_down_half(readings, from);
        struct adtls_suite_costs disturbed = adtls_measure_suites();
        assert_memory_equal(&disturbed, &calm, sizeof calm);
    }
}

TEST(a_slow_spell_makes_neither_of_two_like_keys_cheaper)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    machine = (struct machine){0};
    assert_false(adtls_signs_cheaper(key, key));
    uint64_t readings = machine.readings;
    assert_true(readings > 0);
    for (uint64_t from = 0; from < readings; from++) {
        slow_down_half(readings, from);
        assert_false(adtls_signs_cheaper(key, key));
    }
    EVP_PKEY_free(key);
}

TEST(a_key_that_cannot_sign_is_the_dearer_one)
{
    EVP_PKEY *signs = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    EVP_PKEY *cannot = EVP_PKEY_Q_keygen(NULL, NULL, "X25519");
    machine = (struct machine){0};
    assert_true(adtls_signs_cheaper(signs, cannot));
    assert_false(adtls_signs_cheaper(cannot, signs));
    EVP_PKEY_free(signs);
    EVP_PKEY_free(cannot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_spell_changes_no_suites_cost),
        cmocka_unit_test(a_slow_spell_makes_neither_of_two_like_keys_cheaper),
        cmocka_unit_test(a_key_that_cannot_sign_is_the_dearer_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
