#pragma once

#include "stat/source.h"

/* Shows the summary `count` times, or without end for 0. False if it cannot be written. */
bool adtls_watch(const struct adtls_source *source, uint64_t interval_ns, uint64_t count);
