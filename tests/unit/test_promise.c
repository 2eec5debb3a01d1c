/*
 * Never worse than stock, as a property: in a random mix, whatever one network does, the clients
 * outside it are answered as often as under stock's rules, and about as fast.
 * `test_promise FIRST COUNT` tries other seeds.
 */
#include "unit.h"

#include <inttypes.h>
#include <stdlib.h>

#include "simulator/simulator.h"

enum {
    IDLE,
    ESTABLISHED,
    NEWCOMERS,
    SHARED_ADDRESS, /* a NAT or a forwarder */
    GREEDY,
};

#define ATTACK_BEGINS_NS (2 * SECONDS)

static uint64_t first_seed = 1, seeds = 100, chance;

static uint64_t roll(uint64_t bound)
{
    chance = chance * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (chance >> 33) % bound;
}

#define ONE_OF(type, ...)                                                                          \
    ((const type[]){__VA_ARGS__}[roll(sizeof((const type[]){__VA_ARGS__}) / sizeof(type))])

typedef const char *text;

static struct population greedy_population(const struct scenario *scenario, bool ipv6)
{
    struct population population = {
        .netblock = ipv6 ? ONE_OF(text, "2001:db8::/64", "2001:db8::/56", "2001:db8::/48")
                         : ONE_OF(text, "198.18.0.1", "198.18.0.0/24", "198.18.0.0/20"),
        .behaviour = roll(NEVER_FINISHES + 1),
        .start_ns = ATTACK_BEGINS_NS,
        .interval_ns = ONE_OF(uint64_t, 0, 100 * MS, 400 * MS),
        .answer_ns = ONE_OF(uint64_t, 0, MS / 10),
        .ticket = roll(FALSE_TICKET + 1),
    };
    if (population.behaviour == ASKS_ONCE || population.behaviour == STAYS_IDLE || roll(2))
        population.rate = ONE_OF(double, 60, 500, 2000);
    else
        population.connections = scenario->slots * ONE_OF(unsigned, 2, 4, 8, 16) / 8;
    return population;
}

static struct scenario mix_for(uint64_t seed)
{
    chance = seed;
    roll(1);
    struct scenario scenario = {.seed = seed, .length_ns = 6 * SECONDS};
    scenario.slots = ONE_OF(size_t, 10, 50, 250);
    scenario.waiting_room = ONE_OF(size_t, 128, 4096);
    scenario.handshake_ns = ONE_OF(uint64_t, MS / 2, 5 * MS);
    scenario.round_trip_ns = ONE_OF(uint64_t, MS / 10, 20 * MS);
    scenario.plain_tcp = roll(5) == 0;
    const char *many = ONE_OF(text, "10.0.0.0/8", "10.0.0.0/16", "2a00::/16");
    struct population *populations = scenario.populations;
    populations[IDLE] = (struct population){many, STAYS_IDLE, .connections = scenario.slots / 5};
    populations[ESTABLISHED] = (struct population){
        many, KEEPS_ASKING, .connections = scenario.slots / 10, .interval_ns = 100 * MS};
    populations[NEWCOMERS] = (struct population){many, ASKS_ONCE, .rate = ONE_OF(double, 10, 40),
                                                 .start_ns = ATTACK_BEGINS_NS + SECONDS};
    populations[SHARED_ADDRESS] = (struct population){
        "192.0.2.1", KEEPS_ASKING, .connections = scenario.slots / 10 * roll(2),
        .start_ns = ONE_OF(uint64_t, SECONDS, ATTACK_BEGINS_NS + SECONDS), .interval_ns = 50 * MS};
    bool ipv6 = roll(3) == 0;
    for (size_t i = GREEDY, last = GREEDY + roll(3); i <= last; i++)
        populations[i] = greedy_population(&scenario, ipv6);
    return scenario;
}

static double share_answered(const struct outcome *outcome)
{
    return outcome->asked ? (double)outcome->answered / outcome->asked : 1;
}

/* The allowances are for chance, as the two servers meet different sequences of events. */
static bool is_as_good(const struct outcome *with_us, const struct outcome *on_stock, size_t who)
{
    bool misses_more = share_answered(with_us) < share_answered(on_stock) - 0.01 &&
                       with_us->asked - with_us->answered > 1;
    /* Stock's median leaves out those whom it did not answer. */
    bool is_slower = share_answered(on_stock) > 0.9 &&
                     with_us->median_ns > on_stock->median_ns * 3 / 2 + 10 * MS;
    return !misses_more && !is_slower && (who != IDLE || with_us->kept >= on_stock->kept);
}

static void describe(const char *server, const struct outcome *outcome)
{
    print_message("  %s: %u of %u answered, %u kept, median %.1f ms\n", server, outcome->answered,
                  outcome->asked, outcome->kept, (double)outcome->median_ns / MS);
}

static void describe_mix(const struct scenario *scenario)
{
    print_message("  %zu slots, room %zu, handshake %.1f ms, round trip %.1f ms%s\n",
                  scenario->slots, scenario->waiting_room, (double)scenario->handshake_ns / MS,
                  (double)scenario->round_trip_ns / MS, scenario->plain_tcp ? ", plain TCP" : "");
    for (size_t i = 0; i < MOST_POPULATIONS && scenario->populations[i].netblock; i++) {
        const struct population *each = &scenario->populations[i];
        print_message("  %zu: %s, behaviour %d, %g a second, %u connections, every %.0f ms, "
                      "ticket %d\n",
                      i, each->netblock, each->behaviour, each->rate, each->connections,
                      (double)each->interval_ns / MS, each->ticket);
    }
}

TEST(whatever_one_network_does_the_others_do_no_worse_than_on_stock)
{
    unsigned violations = 0, stock_suffered = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seeds; seed++) {
        struct scenario scenario = mix_for(seed);
        struct result with_us = simulate(&scenario, &ours), on_stock = simulate(&scenario, &stock);
        stock_suffered += share_answered(&on_stock.of[NEWCOMERS]) < 0.9;
        for (size_t who = 0; who < GREEDY; who++) {
            if (is_as_good(&with_us.of[who], &on_stock.of[who], who))
                continue;
            violations++;
            print_message("seed %" PRIu64 ", population %zu\n", seed, who);
            describe("ours", &with_us.of[who]);
            describe("stock", &on_stock.of[who]);
            describe_mix(&scenario);
        }
    }
    assert_int_equal(violations, 0);
    /* Otherwise the mixes are too mild to show anything. */
    assert_true(stock_suffered >= seeds / 4);
}

int main(int count, char **arguments)
{
    if (count == 3) {
        first_seed = strtoull(arguments[1], NULL, 10);
        seeds = strtoull(arguments[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_one_network_does_the_others_do_no_worse_than_on_stock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
