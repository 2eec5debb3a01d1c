/* The arguments of the operator's orders. Input: lines, each a letter for the order and its words.
 */
#include "fuzz.h"
#include "operator/orders.h"

static adtls_order *const kinds[] = {adtls_order_block,    adtls_order_unblock, adtls_order_exempt,
                                     adtls_order_unexempt, adtls_order_zone,    adtls_order_drain};

void fuzz_prepare(void)
{
    static const char session[] =
        "B192.0.2.7/24 2\nB2001:db8::/32\nB::ffff:10.0.0.0/104 60\n"
        "C192.0.2.0/24\nD0.0.0.0/0 1\nE10.0.0.1\nFa\\010b.example protect 1\n"
        "F. exempt\nF. auto\nG30\nGoff\n";
    fuzz_add_seed(session, strlen(session));
}

static void check_end(const char *what, const char *whom)
{
    REQUIRE(what[0] && whom[0] && fuzz_is_plain(whom, ""));
}

static char *listing(const struct adtls_orders *orders, uint64_t now_ns)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    adtls_orders_print(out, orders, now_ns);
    fclose(out);
    return text;
}

/* What the status lists can be given back, to lift it. */
static void check_listed(const struct adtls_netblocks *list)
{
    for (size_t i = 0; i < list->count; i++) {
        char text[ADTLS_NETBLOCK_TEXT_MAX];
        struct adtls_netblock again;
        adtls_netblock_to_text(&list->entries[i].netblock, text);
        REQUIRE(adtls_netblock_parse(text, &again));
        REQUIRE(memcmp(&again, &list->entries[i].netblock, sizeof again) == 0);
        REQUIRE(adtls_netblocks_find(list, &again.first));
    }
}

static void run(struct adtls_orders *orders, const char *line, uint64_t now_ns)
{
    struct adtls_error error;
    char *before = listing(orders, now_ns);
    bool given = kinds[(uint8_t)line[0] % ADTLS_LENGTH(kinds)](orders, line + 1, now_ns, &error);
    char *after = listing(orders, now_ns);
    REQUIRE(given || (strcmp(before, after) == 0 && fuzz_is_plain(error.text, "")));
    REQUIRE(fuzz_is_plain(after, "\n"));
    free(before);
    free(after);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct adtls_orders *orders = calloc(1, sizeof *orders);
    uint64_t now_ns = ADTLS_SECOND;
    for (struct adtls_cursor input = adtls_cursor_over(bytes, size); input.left > 0;) {
        char *line = fuzz_take_text(&input, '\n');
        if (line[0])
            run(orders, line, now_ns);
        free(line);
        adtls_orders_expire(orders, now_ns += ADTLS_SECOND / 4, check_end);
    }
    check_listed(&orders->blocked);
    check_listed(&orders->exempt);
    free(orders);
    return 0;
}
