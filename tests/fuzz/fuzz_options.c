/* The adtls-… options. Input: lines of a name and up to three words, with tabs between them. */
#include <limits.h>

#include "fuzz.h"

#include "options/options.h"
#include "options/table.h"

#define MOST_WORDS 3

void fuzz_prepare(void)
{
    static const char *const texts[] = {
        "adtls-rule:\t192.0.2.0/24\tfloor\tstrong\nadtls-rule:\t*.dns.test.\tlevel\tfast\n",
        "adtls-exempt:\t2001:db8::/32\nadtls-exempt:\t::ffff:192.0.2.1\n",
        "adtls-suites-fast:\tTLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256\n",
        "adtls-signal:\tthroughput\nadtls-capacity:\t1000\nadtls-enable:\tyes\n",
        "adtls-second-key:\ta.key\nadtls-second-pem:\ta.pem\n",
    };
    for (size_t i = 0; i < ADTLS_LENGTH(texts); i++)
        fuzz_add_seed(texts[i], strlen(texts[i]));
    for (size_t i = 0; i < adtls_option_count; i++) {
        char line[256];
        snprintf(line, sizeof line, "%s:\t%s\n", adtls_option_table[i].name,
                 adtls_option_table[i].initial);
        fuzz_add_seed(line, strlen(line));
    }
}

static void check_error(const struct adtls_error *error)
{
    REQUIRE(error->text[0] && fuzz_is_plain(error->text, ""));
}

static void keep_last(char *text, void *last)
{
    *(char **)last = text;
}

static void check_ranges(const struct adtls_options *options)
{
    for (size_t i = 0; i < adtls_option_count; i++) {
        const struct adtls_option *option = &adtls_option_table[i];
        const void *value = (const char *)options + option->offset;
        if (option->type != &adtls_number_type && option->type != &adtls_integer_type)
            continue;
        double number =
            option->type == &adtls_number_type ? *(const double *)value : *(const int *)value;
        REQUIRE(number >= option->least && number <= option->most);
    }
    REQUIRE(options->level <= ADTLS_AUTO && options->floor < ADTLS_LEVELS);
}

static void check_unchanged(const struct adtls_options *options, struct adtls_options *before)
{
    /* A list may have made room for the item that it then refused. */
    for (size_t i = 0; i < adtls_option_count; i++) {
        size_t items = adtls_option_table[i].offset + offsetof(struct adtls_list, items);
        if (adtls_option_table[i].type->item_size)
            memcpy((char *)before + items, (const char *)options + items, sizeof(void *));
    }
    REQUIRE(memcmp((const char *)before, (const char *)options, sizeof *options) == 0);
}

static void set(struct adtls_options *options, struct adtls_cursor line)
{
    char *name = fuzz_take_text(&line, '\t'), *words[MOST_WORDS];
    for (size_t i = 0; i < MOST_WORDS; i++)
        words[i] = fuzz_take_text(&line, '\t');

    struct adtls_options before;
    memcpy(&before, options, sizeof before);
    struct adtls_error error = {""};
    if (adtls_options_set(options, name, (const char *const *)words, "file", 1, &error)) {
        char *printed = NULL;
        REQUIRE(adtls_options_get(options, name, keep_last, &printed) && printed);
        REQUIRE(adtls_option_word_count(name) > 1 || strcmp(printed, words[0]) == 0);
        check_ranges(options);
    } else {
        check_error(&error);
        check_unchanged(options, &before);
    }
    free(name);
    for (size_t i = 0; i < MOST_WORDS; i++)
        free(words[i]);
}

/* A rule that was accepted must be able to match. */
static void check_rule(const struct adtls_rule *rule)
{
    char name[sizeof rule->name + 1];
    snprintf(name, sizeof name, "%s%s", rule->name[0] == '.' ? "a" : "", rule->name);
    REQUIRE(rule->level < ADTLS_LEVELS);
    REQUIRE(adtls_rule_matches(rule, &rule->netblock.first, adtls_cursor_over(name, strlen(name))));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct adtls_options *options = adtls_options_create();
    REQUIRE(options);
    for (struct adtls_cursor input = adtls_cursor_over(bytes, size); input.left > 0;) {
        char *line = fuzz_take_text(&input, '\n');
        set(options, adtls_cursor_over(line, strlen(line)));
        free(line);
    }

    for (size_t i = 0; i < options->rules.count; i++)
        check_rule((const struct adtls_rule *)options->rules.items + i);
    /* The words are gone by now, so this finds a path that still points at them. */
    REQUIRE(strlen(options->shm_file) < PATH_MAX && strlen(options->second_pem) < PATH_MAX);
    struct adtls_error error = {""};
    if (adtls_options_check(options, 1, &error))
        REQUIRE(options->strong_below < options->balanced_at &&
                options->balanced_at < options->fast_at);
    else
        check_error(&error);
    adtls_options_release(options);
    return 0;
}
