#include "topdomains_support.h"

#include "topdomains/known.h"

#include <stdlib.h>

static const uint8_t key[16] = {1};

TEST(case_does_not_change_a_name)
{
    struct adtls_name mixed = name_of("WwW.ExAmPlE.TEST.");
    struct adtls_name zone = name_of("example.test.");
    assert_int_equal(mixed.labels, 3);
    assert_true(adtls_name_is_within(&mixed, &zone));
    assert_int_equal(adtls_name_hash(&mixed, 2, key), adtls_name_hash(&zone, 2, key));
}

TEST(a_name_is_within_a_zone_only_by_whole_labels)
{
    struct adtls_name zone = name_of("example.test.");
    struct adtls_name root = name_of("");
    struct adtls_name lookalike = name_of("a\7example.test.");
    assert_false(adtls_name_is_within(&lookalike, &zone));
    assert_false(adtls_name_is_within(&root, &zone));
    assert_true(adtls_name_is_within(&zone, &zone));
    assert_true(adtls_name_is_within(&zone, &root));
}

TEST(control_bytes_and_quotes_are_escaped)
{
    char text[ADTLS_NAME_TEXT_MAX];
    struct adtls_name name = name_of("a\n\"\\ \033%\377.test.");
    adtls_name_to_text(&name, text);
    assert_string_equal(text, "a\\010\\034\\092\\032\\027\\037\\255.test.");
    name = name_of("");
    adtls_name_to_text(&name, text);
    assert_string_equal(text, ".");
}

TEST(the_longest_name_fits_its_text_and_a_longer_one_is_refused)
{
    uint8_t wire[300];
    memset(wire, 63, sizeof wire);
    wire[192] = 61;
    wire[254] = 0;
    struct adtls_name name;
    char text[ADTLS_NAME_TEXT_MAX];
    assert_true(adtls_name_from_wire(&name, wire, sizeof wire));
    adtls_name_to_text(&name, text);
    assert_int_equal(strlen(text), 250 * 4 + 4);

    wire[192] = 62;
    wire[255] = 0;
    assert_false(adtls_name_from_wire(&name, wire, sizeof wire));
}

/* The exact allocation lets the sanitizer see a read past the end. */
TEST(random_bytes_are_refused_or_read_within_bounds)
{
    uint64_t random = 1;
    unsigned accepted = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + next_random(&random) % 300;
        unsigned largest = 1 + next_random(&random) % 80;
        uint8_t *wire = malloc(size);
        for (size_t i = 0; i < size; i++)
            wire[i] = (uint8_t)(next_random(&random) % (largest + 1));
        struct adtls_name name, ancestor;
        if (adtls_name_from_wire(&name, wire, size)) {
            accepted++;
            assert_in_range(name.size, 1, size);
            adtls_name_ancestor(&ancestor, &name, (unsigned)(next_random(&random) % 130));
            assert_true(adtls_name_is_within(&name, &ancestor));
        }
        free(wire);
    }
    assert_in_range(accepted, 1000, 19000);
}

TEST(a_set_holds_what_was_added_and_nothing_else)
{
    static struct adtls_name_bucket set[4096];
    uint64_t adding = 7, asking = 7;
    for (int i = 0; i < 4096; i++)
        adtls_name_set_add(set, 4096, next_random(&adding));
    for (int i = 0; i < 4096; i++)
        assert_true(adtls_name_set_holds(set, 4096, next_random(&asking)));
    for (int i = 0; i < 100000; i++)
        assert_false(adtls_name_set_holds(set, 4096, next_random(&asking)));
}

TEST(a_full_set_keeps_mostly_recent_names)
{
    static struct adtls_name_bucket set[1024];
    uint64_t adding = 9;
    for (int i = 0; i < 100000; i++)
        adtls_name_set_add(set, 1024, next_random(&adding));
    uint64_t asking = adding;
    for (int i = 0; i < 800; i++)
        adtls_name_set_add(set, 1024, next_random(&adding));
    unsigned held = 0;
    for (int i = 0; i < 800; i++)
        held += adtls_name_set_holds(set, 1024, next_random(&asking));
    assert_in_range(held, 720, 800);
}

TEST(one_wildcard_does_not_wash_out_another_zones_names)
{
    static struct adtls_known_names known;
    char text[40];
    struct adtls_name name;
    for (int i = 0; i < 1500100; i++) {
        snprintf(text, sizeof text, "n%d.%s.test.", i, i < 100 ? "victim" : "wildcard");
        name = name_of(text);
        adtls_known_add(&known, &name, key);
    }
    for (int i = 0; i < 200; i++) {
        snprintf(text, sizeof text, "n%d.victim.test.", i);
        name = name_of(text);
        assert_int_equal(adtls_known_holds(&known, &name, key), i < 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(case_does_not_change_a_name),
        cmocka_unit_test(a_name_is_within_a_zone_only_by_whole_labels),
        cmocka_unit_test(control_bytes_and_quotes_are_escaped),
        cmocka_unit_test(the_longest_name_fits_its_text_and_a_longer_one_is_refused),
        cmocka_unit_test(random_bytes_are_refused_or_read_within_bounds),
        cmocka_unit_test(a_set_holds_what_was_added_and_nothing_else),
        cmocka_unit_test(a_full_set_keeps_mostly_recent_names),
        cmocka_unit_test(one_wildcard_does_not_wash_out_another_zones_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
