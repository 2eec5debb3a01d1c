#pragma once

#include <stdio.h>

#include "unbound/commands.h"
#include "unbound/context/worker.h"

/* They run on worker 0, with adtls on. An error is one line that starts with "error". */
#define X(name, usage, help)                                                                       \
    void adtls_command_##name(FILE *out, struct adtls_worker *worker, const char *arguments);
ADTLS_COMMAND_TABLE(X)
#undef X

void adtls_print_stats(FILE *out, struct adtls_worker *worker, const char *arguments);
