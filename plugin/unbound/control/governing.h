#pragma once

#include "unbound/context/worker.h"

/* On worker 0: decides the level, publishes it with the settings, and logs what has changed. */
void adtls_govern(struct adtls_worker *worker);

/* Why there is no fresh reading; NULL if there is one. */
const char *adtls_monitor_trouble(void);
