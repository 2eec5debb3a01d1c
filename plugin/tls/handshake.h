/* The server's side of a handshake, a step at a time. */
#pragma once

#include "tls/plan.h"
#include "tls/service.h"

/* Kept from one step to the next. It starts zeroed. */
struct adtls_handshake {
    bool has_begun, is_planned;
    enum adtls_certificates certificates;
};

enum adtls_handshake_outcome {
    ADTLS_HANDSHAKE_DONE,
    ADTLS_HANDSHAKE_WANTS_READ,
    ADTLS_HANDSHAKE_WANTS_WRITE,
    ADTLS_HANDSHAKE_SUSPENDED_AT_HELLO,
    ADTLS_HANDSHAKE_SUSPENDED_AT_SIGNATURE,
    ADTLS_HANDSHAKE_REFUSED, /* for its groups */
    ADTLS_HANDSHAKE_FAILED,
};

struct adtls_handshake_step {
    /* From the caller. A permission that is lacking suspends the handshake before that work. */
    struct adtls_handshake *handshake;
    const struct adtls_tls_service *service;
    const struct adtls_options *options;
    struct adtls_verdict verdict;
    struct adtls_address client;
    bool may_read_hello, may_sign;
    /* TLS lets a ticket resume with any suite of its hash, but some QUIC clients then give up. */
    bool keeps_suite_of_ticket;

    /* For the caller. In a dry run the plan is made, and not applied. */
    bool made_plan;
    struct adtls_plan plan;
    struct adtls_tls_failure {
        int kind; /* 0 unless TLS itself went wrong */
        unsigned long code;
    } failure;
};

/* The callbacks find all they need through each connection, so they outlast a reload. */
void adtls_tls_install(struct ssl_ctx_st *context, const struct adtls_tls_service *service);

/* One ticket instead of two, and no search for a certificate chain. */
void adtls_handshake_make_lean(struct ssl_st *tls);
enum adtls_handshake_outcome adtls_handshake_advance(struct ssl_st *tls,
                                                     struct adtls_handshake_step *step);
/* Around a call in which a QUIC library drives the handshake. False if out of memory. */
bool adtls_handshake_enter(struct ssl_st *tls, struct adtls_handshake_step *step);
void adtls_handshake_leave(struct ssl_st *tls);
/* Unbound allows it on DoQ. */
void adtls_handshake_refuse_early_data(struct ssl_st *tls);
/* About what the library holds for a QUIC connection, with the keys of its packets. */
size_t adtls_tls_bytes_for_quic(bool is_finished);

static inline bool adtls_handshake_is_refused(const struct adtls_handshake_step *step)
{
    return step->made_plan && step->plan.group.refuse && !step->options->dry_run;
}

/* Also true while a later message, such as a key update, is half read. */
bool adtls_handshake_was_finished(const struct ssl_st *tls);

struct adtls_agreement {
    bool resumed, by_second_certificate, is_http2;
    enum adtls_counter suite, group;
};

/* Of a finished handshake. */
struct adtls_agreement adtls_handshake_agreement(struct ssl_st *tls,
                                                 const struct adtls_tls_service *service);

/* For the library's callbacks. NULL in a handshake that Unbound drives itself. */
struct adtls_handshake_step *adtls_handshake_step_of(const struct ssl_st *tls);
/* Makes the plan, and narrows suite and group to it. False if the handshake must fail. */
bool adtls_handshake_steer(struct adtls_handshake_step *step, const struct adtls_hello *hello,
                           struct ssl_st *tls);

struct adtls_ticket_use {
    const struct adtls_ticket_key *key; /* NULL if there is none of that name */
    bool renew;
    struct adtls_tls_service *owner; /* to release when done with the key */
};

/* On the random bytes that follow the name in a new ticket. */
void adtls_handshake_mark_ticket(const struct ssl_st *tls, uint8_t *random);
/* Without a name, the key that seals. */
struct adtls_ticket_use adtls_handshake_ticket_key(const struct ssl_st *tls, const uint8_t *name);
