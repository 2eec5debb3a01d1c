/* What our decisions need from a ClientHello. The TLS library does the validating. */
#pragma once

#include "base/cursor.h"

/* Where a ticket of ours names its suite: in the random bytes after the key's name. */
#define ADTLS_TICKET_MARK_AT 16

/* A part that is absent or malformed is empty. Lists are 16-bit values, without their length. */
struct adtls_hello {
    struct adtls_cursor suites, groups, signature_schemes;
    struct adtls_cursor key_shares; /* entries of a group and a vector */
    struct adtls_cursor server_name;
    size_t ticket_hash_size; /* of the first TLS 1.3 ticket; 0 without one */
    uint8_t ticket_mark;     /* its byte at ADTLS_TICKET_MARK_AT, or 0 */
    bool has_ticket;         /* of either version */
    bool offers_tls13;
    bool limits_certificates; /* has signature_algorithms_cert */
};

enum adtls_extension {
    ADTLS_EXTENSION_SERVER_NAME = 0,
    ADTLS_EXTENSION_GROUPS = 10,
    ADTLS_EXTENSION_SIGNATURE_SCHEMES = 13,
    ADTLS_EXTENSION_TLS12_TICKET = 35,
    ADTLS_EXTENSION_PRE_SHARED_KEY = 41,
    ADTLS_EXTENSION_VERSIONS = 43,
    ADTLS_EXTENSION_CERTIFICATE_SCHEMES = 50,
    ADTLS_EXTENSION_KEY_SHARE = 51,
};

void adtls_hello_read_extension(struct adtls_hello *hello, unsigned type, struct adtls_cursor body);

enum adtls_greeting {
    ADTLS_GREETING_PARTIAL,
    ADTLS_GREETING_WHOLE,
    ADTLS_GREETING_GARBAGE,
};

/* `body` follows the message's type and length. */
enum adtls_greeting adtls_hello_from_message(struct adtls_cursor body, struct adtls_hello *hello);
/*
 * Looks at the first bytes of a connection, and fills `hello` once they hold a whole ClientHello.
 * It joins the records in place, so `bytes` must be a copy.
 */
enum adtls_greeting adtls_hello_from_records(uint8_t *bytes, size_t size,
                                             struct adtls_hello *hello);
