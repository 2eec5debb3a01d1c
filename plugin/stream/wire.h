/* Reads and writes that never block, on a socket with or without TLS. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

struct adtls_wire {
    int fd;
    SSL *ssl; /* NULL for plain TCP */
    /* Takes every record that OpenSSL makes, so that several can go out in one write. */
    void (*take_record)(struct adtls_wire *wire, const uint8_t *bytes, size_t size);
    bool at_end;
};

enum adtls_io {
    ADTLS_IO_DONE,
    ADTLS_IO_BLOCKED,
    ADTLS_IO_ENDED, /* by the client or by an error */
};

/* From here on OpenSSL reads ahead, holds no buffer while idle, and writes to `take_record`. */
bool adtls_wire_attach(struct adtls_wire *wire);

/* On ADTLS_IO_DONE, *size is the number of bytes moved, and never 0. */
enum adtls_io adtls_wire_read(struct adtls_wire *wire, uint8_t *bytes, size_t *size);
/* Straight to the socket: with TLS, the bytes are records. */
enum adtls_io adtls_wire_write(const struct adtls_wire *wire, const uint8_t *bytes, size_t *size);
bool adtls_wire_seal(const struct adtls_wire *wire, const uint8_t *bytes, size_t size);

/* Whether OpenSSL holds input that the socket will not report. It may be just half a record. */
bool adtls_wire_has_pending(const struct adtls_wire *wire);
