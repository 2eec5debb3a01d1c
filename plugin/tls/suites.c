#include "tls/suites.h"

#include <string.h>
#include <strings.h>

const struct adtls_suite_facts adtls_suites[ADTLS_SUITES] = {
    [ADTLS_AES256] = {0x1302, 48, "TLS_AES_256_GCM_SHA384", "AES-256-GCM"},
    [ADTLS_CHACHA20] = {0x1303, 32, "TLS_CHACHA20_POLY1305_SHA256", "ChaCha20-Poly1305"},
    [ADTLS_AES128] = {0x1301, 32, "TLS_AES_128_GCM_SHA256", "AES-128-GCM"},
};

enum adtls_suite adtls_suite_of(uint16_t id)
{
    enum adtls_suite suite = 0;
    while (suite < ADTLS_SUITES && adtls_suites[suite].id != id)
        suite++;
    return suite;
}

static enum adtls_suite suite_named(const char *name, size_t size)
{
    enum adtls_suite suite = 0;
    while (suite < ADTLS_SUITES && (strlen(adtls_suites[suite].name) != size ||
                                    strncasecmp(adtls_suites[suite].name, name, size) != 0))
        suite++;
    return suite;
}

static void add_once(struct adtls_suite_order *order, enum adtls_suite suite)
{
    for (size_t i = 0; i < order->count; i++)
        if (order->suites[i] == suite)
            return;
    order->suites[order->count++] = suite;
}

bool adtls_suite_order_parse(const char *text, struct adtls_suite_order *order,
                             struct adtls_error *error)
{
    struct adtls_suite_order parsed = {0};
    if (strcasecmp(text, "auto") != 0) {
        do {
            size_t size = strcspn(text, ":, ");
            enum adtls_suite suite = suite_named(text, size);
            if (suite == ADTLS_OTHER_SUITE)
                return adtls_fail(error, "'%.*s' is not one of: auto, %s, %s, %s",
                                  size < 80 ? (int)size : 80, text, adtls_suites[0].name,
                                  adtls_suites[1].name, adtls_suites[2].name);
            add_once(&parsed, suite);
            text += size + strspn(text + size, ":, ");
        } while (*text);
    }
    *order = parsed;
    return true;
}

struct adtls_suite_order adtls_suite_order_for(enum adtls_level level,
                                               const struct adtls_suite_order *configured,
                                               const struct adtls_suite_costs *costs)
{
    /* Where a level's own suite is not to be had, only `fast` turns to a weaker one first. */
    static const enum adtls_suite own[ADTLS_LEVELS][ADTLS_SUITES] = {
        [ADTLS_STRONG] = {ADTLS_AES256, ADTLS_CHACHA20, ADTLS_AES128},
        [ADTLS_BALANCED] = {ADTLS_CHACHA20, ADTLS_AES256, ADTLS_AES128},
        [ADTLS_FAST] = {ADTLS_AES128, ADTLS_CHACHA20, ADTLS_AES256},
    };
    struct adtls_suite_order order = *configured;
    uint64_t chacha20_ns = costs->ns[ADTLS_CHACHA20];
    if (level == ADTLS_FAST && chacha20_ns && 2 * chacha20_ns <= costs->ns[ADTLS_AES128])
        add_once(&order, ADTLS_CHACHA20);
    for (size_t i = 0; i < ADTLS_SUITES; i++)
        add_once(&order, own[level][i]);
    return order;
}

enum adtls_suite adtls_suite_choose(const struct adtls_suite_order *order, unsigned usable,
                                    size_t ticket_hash_size)
{
    enum adtls_suite best = ADTLS_OTHER_SUITE;
    for (size_t i = 0; i < order->count; i++) {
        enum adtls_suite suite = order->suites[i];
        if (!(usable & 1U << suite))
            continue;
        if (adtls_suites[suite].hash_size == ticket_hash_size)
            return suite;
        if (best == ADTLS_OTHER_SUITE)
            best = suite;
    }
    return best;
}
