/* Writes queries and judges their answers. */
#ifndef LOADGEN_MESSAGE_H
#define LOADGEN_MESSAGE_H

#include "dns.h"
#include "settings.h"

enum {
    DNS_HEADER = 12,
    MAX_QUESTION = MAX_NAME + 4,
    MAX_QUERY = DNS_HEADER + MAX_QUESTION + 15 + MAX_PADDING,
};

/* What one query sets, beyond its population's flags. */
struct query_flags {
    bool dnssec_ok, checking_disabled, no_edns;
};

struct question {
    uint16_t size;
    struct query_flags flags;
    uint8_t wire[MAX_QUESTION];
};

enum verdict {
    VERDICT_GOOD,
    VERDICT_ERROR,
    VERDICT_WRONG
};

struct answer {
    enum verdict verdict;
    int rcode; /* -1 if the message is malformed */
    bool truncated, authenticated;
};

/* `out` has room for MAX_QUERY bytes. Gives the size. */
size_t message_write(uint8_t *out, uint16_t id, const struct question *question,
                     const struct population_settings *settings);
struct answer message_judge(const uint8_t *message, size_t size, const struct question *question,
                            const struct population_settings *settings);

#endif
