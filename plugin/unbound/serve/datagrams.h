/* Room for the UDP queries of one read, and then for their answers. */
#pragma once

#include <stdbool.h>

struct adtls_datagrams;

/* Null if memory is short. free() ends it. */
struct adtls_datagrams *adtls_datagrams_create(void);
/* Whether the system has refused the call that reads a batch, as a sandbox may. */
bool adtls_datagrams_are_forbidden(void);
