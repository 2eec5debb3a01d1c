#include "tls/handshake.h"

#include <openssl/err.h>
#include <pthread.h>

#include "tls/steering.h"
#include "tls/tickets.h"

/* Where a TLS object holds its step, while one runs. Its app data is left to a QUIC library. */
static int step_index = -1;
static pthread_once_t step_index_once = PTHREAD_ONCE_INIT;

static void reserve_step_index(void)
{
    step_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL);
}

/* NULL in a handshake that Unbound drives itself. */
static struct adtls_handshake_step *step_of(const SSL *ssl)
{
    pthread_once(&step_index_once, reserve_step_index);
    return step_index >= 0 ? SSL_get_ex_data(ssl, step_index) : NULL;
}

static bool steer(struct adtls_handshake_step *step, SSL *ssl)
{
    step->plan = adtls_plan_handshake(adtls_tls_service_steering(step->service), step->options,
                                      step->verdict, &step->client, ssl);
    step->made_plan = step->handshake->is_planned = true;
    if (step->options->dry_run)
        return true;
    step->handshake->certificates = step->plan.certificates;
    return !step->plan.group.refuse && adtls_plan_apply(&step->plan, ssl);
}

/* OpenSSL turns to TLS 1.2 for a key unfit for 1.3, but only if no callback could bring another. */
static void allow_tls12_fallback(SSL *ssl)
{
    SSL_set_cert_cb(ssl, NULL, NULL);
}

static int on_client_hello(SSL *ssl, int *alert, void *unused)
{
    (void)unused;
    struct adtls_handshake_step *step = step_of(ssl);
    if (!step || !step->options->enable) {
        allow_tls12_fallback(ssl);
        return SSL_CLIENT_HELLO_SUCCESS;
    }
    if (!step->may_read_hello)
        return SSL_CLIENT_HELLO_RETRY;
    /* After a HelloRetryRequest the choices must stand, whatever the level has become. */
    if (step->handshake->is_planned)
        return SSL_CLIENT_HELLO_SUCCESS;
    if (!steer(step, ssl)) {
        *alert = SSL_AD_HANDSHAKE_FAILURE;
        return SSL_CLIENT_HELLO_ERROR;
    }
    if (adtls_unfit_for_tls13(adtls_tls_service_steering(step->service), ssl) &&
        step->handshake->certificates == ADTLS_FIRST_ONLY)
        allow_tls12_fallback(ssl);
    return SSL_CLIENT_HELLO_SUCCESS;
}

/* Runs for full handshakes only, just before the public-key work. */
static int on_certificate(SSL *ssl, void *unused)
{
    (void)unused;
    const struct adtls_handshake_step *step = step_of(ssl);
    if (!step)
        return 1;
    if (!step->may_sign)
        return -1;
    return adtls_offer_certificates(adtls_tls_service_steering(step->service),
                                    step->handshake->certificates, ssl);
}

static int on_ticket(SSL *ssl, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                     EVP_MAC_CTX *mac, int sealing)
{
    const struct adtls_handshake_step *step = step_of(ssl);
    /* With fast_reload +p, the callback can be there a moment before the worker has the keys. */
    bool has_keys = step && adtls_tls_service_tickets(step->service)->count > 0;
    struct adtls_tls_service *newest = has_keys ? NULL : adtls_tls_service_newest();
    const struct adtls_tls_service *service = has_keys ? step->service : newest;
    int result = adtls_ticket_keys_apply(adtls_tls_service_tickets(service),
                                         adtls_tls_service_renews_tickets(service), name, iv,
                                         cipher, mac, sealing);
    adtls_tls_service_release(newest);
    return result;
}

void adtls_tls_install(SSL_CTX *context, const struct adtls_tls_service *service)
{
    if (!context)
        return;
    SSL_CTX_set_client_hello_cb(context, on_client_hello, NULL);
    SSL_CTX_set_cert_cb(context, on_certificate, NULL);
    if (adtls_tls_service_tickets(service)->count > 0)
        SSL_CTX_set_tlsext_ticket_key_evp_cb(context, on_ticket);
}

