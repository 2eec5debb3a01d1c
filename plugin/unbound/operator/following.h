/* The daemon's one set of orders, and how each worker follows it. */
#pragma once

#include "unbound/context/worker.h"

/* On worker 0. When it returns true, every worker has followed. */
bool adtls_give_order(struct adtls_worker *worker, adtls_order *order, const char *arguments,
                      struct adtls_error *error);

/* After the worker's options have changed, and before its listeners are told of that. */
void adtls_orders_configure(struct adtls_worker *worker);
void adtls_orders_tick(struct adtls_worker *worker);
