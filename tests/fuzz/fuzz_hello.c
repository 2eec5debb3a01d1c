/*
 * The door's reading of a client hello, and the choice of group and suite from it, for any list of
 * groups that a server might have. Input: settings, then the first bytes of a connection.
 */
#include "tls_peers.h"

#include "level/rules.h"
#include "tls/groups.h"
#include "tls/suites.h"

#define SETTINGS_SIZE 8

struct settings {
    struct adtls_accepted_groups groups;
    bool avoid_dear, allow_large;
    enum adtls_level level;
    unsigned allowed_suites;
    size_t cut;
};

static struct adtls_rule rules[2];

void fuzz_prepare(void)
{
    struct adtls_error error;
    REQUIRE(adtls_rule_parse((const char *[]){"*.dns.test", "floor", "fast"}, &rules[0], &error));
    REQUIRE(adtls_rule_parse((const char *[]){"a.dns.test", "floor", "fast"}, &rules[1], &error));
    fuzz_restart_randomness();
    fuzz_add_hello_seeds(SETTINGS_SIZE);
}

static struct settings take_settings(struct adtls_cursor *input)
{
    struct settings settings = {0};
    uint32_t left_out = adtls_take_number(input, 3), first = adtls_take_number(input, 1);
    for (size_t i = 0; i < ADTLS_KNOWN_GROUPS; i++)
        if (!(left_out >> i & 1))
            settings.groups.groups[settings.groups.count++] =
                &adtls_groups[(first + i) % ADTLS_KNOWN_GROUPS];
    uint32_t bits = adtls_take_number(input, 2);
    settings.avoid_dear = bits & 1;
    settings.allow_large = bits & 2;
    settings.allowed_suites = ~bits >> 2 & 7;
    settings.level = (bits >> 5) % ADTLS_LEVELS;
    settings.cut = adtls_take_number(input, 2);
    return settings;
}

static void check_group(const struct settings *settings, const struct adtls_hello *hello)
{
    struct adtls_group_choice choice =
        adtls_group_choose(&settings->groups, hello, settings->avoid_dear, settings->allow_large);
    size_t common = 0, large = 0, post_quantum = 0;
    bool choice_is_common = false;
    for (size_t i = 0; i < settings->groups.count; i++) {
        const struct adtls_group *group = settings->groups.groups[i];
        if (!adtls_lists(hello->groups, group->id))
            continue;
        common++;
        large += group->price == ADTLS_LARGE;
        post_quantum += group->price == ADTLS_POST_QUANTUM;
        choice_is_common |= group == choice.only;
    }
    REQUIRE(choice.refuse == (!settings->allow_large && common > 0 && large == common));
    if (!choice.only)
        return;
    REQUIRE(choice_is_common);
    REQUIRE(choice.only->price != ADTLS_LARGE);
    REQUIRE(post_quantum == 0 || choice.only->price == ADTLS_POST_QUANTUM);
    REQUIRE(settings->avoid_dear || large > 0);
}

static void check_suite(const struct settings *settings, const struct adtls_hello *hello)
{
    unsigned usable = 0;
    bool ticket_can_be_kept = false;
    for (enum adtls_suite suite = 0; suite < ADTLS_SUITES; suite++) {
        if (!(settings->allowed_suites >> suite & 1) ||
            !adtls_lists(hello->suites, adtls_suites[suite].id))
            continue;
        usable |= 1U << suite;
        ticket_can_be_kept |= adtls_suites[suite].hash_size == hello->ticket_hash_size;
    }
    struct adtls_suite_order order = adtls_suite_order_for(
        settings->level, &(struct adtls_suite_order){0}, &(struct adtls_suite_costs){0});
    enum adtls_suite chosen = adtls_suite_choose(&order, usable, hello->ticket_hash_size);
    REQUIRE(usable ? usable >> chosen & 1 : chosen == ADTLS_OTHER_SUITE);
    REQUIRE(!ticket_can_be_kept || adtls_suites[chosen].hash_size == hello->ticket_hash_size);
}

static void check_name(const struct adtls_hello *hello)
{
    struct adtls_address client = {0};
    bool is_below = adtls_rule_matches(&rules[0], &client, hello->server_name);
    REQUIRE(is_below || !adtls_rule_matches(&rules[1], &client, hello->server_name));
}

static enum adtls_greeting greet(const struct settings *settings, struct adtls_cursor wire)
{
    uint8_t *copy = fuzz_copy(wire);
    struct adtls_hello hello;
    enum adtls_greeting greeting = adtls_hello_from_records(copy, wire.left, &hello);
    if (greeting == ADTLS_GREETING_WHOLE) {
        check_group(settings, &hello);
        check_suite(settings, &hello);
        check_name(&hello);
    }
    free(copy);
    return greeting;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct adtls_cursor input = adtls_cursor_over(bytes, size);
    struct settings settings = take_settings(&input);
    enum adtls_greeting of_all = greet(&settings, input);
    /* However TCP cuts the bytes, an early verdict is the final one. */
    enum adtls_greeting of_part =
        greet(&settings, adtls_take(&input, settings.cut % (input.left + 1)));
    REQUIRE(of_part == ADTLS_GREETING_PARTIAL || of_part == of_all);
    return 0;
}
