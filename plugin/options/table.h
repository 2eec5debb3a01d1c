#pragma once

#include "options/values.h"

struct adtls_option;

struct adtls_option_type {
    int words;
    size_t item_size; /* not 0 if the option may be repeated, and fills a struct adtls_list */
    /* The words live as long as the options do. */
    bool (*parse)(const struct adtls_option *option, const char *const *words, void *value,
                  struct adtls_error *error);
};

struct adtls_option {
    const char *name;
    const struct adtls_option_type *type;
    size_t offset;
    const char *initial;
    const char *help;
    double least, most;
    const char *choices; /* in the order of their enum, with ", " between them */
};

extern const struct adtls_option adtls_option_table[];
extern const size_t adtls_option_count;

extern const struct adtls_option_type adtls_switch_type, adtls_choice_type, adtls_number_type,
    adtls_integer_type, adtls_path_type, adtls_suites_type, adtls_rule_type, adtls_netblock_type,
    adtls_zone_type;
