/* Session-ticket keys, in the file format of tls-session-ticket-keys. */
#pragma once

#include <stdint.h>

#include "base/common.h"

/* As OpenSSL has it. */
#define ADTLS_TICKET_SECONDS 7200

struct adtls_ticket_key {
    uint8_t name[16], aes[32], hmac[32];
};

/* The first key seals, and all of them open. */
struct adtls_ticket_keys {
    size_t count;
    struct adtls_ticket_key *keys;
    uint64_t generated_ns; /* 0 for keys from files */
};

bool adtls_ticket_keys_read(struct adtls_ticket_keys *keys, const char *path,
                            struct adtls_error *error);
/* Whether they are random, and it is time for the next. */
bool adtls_ticket_keys_are_due(const struct adtls_ticket_keys *keys, uint64_t now_ns);
/* Random keys. Those made before go on working, so that a reload voids no live ticket. */
bool adtls_ticket_keys_generate(struct adtls_ticket_keys *keys,
                                const struct adtls_ticket_keys *before, uint64_t now_ns);
bool adtls_ticket_keys_copy(struct adtls_ticket_keys *keys, const struct adtls_ticket_keys *from);
void adtls_ticket_keys_clear(struct adtls_ticket_keys *keys);

/* Without a name, the one that seals. NULL if there is no such key. */
const struct adtls_ticket_key *adtls_ticket_key_named(const struct adtls_ticket_keys *keys,
                                                      const uint8_t *name);
