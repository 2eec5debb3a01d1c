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
    bool renews_tickets, is_lean;
};

static pthread_mutex_t newest_lock = PTHREAD_MUTEX_INITIALIZER;
static struct adtls_tls_service *newest;

static void log_with_outcome(const struct adtls_tls_inputs *inputs, const char *option,
                             const struct adtls_error *cause, const char *outcome)
{
    struct adtls_error line;
    adtls_fail(&line, "%s%s; %s", option, cause->text, outcome);
    inputs->log_error(line.text);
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
        if (inputs->starting)
            return false;
        if (before && still_fits(&before->steering.second, first))
            steering->second = adtls_certificate_share(&before->steering.second);
        log_with_outcome(inputs, "", error,
                         steering->second.leaf ? "the old second certificate stays"
                                               : "going on with one certificate");
    }
    if (!steering->second.leaf)
        return true;
    if (!meets_security_level(&steering->second, context)) {
        inputs->log_error(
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

/* False if out of memory. */
static bool load_ticket_keys(struct adtls_ticket_keys *keys, const struct adtls_tls_inputs *inputs,
                             const struct adtls_ticket_keys *before)
{
    for (size_t i = 0; i < inputs->ticket_file_count; i++) {
        char path[PATH_MAX];
        struct adtls_error error;
        adtls_locate(&inputs->paths, inputs->ticket_files[i], path, sizeof path);
        if (adtls_ticket_keys_read(keys, path, &error))
            continue;
        log_with_outcome(inputs, "tls-session-ticket-keys: ", &error,
                         before->count ? "the old keys stay" : "going on with a random key");
        adtls_ticket_keys_clear(keys);
        if (!adtls_ticket_keys_copy(keys, before))
            return false;
        break;
    }
    return keys->count > 0 || adtls_ticket_keys_generate(keys, before, inputs->now_ns);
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
    }
    if (options->enable && options->second_pem[0] &&
        !load_second_certificate(&service->steering, inputs, before, error))
        return false;

    service->renews_tickets = adtls_applies(options, options->tickets);
    service->is_lean = adtls_applies(options, options->lean_handshake);
    /* Once our callback is in a context it stays there, and so it goes on needing keys. */
    const struct adtls_ticket_keys *old_keys = before ? &before->tickets : &no_keys;
    bool keeps_tickets = old_keys->count || (service->renews_tickets && inputs->context);
    return !keeps_tickets || load_ticket_keys(&service->tickets, inputs, old_keys) ||
           adtls_fail(error, "adtls: out of memory");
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
        .is_lean = service->is_lean,
        .groups = &steering->groups,
        .second_key_type =
            steering->second.leaf ? adtls_library_key_type(steering->second.key) : NULL,
        .second_is_cheaper = steering->second_is_cheaper,
        .ticket_keys = service->tickets.count,
    };
    for (enum adtls_level level = 0; level < ADTLS_LEVELS; level++)
        summary.suites[level] = steering->suites[level].suites[0];
    return summary;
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
    return service->renews_tickets;
}
