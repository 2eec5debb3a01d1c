/* The arguments of a control command. */
#pragma once

#include <stdint.h>

#include "base/common.h"

#define ADTLS_LONGEST_SECONDS 31536000

/* A whole number from 1 to `most`. `what` is for the error, as in "seconds". */
bool adtls_count_parse(const char *text, uint64_t most, const char *what, uint64_t *count,
                       struct adtls_error *error);
