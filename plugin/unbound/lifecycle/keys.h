#pragma once

#include "unbound/context/worker.h"

/* At each tick: worker 0 makes the next random ticket key when it is due, and each takes it up. */
void adtls_rotate_ticket_key(struct adtls_worker *worker);
