#include "stat/families.h"

#include <string.h>

#include "base/common.h"

const struct adtls_family adtls_families[] = {
    {"transport.", "by transport", "transport_queries_total", "transport", "queries by transport"},
    {"cache.", "cache", "cache_queries_total", "result", "queries by whether they needed a lookup"},
    {"answers.", "answers", "answers_total", "rcode", "answers by the rcode in their header"},
    {"handshakes.", "handshakes", "handshakes_total", "result", "TLS handshakes by result"},
    {"suite.", "by suite", "handshake_suites_total", "suite", "completed handshakes by suite"},
    {"group.", "by group", "handshake_groups_total", "group",
     "completed handshakes by key exchange group"},
    {"refused.", "refused", "refusals_total", "cause", "newcomers refused, by cause"},
    {"closed.", "closed", "closed_connections_total", "cause",
     "connections that the daemon closed, by cause"},
    {"steered.", "steered", "steered_total", "kind", "handshakes steered to save work"},
    {"dry_run.", "would have", "dry_run_decisions_total", "decision",
     "decisions that a dry run did not apply"},
};

const size_t adtls_family_count = ADTLS_LENGTH(adtls_families);

const char *adtls_family_member(const struct adtls_family *family, enum adtls_counter counter)
{
    const char *name = adtls_counter_name(counter);
    size_t size = strlen(family->prefix);
    return strncmp(name, family->prefix, size) == 0 ? name + size : NULL;
}

const struct adtls_family *adtls_family_of(enum adtls_counter counter)
{
    for (size_t i = 0; i < adtls_family_count; i++)
        if (adtls_family_member(&adtls_families[i], counter))
            return &adtls_families[i];
    return NULL;
}

const char *adtls_counter_meaning(enum adtls_counter counter)
{
#define X(symbol, name, meaning) meaning,
    static const char *const meanings[] = {ADTLS_COUNTER_TABLE(X)};
#undef X
    return meanings[counter];
}
