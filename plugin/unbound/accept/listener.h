/* Accepts a worker's newcomers, or takes over those that Unbound has accepted. */
#pragma once

#include "unbound/context/worker.h"

/* False if out of memory. Either way adtls_listeners_clear must follow. */
bool adtls_listeners_init(struct adtls_worker *worker);
/* After the worker's options have changed. */
void adtls_listeners_configure(struct adtls_worker *worker);
void adtls_listeners_clear(struct adtls_worker *worker);
/* Shuts or opens the ports, as the worker's orders have it. */
void adtls_listeners_follow_drain(struct adtls_worker *worker);
