#include "config.h"

#include "unbound/accept/tls_callbacks.h"

#include "util/net_help.h"

#include "unbound/accept/turns.h"
#include "unbound/context/runtime.h"
#include "unbound/serve/connection.h"

static struct adtls_connection *connection_of(const SSL *ssl)
{
    struct adtls_connection *connection = adtls_this_worker ? adtls_this_worker->handshaking : NULL;
    return connection && connection->stream.wire.ssl == ssl ? connection : NULL;
}

static void rehearse(struct adtls_connection *connection, const struct adtls_plan *plan)
{
    struct adtls_worker *worker = connection->worker;
    if (plan->suite != ADTLS_OTHER_SUITE)
        adtls_count(worker, ADTLS_COUNT_DRY_AES256 + plan->suite);
    if (plan->group.only)
        adtls_count(worker, ADTLS_COUNT_DRY_GROUP);
    if (plan->group.refuse)
        adtls_count(worker, ADTLS_COUNT_DRY_REFUSED_GROUP);
    if (plan->certificates == ADTLS_SECOND_ONLY)
        adtls_count(worker, ADTLS_COUNT_DRY_CERTIFICATE);
    if (verbosity < VERB_DETAIL)
        return;
    char text[192];
    snprintf(text, sizeof text, "adtls: dry run: level %s, suite %s, group %s, %s certificate for",
             adtls_level_name(plan->level),
             plan->suite == ADTLS_OTHER_SUITE ? "unchanged" : adtls_suites[plan->suite].name,
             plan->group.refuse ? "refused"
             : plan->group.only ? plan->group.only->name
                                : "unchanged",
             plan->certificates == ADTLS_SECOND_ONLY ? "second" : "first");
    struct comm_reply *client = &connection->point->repinfo;
    log_addr(VERB_DETAIL, text, &client->client_addr, client->client_addrlen);
}

static bool steer(struct adtls_connection *connection, SSL *ssl)
{
    struct adtls_worker *worker = connection->worker;
    struct adtls_address client = adtls_address_of(&connection->point->repinfo.client_addr);
    struct adtls_verdict verdict = adtls_verdict_unpack(adtls_load(&adtls_runtime.shared->verdict));
    struct adtls_plan plan =
        adtls_plan_handshake(&worker->policy->steering, worker->options, verdict, &client, ssl);
    if (worker->options->dry_run) {
        rehearse(connection, &plan);
        return true;
    }
    if (plan.group.refuse) {
        connection->refused = true;
        adtls_count_refusal(worker, ADTLS_COUNT_REFUSED_GROUP);
        return false;
    }
    if (plan.group.only)
        adtls_count(worker, ADTLS_COUNT_GROUP_STEERED);
    connection->certificates = plan.certificates;
    return adtls_plan_apply(&plan, ssl);
}

/* OpenSSL turns to TLS 1.2 for a key unfit for 1.3, but only if no callback could bring another. */
static void allow_tls12_fallback(SSL *ssl)
{
    SSL_set_cert_cb(ssl, NULL, NULL);
}

static int on_client_hello(SSL *ssl, int *alert, void *unused)
{
    (void)unused;
    struct adtls_connection *connection = connection_of(ssl);
    if (!connection || !connection->worker->options->enable) {
        allow_tls12_fallback(ssl);
        return SSL_CLIENT_HELLO_SUCCESS;
    }
    if (!adtls_turn_allows_hello(connection))
        return SSL_CLIENT_HELLO_RETRY;
    /* After a HelloRetryRequest the choices must stand, whatever the level has become. */
    if (connection->steered)
        return SSL_CLIENT_HELLO_SUCCESS;
    connection->steered = true;
    if (!steer(connection, ssl)) {
        *alert = SSL_AD_HANDSHAKE_FAILURE;
        return SSL_CLIENT_HELLO_ERROR;
    }
    if (adtls_unfit_for_tls13(&connection->worker->policy->steering, ssl) &&
        connection->certificates == ADTLS_FIRST_ONLY)
        allow_tls12_fallback(ssl);
    return SSL_CLIENT_HELLO_SUCCESS;
}

/* Runs for full handshakes only, just before the public-key work. */
static int on_certificate(SSL *ssl, void *unused)
{
    (void)unused;
    struct adtls_connection *connection = connection_of(ssl);
    if (!connection)
        return 1;
    if (!adtls_turn_allows_signature(connection))
        return -1;
    return adtls_offer_certificates(&connection->worker->policy->steering, connection->certificates,
                                    ssl);
}

static int on_ticket(SSL *ssl, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                     EVP_MAC_CTX *mac, int sealing)
{
    (void)ssl;
    const struct adtls_worker *worker = adtls_this_worker;
    /* With fast_reload +p, the callback can be there a moment before the worker has the keys. */
    bool has_keys = worker && worker->policy->tickets.count > 0;
    struct adtls_policy *policy = has_keys ? worker->policy : adtls_current_policy();
    int result = adtls_ticket_keys_apply(&policy->tickets,
                                         adtls_applies(policy->options, policy->options->tickets),
                                         name, iv, cipher, mac, sealing);
    if (!has_keys)
        adtls_policy_release(policy);
    return result;
}

void adtls_install_callbacks(SSL_CTX *context, const struct adtls_policy *policy)
{
    if (!context)
        return;
    SSL_CTX_set_client_hello_cb(context, on_client_hello, NULL);
    SSL_CTX_set_cert_cb(context, on_certificate, NULL);
    if (policy->tickets.count > 0)
        SSL_CTX_set_tlsext_ticket_key_evp_cb(context, on_ticket);
}
