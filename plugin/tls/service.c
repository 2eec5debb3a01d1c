#include "tls/service.h"

#include <limits.h>
#include <openssl/err.h>
#include <pthread.h>

#include "tls/costs.h"
#include "tls/library.h"
#include "tls/probe.h"
#include "tls/second.h"
#include "tls/steering.h"
#include "tls/tickets.h"

struct adtls_tls_service {
    atomic_uint references;
    struct adtls_steering steering;
    struct adtls_ticket_keys tickets;
    struct {
        bool renews_tickets, is_lean;
        unsigned allowed_suites;
        uint64_t first_expires, second_expires;
    } facts;
};

static pthread_mutex_t newest_lock = PTHREAD_MUTEX_INITIALIZER;
static struct adtls_tls_service *newest;

static void report(const struct adtls_tls_inputs *inputs, const char *option,
                   const struct adtls_error *cause, const char *outcome)
{
    struct adtls_error line;
    adtls_fail(&line, "%s%s; %s", option, cause->text, outcome);
    inputs->report(inputs->reporter, line.text);
}

static bool meets_security_level(const struct adtls_certificate *second, SSL_CTX *context)
{
    SSL *trial = SSL_new(context);
    bool meets =
        !trial || SSL_use_cert_and_key(trial, second->leaf, second->key, second->chain, 1) == 1;
    SSL_free(trial);
    ERR_clear_error();
    return meets;
}

/* The first certificate may have been renewed with other names or another type of key. */
static bool still_fits(const struct adtls_certificate *second, X509 *first)
{
    struct adtls_error ignored;
    return first && second->leaf && adtls_certificate_can_stand_in(first, second->leaf, &ignored);
}

static bool load_second_certificate(struct adtls_steering *steering,
                                    const struct adtls_tls_inputs *inputs,
                                    const struct adtls_tls_service *before,
                                    struct adtls_error *error)
{
    SSL_CTX *context = inputs->context;
    X509 *first = context ? SSL_CTX_get0_certificate(context) : NULL;
    if (!adtls_second_certificate_load(inputs->options, &inputs->paths, first, &steering->second,
                                       error)) {
        if (inputs->is_strict)
            return false;
        if (before && still_fits(&before->steering.second, first))
            steering->second = adtls_certificate_share(&before->steering.second);
        report(inputs, "", error,
               steering->second.leaf ? "the old second certificate stays"
                                     : "going on with one certificate");
    }
    if (!steering->second.leaf)
        return true;
    if (!meets_security_level(&steering->second, context)) {
        inputs->report(
            inputs->reporter,
            "adtls-second-pem is left out: it is below the security level of tls-ciphers");
        adtls_certificate_clear(&steering->second);
        return true;
    }
    EVP_PKEY *first_key = SSL_CTX_get0_privatekey(context);
    steering->first_needs = adtls_key_needs_of(first_key);
    steering->second_needs = adtls_key_needs_of(steering->second.key);
    steering->second_is_cheaper = adtls_signs_cheaper(steering->second.key, first_key);
    return true;
}

static bool load_ticket_keys(struct adtls_ticket_keys *keys, const struct adtls_tls_inputs *inputs,
                             const struct adtls_ticket_keys *before, struct adtls_error *error)
{
    for (size_t i = 0; i < inputs->ticket_file_count; i++) {
        char path[PATH_MAX];
        struct adtls_error cause;
        adtls_locate(&inputs->paths, inputs->ticket_files[i], path, sizeof path);
        if (adtls_ticket_keys_read(keys, path, &cause))
            continue;
        if (inputs->is_strict)
            return adtls_fail(error, "tls-session-ticket-keys: %s", cause.text);
        report(inputs, "tls-session-ticket-keys: ", &cause,
               before->count ? "the old keys stay" : "going on with a random key");
        adtls_ticket_keys_clear(keys);
        if (!adtls_ticket_keys_copy(keys, before))
            return adtls_fail(error, "adtls: out of memory");
        break;
    }
    return keys->count > 0 || adtls_ticket_keys_generate(keys, before, inputs->now_ns) ||
           adtls_fail(error, "adtls: out of memory");
}

