#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "admission/doubt.h"
#include "admission/memory.h"
#include "admission/newcomers.h"
#include "admission/requests.h"
#include "admission/share.h"
#include "admission/slots.h"

#define MS ADTLS_MILLISECOND
#define COST (5 * MS)
#define MAX_WAIT (1500 * MS)

static const uint8_t hash_key[16] = {1};
static struct adtls_usage usage;
static struct adtls_newcomers newcomers;

static int begin(void **state)
{
    (void)state;
    memset(&usage, 0, sizeof usage);
    adtls_newcomers_init(&newcomers);
    newcomers.full_cost_ns = COST;
    return 0;
}

static struct adtls_source source(const char *text)
{
    struct adtls_netblock netblock;
    assert_true(adtls_netblock_parse(text, &netblock));
    return adtls_source_of(hash_key, &netblock.first, true);
}

static struct adtls_source any_source(void)
{
    char text[32];
    snprintf(text, sizeof text, "10.%u.%u.1", (unsigned)random_below(256),
             (unsigned)random_below(256));
    return source(text);
}

static bool always(const struct adtls_client *client, const void *context)
{
    return client != context;
}

static struct adtls_client *next_at(uint64_t now)
{
    return adtls_newcomers_next(&newcomers, &(struct adtls_search){.can_start = always}, now);
}

static bool only(const struct adtls_client *client, const void *context)
{
    return client == context;
}

TEST(sources_are_an_address_and_a_prefix_in_both_families)
{
    assert_true(source("192.0.2.1").keys[ADTLS_SUBNET] ==
                source("::ffff:192.0.2.200").keys[ADTLS_SUBNET]);
    assert_true(source("192.0.2.1").keys[ADTLS_ADDRESS] !=
                source("192.0.2.200").keys[ADTLS_ADDRESS]);
    assert_true(source("192.0.2.1").keys[ADTLS_SUBNET] != source("192.0.3.1").keys[ADTLS_SUBNET]);
    assert_true(source("2001:db8::1").keys[ADTLS_ADDRESS] ==
                source("2001:db8::ffff:2").keys[ADTLS_ADDRESS]);
    assert_true(source("2001:db8::1").keys[ADTLS_SUBNET] ==
                source("2001:db8:0:ff::1").keys[ADTLS_SUBNET]);
    assert_true(source("2001:db8::1").keys[ADTLS_SUBNET] !=
                source("2001:db8:0:100::1").keys[ADTLS_SUBNET]);
}

TEST(a_memory_plan_fits_its_bytes_and_has_a_place_of_each_kind)
{
    for (int round = 0; round < 2000; round++) {
        size_t bytes = random_below(UINT64_C(1) << (10 + random_below(26)));
        struct adtls_memory_plan plan = adtls_plan_memory(bytes);
        assert_true(plan.bytes == bytes || (bytes < plan.bytes && plan.bytes == ADTLS_LEAST_BYTES));
        assert_true(plan.slots >= 2 && plan.handshakes >= 2 && plan.room >= 2 * plan.handshakes);
        assert_in_range(plan.slots * ADTLS_OPEN_BYTES + plan.handshakes * ADTLS_HANDSHAKE_BYTES +
                            (plan.room - plan.handshakes) * ADTLS_QUEUED_BYTES,
                        plan.bytes - ADTLS_OPEN_BYTES, plan.bytes);
        size_t open = random_below(plan.slots + 1), most = adtls_memory_handshakes(&plan, open);
        assert_in_range(most, plan.handshakes, ADTLS_MOST_HANDSHAKES);
        assert_true(open * ADTLS_OPEN_BYTES + most * ADTLS_HANDSHAKE_BYTES +
                        (plan.room - most) * ADTLS_QUEUED_BYTES <=
                    plan.bytes);
        assert_true(most == ADTLS_MOST_HANDSHAKES || open + 2 > plan.slots ||
                    most > plan.handshakes);
        assert_int_equal(adtls_memory_handshakes(&plan, plan.slots + 1), plan.handshakes);
    }
}

