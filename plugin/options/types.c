/* How the words of each type of option become its value. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "options/table.h"

#define DIGITS "0123456789"

static bool choose(const char *choices, const char *word, int *index, struct adtls_error *error)
{
    const char *choice = choices;
    for (int i = 0; *choice; i++) {
        size_t size = strcspn(choice, ",");
        if (strlen(word) == size && strncasecmp(choice, word, size) == 0) {
            *index = i;
            return true;
        }
        choice += size + strspn(choice + size, ", ");
    }
    return adtls_fail(error, "'%s' is not one of: %s", word, choices);
}

static bool parse_choice(const struct adtls_option *option, const char *const *words, void *value,
                         struct adtls_error *error)
{
    return choose(option->choices, words[0], value, error);
}

static bool parse_switch(const struct adtls_option *option, const char *const *words, void *value,
                         struct adtls_error *error)
{
    (void)option;
    int index = 0;
    if (!choose("yes, no", words[0], &index, error))
        return false;
    *(bool *)value = index == 0;
    return true;
}

/* Only plain digits, so that "nan", "0x10" and "0,7" are errors. */
static bool in_range(const struct adtls_option *option, const char *word, const char *characters,
                     double *number)
{
    char *end;
    *number = strtod(word, &end);
    return end != word && !*end && !word[strspn(word, characters)] && *number >= option->least &&
           *number <= option->most;
}

static bool parse_number(const struct adtls_option *option, const char *const *words, void *value,
                         struct adtls_error *error)
{
    double number;
    if (!in_range(option, words[0], DIGITS ".", &number))
        return adtls_fail(error, "'%s' is not a number from %.10g to %.10g", words[0],
                          option->least, option->most);
    *(double *)value = number;
    return true;
}

static bool parse_integer(const struct adtls_option *option, const char *const *words, void *value,
                          struct adtls_error *error)
{
    double number;
    if (!in_range(option, words[0], DIGITS, &number))
        return adtls_fail(error, "'%s' is not a whole number from %.0f to %.0f", words[0],
                          option->least, option->most);
    *(int *)value = (int)number;
    return true;
}

static bool parse_path(const struct adtls_option *option, const char *const *words, void *value,
                       struct adtls_error *error)
{
    (void)option;
    if (strlen(words[0]) >= PATH_MAX)
        return adtls_fail(error, "the path is longer than %d bytes", PATH_MAX - 1);
    *(const char **)value = words[0];
    return true;
}

static bool parse_suites(const struct adtls_option *option, const char *const *words, void *value,
                         struct adtls_error *error)
{
    (void)option;
    return adtls_suite_order_parse(words[0], value, error);
}

static bool parse_rule(const struct adtls_option *option, const char *const *words, void *value,
                       struct adtls_error *error)
{
    (void)option;
    return adtls_rule_parse(words, value, error);
}

static bool parse_netblock(const struct adtls_option *option, const char *const *words, void *value,
                           struct adtls_error *error)
{
    (void)option;
    return adtls_netblock_parse(words[0], value) ||
           adtls_fail(error, "'%s' is not a netblock, such as 192.0.2.0/24 or 2001:db8::/32",
                      words[0]);
}

const struct adtls_option_type adtls_switch_type = {1, 0, parse_switch};
const struct adtls_option_type adtls_choice_type = {1, 0, parse_choice};
const struct adtls_option_type adtls_number_type = {1, 0, parse_number};
const struct adtls_option_type adtls_integer_type = {1, 0, parse_integer};
const struct adtls_option_type adtls_path_type = {1, 0, parse_path};
const struct adtls_option_type adtls_suites_type = {1, 0, parse_suites};
const struct adtls_option_type adtls_rule_type = {3, sizeof(struct adtls_rule), parse_rule};
const struct adtls_option_type adtls_netblock_type = {1, sizeof(struct adtls_netblock),
                                                      parse_netblock};
