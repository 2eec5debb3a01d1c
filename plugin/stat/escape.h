/* Text from a file or a user. A byte that is not printable ASCII becomes \DDD, as in zone files. */
#pragma once

#include <stdio.h>

void adtls_put_plain(FILE *out, const char *text);
/* The same characters in double quotes, as both JSON and Prometheus read them. */
void adtls_put_quoted(FILE *out, const char *text);
/* One line on standard error, after the program's name. */
void adtls_complain(const char *text);