void adtls_handshake_make_lean(SSL *ssl)
{
    SSL_set_num_tickets(ssl, 1);
    /* Unbound gives its server contexts no store, so the search could never add an issuer. */
    SSL_set_mode(ssl, SSL_MODE_NO_AUTO_CHAIN);
}

static enum adtls_handshake_outcome outcome_of(int error, struct adtls_handshake_step *step)
{
    switch (error) {
    case SSL_ERROR_NONE:
        return ADTLS_HANDSHAKE_DONE;
    case SSL_ERROR_WANT_READ:
        return ADTLS_HANDSHAKE_WANTS_READ;
    case SSL_ERROR_WANT_WRITE:
        return ADTLS_HANDSHAKE_WANTS_WRITE;
    case SSL_ERROR_WANT_CLIENT_HELLO_CB:
        return ADTLS_HANDSHAKE_SUSPENDED_AT_HELLO;
    case SSL_ERROR_WANT_X509_LOOKUP:
        return ADTLS_HANDSHAKE_SUSPENDED_AT_SIGNATURE;
    default:
        break;
    }
    unsigned long code = ERR_get_error();
    if (step->made_plan && step->plan.group.refuse && !step->options->dry_run)
        return ADTLS_HANDSHAKE_REFUSED;
    if (error == SSL_ERROR_SSL)
        step->failure = (struct adtls_tls_failure){error, code};
    return ADTLS_HANDSHAKE_FAILED;
}

enum adtls_handshake_outcome adtls_handshake_advance(SSL *ssl, struct adtls_handshake_step *step)
{
    pthread_once(&step_index_once, reserve_step_index);
    if (ERR_peek_error())
        ERR_clear_error();
    if (step_index < 0 || !SSL_set_ex_data(ssl, step_index, step))
        return ADTLS_HANDSHAKE_FAILED;
    int error = SSL_get_error(ssl, SSL_do_handshake(ssl));
    SSL_set_ex_data(ssl, step_index, NULL);
    return outcome_of(error, step);
}

bool adtls_handshake_has_begun(const SSL *ssl)
{
    return !SSL_in_before(ssl);
}

bool adtls_handshake_was_finished(const SSL *ssl)
{
    return SSL_get_finished(ssl, &(char){0}, 0) > 0 &&
           SSL_get_peer_finished(ssl, &(char){0}, 0) > 0;
}

static enum adtls_counter group_counter(SSL *ssl)
{
    int nid = SSL_get_negotiated_group(ssl);
    switch (nid) {
    case NID_X25519:
        return ADTLS_COUNT_GROUP_X25519;
    case NID_X9_62_prime256v1:
        return ADTLS_COUNT_GROUP_P256;
    case NID_secp384r1:
        return ADTLS_COUNT_GROUP_P384;
    default:
        break;
    }
    if (nid >= NID_ffdhe2048 && nid <= NID_ffdhe8192)
        return ADTLS_COUNT_GROUP_FFDHE;
    /* A provider's group has no NID, and comes as its TLS number with this flag. */
    const struct adtls_group *group =
        nid & TLSEXT_nid_unknown ? adtls_group_of(nid & 0xffff) : NULL;
    return group ? group->counter : ADTLS_COUNT_GROUP_OTHER;
}

struct adtls_agreement adtls_handshake_agreement(SSL *ssl, const struct adtls_tls_service *service)
{
    const X509 *second = adtls_tls_service_steering(service)->second.leaf;
    uint16_t suite = SSL_CIPHER_get_protocol_id(SSL_get_current_cipher(ssl));
    bool resumed = SSL_session_reused(ssl);
    const unsigned char *protocol;
    unsigned size = 0;
    SSL_get0_alpn_selected(ssl, &protocol, &size);
    return (struct adtls_agreement){
        .resumed = resumed,
        .by_second_certificate = !resumed && second && SSL_get_certificate(ssl) == second,
        .is_http2 = size == 2 && memcmp(protocol, "h2", 2) == 0,
        .suite = SSL_version(ssl) == TLS1_3_VERSION
                     ? ADTLS_COUNT_SUITE_AES256 + adtls_suite_of(suite)
                     : ADTLS_COUNT_SUITE_TLS12,
        .group = group_counter(ssl),
    };
}
