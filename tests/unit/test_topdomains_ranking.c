/* Properties of the sketch and the heap, on seeded streams and against exact counts. */
#include "topdomains_support.h"

#include "topdomains/ranking.h"

#define SEEDS 12
#define ZONES 20000
#define EVENTS 60000
#define EULER 2.718281828

static struct stream {
    uint64_t random;
    unsigned shape;
    uint64_t hashes[ZONES];
    uint32_t exact[ZONES];
    uint32_t total;
} stream;

static struct adtls_ranking ranking, parts[3];

static void begin_stream(unsigned seed)
{
    stream = (struct stream){.random = seed, .shape = seed % 3};
    uint64_t key[2] = {next_random(&stream.random), next_random(&stream.random)};
    for (unsigned zone = 0; zone < ZONES; zone++) {
        struct adtls_name name = numbered_zone(zone);
        stream.hashes[zone] = adtls_name_hash(&name, name.labels, (const uint8_t *)key);
    }
    adtls_ranking_clear(&ranking);
}

/* Uniform, about Zipf, or five floods over uniform noise. */
static unsigned draw_zone(void)
{
    uint64_t choice = next_random(&stream.random), value = next_random(&stream.random);
    if (stream.shape == 1)
        return (unsigned)(value % ((ZONES >> (choice % 15)) + 1) % ZONES);
    return (unsigned)(value % (stream.shape == 2 && choice % 2 ? 5 : ZONES));
}

static void feed(struct adtls_ranking *into, unsigned k, unsigned events)
{
    for (unsigned i = 0; i < events; i++) {
        unsigned zone = draw_zone();
        struct adtls_name name = numbered_zone(zone);
        stream.exact[zone]++;
        stream.total++;
        adtls_ranking_add(into, k, stream.hashes[zone], &name, ADTLS_SIGNING_NSEC);
    }
}

static void assert_error_bound(void)
{
    double bound = EULER * ranking.sketch.total / ADTLS_SKETCH_WIDTH;
    unsigned beyond = 0;
    for (unsigned zone = 0; zone < ZONES; zone++) {
        uint32_t estimate = adtls_sketch_estimate(&ranking.sketch, stream.hashes[zone]);
        assert_true(estimate >= stream.exact[zone]);
        beyond += estimate - stream.exact[zone] > bound;
    }
    double allowed = ZONES;
    for (int row = 0; row < ADTLS_SKETCH_DEPTH; row++)
        allowed /= EULER;
    assert_true(beyond <= allowed);
}

/* Returns how many zones were truly heavy. */
static unsigned assert_heavy_zones_are_held(unsigned k)
{
    uint32_t threshold = stream.total / k;
    adtls_ranking_prune(&ranking, k, threshold);
    assert_in_range(ranking.size, 0, k);
    unsigned heavy = 0;
    for (unsigned zone = 0; zone < ZONES; zone++) {
        bool held = adtls_ranking_holds(&ranking, stream.hashes[zone]);
        heavy += stream.exact[zone] > threshold;
        if (stream.exact[zone] > threshold)
            assert_true(held);
        if (held)
            assert_true(stream.exact[zone] + EULER * stream.total / ADTLS_SKETCH_WIDTH >=
                        threshold);
    }
    return heavy;
}

TEST(estimates_keep_to_the_error_bound)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        begin_stream(seed);
        feed(&ranking, 32, EVENTS);
        assert_int_equal(ranking.sketch.total, EVENTS);
        assert_error_bound();
    }
}

TEST(the_bound_holds_while_counters_are_halved)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        begin_stream(seed);
        for (int period = 0; period < 4; period++) {
            feed(&ranking, 32, EVENTS / 2);
            uint32_t before = ranking.sketch.total;
            adtls_ranking_halve(&ranking);
            assert_int_equal(ranking.sketch.total, before / 2);
            for (unsigned zone = 0; zone < ZONES; zone++)
                stream.exact[zone] /= 2;
            assert_error_bound();
        }
    }
}

TEST(every_zone_above_n_over_k_is_in_the_heap)
{
    unsigned heavy = 0;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        unsigned k = (unsigned[]){16, 32, 64, ADTLS_TOPDOMAINS_K_MAX}[seed % 4];
        begin_stream(seed);
        feed(&ranking, k, EVENTS);
        heavy += assert_heavy_zones_are_held(k);
    }
    assert_true(heavy >= 30);
}

TEST(workers_together_count_as_one)
{
    static struct adtls_sketch alone;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        begin_stream(seed);
        feed(&ranking, 32, EVENTS);
        alone = ranking.sketch;

        begin_stream(seed);
        for (unsigned turn = 0; turn < 120; turn++) {
            feed(&parts[turn % 3], 32, EVENTS / 120);
            adtls_ranking_drain(&ranking, &parts[turn % 3], 32);
        }
        assert_memory_equal(&ranking.sketch, &alone, sizeof alone);
        assert_heavy_zones_are_held(32);
    }
}

TEST(the_heap_stays_ordered_and_keeps_each_zones_name)
{
    begin_stream(1);
    for (unsigned turn = 0; turn < 300; turn++) {
        unsigned k = 1 + next_random(&stream.random) % ADTLS_TOPDOMAINS_K_MAX;
        feed(turn % 2 ? &ranking : &parts[0], k, 200);
        adtls_ranking_drain(&ranking, &parts[0], k);
        if (turn % 7 == 0)
            adtls_ranking_halve(&ranking);
        adtls_ranking_prune(&ranking, k, 0);
        assert_in_range(ranking.size, 1, k);
        for (unsigned i = 0; i < ranking.size; i++) {
            const struct adtls_rank *rank = &ranking.heap[i];
            assert_true(i == 0 || ranking.heap[(i - 1) / 2].count <= rank->count);
            unsigned zone = 0;
            while (zone < ZONES && stream.hashes[zone] != rank->hash)
                zone++;
            struct adtls_name name = numbered_zone(zone);
            assert_memory_equal(ranking.zones[rank->slot].name.wire, name.wire, name.size);
        }
    }
}

TEST(counters_do_not_wrap)
{
    static struct adtls_sketch full, more;
    full.total = UINT32_MAX;
    for (int row = 0; row < ADTLS_SKETCH_DEPTH; row++)
        full.cells[row][0] = UINT32_MAX;
    assert_int_equal(adtls_sketch_add(&full, 0), UINT32_MAX);
    adtls_sketch_add(&more, 0);
    adtls_sketch_merge(&full, &more);
    assert_int_equal(adtls_sketch_estimate(&full, 0), UINT32_MAX / 2 + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(estimates_keep_to_the_error_bound),
        cmocka_unit_test(the_bound_holds_while_counters_are_halved),
        cmocka_unit_test(every_zone_above_n_over_k_is_in_the_heap),
        cmocka_unit_test(workers_together_count_as_one),
        cmocka_unit_test(the_heap_stays_ordered_and_keeps_each_zones_name),
        cmocka_unit_test(counters_do_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
