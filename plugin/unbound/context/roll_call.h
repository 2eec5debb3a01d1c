/* How a control command, on worker 0, gets something done on every worker's own thread. */
#pragma once

#include "unbound/context/worker.h"

typedef void adtls_errand(struct adtls_worker *worker, void *context);

/*
 * Runs the errand on each: one at a time if they share a context. Returns how many had not come
 * within a second.
 */
size_t adtls_call_all_workers(struct adtls_worker *caller, adtls_errand *errand, void *context);

/* On the worker's own thread. A call makes its tick come early, and that must answer. */
void adtls_roll_call_join(struct adtls_worker *worker);
void adtls_roll_call_leave(struct adtls_worker *worker);
void adtls_roll_call_answer(struct adtls_worker *worker);
