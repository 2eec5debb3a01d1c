/* Session-ticket keys, in the file format and with the algorithms of tls-session-ticket-keys. */
#pragma once

#include <openssl/ssl.h>

#include "base/common.h"

struct adtls_ticket_key {
    uint8_t name[16], aes[32], hmac[32];
};

/* The first key seals, and all of them open. */
struct adtls_ticket_keys {
    size_t count;
    struct adtls_ticket_key *keys;
    uint64_t generated_ns; /* 0 for keys from files */
    EVP_CIPHER *cipher;
};

bool adtls_ticket_keys_read(struct adtls_ticket_keys *keys, const char *path,
                            struct adtls_error *error);
/* Random keys. Those made before go on working, so that a reload voids no live ticket. */
bool adtls_ticket_keys_generate(struct adtls_ticket_keys *keys,
                                const struct adtls_ticket_keys *before, uint64_t now_ns);
bool adtls_ticket_keys_copy(struct adtls_ticket_keys *keys, const struct adtls_ticket_keys *from);
void adtls_ticket_keys_clear(struct adtls_ticket_keys *keys);

/* The body of OpenSSL's ticket callback, with its arguments and its result. */
int adtls_ticket_keys_apply(const struct adtls_ticket_keys *keys, bool always_renew,
                            unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                            EVP_MAC_CTX *mac, int sealing);
