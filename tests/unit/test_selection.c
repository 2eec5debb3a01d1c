#include "unit.h"

#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "tls/groups.h"
#include "tls/suites.h"
#include "tls/tickets.h"

static struct adtls_suite_order order_at(enum adtls_level level, uint64_t aes128_ns)
{
    struct adtls_suite_costs costs = {{[ADTLS_CHACHA20] = 100, [ADTLS_AES128] = aes128_ns}};
    return adtls_suite_order_for(level, &(struct adtls_suite_order){0}, &costs);
}

TEST(fast_takes_chacha20_only_where_it_is_twice_as_cheap)
{
    assert_int_equal(order_at(ADTLS_FAST, 199).suites[0], ADTLS_AES128);
    assert_int_equal(order_at(ADTLS_FAST, 200).suites[0], ADTLS_CHACHA20);
    assert_int_equal(order_at(ADTLS_STRONG, 900).suites[0], ADTLS_AES256);
}

TEST(every_offer_gets_a_suite_that_keeps_its_ticket_if_any_does)
{
    for (enum adtls_level level = 0; level < ADTLS_LEVELS; level++) {
        struct adtls_suite_order order = order_at(level, 100);
        assert_int_equal(adtls_suite_choose(&order, 0, 0), ADTLS_OTHER_SUITE);
        for (unsigned usable = 1; usable < 8; usable++) {
            for (size_t hash = 0; hash <= 64; hash += 16) {
                enum adtls_suite suite = adtls_suite_choose(&order, usable, hash);
                bool can_keep = (hash == 48 && usable & 1) || (hash == 32 && usable & 6);
                assert_true(usable & 1U << suite);
                if (can_keep)
                    assert_int_equal(adtls_suites[suite].hash_size, hash);
                else if (usable & 1U << level)
                    assert_int_equal(suite, level);
            }
        }
    }
}

struct offer {
    uint8_t groups[2 * (ADTLS_KNOWN_GROUPS + 1)], shares[4 * (ADTLS_KNOWN_GROUPS + 1)];
    struct adtls_hello hello;
    unsigned prices_in_common; /* as bits */
    bool shares_large;
};

static void list_group(struct offer *offer, uint16_t id, bool with_share)
{
    const uint8_t entry[4] = {id >> 8, id & 255, 0, 0};
    memcpy(offer->groups + offer->hello.groups.left, entry, 2);
    offer->hello.groups = adtls_cursor_over(offer->groups, offer->hello.groups.left + 2);
    if (!with_share)
        return;
    memcpy(offer->shares + offer->hello.key_shares.left, entry, 4);
    offer->hello.key_shares = adtls_cursor_over(offer->shares, offer->hello.key_shares.left + 4);
}

static void invent(struct adtls_accepted_groups *accepted, struct offer *offer)
{
    list_group(offer, 0x1a1a, true);
    size_t first = random_below(ADTLS_KNOWN_GROUPS);
    for (size_t i = 0; i < ADTLS_KNOWN_GROUPS; i++) {
        const struct adtls_group *group = &adtls_groups[(first + 7 * i) % ADTLS_KNOWN_GROUPS];
        bool accepts = random_below(2), lists = !random_below(4), shares = random_below(2);
        if (accepts)
            accepted->groups[accepted->count++] = group;
        if (lists)
            list_group(offer, group->id, shares);
        offer->prices_in_common |= (unsigned)(accepts && lists) << group->price;
        offer->shares_large |= accepts && lists && shares && group->price == ADTLS_LARGE;
    }
}

TEST(the_choice_of_group_keeps_the_promises)
{
    for (int round = 0; round < 50000; round++) {
        struct adtls_accepted_groups accepted = {0};
        struct offer offer = {0};
        invent(&accepted, &offer);
        bool avoid_dear = random_below(2);
        struct adtls_group_choice choice =
            adtls_group_choose(&accepted, &offer.hello, avoid_dear, false);

        assert_int_equal(choice.refuse, offer.prices_in_common == 1U << ADTLS_LARGE);
        if (offer.shares_large)
            assert_true(choice.only || choice.refuse);
        if (!choice.only)
            continue;
        assert_true(adtls_lists(offer.hello.groups, choice.only->id));
        assert_true(offer.prices_in_common & 1U << choice.only->price);
        assert_int_not_equal(choice.only->price, ADTLS_LARGE);
        if (offer.prices_in_common & 1U << ADTLS_POST_QUANTUM)
            assert_int_equal(choice.only->price, ADTLS_POST_QUANTUM);
        if (!avoid_dear)
            assert_true(offer.prices_in_common & 1U << ADTLS_LARGE);
    }
}

