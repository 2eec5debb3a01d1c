#include "zones_support.h"

#include "zones/gaps.h"

#define OWNERS 1000
#define LABEL_ROOM 6

static const struct adtls_gap_zone zone = {.hash = 5, .labels = 2},
                                   other = {.hash = 6, .labels = 2};
static struct adtls_gaps gaps;

static struct adtls_name host(const char *label)
{
    char text[ADTLS_NAME_WIRE_MAX];
    snprintf(text, sizeof text, "%s%sz.test.", label, label[0] ? "." : "");
    return name_of(text);
}

static void add(struct adtls_gap_zone to, const char *label)
{
    struct adtls_name owner = host(label);
    adtls_gaps_add(&gaps, to, &owner);
}

static void expect(struct adtls_gap_zone in, const char *label, const char *owner_label)
{
    struct adtls_name name = host(label), guess;
    assert_int_equal(adtls_gaps_guess(&gaps, in, &name, &guess), owner_label != NULL);
    if (!owner_label)
        return;
    struct adtls_name owner = host(owner_label);
    assert_int_equal(guess.size, owner.size);
    assert_memory_equal(guess.wire, owner.wire, owner.size);
}

static void draw_label(char label[LABEL_ROOM])
{
    memset(label, 0, LABEL_ROOM);
    for (uint64_t i = 1 + random_below(LABEL_ROOM - 1); i-- > 0;)
        label[i] = "*-09amz\xff"[random_below(8)];
}

static int empty(void **state __attribute__((unused)))
{
    gaps.count = 0;
    return 0;
}

TEST(short_labels_find_the_owner_that_a_scan_finds)
{
    static char labels[OWNERS][LABEL_ROOM];
    add(zone, "");
    for (int count = 1; count <= OWNERS; count++) {
        char label[LABEL_ROOM];
        draw_label(labels[count - 1]);
        add(zone, labels[count - 1]);
        draw_label(label);
        add(other, label);
        draw_label(label);
        const char *best = "";
        for (int i = 0; i < count; i++)
            if (strcmp(labels[i], label) <= 0 && strcmp(labels[i], best) > 0)
                best = labels[i];
        expect(zone, label, best);
    }
}

TEST(another_zones_owner_is_not_offered)
{
    add(zone, "m");
    expect(other, "x", NULL);
    expect(zone, "a", NULL);
}

TEST(the_label_below_the_zone_decides_and_the_newest_of_a_kind_stays)
{
    add(zone, "host-1");
    add(zone, "a.host-2");
    expect(zone, "a.x", "a.host-2");
    assert_int_equal(gaps.count, 1);
}

TEST(a_long_owner_is_left_out)
{
    char label[64] = {0};
    memset(label, 'a', ADTLS_GAP_OWNER_MAX - sizeof "\1z\4test" - 1);
    add(zone, label);
    expect(zone, "x", label);
    memset(label, 'b', strlen(label) + 1);
    add(zone, label);
    assert_int_equal(gaps.count, 1);
}

TEST(a_full_index_starts_afresh)
{
    for (unsigned i = 0; i < ADTLS_GAPS_MAX; i++) {
        char label[16];
        snprintf(label, sizeof label, "%05u", ADTLS_GAPS_MAX - i);
        add(zone, label);
    }
    expect(zone, "00001x", "00001");
    add(zone, "m");
    expect(zone, "00001x", NULL);
    expect(zone, "x", "m");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(short_labels_find_the_owner_that_a_scan_finds, empty),
        cmocka_unit_test_setup(another_zones_owner_is_not_offered, empty),
        cmocka_unit_test_setup(the_label_below_the_zone_decides_and_the_newest_of_a_kind_stays,
                               empty),
        cmocka_unit_test_setup(a_long_owner_is_left_out, empty),
        cmocka_unit_test_setup(a_full_index_starts_afresh, empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
