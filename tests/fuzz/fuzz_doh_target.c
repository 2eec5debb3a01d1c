/*
 * The parser of a DoH request's target. Input: an endpoint, a line feed, and bytes that are used
 * twice: as a target, and as a query that must survive any spelling of its target.
 */
#include "config.h"

#include "fuzz.h"

#include "sldns/parseutil.h"
#include "util/doh_target.h"

#define ENDPOINT "/dns-query"
#define LONGEST_QUERY 600

void fuzz_prepare(void)
{
    static const char *const seeds[] = {
        ENDPOINT "\n" ENDPOINT "?dns=AAABAAABAAAAAAAAAWEAAAEAAQ",
        ENDPOINT "\n/dns%2dquery?ct=&%64ns=-_8%3D&a=%",
        ENDPOINT "\n" ENDPOINT "?dns=+/8=&dns=AA==",
        "/q?key=%2F\n/q?key=%2f&dns=AAAA",
    };
    for (size_t i = 0; i < ADTLS_LENGTH(seeds); i++)
        fuzz_add_seed(seeds[i], strlen(seeds[i]));
}

/* Measuring, decoding, and decoding into too little room must agree. */
static void parse_any_target(const char *endpoint, struct adtls_cursor input)
{
    uint8_t *target = fuzz_copy(input);
    ssize_t found = doh_target_parse(endpoint, target, input.left, NULL, 0);
    if (found > 0) {
        size_t size = (size_t)found;
        REQUIRE(size <= input.left * 3 / 4);
        uint8_t *whole = malloc(size), *half = malloc((size + 1) / 2);
        REQUIRE(whole && half);
        REQUIRE(doh_target_parse(endpoint, target, input.left, whole, size) == found);
        REQUIRE(doh_target_parse(endpoint, target, input.left, half, (size + 1) / 2) == found);
        REQUIRE(memcmp(whole, half, (size + 1) / 2) == 0);
        free(whole);
        free(half);
    }
    free(target);
}

/* The query's own bytes choose the alphabet, the other parameters and what is percent-encoded. */
static char *spell_target(struct adtls_cursor query, const char *tail)
{
    char value[2 * LONGEST_QUERY], *target;
    size_t size;
    int digits = (query.at[0] & 1 ? sldns_b64_ntop : sldns_b64url_ntop)(query.at, query.left, value,
                                                                        sizeof value);
    FILE *text = open_memstream(&target, &size);
    REQUIRE(digits > 0 && text);
    fprintf(text, ENDPOINT "?%sdns=", query.at[0] & 2 ? "ct=a/b&dnsx=-_&" : "");
    for (int i = 0; i < digits; i++)
        fprintf(text, query.at[(size_t)i % query.left] & 8 ? "%%%02X" : "%c", value[i]);
    fprintf(text, "%s%s", tail, query.at[0] & 4 ? "&ct=-_%" : "");
    REQUIRE(fclose(text) == 0);
    return target;
}

static ssize_t parse_spelled(struct adtls_cursor query, const char *tail)
{
    uint8_t decoded[LONGEST_QUERY];
    char *target = spell_target(query, tail);
    ssize_t size = doh_target_parse(ENDPOINT, (const uint8_t *)target, strlen(target), decoded,
                                    sizeof decoded);
    free(target);
    if (size > 0)
        REQUIRE((size_t)size == query.left && memcmp(decoded, query.at, query.left) == 0);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct adtls_cursor input = adtls_cursor_over(bytes, size);
    char *endpoint = fuzz_take_text(&input, '\n');
    parse_any_target(endpoint, input);
    free(endpoint);
    if (input.left > 0 && input.left <= LONGEST_QUERY) {
        REQUIRE(parse_spelled(input, "") > 0);
        REQUIRE(parse_spelled(input, "%2E") == 0);
        REQUIRE(parse_spelled(input, "&dns=AAAA") == 0);
    }
    return 0;
}
