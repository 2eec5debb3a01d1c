#include "level/rules.h"

#include <string.h>
#include <strings.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
#define LONGEST_NAME 253

bool adtls_level_parse(const char *word, enum adtls_level *level)
{
    for (*level = ADTLS_STRONG; *level <= ADTLS_AUTO; (*level)++)
        if (strcasecmp(word, adtls_level_name(*level)) == 0)
            return true;
    return false;
}

static bool parse_name(const char *text, struct adtls_rule *rule)
{
    if (text[0] == '.')
        return false;
    if (strncmp(text, "*.", 2) == 0)
        text++;
    size_t size = strlen(text);
    if (strspn(text, NAME_CHARACTERS) != size || strstr(text, ".."))
        return false;
    if (size > 0 && text[size - 1] == '.')
        size--;
    if (size == 0 || size > LONGEST_NAME)
        return false;
    memcpy(rule->name, text, size);
    return true;
}

bool adtls_rule_parse(const char *const words[3], struct adtls_rule *rule,
                      struct adtls_error *error)
{
    const char *subject = words[0];
    *rule = (struct adtls_rule){.fixed = strcasecmp(words[1], "level") == 0};

    /* A mistyped address must not pass as a name that never matches. */
    bool is_address = strpbrk(subject, ":/") || !subject[strspn(subject, "0123456789.")];
    if (is_address ? !adtls_netblock_parse(subject, &rule->netblock) : !parse_name(subject, rule))
        return adtls_fail(error,
                          "'%s' is neither a netblock (192.0.2.0/24, 2001:db8::/32) nor a server "
                          "name in ASCII (dns.example.org, *.example.org)",
                          subject);
    if (!rule->fixed && strcasecmp(words[1], "floor") != 0)
        return adtls_fail(error, "'%s' is not one of: floor, level", words[1]);
    if (!adtls_level_parse(words[2], &rule->level) || rule->level == ADTLS_AUTO)
        return adtls_fail(error, "'%s' is not one of: strong, balanced, fast", words[2]);
    return true;
}

bool adtls_rule_matches(const struct adtls_rule *rule, const struct adtls_address *client,
                        struct adtls_cursor server_name)
{
    if (!rule->name[0])
        return adtls_netblock_contains(&rule->netblock, client);

    size_t size = strlen(rule->name);
    if (server_name.left > 0 && server_name.at[server_name.left - 1] == '.')
        server_name.left--;
    if (rule->name[0] == '.' && server_name.left > size)
        adtls_take(&server_name, server_name.left - size);
    return server_name.at && server_name.left == size &&
           strncasecmp((const char *)server_name.at, rule->name, size) == 0;
}

struct adtls_verdict adtls_with_floor(struct adtls_verdict verdict, enum adtls_level floor)
{
    /* A floor of strong leaves nothing for a monitor to choose, so it holds without one. */
    if (verdict.cause == ADTLS_BY_FALLBACK && floor == ADTLS_STRONG)
        verdict.cause = ADTLS_BY_PIN;
    if (verdict.level > floor)
        verdict.level = floor;
    return verdict;
}

struct adtls_verdict adtls_with_rule(struct adtls_verdict verdict, const struct adtls_rule *rule)
{
    if (rule->fixed)
        return (struct adtls_verdict){rule->level, ADTLS_BY_PIN};
    return adtls_with_floor(verdict, rule->level);
}
