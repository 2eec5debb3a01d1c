/*
 * A level locks nobody out: a hello goes to plain OpenSSL and to OpenSSL under our steering, and
 * whoever the first serves, the second must. Input: settings, then the first bytes of a connection.
 */
#include <openssl/err.h>

#include "tls_peers.h"

#include "tls/probe.h"
#include "tls/steering.h"

#define SETTINGS_SIZE 1

struct reply {
    bool served; /* with a ServerHello or a HelloRetryRequest */
    uint16_t version, suite;
    const struct adtls_group *group;
    int failure; /* OpenSSL's reason */
};

static SSL_CTX *stock_context, *our_context;
static struct adtls_certificate second;
static struct adtls_steering steering;
static struct adtls_options *options;
static enum adtls_level level;
static struct adtls_plan plan;

static int on_client_hello(SSL *ssl, int *alert, void *unused)
{
    (void)unused;
    plan = adtls_plan_handshake(&steering, options, (struct adtls_verdict){level, ADTLS_BY_MONITOR},
                                &(struct adtls_address){0}, ssl);
    *alert = SSL_AD_HANDSHAKE_FAILURE;
    return !plan.group.refuse && adtls_plan_apply(&plan, ssl);
}

static int on_certificate(SSL *ssl, void *unused)
{
    (void)unused;
    return adtls_offer_certificates(&steering, plan.certificates, ssl);
}

void fuzz_prepare(void)
{
    fuzz_restart_randomness();
    struct adtls_certificate first = fuzz_certificate("RSA");
    second = fuzz_certificate("EC");
    stock_context = fuzz_server_context(&first);
    our_context = fuzz_server_context(&first);
    SSL_CTX_set_client_hello_cb(our_context, on_client_hello, NULL);
    SSL_CTX_set_cert_cb(our_context, on_certificate, NULL);

    options = adtls_options_create();
    for (enum adtls_level each = 0; each < ADTLS_LEVELS; each++)
        steering.suites[each] =
            adtls_suite_order_for(each, &options->suites[each], &(struct adtls_suite_costs){0});
    steering.groups = adtls_probe_groups(stock_context);
    REQUIRE(steering.groups.count > 0);
    steering.first_needs = adtls_key_needs_of(first.key);
    steering.second_needs = adtls_key_needs_of(second.key);
    adtls_certificate_clear(&first);
    fuzz_add_hello_seeds(SETTINGS_SIZE);
}

static void read_server_hello(struct adtls_cursor record, struct reply *reply)
{
    adtls_take(&record, SSL3_RT_HEADER_LENGTH + SSL3_HM_HEADER_LENGTH);
    reply->version = adtls_take_number(&record, 2);
    adtls_take(&record, SSL3_RANDOM_SIZE);
    adtls_take_vector(&record, 1); /* session */
    reply->suite = adtls_take_number(&record, 2);
    adtls_take(&record, 1); /* compression */
    for (struct adtls_cursor extensions = adtls_take_vector(&record, 2); extensions.left > 0;) {
        unsigned type = adtls_take_number(&extensions, 2);
        struct adtls_cursor body = adtls_take_vector(&extensions, 2);
        if (type == ADTLS_EXTENSION_VERSIONS)
            reply->version = adtls_take_number(&body, 2);
        if (type == ADTLS_EXTENSION_KEY_SHARE)
            reply->group = adtls_group_of(adtls_take_number(&body, 2));
    }
}

static struct reply reply_of(SSL_CTX *context, struct adtls_cursor wire)
{
    fuzz_restart_randomness();
    SSL *server = fuzz_in_memory(context);
    BIO_write(SSL_get_rbio(server), wire.at, (int)wire.left);
    bool waits = SSL_get_error(server, SSL_accept(server)) == SSL_ERROR_WANT_READ;
    char *sent;
    size_t size = (size_t)BIO_get_mem_data(SSL_get_wbio(server), &sent);
    struct reply reply = {.served = waits && size > 0 && sent[0] == SSL3_RT_HANDSHAKE,
                          .failure = ERR_GET_REASON(ERR_peek_last_error())};
    if (reply.served)
        read_server_hello(adtls_cursor_over(sent, size), &reply);
    SSL_free(server);
    ERR_clear_error();
    return reply;
}

static void apply_settings(uint32_t bits)
{
    level = (bits & 3) % ADTLS_LEVELS;
    options->allow_large_ffdhe = bits & 4;
    options->second_by_level = bits & 8;
    steering.second = bits & 16 ? second : (struct adtls_certificate){0};
    steering.second_is_cheaper = !(bits & 32);
    plan = (struct adtls_plan){0};
}

/* The client's own fault, in a key share that plain OpenSSL had no cause to look at. */
static bool sent_a_broken_share(const struct reply *ours)
{
    return plan.group.only && !ours->served && ours->failure != SSL_R_NO_SUITABLE_KEY_SHARE &&
           ours->failure != SSL_R_NO_SHARED_GROUPS && ours->failure != SSL_R_NO_SHARED_CIPHER &&
           ours->failure != SSL_R_NO_SUITABLE_SIGNATURE_ALGORITHM &&
           ours->failure != SSL_R_CALLBACK_FAILED && ours->failure != SSL_R_CERT_CB_ERROR;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct adtls_cursor wire = adtls_cursor_over(bytes, size);
    apply_settings(adtls_take_number(&wire, SETTINGS_SIZE));
    struct reply ours = reply_of(our_context, wire);
    REQUIRE(!ours.group || ours.group->price != ADTLS_LARGE || options->allow_large_ffdhe);
    if (plan.group.refuse || sent_a_broken_share(&ours))
        return 0;

    struct reply stock = reply_of(stock_context, wire);
    if (!stock.served)
        return 0;
    REQUIRE(ours.served);
    REQUIRE(ours.version == stock.version);
    REQUIRE(plan.suite == ADTLS_OTHER_SUITE || ours.suite == adtls_suites[plan.suite].id);
    REQUIRE(!plan.group.only || ours.group == plan.group.only);

    uint8_t *copy = fuzz_copy(wire);
    struct adtls_hello hello;
    REQUIRE(adtls_hello_from_records(copy, wire.left, &hello) == ADTLS_GREETING_WHOLE);
    free(copy);
    return 0;
}
