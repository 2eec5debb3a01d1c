/*
 * All that one reading of the configuration means for TLS: suite orders, the groups that the
 * context accepts, the second certificate and the ticket keys. It never changes once it is made.
 */
#pragma once

#include "base/cursor.h"
#include "base/path.h"
#include "options/options.h"
#include "tls/groups.h"
#include "tls/types.h"

struct adtls_tls_service;

struct adtls_tls_inputs {
    struct ssl_ctx_st *context; /* NULL without tls-service-key */
    const struct adtls_options *options;
    const struct adtls_suite_costs *costs;
    struct adtls_path_context paths;
    const char **ticket_files;
    size_t ticket_file_count;
    uint64_t now_ns;
    bool is_strict;
    void (*report)(const void *reporter, const char *problem);
    const void *reporter;
};

/*
 * If `is_strict`, a file that cannot be used is an error. Otherwise it is reported, and the keys of
 * `before`, which may be NULL, stay.
 */
struct adtls_tls_service *adtls_tls_service_create(const struct adtls_tls_inputs *inputs,
                                                   const struct adtls_tls_service *before,
                                                   struct adtls_error *error);
/* Whether the ticket key is a random one that has sealed for long enough. */
bool adtls_tls_service_is_due(const struct adtls_tls_service *service, uint64_t now_ns);
/* A copy with the next random key. NULL if out of memory. */
struct adtls_tls_service *adtls_tls_service_rotate(const struct adtls_tls_service *before,
                                                   uint64_t now_ns);
void adtls_tls_service_release(struct adtls_tls_service *service);

/* The newest service seals the tickets of handshakes that Unbound drives itself. May be NULL. */
void adtls_tls_service_publish(struct adtls_tls_service *service);
/* For the caller to release. */
struct adtls_tls_service *adtls_tls_service_newest(void);

struct adtls_tls_summary {
    bool is_lean;
    unsigned allowed_suites;                /* as from adtls_probe_suites */
    enum adtls_suite suites[ADTLS_LEVELS];  /* each level's first choice among those, if any */
    uint64_t first_expires, second_expires; /* Unix seconds; 0 without that certificate */
    const struct adtls_accepted_groups *groups;
    const char *second_key_type; /* NULL without a second certificate */
    bool second_is_cheaper;
    size_t ticket_keys; /* 0 as long as tickets have always been Unbound's */
};

struct adtls_tls_summary adtls_tls_service_summary(const struct adtls_tls_service *service);

/* From the nth ticket key, to derive other keys from. Empty past the last. */
struct adtls_cursor adtls_tls_service_secret(const struct adtls_tls_service *service, size_t nth);

/* For this folder alone. */
const struct adtls_steering *adtls_tls_service_steering(const struct adtls_tls_service *service);
const struct adtls_ticket_keys *adtls_tls_service_tickets(const struct adtls_tls_service *service);
bool adtls_tls_service_renews_tickets(const struct adtls_tls_service *service);
