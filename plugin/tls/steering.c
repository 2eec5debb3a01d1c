#include "tls/steering.h"

static struct adtls_hello read_hello(SSL *ssl)
{
    static const enum adtls_extension wanted[] = {
        ADTLS_EXTENSION_SERVER_NAME,       ADTLS_EXTENSION_GROUPS,
        ADTLS_EXTENSION_SIGNATURE_SCHEMES, ADTLS_EXTENSION_PRE_SHARED_KEY,
        ADTLS_EXTENSION_VERSIONS,          ADTLS_EXTENSION_CERTIFICATE_SCHEMES,
        ADTLS_EXTENSION_KEY_SHARE,
    };
    struct adtls_hello hello = {0};
    const unsigned char *bytes = NULL;
    size_t size = SSL_client_hello_get0_ciphers(ssl, &bytes);
    hello.suites = adtls_cursor_over(bytes, size);
    for (size_t i = 0; i < ADTLS_LENGTH(wanted); i++)
        if (SSL_client_hello_get0_ext(ssl, wanted[i], &bytes, &size))
            adtls_hello_read_extension(&hello, wanted[i], adtls_cursor_over(bytes, size));
    return hello;
}

static bool server_allows_tls13(SSL *ssl)
{
    long highest = SSL_get_max_proto_version(ssl);
    return !(SSL_get_options(ssl) & SSL_OP_NO_TLSv1_3) && (!highest || highest >= TLS1_3_VERSION);
}

bool adtls_unfit_for_tls13(const struct adtls_steering *steering, SSL *ssl)
{
    return steering->groups.count == 0 && server_allows_tls13(ssl);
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

/* The connection's own list already obeys tls-ciphersuites and the system's policy. */
static enum adtls_suite choose_suite(const struct adtls_suite_order *order,
                                     const struct adtls_hello *hello, const SSL *ssl)
{
    const STACK_OF(SSL_CIPHER) *allowed = SSL_get_ciphers(ssl);
    unsigned usable = 0;
    uint16_t stock_choice = 0;
    for (int i = 0; i < sk_SSL_CIPHER_num(allowed); i++) {
        const SSL_CIPHER *each = sk_SSL_CIPHER_value(allowed, i);
        uint16_t id = SSL_CIPHER_get_protocol_id(each);
        if (id >> 8 != 0x13 || !adtls_suite_is_shared(each, hello, ssl))
            continue;
        usable |= 1U << adtls_suite_of(id);
        if (!stock_choice)
            stock_choice = id;
    }
    enum adtls_suite suite = adtls_suite_choose(order, usable, hello->ticket_hash_size);
    /* With this option OpenSSL's choice also depends on the client's order. */
    bool predictable = !(SSL_get_options(ssl) & SSL_OP_PRIORITIZE_CHACHA);
    return predictable && suite == adtls_suite_of(stock_choice) ? ADTLS_OTHER_SUITE : suite;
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
                                       const struct adtls_address *client, SSL *ssl)
{
    struct adtls_hello hello = read_hello(ssl);
    bool tls13 = hello.offers_tls13 && server_allows_tls13(ssl);
    verdict = for_client(options, verdict, client, &hello);

    struct adtls_plan plan = {.level = verdict.level, .suite = ADTLS_OTHER_SUITE};
    if (tls13 && options->ladder && verdict.cause != ADTLS_BY_FALLBACK)
        plan.suite = choose_suite(&steering->suites[plan.level], &hello, ssl);
    if (tls13)
        plan.group = adtls_group_choose(&steering->groups, &hello,
                                        options->group_pricing && plan.level != ADTLS_STRONG,
                                        options->allow_large_ffdhe);
    plan.certificates = choose_certificates(
        steering, options->second_by_level && plan.level == ADTLS_STRONG, &hello, tls13, ssl);
    return plan;
}

bool adtls_plan_apply(const struct adtls_plan *plan, SSL *ssl)
{
    return (!plan->group.only || SSL_set1_groups_list(ssl, plan->group.only->name)) &&
           (plan->suite == ADTLS_OTHER_SUITE ||
            SSL_set_ciphersuites(ssl, adtls_suites[plan->suite].name));
}

bool adtls_offer_certificates(const struct adtls_steering *steering,
                              enum adtls_certificates certificates, SSL *ssl)
{
    const struct adtls_certificate *second = &steering->second;
    /* A reload between the hello and now may have taken the second one away. */
    if (certificates == ADTLS_FIRST_ONLY || !second->leaf)
        return true;
    if (certificates == ADTLS_FIRST_IF_USABLE && adtls_first_key_is_usable(ssl))
        return true;
    if (certificates == ADTLS_SECOND_ONLY &&
        adtls_can_serve_alone(second, &steering->second_needs, ssl))
        SSL_certs_clear(ssl);
    return SSL_use_cert_and_key(ssl, second->leaf, second->key, second->chain, 1) == 1;
}
