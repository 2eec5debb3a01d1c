#include "base/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool adtls_count_parse(const char *text, uint64_t most, const char *what, uint64_t *count,
                       struct adtls_error *error)
{
    *count = strtoull(text, NULL, 10);
    return (!text[strspn(text, "0123456789")] && *count >= 1 && *count <= most) ||
           adtls_fail(error, "'%.64s' is not a whole number of %s from 1 to %" PRIu64, text, what,
                      most);
}
