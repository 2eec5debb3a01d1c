#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "admission/queue.h"
#include "admission/share.h"
#include "admission/slots.h"

#define MS ADTLS_MILLISECOND
#define COST (5 * MS)
#define MAX_WAIT (1500 * MS)

static const uint8_t hash_key[16] = {1};
static struct adtls_queue queue;

static int begin(void **state)
{
    (void)state;
    memset(&queue, 0, sizeof queue);
    adtls_queue_init(&queue);
    queue.full_cost_ns = COST;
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

static bool always(struct adtls_waiter *waiter)
{
    return waiter != NULL;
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

TEST(usage_decays_and_a_crowd_neither_flushes_nor_inherits_it)
{
    struct adtls_source heavy = source("192.0.2.1");
    adtls_usage_charge(&queue.usage, &heavy, 800 * MS, 0);
    for (int i = 0; i < 60000; i++) {
        struct adtls_source light = any_source();
        adtls_usage_charge(&queue.usage, &light, MS, 0);
        assert_true(adtls_usage_ns(&queue.usage, light.keys[ADTLS_SUBNET], 0) <= 12 * MS);
    }
    assert_int_equal(adtls_usage_ns(&queue.usage, heavy.keys[ADTLS_ADDRESS], 0), 800 * MS);
    assert_int_equal(adtls_usage_ns(&queue.usage, heavy.keys[ADTLS_SUBNET], 4 * ADTLS_SECOND),
                     200 * MS);
    assert_int_equal(adtls_usage_ns(&queue.usage, heavy.keys[ADTLS_SUBNET], 900 * ADTLS_SECOND), 0);
}

TEST(the_oldest_goes_first_until_the_queue_stands)
{
    struct adtls_waiter old = {.source = any_source()}, new = {.source = any_source()};
    adtls_queue_add(&queue, &old, 0);
    adtls_queue_add(&queue, &new, MS);
    assert_ptr_equal(adtls_queue_next(&queue, ADTLS_STANDING_NS, always), &old);
    assert_ptr_equal(adtls_queue_next(&queue, ADTLS_STANDING_NS + 1, always), &new);
    assert_null(adtls_queue_hopeless(&queue, MAX_WAIT - COST, MAX_WAIT));
    assert_ptr_equal(adtls_queue_hopeless(&queue, MAX_WAIT - COST + 1, MAX_WAIT), &old);
}

TEST(resumption_goes_first_only_where_it_is_cheaper)
{
    for (int dear = 0; dear < 2; dear++) {
        struct adtls_waiter full = {.source = any_source()};
        struct adtls_waiter resuming = {.source = any_source(), .errand = ADTLS_RESUMPTION};
        begin(NULL);
        queue.resumed_cost_ns = dear ? COST : COST / 10;
        adtls_queue_add(&queue, &full, 0);
        adtls_queue_add(&queue, &resuming, 0);
        assert_ptr_equal(adtls_queue_next(&queue, 0, always), dear ? &full : &resuming);
    }
}

struct tally {
    unsigned served, refused, prompt;
    uint64_t longest_refusal_ns;
};

/* Ten seconds on a fake clock, with an arrival each `gap_ns`. Every 30th is an ordinary client. */
static void simulate(uint64_t gap_ns, bool one_source, struct tally *crowd, struct tally *ordinary)
{
    static struct adtls_waiter waiters[20000];
    size_t arrived = 0;
    for (uint64_t now = 0; now < 10 * ADTLS_SECOND; now += COST) {
        for (; arrived * gap_ns <= now; arrived++) {
            waiters[arrived] = (struct adtls_waiter){
                .source = one_source && arrived % 30 ? source("192.0.2.1") : any_source()};
            adtls_queue_add(&queue, &waiters[arrived], now);
        }
        for (struct adtls_waiter *late; (late = adtls_queue_hopeless(&queue, now, MAX_WAIT));) {
            struct tally *tally = (late - waiters) % 30 ? crowd : ordinary;
            tally->refused++;
            if (now - late->arrived_ns > tally->longest_refusal_ns)
                tally->longest_refusal_ns = now - late->arrived_ns;
            adtls_queue_remove(&queue, late, now);
        }
        struct adtls_waiter *next = adtls_queue_next(&queue, now, always);
        if (!next)
            continue;
        struct tally *tally = (next - waiters) % 30 ? crowd : ordinary;
        tally->served++;
        tally->prompt += now - next->arrived_ns <= 100 * MS;
        adtls_queue_remove(&queue, next, now);
        adtls_usage_charge(&queue.usage, &next->source, COST, now);
    }
}

TEST(below_capacity_even_one_large_source_is_never_refused)
{
    struct tally all = {0};
    simulate(COST + COST / 20, true, &all, &all);
    assert_true(all.served > 1800 && all.prompt == all.served && all.refused == 0);
}

TEST(in_a_surge_the_served_wait_briefly_and_the_rest_hear_early)
{
    struct tally all = {0};
    simulate(COST / 9, false, &all, &all);
    assert_int_equal(all.served, 2000);
    assert_true(all.prompt > 1900 && all.longest_refusal_ns < MAX_WAIT / 3);
}

TEST(one_heavy_source_costs_nobody_else_their_turn)
{
    struct tally crowd = {0}, ordinary = {0};
    simulate(COST / 9, true, &crowd, &ordinary);
    assert_true(ordinary.served > 590 && ordinary.refused == 0 && crowd.served > 1300);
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
#define SOURCES 12

struct client {
    struct adtls_slot *slot;
    uint64_t source;
    bool busy;
};

static bool is_busy(void *owner)
{
    return ((struct client *)owner)->busy;
}

static size_t count_of(const struct client *clients, uint64_t wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < SLOTS; i++)
        count += clients[i].slot && clients[i].source == wanted;
    return count;
}

TEST(the_victim_is_the_idle_connection_of_whoever_holds_most)
{
    struct adtls_slots slots;
    struct client clients[SLOTS] = {0};
    assert_true(adtls_slots_init(&slots, SLOTS));
    for (int round = 0; round < 20000; round++) {
        struct client *client = &clients[random_below(SLOTS)];
        if (client->slot)
            adtls_slots_release(&slots, client->slot);
        /* Multiples of the table's size, so that they share a bucket. */
        *client = (struct client){NULL, (1 + random_below(SOURCES)) * SLOTS, random_below(4) > 0};
        client->slot = adtls_slots_take(&slots, client->source, client, 0);
        client->slot->state = ADTLS_SLOT_OPEN;
        assert_int_equal(adtls_slots_held_by(&slots, client->source),
                         count_of(clients, client->source));

        size_t held = random_below(8), most = 0;
        for (size_t i = 0; i < SLOTS; i++)
            if (clients[i].slot && !clients[i].busy && count_of(clients, clients[i].source) > most)
                most = count_of(clients, clients[i].source);
        struct adtls_slot *victim = adtls_slots_victim(&slots, held, ADTLS_SECOND, is_busy);
        assert_int_equal(victim != NULL, most > 0 && most >= held);
        if (victim) {
            assert_false(is_busy(victim->owner));
            assert_int_equal(count_of(clients, ((struct client *)victim->owner)->source), most);
        }
    }
    adtls_slots_clear(&slots);
}

TEST(unfinished_handshakes_are_waited_out_and_then_go_first)
{
    struct adtls_slots slots;
    struct client idle = {0};
    assert_true(adtls_slots_init(&slots, 2));
    adtls_slots_take(&slots, 1, &idle, 0)->state = ADTLS_SLOT_OPEN;
    struct adtls_slot *handshake = adtls_slots_take(&slots, 2, NULL, 0);
    assert_null(adtls_slots_take(&slots, 3, NULL, 0));
    assert_null(adtls_slots_victim(&slots, 0, ADTLS_SLOW_NS - 1, is_busy));
    assert_ptr_equal(adtls_slots_victim(&slots, 0, ADTLS_SLOW_NS, is_busy), handshake);
    adtls_slots_clear(&slots);
}

TEST(a_lone_slow_handshake_outlasts_idle_connections_until_it_has_stalled)
{
    struct adtls_slots slots;
    struct client idle = {0};
    assert_true(adtls_slots_init(&slots, 10));
    struct adtls_slot *handshake = adtls_slots_take(&slots, 1, NULL, 0);
    for (uint64_t other = 2; other <= 10; other++)
        adtls_slots_take(&slots, other, &idle, 0)->state = ADTLS_SLOT_OPEN;
    assert_ptr_equal(adtls_slots_victim(&slots, 0, ADTLS_STALLED_NS - 1, is_busy)->owner, &idle);
    assert_ptr_equal(adtls_slots_victim(&slots, 0, ADTLS_STALLED_NS, is_busy), handshake);
    adtls_slots_clear(&slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sources_are_an_address_and_a_prefix_in_both_families),
        cmocka_unit_test_setup(usage_decays_and_a_crowd_neither_flushes_nor_inherits_it, begin),
        cmocka_unit_test_setup(the_oldest_goes_first_until_the_queue_stands, begin),
        cmocka_unit_test_setup(resumption_goes_first_only_where_it_is_cheaper, begin),
        cmocka_unit_test_setup(below_capacity_even_one_large_source_is_never_refused, begin),
        cmocka_unit_test_setup(in_a_surge_the_served_wait_briefly_and_the_rest_hear_early, begin),
        cmocka_unit_test_setup(one_heavy_source_costs_nobody_else_their_turn, begin),
        cmocka_unit_test(a_busy_worker_gives_handshakes_their_share_and_an_idle_one_all),
        cmocka_unit_test(the_victim_is_the_idle_connection_of_whoever_holds_most),
        cmocka_unit_test(unfinished_handshakes_are_waited_out_and_then_go_first),
        cmocka_unit_test(a_lone_slow_handshake_outlasts_idle_connections_until_it_has_stalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
