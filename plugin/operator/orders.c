#include "operator/orders.h"

#include <inttypes.h>
#include <string.h>

#include "base/words.h"
#include "options/table.h"

#define LONGEST_DRAIN_SECONDS 86400

struct words {
    int count;
    char at[4][ADTLS_NAME_TEXT_MAX];
};

/* A longer word is cut in two, and so refused as one too many. */
static void split(const char *arguments, struct words *words)
{
    words->count = sscanf(arguments, "%1007s %1007s %1007s %1007s", words->at[0], words->at[1],
                          words->at[2], words->at[3]);
}

/* From the word at `position`, if there is one. Otherwise there is no end. */
static bool parse_end(const struct words *words, int position, uint64_t now_ns, uint64_t *ends_ns,
                      struct adtls_error *error)
{
    uint64_t seconds = 0;
    if (words->count > position &&
        !adtls_count_parse(words->at[position], ADTLS_LONGEST_SECONDS, "seconds", &seconds, error))
        return false;
    *ends_ns = seconds ? now_ns + seconds * ADTLS_SECOND : 0;
    return true;
}

static bool parse_netblock(const char *text, struct adtls_netblock *netblock,
                           struct adtls_error *error)
{
    return adtls_netblock_parse(text, netblock) ||
           adtls_fail(error, "'%.64s' is not a netblock, such as 192.0.2.0/24", text);
}

static bool changed(struct adtls_orders *orders)
{
    orders->version++;
    return true;
}

static bool add(struct adtls_netblocks *list, const char *command, const char *arguments,
                uint64_t now_ns, struct adtls_error *error)
{
    struct words words;
    struct adtls_netblock netblock;
    uint64_t ends_ns;
    split(arguments, &words);
    if (words.count < 1 || words.count > 2)
        return adtls_fail(error, "usage: %s NETBLOCK [SECONDS]", command);
    return parse_netblock(words.at[0], &netblock, error) &&
           parse_end(&words, 1, now_ns, &ends_ns, error) &&
           (adtls_netblocks_add(list, &netblock, ends_ns) ||
            adtls_fail(error, "%s holds at most %d netblocks; lift one, or use a wider one",
                       command, ADTLS_MOST_NETBLOCKS));
}

static bool lift(struct adtls_netblocks *list, const char *command, const char *arguments,
                 struct adtls_error *error)
{
    struct words words;
    struct adtls_netblock netblock;
    split(arguments, &words);
    if (words.count != 1)
        return adtls_fail(error, "usage: %s NETBLOCK", command);
    if (!parse_netblock(words.at[0], &netblock, error))
        return false;
    if (adtls_netblocks_remove(list, &netblock))
        return true;
    const struct adtls_listed_netblock *other = adtls_netblocks_find(list, &netblock.first);
    char text[ADTLS_NETBLOCK_TEXT_MAX] = "";
    if (other)
        adtls_netblock_to_text(&other->netblock, text);
    return adtls_fail(error, "%s is not on the list%s%s", words.at[0], other ? ", which has " : "",
                      text);
}

bool adtls_order_block(struct adtls_orders *orders, const char *arguments, uint64_t now_ns,
                       struct adtls_error *error)
{
    return add(&orders->blocked, "adtls_block", arguments, now_ns, error) && changed(orders);
}

bool adtls_order_unblock(struct adtls_orders *orders, const char *arguments, uint64_t now_ns,
                         struct adtls_error *error)
{
    (void)now_ns;
    return lift(&orders->blocked, "adtls_unblock", arguments, error) && changed(orders);
}

bool adtls_order_exempt(struct adtls_orders *orders, const char *arguments, uint64_t now_ns,
                        struct adtls_error *error)
{
    return add(&orders->exempt, "adtls_exempt", arguments, now_ns, error) && changed(orders);
}

bool adtls_order_unexempt(struct adtls_orders *orders, const char *arguments, uint64_t now_ns,
                          struct adtls_error *error)
{
    (void)now_ns;
    return lift(&orders->exempt, "adtls_unexempt", arguments, error) && changed(orders);
}

static void remove_zone(struct adtls_ordered_zones *zones, size_t position)
{
    memmove(zones->entries + position, zones->entries + position + 1,
            (--zones->count - position) * sizeof *zones->entries);
}

static size_t position_of(const struct adtls_ordered_zones *zones, const struct adtls_name *name)
{
    size_t at = 0;
    while (at < zones->count && !adtls_name_is(&zones->entries[at].name, name))
        at++;
    return at;
}

bool adtls_order_zone(struct adtls_orders *orders, const char *arguments, uint64_t now_ns,
                      struct adtls_error *error)
{
    struct words words;
    struct adtls_ordered_zone zone;
    split(arguments, &words);
    bool lifts = words.count == 2 && strcasecmp(words.at[1], "auto") == 0;
    bool protects = words.count >= 2 && strcasecmp(words.at[1], "protect") == 0;
    if (words.count < 2 || words.count > 3 ||
        !(lifts || protects || strcasecmp(words.at[1], "exempt") == 0))
        return adtls_fail(error, "usage: adtls_zone ZONE protect|exempt [SECONDS], or ZONE auto");
    if (!adtls_zone_type.parse(NULL, (const char *[]){words.at[0]}, &zone.name, error) ||
        !parse_end(&words, 2, now_ns, &zone.ends_ns, error))
        return false;
    if (protects && zone.name.labels == 0)
        return adtls_fail(error, "the root cannot be protected, as every lookup may need it");
    zone.kind = protects ? ADTLS_ZONE_PROTECTED : ADTLS_ZONE_EXEMPT;

