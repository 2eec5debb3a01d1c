/* The level for one client: the first rule that matches it, or else the global floor. */
#pragma once

#include "base/address.h"
#include "base/common.h"
#include "base/cursor.h"
#include "include/level.h"

struct adtls_rule {
    struct adtls_netblock netblock;
    char name[256]; /* empty in a netblock's rule; starts with a dot for all names below */
    bool fixed;     /* the level is used as it is, and not as a floor */
    enum adtls_level level;
};

struct adtls_verdict {
    enum adtls_level level;
    enum adtls_cause cause;
};

bool adtls_level_parse(const char *word, enum adtls_level *level);

/* From the three words of adtls-rule. */
bool adtls_rule_parse(const char *const words[3], struct adtls_rule *rule,
                      struct adtls_error *error);
bool adtls_rule_matches(const struct adtls_rule *rule, const struct adtls_address *client,
                        struct adtls_cursor server_name);

struct adtls_verdict adtls_with_floor(struct adtls_verdict verdict, enum adtls_level floor);
struct adtls_verdict adtls_with_rule(struct adtls_verdict verdict, const struct adtls_rule *rule);

static inline uint64_t adtls_verdict_pack(struct adtls_verdict verdict)
{
    return (uint64_t)verdict.level | (uint64_t)verdict.cause << 8;
}

/* Any word gives a valid verdict, as a monitor that is not ours may scribble on it. */
static inline struct adtls_verdict adtls_verdict_unpack(uint64_t word)
{
    return (struct adtls_verdict){(word & 0xff) % ADTLS_LEVELS, (word >> 8) % ADTLS_CAUSES};
}