TEST(a_share_that_we_do_not_know_is_not_traded)
{
    struct adtls_accepted_groups accepted = {2, {adtls_group_of(0x1d), adtls_group_of(0x18)}};
    struct offer offer = {0};
    list_group(&offer, 0x18, true);
    list_group(&offer, 0x1d, false);
    assert_non_null(adtls_group_choose(&accepted, &offer.hello, true, false).only);
    list_group(&offer, 0x2f00, true);
    assert_null(adtls_group_choose(&accepted, &offer.hello, true, false).only);
}

static size_t real_hello(uint8_t *bytes, int room)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *client = SSL_new(context);
    SSL_set_bio(client, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_tlsext_host_name(client, "dns.test");
    SSL_connect(client);
    int size = BIO_read(SSL_get_wbio(client), bytes, room);
    SSL_free(client);
    SSL_CTX_free(context);
    assert_true(size > 100);
    return (size_t)size;
}

/* In a block of exactly that size, so that ASan sees a read past it. */
static enum adtls_greeting greet(const uint8_t *bytes, size_t size, size_t damage)
{
    struct adtls_hello hello;
    uint8_t *copy = malloc(size);
    memcpy(copy, bytes, size);
    for (size_t i = 0; i < damage; i++)
        copy[random_below(size)] = (uint8_t)random_below(256);
    enum adtls_greeting greeting = adtls_hello_from_records(copy, size, &hello);
    if (greeting == ADTLS_GREETING_WHOLE && !damage) {
        assert_true(hello.offers_tls13 && !hello.has_ticket && adtls_lists(hello.suites, 0x1302));
        assert_memory_equal(hello.server_name.at, "dns.test", 8);
    }
    adtls_group_choose(&(struct adtls_accepted_groups){1, {adtls_groups}}, &hello, true, false);
    free(copy);
    return greeting;
}

TEST(a_hello_is_whole_only_with_its_last_byte)
{
    uint8_t bytes[4096];
    size_t size = real_hello(bytes, sizeof bytes);
    for (size_t cut = 1; cut < size; cut++)
        assert_int_equal(greet(bytes, cut, 0), ADTLS_GREETING_PARTIAL);
    assert_int_equal(greet(bytes, size, 0), ADTLS_GREETING_WHOLE);
    size_t garbage = 0;
    for (int round = 0; round < 20000; round++)
        garbage += greet(bytes, size, 1 + random_below(8)) == ADTLS_GREETING_GARBAGE;
    assert_in_range(garbage, 1, 19999);
}

TEST(the_binder_tells_the_tickets_hash)
{
    uint8_t extension[2 + 7 + 2 + 1 + 48] = {0, 7, 0, 1, 't', 0, 0, 0, 0, 0, 49, 48};
    for (size_t size = 0; size <= sizeof extension; size++) {
        struct adtls_hello hello = {0};
        adtls_hello_read_extension(&hello, ADTLS_EXTENSION_PRE_SHARED_KEY,
                                   adtls_cursor_over(extension, size));
        assert_int_equal(hello.ticket_hash_size, size == sizeof extension ? 48 : 0);
    }
}

TEST(a_random_ticket_key_is_replaced_only_once_it_is_old_and_then_still_opens)
{
    struct adtls_ticket_keys none = {0}, first = {0}, soon = {0}, late = {0};
    assert_true(adtls_ticket_keys_generate(&first, &none, ADTLS_SECOND));
    assert_true(adtls_ticket_keys_generate(&soon, &first, 7260 * ADTLS_SECOND));
    assert_true(adtls_ticket_keys_generate(&late, &soon, 7261 * ADTLS_SECOND));
    assert_false(adtls_ticket_keys_are_due(&soon, 7260 * ADTLS_SECOND));
    assert_true(adtls_ticket_keys_are_due(&soon, 7261 * ADTLS_SECOND));
    assert_false(adtls_ticket_keys_are_due(&none, 7261 * ADTLS_SECOND));
    assert_true(soon.count == 1 && late.count == 2);
    assert_memory_not_equal(&late.keys[0], first.keys, sizeof *first.keys);
    assert_memory_equal(&late.keys[1], first.keys, sizeof *first.keys);
    adtls_ticket_keys_clear(&first);
    adtls_ticket_keys_clear(&soon);
    adtls_ticket_keys_clear(&late);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fast_takes_chacha20_only_where_it_is_twice_as_cheap),
        cmocka_unit_test(every_offer_gets_a_suite_that_keeps_its_ticket_if_any_does),
        cmocka_unit_test(the_choice_of_group_keeps_the_promises),
        cmocka_unit_test(a_share_that_we_do_not_know_is_not_traded),
        cmocka_unit_test(a_hello_is_whole_only_with_its_last_byte),
        cmocka_unit_test(the_binder_tells_the_tickets_hash),
        cmocka_unit_test(a_random_ticket_key_is_replaced_only_once_it_is_old_and_then_still_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