TEST(a_room_finds_its_own_last_waiter_in_whatever_queue)
{
    static struct adtls_client clients[4];
    struct adtls_queue queues[2];
    struct adtls_room room;
    assert_true(adtls_room_init(&room, ADTLS_LENGTH(clients), 2));
    for (size_t i = 0; i < ADTLS_LENGTH(clients); i++) {
        clients[i] = (struct adtls_client){.source = any_source(), .since_ns = 10 - i};
        adtls_room_add(&room, &clients[i]);
    }
    assert_null(adtls_room_last_waiting(&room));
    adtls_queue_init(&queues[0]);
    adtls_queue_init(&queues[1]);
    adtls_queue_add(&queues[0], &clients[0].waiter, 5, COST, 0);
    adtls_queue_add(&queues[1], &clients[1].waiter, 5, COST, 0);
    adtls_queue_add(&queues[0], &clients[2].waiter, 1, COST, 0);
    assert_ptr_equal(adtls_room_last_waiting(&room), &clients[1]);
    adtls_resource_clear(&room.resource);
}

TEST(those_who_prove_their_address_keep_trust_and_a_flood_that_does_not_ends_it)
{
    static struct adtls_scheduler scheduler;
    struct adtls_room room = {.most_handshakes = 32};
    struct adtls_slots slots = {.room = &room, .resource.capacity = 100};
    struct adtls_doubt doubt = {0};
    uint64_t now = 1000 * ADTLS_SECOND;
    for (int i = 0; i < 1000; i++, now += MS) {
        assert_true(adtls_doubt_trusts(&doubt, &scheduler, &slots, now));
        adtls_doubt_note_proof(&doubt, 1);
    }
    unsigned trusted = 0;
    for (int i = 0; i < 6000; i++, now += 10 * MS)
        trusted += adtls_doubt_trusts(&doubt, &scheduler, &slots, now);
    assert_in_range(trusted, 1, 32);
    now += 10 * ADTLS_SECOND;
    assert_true(adtls_doubt_trusts(&doubt, &scheduler, &slots, now));
    slots.resource.used = 100;
    assert_false(adtls_doubt_trusts(&doubt, &scheduler, &slots, now));
}

TEST(usage_decays_and_a_crowd_neither_flushes_nor_inherits_it)
{
    struct adtls_source heavy = source("192.0.2.1");
    adtls_usage_charge(&usage, &heavy, 800 * MS, 0);
    for (int i = 0; i < 60000; i++) {
        struct adtls_source light = any_source();
        adtls_usage_charge(&usage, &light, MS, 0);
        assert_true(adtls_usage_ns(&usage, light.keys[ADTLS_SUBNET], 0) <= 12 * MS);
    }
    assert_int_equal(adtls_usage_ns(&usage, heavy.keys[ADTLS_ADDRESS], 0), 800 * MS);
    assert_int_equal(adtls_usage_ns(&usage, heavy.keys[ADTLS_SUBNET], 4 * ADTLS_SECOND), 200 * MS);
    assert_int_equal(adtls_usage_ns(&usage, heavy.keys[ADTLS_SUBNET], 900 * ADTLS_SECOND), 0);
}

TEST(a_network_is_a_20_or_a_48_and_a_datagram_shares_no_account_with_a_stream)
{
    assert_true(source("10.0.0.1").keys[ADTLS_NETWORK] == source("10.0.15.1").keys[ADTLS_NETWORK]);
    assert_true(source("10.0.0.1").keys[ADTLS_NETWORK] != source("10.0.16.1").keys[ADTLS_NETWORK]);
    assert_true(source("1::").keys[ADTLS_NETWORK] == source("1:0:0:ffff::").keys[ADTLS_NETWORK]);
    assert_true(source("1::").keys[ADTLS_NETWORK] != source("1:0:1::").keys[ADTLS_NETWORK]);

    struct adtls_address address = {{1}};
    struct adtls_source forged = adtls_source_of(hash_key, &address, false);
    struct adtls_source proven = adtls_source_of(hash_key, &address, true);
    adtls_usage_charge(&usage, &forged, 800 * MS, 0);
    assert_true(adtls_usage_weight(&usage, &forged, 0) > 800 * MS);
    assert_int_equal(adtls_usage_weight(&usage, &proven, 0), 0);
}

