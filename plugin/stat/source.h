#pragma once

#include "stat/figures.h"

struct adtls_source {
    const char *path;
    uint64_t stale_after_ns;
};

/* Opens the path anew, and so follows a restarted daemon. A problem's text names the path. */
void adtls_source_read(const struct adtls_source *source, struct adtls_figures *figures);
