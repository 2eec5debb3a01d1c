#include "tls/steering.h"

#include "tls/library.h"

bool adtls_server_allows_tls13(SSL *ssl)
{
    long highest = SSL_get_max_proto_version(ssl);
    return !(SSL_get_options(ssl) & SSL_OP_NO_TLSv1_3) && (!highest || highest >= TLS1_3_VERSION);
}

bool adtls_will_speak_tls13(const struct adtls_hello *hello, SSL *ssl)
{
    return hello->offers_tls13 && adtls_server_allows_tls13(ssl);
}

bool adtls_unfit_for_tls13(const struct adtls_steering *steering, SSL *ssl)
{
    return steering->groups.count == 0 && adtls_server_allows_tls13(ssl);
}

static struct adtls_verdict for_client(const struct adtls_options *options,
                                       struct adtls_verdict verdict,
                                       const struct adtls_address *client,
                                       const struct adtls_hello *hello)
{
    const struct adtls_rule *rules = options->rules.items;
    for (size_t i = 0; i < options->rules.count; i++)
        if (adtls_rule_matches(&rules[i], client, hello->server_name))
            return adtls_with_rule(verdict, &rules[i]);
    return adtls_with_floor(verdict, options->floor);
}

static uint16_t first_listed(struct adtls_cursor suites, unsigned usable)
{
    while (suites.left >= 2) {
        uint16_t id = adtls_take_number(&suites, 2);
        if (adtls_suite_of(id) != ADTLS_OTHER_SUITE && usable & 1U << adtls_suite_of(id))
            return id;
    }
    return 0;
}

/* The connection's own list already obeys tls-ciphersuites and the system's policy. */
static enum adtls_suite choose_suite(const struct adtls_suite_order *order,
                                     const struct adtls_hello *hello, const SSL *ssl)
{
    const STACK_OF(SSL_CIPHER) *allowed = SSL_get_ciphers(ssl);
    unsigned usable = 0;
    uint16_t servers_first = 0;
    for (int i = 0; i < (int)sk_SSL_CIPHER_num(allowed); i++) {
        const SSL_CIPHER *each = sk_SSL_CIPHER_value(allowed, i);
        uint16_t id = SSL_CIPHER_get_protocol_id(each);
        if (id >> 8 != 0x13 || !adtls_suite_is_shared(each, hello, ssl))
            continue;
        usable |= 1U << adtls_suite_of(id);
        if (!servers_first)
            servers_first = id;
    }
    enum adtls_suite suite = adtls_marked_suite(hello->ticket_mark);
    if (suite == ADTLS_OTHER_SUITE || !(usable & 1U << suite) ||
        adtls_suites[suite].hash_size != hello->ticket_hash_size)
        suite = adtls_suite_choose(order, usable, hello->ticket_hash_size);
    uint16_t own = adtls_library_own_suite(ssl, servers_first, first_listed(hello->suites, usable));
    return suite == adtls_suite_of(own) ? ADTLS_OTHER_SUITE : suite;
}

static enum adtls_certificates choose_certificates(const struct adtls_steering *steering,
                                                   bool keep_first, const struct adtls_hello *hello,
                                                   bool tls13, SSL *ssl)
{
    if (!steering->second.leaf)
        return ADTLS_FIRST_ONLY;
    /* In TLS 1.2 OpenSSL settles the suite before it applies these limits, and does not go back. */
    if (!tls13 && hello->limits_certificates &&
        adtls_tls12_client_may_take(&steering->first_needs, hello, ssl))
        return ADTLS_FIRST_IF_USABLE;
    if (tls13 && adtls_unfit_for_tls13(steering, ssl))
        return adtls_lists(hello->signature_schemes, steering->second_needs.tls13_scheme)
                   ? ADTLS_EITHER
                   : ADTLS_FIRST_ONLY;
    bool second = steering->second_is_cheaper && !keep_first;
    if (!adtls_client_surely_takes(second ? &steering->second_needs : &steering->first_needs, hello,
                                   tls13, ssl))
        return ADTLS_EITHER;
    return second ? ADTLS_SECOND_ONLY : ADTLS_FIRST_ONLY;
}

struct adtls_plan adtls_plan_handshake(const struct adtls_steering *steering,
                                       const struct adtls_options *options,
                                       struct adtls_verdict verdict,
                                       const struct adtls_address *client,
                                       const struct adtls_hello *hello, SSL *ssl)
{
    bool tls13 = adtls_will_speak_tls13(hello, ssl);
    verdict = for_client(options, verdict, client, hello);

    struct adtls_plan plan = {.level = verdict.level, .suite = ADTLS_OTHER_SUITE};
    if (tls13 && options->ladder && verdict.cause != ADTLS_BY_FALLBACK)
        plan.suite = choose_suite(&steering->suites[plan.level], hello, ssl);
    if (tls13)
        plan.group = adtls_group_choose(&steering->groups, hello,
                                        options->group_pricing && plan.level != ADTLS_STRONG,
                                        options->allow_large_ffdhe);
    plan.certificates = choose_certificates(
        steering, options->second_by_level && plan.level == ADTLS_STRONG, hello, tls13, ssl);
    return plan;
}

bool adtls_plan_apply(const struct adtls_plan *plan, SSL *ssl)
{
    return (!plan->group.only || SSL_set1_groups_list(ssl, plan->group.only->name)) &&
           (plan->suite == ADTLS_OTHER_SUITE ||
            SSL_set_ciphersuites(ssl, adtls_suites[plan->suite].name));
}
