/*
 * A level locks nobody out: a hello goes to the plain library and to the library under our
 * steering, and whoever the first serves, the second must. Input: settings, then the first bytes of
 * a connection.
 */
#include <openssl/err.h>

#include "tls_peers.h"

#include "tls/handshake.h"
#include "tls/steering.h"

#define SETTINGS_SIZE 1

struct reply {
    bool served; /* with a ServerHello or a HelloRetryRequest */
    uint16_t version, suite;
    const struct adtls_group *group;
    int failure; /* the library's reason */
};

static SSL_CTX *stock_context, *our_context;
static struct adtls_certificate second;
static struct adtls_tls_service *service;
static struct adtls_steering *steering;
static struct adtls_options *options;
static struct adtls_handshake_step first_step;
static struct adtls_plan plan;

void fuzz_prepare(void)
{
    fuzz_restart_randomness();
    struct adtls_certificate first = fuzz_certificate("RSA");
    second = fuzz_certificate("EC");
    stock_context = fuzz_server_context(&first);
    our_context = fuzz_server_context(&first);

    options = adtls_options_create();
    options->enable = true;
    struct adtls_tls_inputs inputs = {.context = our_context,
                                      .options = options,
                                      .costs = &(struct adtls_suite_costs){0},
                                      .now_ns = 1};
    service = adtls_tls_service_create(&inputs, NULL, &(struct adtls_error){0});
    REQUIRE(service);
    adtls_tls_install(our_context, service);
    /* Each input brings its own settings, which a daemon would read from files. */
    steering = (struct adtls_steering *)adtls_tls_service_steering(service);
    REQUIRE(steering->groups.count > 0);
    steering->first_needs = adtls_key_needs_of(first.key);
    steering->second_needs = adtls_key_needs_of(second.key);
    adtls_certificate_clear(&first);
    fuzz_add_hello_seeds(SETTINGS_SIZE);
}

/* Grants what the handshake asks for, as admission would. True if it then waits for the client. */
static bool advance_as_the_daemon_does(SSL *server, int *failure)
{
    struct adtls_handshake handshake = {0};
    struct adtls_handshake_step step = first_step;
    step.handshake = &handshake;
    SSL_set_accept_state(server);
    adtls_handshake_make_lean(server);
    for (;;) {
        enum adtls_handshake_outcome outcome = adtls_handshake_advance(server, &step);
        plan = step.plan;
        /* The first error names the deepest cause, and the last the library's verdict. */
        *failure =
            ERR_GET_REASON(ERR_peek_last_error() ? ERR_peek_last_error() : step.failure.code);
        if (outcome == ADTLS_HANDSHAKE_SUSPENDED_AT_HELLO) {
            REQUIRE(!step.may_read_hello);
            step.may_read_hello = true;
        } else if (outcome == ADTLS_HANDSHAKE_SUSPENDED_AT_SIGNATURE) {
            REQUIRE(!step.may_sign);
            step.may_sign = true;
        } else {
            return outcome == ADTLS_HANDSHAKE_WANTS_READ;
        }
    }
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
    struct reply reply = {0};
    bool waits = context == our_context
                     ? advance_as_the_daemon_does(server, &reply.failure)
                     : SSL_get_error(server, SSL_accept(server)) == SSL_ERROR_WANT_READ;
    char *sent;
    size_t size = (size_t)BIO_get_mem_data(SSL_get_wbio(server), &sent);
    reply.served = waits && size > 0 && sent[0] == SSL3_RT_HANDSHAKE;
    if (reply.served)
        read_server_hello(adtls_cursor_over(sent, size), &reply);
    SSL_free(server);
    ERR_clear_error();
    return reply;
}

static void apply_settings(uint32_t bits)
{
    first_step = (struct adtls_handshake_step){
        .service = service,
        .options = options,
        .verdict = {(bits & 3) % ADTLS_LEVELS, ADTLS_BY_MONITOR},
        .may_read_hello = bits & 64,
        .may_sign = bits & 128,
    };
    options->allow_large_ffdhe = bits & 4;
    options->second_by_level = bits & 8;
    steering->second = bits & 16 ? second : (struct adtls_certificate){0};
    steering->second_is_cheaper = !(bits & 32);
    plan = (struct adtls_plan){0};
}

/* The client's own fault, in a key share that the plain library had no cause to look at. */
static bool sent_a_broken_share(const struct reply *ours)
{
#ifdef OPENSSL_IS_AWSLC
    /* It goes by its own order, so even without a trade. A bad ML-KEM key is an internal error. */
    return !ours->served &&
           (ours->failure == SSL_R_BAD_ECPOINT || ours->failure == SSL_R_DUPLICATE_KEY_SHARE ||
            ours->failure == ERR_R_INTERNAL_ERROR);
#else
    return plan.group.only && !ours->served && ours->failure != SSL_R_NO_SUITABLE_KEY_SHARE &&
           ours->failure != SSL_R_NO_SHARED_GROUPS && ours->failure != SSL_R_NO_SHARED_CIPHER &&
           ours->failure != SSL_R_NO_SUITABLE_SIGNATURE_ALGORITHM &&
           ours->failure != SSL_R_CALLBACK_FAILED && ours->failure != SSL_R_CERT_CB_ERROR;
#endif
}

static bool holds_whole_hello(struct adtls_cursor wire)
{
    uint8_t *copy = fuzz_copy(wire);
    struct adtls_hello hello;
    bool whole = adtls_hello_from_records(copy, wire.left, &hello) == ADTLS_GREETING_WHOLE;
    free(copy);
    return whole;
}

/* What follows the hello means one thing after a ServerHello, and another after a retry. */
static struct adtls_cursor up_to_end_of_hello(struct adtls_cursor wire)
{
    for (struct adtls_cursor rest = wire; rest.left > 0;) {
        adtls_take(&rest, 3); /* type and version */
        adtls_take_vector(&rest, 2);
        struct adtls_cursor start = adtls_cursor_over(wire.at, wire.left - rest.left);
        if (holds_whole_hello(start))
            return start;
    }
    return wire;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct adtls_cursor wire = adtls_cursor_over(bytes, size);
    apply_settings(adtls_take_number(&wire, SETTINGS_SIZE));
    wire = up_to_end_of_hello(wire);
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
    REQUIRE(!stock.group || stock.group->price != ADTLS_POST_QUANTUM ||
            (ours.group && ours.group->price == ADTLS_POST_QUANTUM));
    REQUIRE(!plan.group.only || ours.group == plan.group.only);
    REQUIRE(holds_whole_hello(wire));
    return 0;
}