TEST(the_oldest_goes_first_until_refusals_have_gone_on_for_a_while)
{
    struct adtls_client old = {.source = any_source()},
                        new = {.source = any_source(), .requested_ns = MS};
    adtls_newcomers_add(&newcomers, &usage, &old, 0);
    adtls_newcomers_add(&newcomers, &usage, &new, MS);
    assert_ptr_equal(next_at(MAX_WAIT), &old);
    assert_null(adtls_newcomers_hopeless(&newcomers, MAX_WAIT, MAX_WAIT));
    assert_ptr_equal(adtls_newcomers_hopeless(&newcomers, MAX_WAIT, MAX_WAIT + 1), &old);
    assert_ptr_equal(adtls_newcomers_hopeless(&newcomers, COST - 1, MS), &old);

    uint64_t now = MS;
    for (; now < 400 * MS; now += 100 * MS) {
        assert_ptr_equal(next_at(now), &old);
        adtls_newcomers_note_refusal(&newcomers, &old, now);
    }
    assert_ptr_equal(next_at(now), &new);
    assert_ptr_equal(next_at(now + 200 * MS), &new);

    adtls_newcomers_remove(&usage, &old, now);
    adtls_newcomers_remove(&usage, &new, now);
    old.requested_ns = now, new.requested_ns = now + MS;
    adtls_newcomers_add(&newcomers, &usage, &old, now);
    adtls_newcomers_add(&newcomers, &usage, &new, now + MS);
    assert_ptr_equal(next_at(now + 200 * MS), &old);
}

TEST(a_glance_sees_both_ends_of_a_lane_and_a_thorough_search_all_of_it)
{
    static struct adtls_client clients[100];
    for (size_t i = 0; i < ADTLS_LENGTH(clients); i++) {
        clients[i] = (struct adtls_client){.requested_ns = i * 37 % ADTLS_LENGTH(clients)};
        adtls_newcomers_add(&newcomers, &usage, &clients[i], MS);
    }
    for (size_t i = 0; i < ADTLS_LENGTH(clients); i++) {
        struct adtls_search search = {only, &clients[i], true};
        assert_ptr_equal(adtls_newcomers_next(&newcomers, &search, MS), &clients[i]);
        search.thorough = false;
        assert_int_equal(adtls_newcomers_next(&newcomers, &search, MS) != NULL,
                         clients[i].requested_ns < 8 || clients[i].requested_ns >= 92);
    }
}

TEST(resumption_goes_first_only_where_it_is_cheaper)
{
    for (int costly = 0; costly < 2; costly++) {
        struct adtls_client full = {.source = any_source()};
        struct adtls_client resuming = {.source = any_source(), .work = ADTLS_RESUMPTION};
        begin(NULL);
        newcomers.resumed_cost_ns = costly ? COST : COST / 10;
        adtls_newcomers_add(&newcomers, &usage, &full, 0);
        adtls_newcomers_add(&newcomers, &usage, &resuming, 0);
        assert_ptr_equal(next_at(0), costly ? &full : &resuming);
    }
}

TEST(a_busy_worker_gives_handshakes_their_share_and_an_idle_one_all)
{
    for (int spare = 0; spare < 2; spare++) {
        struct adtls_share share = {0};
        uint64_t now = 0, handshaking = 0;
        while (now < 10 * ADTLS_SECOND) {
            now += spare ? MS / 100 : random_below(3 * MS);
            uint64_t slice = adtls_share_slice(&share, 0.25, spare, now);
            uint64_t used = (slice + COST - 1) / COST * COST;
            handshaking += used;
            adtls_share_spend(&share, now += used);
        }
        assert_float_equal((double)handshaking / (double)now, spare ? 1 : 0.25, 0.01);
    }
}

