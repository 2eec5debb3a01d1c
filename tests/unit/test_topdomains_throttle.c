/* The throttle with a fake clock: who gets a flooded zone's budget. */
#include "topdomains_support.h"

#include "topdomains/throttle.h"

#define BUDGET 100
#define START_MS 1000000
#define SECONDS 10
#define TICK_MS 50

/* Clients from the addresses of one IPv4 prefix. */
struct population {
    uint32_t first;
    unsigned bits, per_second;
    bool is_proven;
    unsigned asked, allowed;
    unsigned refused_late; /* after the two seconds that weights need to settle */
};

struct client {
    uint32_t address;
    bool is_proven;
};

#define EXEMPT_ADDRESS 0xc6336401
#define NO_CLIENT 0

static struct adtls_tally tally;
static struct adtls_budget budgets[1];
static struct adtls_throttle_tables tables;

static struct adtls_address address_of(uint32_t ipv4)
{
    struct adtls_address address = {.bytes = {[10] = 0xff, [11] = 0xff}};
    for (int i = 0; i < 4; i++)
        address.bytes[12 + i] = (uint8_t)(ipv4 >> (24 - 8 * i));
    return address;
}

static bool is_exempt(const void *context, const struct adtls_address *client)
{
    (void)context;
    struct adtls_address exempt = address_of(EXEMPT_ADDRESS);
    return memcmp(client, &exempt, sizeof exempt) == 0;
}

static const struct adtls_throttle throttle = {&tally, budgets, &tables, BUDGET, is_exempt, NULL};

static void throttle_a_zone(void)
{
    memset(&tally, 0, sizeof tally);
    memset(&tables, 0, sizeof tables);
    pthread_mutex_init(&tables.demand.lock, NULL);
    adtls_budget_reset(budgets);
    struct adtls_name zone = name_of("victim.test.");
    tally.k = 1;
    adtls_tally_add_zone(&tally, &zone, adtls_name_hash(&zone, zone.labels, tally.key),
                         ADTLS_MEASURE_THROTTLE);
}

static bool never_cached(const struct adtls_lookup *lookup, unsigned labels, uint32_t type)
{
    (void)lookup, (void)labels, (void)type;
    return false;
}

static void each_client(const struct adtls_lookup *lookup, adtls_client_visitor *visit,
                        void *context)
{
    for (const struct client *client = lookup->resolver; client->address != NO_CLIENT; client++) {
        struct adtls_address address = address_of(client->address);
        visit(context, &address, client->is_proven);
    }
}

struct pending {
    struct adtls_lookup lookup;
    unsigned flags, paid_zone_labels;
};

static bool begin(struct pending *pending, struct client *clients, uint64_t now_ms)
{
    char text[48];
    snprintf(text, sizeof text, "n%u.victim.test.", (unsigned)random_below(UINT32_MAX));
    *pending = (struct pending){.lookup = {.name = name_of(text),
                                           .type = 1,
                                           .flags = &pending->flags,
                                           .paid_zone_labels = &pending->paid_zone_labels,
                                           .was_cached = never_cached,
                                           .each_client = each_client,
                                           .resolver = clients}};
    return adtls_throttle_judge(&throttle, &pending->lookup, now_ms) != ADTLS_THROTTLE_REFUSED;
}

static bool allows(struct client *clients, uint64_t now_ms)
{
    struct pending pending;
    return begin(&pending, clients, now_ms);
}

/* Counts from the second second on, and checks that all together keep to the budget. */
static void run(struct population *populations, size_t count)
{
    throttle_a_zone();
    unsigned total = 0;
    for (uint64_t ms = 0; ms < SECONDS * 1000; ms++) {
        for (struct population *p = populations; p < populations + count; p++) {
            for (uint64_t n = (p->per_second + random_below(1000)) / 1000; n > 0; n--) {
                uint32_t host = (uint32_t)random_below(UINT64_C(1) << (32 - p->bits));
                struct client clients[2] = {{p->first + host, p->is_proven}};
                bool allowed = allows(clients, START_MS + ms - ms % TICK_MS);
                total += allowed;
                p->asked += ms >= 1000;
                p->allowed += ms >= 1000 && allowed;
                p->refused_late += ms >= 2000 && !allowed;
            }
        }
    }
    assert_in_range(total, 1, BUDGET * (SECONDS + 2));
}

static void assert_served(const struct population *population)
{
    assert_true(population->asked > 0);
    assert_int_equal(population->allowed, population->asked);
}

