/*
 * What each /24 or /56 has done lately, for the operator alone: no decision rests on it. Nothing
 * finer is kept, and nothing for longer than a minute and a half.
 */
#pragma once

#include "admission/source.h"
#include "base/clock.h"

/* A count covers this period and the one before it. */
#define ADTLS_TRAFFIC_PERIOD_NS (15 * ADTLS_SECOND)
#define ADTLS_TRAFFIC_SETS 1024
#define ADTLS_TRAFFIC_WAYS 4

enum adtls_figure {
    ADTLS_MICROSECONDS, /* on its connections */
    ADTLS_HANDSHAKES,
    ADTLS_DATAGRAMS,
    ADTLS_REFUSALS, /* connections that were refused, blocked or evicted */
    ADTLS_RECENT_FIGURES,
    ADTLS_SLOTS = ADTLS_RECENT_FIGURES,
    ADTLS_WAITING,
    ADTLS_OUTSTANDING,
    ADTLS_FIGURES,
};

/* It starts zeroed, and belongs to one thread. */
struct adtls_traffic {
    uint64_t salt; /* random and odd, so that nobody can aim at another's set */
    size_t next_to_wipe;
    struct adtls_subnet_traffic {
        uint64_t subnet; /* 0 while free */
        uint32_t period;
        uint32_t counts[2][ADTLS_RECENT_FIGURES]; /* of that period, and of the one before */
    } total, sets[ADTLS_TRAFFIC_SETS][ADTLS_TRAFFIC_WAYS];
};

/* The subnet of an address, as a number that is never 0, and back. */
uint64_t adtls_subnet_of(const struct adtls_address *address);
struct adtls_netblock adtls_subnet_netblock(uint64_t subnet);

/* Below `sets`. A product's top bits depend on all of the subnet's. */
static inline size_t adtls_subnet_set(uint64_t subnet, uint64_t salt, size_t sets)
{
    return (size_t)(((subnet ^ subnet >> 29) * salt >> 32) * sets >> 32);
}

/* A new subnet takes the place of the lightest in its set. */
void adtls_traffic_add(struct adtls_traffic *traffic, uint64_t subnet, enum adtls_figure figure,
                       uint32_t amount, uint64_t now_ns);
uint64_t adtls_traffic_count(const struct adtls_subnet_traffic *entry, enum adtls_figure figure,
                             uint64_t now_ns);
/* Erases what has run out, in one set a call. */
void adtls_traffic_wipe_some(struct adtls_traffic *traffic, uint64_t now_ns);

/* The recent figures as the worker's time that they stand for. */
uint64_t adtls_traffic_microseconds(const uint64_t figures[ADTLS_RECENT_FIGURES]);