#define SLOTS 40
#define NOW (10 * ADTLS_SECOND)

static struct holder {
    struct adtls_client client;
    enum adtls_activity activity;
    bool has_input;
} holders[SLOTS];

static struct adtls_slots slots;

static enum adtls_activity activity_of(const struct adtls_client *client)
{
    return ((const struct holder *)client)->activity;
}

static bool has_input(const struct adtls_client *client)
{
    return ((const struct holder *)client)->has_input;
}

static void make_slots(size_t capacity)
{
    adtls_resource_clear(&slots.resource);
    memset(&slots, 0, sizeof slots);
    assert_true(adtls_resource_init(&slots.resource, capacity));
}

static struct adtls_client *hold(struct adtls_source from, enum adtls_activity activity)
{
    struct holder *holder = &holders[slots.resource.used];
    *holder =
        (struct holder){{.source = from, .active_ns = 1 + slots.resource.used}, activity, false};
    adtls_slots_take(&slots, &holder->client);
    return &holder->client;
}

static struct adtls_client *victim_for(struct adtls_source newcomer, uint64_t waited, uint64_t now)
{
    static const struct adtls_probes probes = {activity_of, has_input, NULL};
    adtls_slots_survey(&slots, &probes, now);
    return adtls_slots_victim(&slots, &newcomer, waited, now).client;
}

static struct adtls_source one_of_few_sources(void)
{
    char text[32];
    snprintf(text, sizeof text, "10.%u.%u.%u", (unsigned)random_below(2),
             (unsigned)random_below(3) * 8, (unsigned)random_below(2));
    return source(text);
}

TEST(holdings_are_counted_exactly_at_every_prefix_length)
{
    make_slots(SLOTS);
    for (size_t i = 0; i < SLOTS; i++)
        hold(any_source(), ADTLS_OWED_NOTHING);
    for (int round = 0; round < 20000; round++) {
        struct adtls_client *client = &holders[random_below(SLOTS)].client;
        adtls_slots_change_source(&slots, client, round % 3 ? one_of_few_sources() : any_source(),
                                  NOW);
        struct adtls_holding by_claim = adtls_holding_of_claim(&client->claim);
        struct adtls_holding by_source = adtls_holding_of_source(&slots.resource, &client->source);
        assert_memory_equal(&by_claim, &by_source, sizeof by_claim);
        for (size_t prefix = 0; prefix < ADTLS_PREFIXES; prefix++) {
            size_t count = 0;
            for (size_t i = 0; i < SLOTS; i++)
                count += holders[i].client.source.keys[prefix] == client->source.keys[prefix];
            assert_int_equal(by_claim.counts[prefix], count);
        }
        assert_int_equal(slots.seniors, SLOTS / 2);
    }
}

TEST(the_victim_is_the_idle_connection_of_whoever_holds_most)
{
    make_slots(8);
    for (int i = 0; i < 4; i++)
        hold(any_source(), ADTLS_OWED_NOTHING);
    struct adtls_client *busy = hold(source("192.0.2.1"), ADTLS_OWED_AN_ANSWER);
    struct adtls_client *longest_idle = hold(source("192.0.2.1"), ADTLS_OWED_NOTHING);
    struct adtls_client *also_idle = hold(source("192.0.2.1"), ADTLS_OWED_NOTHING);
    hold(any_source(), ADTLS_OWED_NOTHING);
    assert_ptr_equal(victim_for(any_source(), 0, NOW), longest_idle);
    ((struct holder *)longest_idle)->has_input = true;
    assert_ptr_equal(victim_for(any_source(), 0, NOW), also_idle);
    ((struct holder *)longest_idle)->activity = ADTLS_OWED_AN_ANSWER;
    ((struct holder *)also_idle)->activity = ADTLS_OWED_AN_ANSWER;
    assert_ptr_equal(victim_for(any_source(), 0, NOW), busy);
    assert_null(victim_for(source("192.0.2.1"), ADTLS_PATIENCE_NS, NOW));
}

