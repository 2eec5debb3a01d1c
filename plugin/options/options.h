/* Makes, fills and checks a set of options. */
#pragma once

#include "options/values.h"

struct adtls_options *adtls_options_create(void);
struct adtls_options *adtls_options_retain(struct adtls_options *options);
void adtls_options_release(struct adtls_options *options);

/* In all of these, a name may end in its colon. */
int adtls_option_word_count(const char *name);
bool adtls_options_set(struct adtls_options *options, const char *name, const char *const *words,
                       const char *file, int line, struct adtls_error *error);
/* Prints each value of the option. False if there is no such option. */
bool adtls_options_get(const struct adtls_options *options, const char *name,
                       void (*print)(char *, void *), void *context);
/* Where the option was last written, or NULL if it has its default. */
const struct adtls_written *adtls_option_origin(const struct adtls_options *options,
                                                const char *name);

/* Checks what depends on several options. The error starts with file and line. */
bool adtls_options_check(const struct adtls_options *options, int threads,
                         struct adtls_error *error);

/* For the first of the named options; the file and line are those of the one written last. */
bool adtls_options_blame(const struct adtls_options *options, const char *name, const char *other,
                         const char *problem, struct adtls_error *error);
