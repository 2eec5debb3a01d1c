/* What the operator has ordered by the control socket. It outlasts reloads, and not a restart. */
#pragma once

#include <stdio.h>

#include "base/common.h"
#include "operator/drain.h"
#include "operator/netblocks.h"
#include "topdomains/policy.h"

/* It starts zeroed. */
struct adtls_orders {
    uint64_t version; /* rises with each change */
    struct adtls_drain drain;
    struct adtls_netblocks blocked, exempt;
    struct adtls_ordered_zones zones;
};

/* Carries out a command's arguments. After false nothing has changed. */
typedef bool adtls_order(struct adtls_orders *orders, const char *arguments, uint64_t now_ns,
                         struct adtls_error *error);
adtls_order adtls_order_block, adtls_order_unblock, adtls_order_exempt, adtls_order_unexempt,
    adtls_order_zone, adtls_order_drain;

/* Drops those whose time is up, and tells `ended` of each. */
void adtls_orders_expire(struct adtls_orders *orders, uint64_t now_ns,
                         void (*ended)(const char *what, const char *whom));
/* As lines of adtls_status. The drain is left to the caller, who knows the connections. */
void adtls_orders_print(FILE *out, const struct adtls_orders *orders, uint64_t now_ns);
/* Such as "192.0.2.0/24 (58 s left)". */
void adtls_listed_netblock_print(FILE *out, const struct adtls_listed_netblock *entry,
                                 uint64_t now_ns);