TEST(among_equals_a_senior_is_the_last_to_go_and_a_busy_one_stays)
{
    make_slots(2);
    struct adtls_client *senior = hold(source("10.1.0.1"), ADTLS_OWED_NOTHING);
    struct adtls_client *junior = hold(source("10.2.0.1"), ADTLS_OWED_NOTHING);
    assert_ptr_equal(victim_for(source("10.3.0.1"), ADTLS_PATIENCE_NS, NOW), junior);
    holders[1].activity = ADTLS_OWED_AN_ANSWER;
    assert_null(victim_for(source("10.3.0.1"), ADTLS_PATIENCE_NS - 1, NOW));
    assert_ptr_equal(victim_for(source("10.3.0.1"), ADTLS_PATIENCE_NS, NOW), senior);
    assert_true(adtls_slots_promise(&slots, senior));
    assert_false(adtls_slots_promise(&slots, junior));
    assert_null(victim_for(source("10.3.0.1"), ADTLS_PATIENCE_NS, NOW));
}

static void hold_with_some_waiting(size_t capacity, size_t waiting)
{
    make_slots(capacity);
    for (size_t i = 0; i < capacity; i++) {
        char text[32];
        snprintf(text, sizeof text, "10.%zu.0.1", i);
        bool waits = i >= capacity - waiting;
        struct adtls_client *client =
            hold(source(text), waits ? ADTLS_OWED_AN_ANSWER : ADTLS_OWED_NOTHING);
        if (!waits)
            client->active_ns = NOW;
    }
}

TEST(an_equal_that_waits_for_an_answer_gives_way_only_when_many_do)
{
    struct adtls_source newcomer = source("192.0.2.1");
    hold_with_some_waiting(40, 3);
    assert_null(victim_for(newcomer, ADTLS_PATIENCE_NS, NOW));
    hold_with_some_waiting(40, 4);
    assert_null(victim_for(newcomer, ADTLS_PATIENCE_NS - 1, NOW));
    assert_ptr_equal(victim_for(newcomer, ADTLS_PATIENCE_NS, NOW), &holders[36].client);
    hold_with_some_waiting(40, 6);
    assert_ptr_equal(victim_for(newcomer, 0, NOW), &holders[34].client);
}

TEST(standing_outranks_all_else_in_any_mix_of_holders)
{
    for (int round = 0; round < 5000; round++) {
        make_slots(1 + random_below(SLOTS));
        bool has_unwelcome = false;
        while (!adtls_slots_are_full(&slots)) {
            struct adtls_source from = {.standing = random_below(12)};
            if (from.standing == ADTLS_ORDINARY || from.standing > ADTLS_UNWELCOME)
                from = one_of_few_sources();
            has_unwelcome |= from.standing == ADTLS_UNWELCOME;
            struct adtls_client *client = hold(from, random_below(2));
            if (random_below(4) == 0)
                adtls_slots_promise(&slots, client);
        }
        uint64_t waited = random_below(2) * ADTLS_PATIENCE_NS;
        assert_null(victim_for((struct adtls_source){.standing = ADTLS_UNWELCOME}, waited, NOW));
        const struct adtls_client *victim = victim_for(one_of_few_sources(), waited, NOW);
        assert_int_equal(victim && victim->source.standing == ADTLS_UNWELCOME, has_unwelcome);
        assert_true(!victim ||
                    (victim->source.standing != ADTLS_EXEMPT && victim->tenure != ADTLS_PROMISED));
    }
}