    struct adtls_ordered_zones *zones = &orders->zones;
    size_t at = position_of(zones, &zone.name);
    if (lifts) {
        if (at < zones->count)
            remove_zone(zones, at);
        return changed(orders);
    }
    if (at == ADTLS_MOST_ORDERED_ZONES)
        return adtls_fail(error, "adtls_zone holds at most %d zones; set one to auto",
                          ADTLS_MOST_ORDERED_ZONES);
    zones->entries[at] = zone;
    zones->count += at == zones->count;
    return changed(orders);
}

bool adtls_order_drain(struct adtls_orders *orders, const char *arguments, uint64_t now_ns,
                       struct adtls_error *error)
{
    struct words words;
    struct adtls_drain *drain = &orders->drain;
    uint64_t seconds = ADTLS_USUAL_DRAIN_SECONDS;
    split(arguments, &words);
    if (words.count > 1)
        return adtls_fail(error, "usage: adtls_drain [SECONDS|off]");
    if (words.count == 1 && strcasecmp(words.at[0], "off") == 0) {
        *drain = (struct adtls_drain){0};
        return changed(orders);
    }
    if (words.count == 1 &&
        !adtls_count_parse(words.at[0], LONGEST_DRAIN_SECONDS, "seconds", &seconds, error))
        return false;
    /* A script may repeat the command while it waits. */
    uint64_t ends_ns = now_ns + seconds * ADTLS_SECOND;
    if (!adtls_drain_is_on(drain))
        *drain = (struct adtls_drain){now_ns, ends_ns};
    else if (words.count == 1 && ends_ns < drain->ends_ns)
        drain->ends_ns = ends_ns;
    return changed(orders);
}

static bool is_over(uint64_t ends_ns, uint64_t now_ns)
{
    return ends_ns && now_ns >= ends_ns;
}

static void expire_netblocks(struct adtls_orders *orders, struct adtls_netblocks *list,
                             const char *what, uint64_t now_ns,
                             void (*ended)(const char *what, const char *whom))
{
    for (size_t i = list->count; i-- > 0;) {
        struct adtls_listed_netblock entry = list->entries[i];
        if (!is_over(entry.ends_ns, now_ns))
            continue;
        char text[ADTLS_NETBLOCK_TEXT_MAX];
        adtls_netblock_to_text(&entry.netblock, text);
        ended(what, text);
        adtls_netblocks_remove(list, &entry.netblock);
        changed(orders);
    }
}

void adtls_orders_expire(struct adtls_orders *orders, uint64_t now_ns,
                         void (*ended)(const char *what, const char *whom))
{
    expire_netblocks(orders, &orders->blocked, "block", now_ns, ended);
    expire_netblocks(orders, &orders->exempt, "exemption", now_ns, ended);
    for (size_t i = orders->zones.count; i-- > 0;) {
        const struct adtls_ordered_zone *zone = &orders->zones.entries[i];
        if (!is_over(zone->ends_ns, now_ns))
            continue;
        char text[ADTLS_NAME_TEXT_MAX];
        adtls_name_to_text(&zone->name, text);
        ended(zone->kind == ADTLS_ZONE_EXEMPT ? "exemption" : "protection", text);
        remove_zone(&orders->zones, i);
        changed(orders);
    }
}

static void print_end(FILE *out, uint64_t ends_ns, uint64_t now_ns)
{
    if (ends_ns)
        fprintf(out, " (%" PRIu64 " s left)", adtls_seconds_until(ends_ns, now_ns));
}

void adtls_listed_netblock_print(FILE *out, const struct adtls_listed_netblock *entry,
                                 uint64_t now_ns)
{
    char text[ADTLS_NETBLOCK_TEXT_MAX];
    adtls_netblock_to_text(&entry->netblock, text);
    fputs(text, out);
    print_end(out, entry->ends_ns, now_ns);
}

static void print_netblocks(FILE *out, const char *label, const struct adtls_netblocks *list,
                            uint64_t now_ns)
{
    fprintf(out, "%s: %zu of %d", label, list->count, ADTLS_MOST_NETBLOCKS);
    for (size_t i = 0; i < list->count; i++) {
        fputs(", ", out);
        adtls_listed_netblock_print(out, &list->entries[i], now_ns);
    }
    fputc('\n', out);
}

void adtls_orders_print(FILE *out, const struct adtls_orders *orders, uint64_t now_ns)
{
    print_netblocks(out, "blocked", &orders->blocked, now_ns);
    print_netblocks(out, "exempt by hand", &orders->exempt, now_ns);
    fprintf(out, "zones by hand: %zu of %d", orders->zones.count, ADTLS_MOST_ORDERED_ZONES);
    for (size_t i = 0; i < orders->zones.count; i++) {
        const struct adtls_ordered_zone *zone = &orders->zones.entries[i];
        char text[ADTLS_NAME_TEXT_MAX];
        adtls_name_to_text(&zone->name, text);
        fprintf(out, ", %s %s", text, zone->kind == ADTLS_ZONE_EXEMPT ? "exempt" : "protect");
        print_end(out, zone->ends_ns, now_ns);
    }
    fputc('\n', out);
}
