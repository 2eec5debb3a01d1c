/*
 * The order in which queued clients get a handshake or a slot. Lanes rank them by their source's
 * weight. The oldest goes first for as long as all can be served in time. In a lane that has had to
 * refuse for a while the newest does, as it is the likeliest to be there still.
 */
#pragma once

#include "admission/client.h"
#include "admission/usage.h"

#define ADTLS_NEVER UINT64_MAX

struct adtls_newcomers {
    struct adtls_queue queue;
    struct adtls_shedding {
        uint64_t began_ns, last_ns;
    } shedding[ADTLS_LANES];
    uint64_t last_refusal_ns;
    /* 0 while they are being served in every pass. Otherwise, when to try again. */
    uint64_t paused_until_ns;
    /* Thorough searches are rationed, or a crowd that cannot start would use up the worker. */
    uint64_t next_search_ns;
    uint64_t full_cost_ns, resumed_cost_ns; /* moving averages */
};

void adtls_newcomers_init(struct adtls_newcomers *newcomers);
void adtls_newcomers_learn_cost(struct adtls_newcomers *newcomers, bool resumed, uint64_t cost_ns);

/* The expected cost is charged in advance, so that a burst cannot stay light, and then refunded. */
void adtls_newcomers_add(struct adtls_newcomers *newcomers, struct adtls_usage *usage,
                         struct adtls_client *client, uint64_t now_ns);
void adtls_newcomers_remove(struct adtls_usage *usage, struct adtls_client *client,
                            uint64_t now_ns);
void adtls_newcomers_note_refusal(struct adtls_newcomers *newcomers,
                                  const struct adtls_client *client, uint64_t now_ns);

struct adtls_search {
    bool (*can_start)(const struct adtls_client *client, const void *context);
    const void *context;
    bool thorough; /* if not, only the ends of each lane are looked at */
};

/* These only look, and give NULL if there is no such client. */
struct adtls_client *adtls_newcomers_next(const struct adtls_newcomers *newcomers,
                                          const struct adtls_search *search, uint64_t now_ns);
/* One to refuse: it has waited too long, or its lane and those before it hold too much work. */
struct adtls_client *adtls_newcomers_hopeless(const struct adtls_newcomers *newcomers,
                                              uint64_t max_wait_ns, uint64_t now_ns);
bool adtls_newcomers_has_a_light_one(const struct adtls_newcomers *newcomers);