TEST(whatever_one_network_does_others_are_served)
{
    for (int round = 0; round < 12; round++) {
        /* The network mixes a flood with a slower stream, and the others are in the next /20. */
        struct population mix[] = {
            {0x0a000000, 20 + (unsigned)random_below(13), 1000 + (unsigned)random_below(3000),
             .is_proven = random_below(2)},
            {0x0a000000, 20 + (unsigned)random_below(13), (unsigned)random_below(200),
             .is_proven = random_below(2)},
            {0x0a001000, 20, 1 + (unsigned)random_below(10), .is_proven = random_below(2)},
            {0x20000000, 4, 1 + (unsigned)random_below(20), .is_proven = random_below(2)},
        };
        run(mix, 4);
        assert_in_range(mix[2].allowed, mix[2].asked * 95 / 100, mix[2].asked);
        assert_served(&mix[3]);
    }
}

TEST(a_network_gains_nothing_by_spreading_a_slow_stream_over_its_addresses)
{
    for (unsigned per_second = 60; per_second <= 300; per_second += 40) {
        struct population mix[] = {{0x0a000001, 32, 2000, .is_proven = false},
                                   {0x0a000000, 20, per_second, .is_proven = true},
                                   {0x0b000001, 32, 25, .is_proven = false}};
        run(mix, 3);
        assert_true(mix[2].asked > 0);
        assert_int_equal(mix[2].refused_late, 0);
    }
}

TEST(the_neighbour_of_a_flooding_address_is_served_and_the_flood_gets_the_rest)
{
    struct population mix[] = {{0x0a000001, 32, 2000, .is_proven = false},
                               {0x0a000002, 32, 20, .is_proven = false}};
    run(mix, 2);
    assert_served(&mix[1]);
    assert_true(mix[0].allowed + mix[1].allowed >= BUDGET * 3 / 4 * (SECONDS - 1));
}

TEST(nobody_is_limited_while_there_is_enough)
{
    struct population alone = {0x0a000001, 32, BUDGET * 6 / 10, .is_proven = false};
    run(&alone, 1);
    assert_served(&alone);
}

TEST(a_forged_flood_harms_neither_streams_nor_exempt_clients)
{
    struct population mix[] = {{0x20000000, 3, 5000, .is_proven = false},
                               {0x0a000001, 32, 2000, .is_proven = false},
                               {0x0a000001, 32, 20, .is_proven = true},
                               {EXEMPT_ADDRESS, 32, 20, .is_proven = false}};
    run(mix, 4);
    assert_served(&mix[2]);
    assert_served(&mix[3]);
}

/* The server is slow, so a whole burst is granted before any of it sends a further query. */
static unsigned burst_of_costly_lookups(uint32_t address, unsigned lookups, uint64_t now_ms)
{
    enum {
        MOST_LOOKUPS = 250,
        QUERIES_EACH = 10
    };
    static struct pending granted[MOST_LOOKUPS];
    struct client clients[2] = {{address, false}};
    unsigned count = 0;
    for (unsigned i = 0; i < lookups && count < MOST_LOOKUPS; i++)
        count += begin(&granted[count], clients, now_ms);
    for (unsigned i = 0; i < count * QUERIES_EACH; i++)
        adtls_throttle_charge(&throttle, &granted[i % count].lookup, now_ms);
    return count * QUERIES_EACH;
}

TEST(costly_lookups_are_paid_for_by_their_own_network)
{
    throttle_a_zone();
    unsigned sent = 0, seconds = 30;
    for (uint64_t ms = 0; ms < seconds * UINT64_C(1000); ms += TICK_MS) {
        sent += burst_of_costly_lookups(0x0a000001, 100, START_MS + ms);
        if (ms % 5000 == 2500)
            sent += burst_of_costly_lookups(0x0a000f01, 200, START_MS + ms);
        if (ms % 100 == 0)
            assert_true(allows((struct client[2]){{0x0b000001, false}}, START_MS + ms));
    }
    assert_in_range(sent, BUDGET * seconds / 2, BUDGET * (seconds + 10));
}

TEST(the_lightest_waiting_client_decides)
{
    const struct client heavy = {0x0a000001, false}, light = {0x0b000001, false};
    throttle_a_zone();
    for (int i = 0; i < 3000; i++)
        allows((struct client[2]){heavy}, START_MS);
    assert_false(allows((struct client[2]){heavy}, START_MS));
    assert_false(allows((struct client[1]){{NO_CLIENT, false}}, START_MS));
    assert_true(allows((struct client[3]){heavy, light}, START_MS));
    assert_true(allows((struct client[3]){light, heavy}, START_MS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_one_network_does_others_are_served),
        cmocka_unit_test(a_network_gains_nothing_by_spreading_a_slow_stream_over_its_addresses),
        cmocka_unit_test(the_neighbour_of_a_flooding_address_is_served_and_the_flood_gets_the_rest),
        cmocka_unit_test(nobody_is_limited_while_there_is_enough),
        cmocka_unit_test(a_forged_flood_harms_neither_streams_nor_exempt_clients),
        cmocka_unit_test(costly_lookups_are_paid_for_by_their_own_network),
        cmocka_unit_test(the_lightest_waiting_client_decides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
