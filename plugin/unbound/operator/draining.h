/* adtls_drain on one worker: its ports are left to others, and its clients are let go. */
#pragma once

#include <stdio.h>

#include "unbound/context/worker.h"

/* After the worker's orders have changed. */
void adtls_draining_follow(struct adtls_worker *worker);
void adtls_draining_tick(struct adtls_worker *worker);

/* On worker 0. The line "drain: ...". */
void adtls_draining_print(FILE *out, const struct adtls_worker *worker);
/* At exit, when the workers have gone. */
void adtls_draining_end(void);
