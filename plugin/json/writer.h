/* Writes JSON as it goes, so that a long series takes no second copy in memory. adtls-stat and
 * adtls-loadgen both use it, and the bench's wheel carries it, so it needs only the C library.
 * Inside an array, and for the outermost value, `key` is NULL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct adtls_json {
    FILE *out;
    bool has_member; /* the innermost object or array */
};

void adtls_json_open(struct adtls_json *json, const char *key, char bracket);
void adtls_json_close(struct adtls_json *json, char bracket);

/* `text` is UTF-8. */
void adtls_json_text(struct adtls_json *json, const char *key, const char *text);
void adtls_json_count(struct adtls_json *json, const char *key, uint64_t count);
void adtls_json_real(struct adtls_json *json, const char *key, double value, int decimals);
void adtls_json_flag(struct adtls_json *json, const char *key, bool flag);
void adtls_json_null(struct adtls_json *json, const char *key);
/* Writes the key, and gives the stream to which the caller writes exactly one value. */
FILE *adtls_json_member(struct adtls_json *json, const char *key);