static bool fill(struct adtls_tls_service *service, const struct adtls_tls_inputs *inputs,
                 const struct adtls_tls_service *before, struct adtls_error *error)
{
    static const struct adtls_ticket_keys no_keys;
    const struct adtls_options *options = inputs->options;
    for (enum adtls_level level = 0; level < ADTLS_LEVELS; level++)
        service->steering.suites[level] =
            adtls_suite_order_for(level, &options->suites[level], inputs->costs);
    if (options->enable && inputs->context) {
        service->steering.groups = adtls_probe_groups(inputs->context);
        adtls_library_add_groups(&service->steering.groups);
        service->facts.allowed_suites = adtls_probe_suites(inputs->context);
    }
    if (options->enable && options->second_pem[0] &&
        !load_second_certificate(&service->steering, inputs, before, error))
        return false;
    if (inputs->context)
        service->facts.first_expires =
            adtls_certificate_expiry(SSL_CTX_get0_certificate(inputs->context));
    service->facts.second_expires = adtls_certificate_expiry(service->steering.second.leaf);

    service->facts.renews_tickets = adtls_applies(options, options->tickets);
    service->facts.is_lean = adtls_applies(options, options->lean_handshake);
    /* Once our callback is in a context it stays there, and so it goes on needing keys. */
    const struct adtls_ticket_keys *old_keys = before ? &before->tickets : &no_keys;
    bool keeps_tickets = old_keys->count || (service->facts.renews_tickets && inputs->context);
    return !keeps_tickets || load_ticket_keys(&service->tickets, inputs, old_keys, error);
}

struct adtls_tls_service *adtls_tls_service_create(const struct adtls_tls_inputs *inputs,
                                                   const struct adtls_tls_service *before,
                                                   struct adtls_error *error)
{
    struct adtls_tls_service *service = calloc(1, sizeof *service);
    if (!service) {
        adtls_fail(error, "adtls: out of memory");
        return NULL;
    }
    atomic_init(&service->references, 1);
    if (fill(service, inputs, before, error))
        return service;
    adtls_tls_service_release(service);
    return NULL;
}

bool adtls_tls_service_is_due(const struct adtls_tls_service *service, uint64_t now_ns)
{
    return adtls_ticket_keys_are_due(&service->tickets, now_ns);
}

struct adtls_tls_service *adtls_tls_service_rotate(const struct adtls_tls_service *before,
                                                   uint64_t now_ns)
{
    struct adtls_tls_service *service = calloc(1, sizeof *service);
    if (!service)
        return NULL;
    atomic_init(&service->references, 1);
    service->facts = before->facts;
    service->steering = before->steering;
    service->steering.second = adtls_certificate_share(&before->steering.second);
    if (service->steering.second.leaf == before->steering.second.leaf &&
        adtls_ticket_keys_generate(&service->tickets, &before->tickets, now_ns))
        return service;
    adtls_tls_service_release(service);
    return NULL;
}

static struct adtls_tls_service *retain(struct adtls_tls_service *service)
{
    if (service)
        atomic_fetch_add(&service->references, 1);
    return service;
}

void adtls_tls_service_release(struct adtls_tls_service *service)
{
    if (!service || atomic_fetch_sub(&service->references, 1) > 1)
        return;
    adtls_certificate_clear(&service->steering.second);
    adtls_ticket_keys_clear(&service->tickets);
    free(service);
}

void adtls_tls_service_publish(struct adtls_tls_service *service)
{
    pthread_mutex_lock(&newest_lock);
    struct adtls_tls_service *old = newest;
    newest = retain(service);
    pthread_mutex_unlock(&newest_lock);
    adtls_tls_service_release(old);
}

struct adtls_tls_service *adtls_tls_service_newest(void)
{
    pthread_mutex_lock(&newest_lock);
    struct adtls_tls_service *service = retain(newest);
    pthread_mutex_unlock(&newest_lock);
    return service;
}

struct adtls_tls_summary adtls_tls_service_summary(const struct adtls_tls_service *service)
{
    const struct adtls_steering *steering = &service->steering;
    struct adtls_tls_summary summary = {
        .is_lean = service->facts.is_lean,
        .allowed_suites = service->facts.allowed_suites,
        .first_expires = service->facts.first_expires,
        .second_expires = service->facts.second_expires,
        .groups = &steering->groups,
        .second_key_type =
            steering->second.leaf ? adtls_library_key_type(steering->second.key) : NULL,
        .second_is_cheaper = steering->second_is_cheaper,
        .ticket_keys = service->tickets.count,
    };
    for (enum adtls_level level = 0; level < ADTLS_LEVELS; level++)
        summary.suites[level] =
            adtls_suite_choose(&steering->suites[level], summary.allowed_suites, 0);
    return summary;
}

struct adtls_cursor adtls_tls_service_secret(const struct adtls_tls_service *service, size_t nth)
{
    const struct adtls_ticket_keys *tickets = &service->tickets;
    return nth < tickets->count
               ? adtls_cursor_over((const uint8_t *)&tickets->keys[nth], sizeof *tickets->keys)
               : (struct adtls_cursor){0};
}

const struct adtls_steering *adtls_tls_service_steering(const struct adtls_tls_service *service)
{
    return &service->steering;
}

const struct adtls_ticket_keys *adtls_tls_service_tickets(const struct adtls_tls_service *service)
{
    return &service->tickets;
}

bool adtls_tls_service_renews_tickets(const struct adtls_tls_service *service)
{
    return service->facts.renews_tickets;
}