TEST(a_handshake_in_a_slot_is_waited_out_and_then_goes_first)
{
    make_slots(2);
    hold(any_source(), ADTLS_OWED_NOTHING);
    struct adtls_client *handshake = hold(any_source(), ADTLS_STILL_IN_HANDSHAKE);
    assert_null(victim_for(any_source(), 0, ADTLS_SLOW_NS - 1));
    assert_ptr_equal(victim_for(any_source(), 0, ADTLS_SLOW_NS), handshake);
}

TEST(whoever_has_filled_the_request_list_gives_way_and_jostles_nobody_else)
{
    static struct adtls_census census;
    assert_true(adtls_census_init(&census));
    for (unsigned addresses = 1; addresses <= 4096; addresses *= 8) {
        struct adtls_source heavy = {0}, light = any_source(), stranger = any_source();
        assert_true(adtls_census_is_stale(&census, NOW * addresses));
        assert_int_equal(adtls_census_begin(&census, 1000, NOW * addresses), 1);
        for (unsigned i = 0; i < 1000; i++) {
            char text[32];
            snprintf(text, sizeof text, "198.18.%u.%u", i % addresses % 16, i % addresses / 16);
            heavy = source(text);
            adtls_census_add(&census, i % 10 == 5 ? &light : &heavy);
        }
        assert_true(adtls_census_anyone_gives_way(&census, &stranger));
        assert_true(adtls_census_gives_way(&census, &heavy, &light));
        assert_false(adtls_census_gives_way(&census, &light, &stranger));
        assert_false(adtls_census_gives_way(&census, &light, &heavy));
        assert_false(adtls_census_may_jostle(&census, &light, &heavy));
        assert_true(adtls_census_may_jostle(&census, &heavy, &heavy));
        assert_true(adtls_census_may_jostle(&census, &light, &stranger));
    }
    adtls_resource_clear(&census.resource);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(sources_are_an_address_and_a_prefix_in_both_families, begin),
        cmocka_unit_test_setup(a_memory_plan_fits_its_bytes_and_has_a_place_of_each_kind, begin),
        cmocka_unit_test_setup(a_room_finds_its_own_last_waiter_in_whatever_queue, begin),
        cmocka_unit_test_setup(
            those_who_prove_their_address_keep_trust_and_a_flood_that_does_not_ends_it, begin),
        cmocka_unit_test_setup(usage_decays_and_a_crowd_neither_flushes_nor_inherits_it, begin),
        cmocka_unit_test_setup(
            a_network_is_a_20_or_a_48_and_a_datagram_shares_no_account_with_a_stream, begin),
        cmocka_unit_test_setup(the_oldest_goes_first_until_refusals_have_gone_on_for_a_while,
                               begin),
        cmocka_unit_test_setup(a_glance_sees_both_ends_of_a_lane_and_a_thorough_search_all_of_it,
                               begin),
        cmocka_unit_test_setup(resumption_goes_first_only_where_it_is_cheaper, begin),
        cmocka_unit_test_setup(a_busy_worker_gives_handshakes_their_share_and_an_idle_one_all,
                               begin),
        cmocka_unit_test_setup(holdings_are_counted_exactly_at_every_prefix_length, begin),
        cmocka_unit_test_setup(the_victim_is_the_idle_connection_of_whoever_holds_most, begin),
        cmocka_unit_test_setup(among_equals_a_senior_is_the_last_to_go_and_a_busy_one_stays, begin),
        cmocka_unit_test_setup(an_equal_that_waits_for_an_answer_gives_way_only_when_many_do,
                               begin),
        cmocka_unit_test_setup(standing_outranks_all_else_in_any_mix_of_holders, begin),
        cmocka_unit_test_setup(a_handshake_in_a_slot_is_waited_out_and_then_goes_first, begin),
        cmocka_unit_test_setup(
            whoever_has_filled_the_request_list_gives_way_and_jostles_nobody_else, begin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
