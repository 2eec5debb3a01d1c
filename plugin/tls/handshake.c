#include "tls/handshake.h"

#include <openssl/err.h>
#include <pthread.h>
#include <string.h>

#include "tls/library.h"
#include "tls/steering.h"
#include "tls/tickets.h"

/* Where a TLS object holds its step, while one runs. Its app data is left to a QUIC library. */
static int step_index = -1;
static pthread_once_t step_index_once = PTHREAD_ONCE_INIT;

static void reserve_step_index(void)
{
    step_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL);
}

struct adtls_handshake_step *adtls_handshake_step_of(const SSL *ssl)
{
    pthread_once(&step_index_once, reserve_step_index);
    return step_index >= 0 ? SSL_get_ex_data(ssl, step_index) : NULL;
}

bool adtls_handshake_steer(struct adtls_handshake_step *step, const struct adtls_hello *hello,
                           SSL *ssl)
{
    struct adtls_hello heeded = *hello;
    if (!step->keeps_suite_of_ticket)
        heeded.ticket_mark = 0;
    step->plan = adtls_plan_handshake(adtls_tls_service_steering(step->service), step->options,
                                      step->verdict, &step->client, &heeded, ssl);
    /* The library's own tickets have no mark, so there the suite must never change. */
    if (step->keeps_suite_of_ticket && !step->options->dry_run &&
        adtls_tls_service_tickets(step->service)->count == 0)
        step->plan.suite = ADTLS_OTHER_SUITE;
    step->made_plan = step->handshake->is_planned = true;
    if (step->options->dry_run)
        return true;
    step->handshake->certificates = step->plan.certificates;
    return !step->plan.group.refuse && adtls_plan_apply(&step->plan, ssl);
}

void adtls_handshake_mark_ticket(const SSL *ssl, uint8_t *random)
{
    const struct adtls_handshake_step *step = adtls_handshake_step_of(ssl);
    const SSL_CIPHER *suite = SSL_get_current_cipher(ssl);
    if (step && step->keeps_suite_of_ticket && suite)
        adtls_mark_suite(random, adtls_suite_of(SSL_CIPHER_get_protocol_id(suite)));
}

struct adtls_ticket_use adtls_handshake_ticket_key(const SSL *ssl, const uint8_t *name)
{
    const struct adtls_handshake_step *step = adtls_handshake_step_of(ssl);
    /* After a rotation or fast_reload +p, a worker may meet a key a moment before it has it. */
    bool has_keys = step && adtls_ticket_key_named(adtls_tls_service_tickets(step->service), name);
    struct adtls_tls_service *newest = has_keys ? NULL : adtls_tls_service_newest();
    const struct adtls_tls_service *service = step && !newest ? step->service : newest;
    const struct adtls_ticket_keys *keys = adtls_tls_service_tickets(service);
    const struct adtls_ticket_key *key = adtls_ticket_key_named(keys, name);
    return (struct adtls_ticket_use){
        .key = key,
        .renew = key != keys->keys || adtls_tls_service_renews_tickets(service),
        .owner = newest,
    };
}

void adtls_tls_install(SSL_CTX *context, const struct adtls_tls_service *service)
{
    if (context)
        adtls_library_install(context, service);
}

void adtls_handshake_make_lean(SSL *ssl)
{
    adtls_library_make_lean(ssl);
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
    case ADTLS_SUSPENDED_AT_HELLO:
        return ADTLS_HANDSHAKE_SUSPENDED_AT_HELLO;
    case ADTLS_SUSPENDED_AT_SIGNATURE:
        return ADTLS_HANDSHAKE_SUSPENDED_AT_SIGNATURE;
    default:
        break;
    }
    unsigned long code = ERR_get_error();
    if (adtls_handshake_is_refused(step))
        return ADTLS_HANDSHAKE_REFUSED;
    if (error == SSL_ERROR_SSL)
        step->failure = (struct adtls_tls_failure){error, code};
    return ADTLS_HANDSHAKE_FAILED;
}

bool adtls_handshake_enter(SSL *ssl, struct adtls_handshake_step *step)
{
    pthread_once(&step_index_once, reserve_step_index);
    if (ERR_peek_error())
        ERR_clear_error();
    step->handshake->has_begun = true;
    return step_index >= 0 && SSL_set_ex_data(ssl, step_index, step);
}

void adtls_handshake_leave(SSL *ssl)
{
    SSL_set_ex_data(ssl, step_index, NULL);
}

enum adtls_handshake_outcome adtls_handshake_advance(SSL *ssl, struct adtls_handshake_step *step)
{
    if (!adtls_handshake_enter(ssl, step))
        return ADTLS_HANDSHAKE_FAILED;
    int error = adtls_library_advance(ssl, step);
    adtls_handshake_leave(ssl);
    return outcome_of(error, step);
}

void adtls_handshake_refuse_early_data(SSL *ssl)
{
    adtls_library_refuse_early_data(ssl);
}

size_t adtls_tls_bytes_for_quic(bool is_finished)
{
    return adtls_library_bytes_for_quic(is_finished);
}

bool adtls_handshake_was_finished(const SSL *ssl)
{
    return adtls_library_has_finished(ssl);
}

struct adtls_agreement adtls_handshake_agreement(SSL *ssl, const struct adtls_tls_service *service)
{
    const X509 *second = adtls_tls_service_steering(service)->second.leaf;
    const struct adtls_group *group = adtls_group_of(adtls_library_group(ssl));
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
        .group = group ? group->counter : ADTLS_COUNT_GROUP_OTHER,
    };
}
