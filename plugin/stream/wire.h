/* Reads and writes that never block, on a socket with or without TLS. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

struct adtls_wire {
    int fd;
    SSL *ssl; /* NULL for plain TCP */
};

enum adtls_io {
    ADTLS_IO_DONE,
    ADTLS_IO_NEEDS_READ,
    ADTLS_IO_NEEDS_WRITE,
    ADTLS_IO_ENDED,
    ADTLS_IO_FAILED,
};

/* Before the first read: OpenSSL then reads ahead, and holds no buffer while idle. */
void adtls_wire_prepare(const struct adtls_wire *wire);

/* On ADTLS_IO_DONE, *size is the number of bytes moved, and never 0. */
enum adtls_io adtls_wire_read(const struct adtls_wire *wire, uint8_t *bytes, size_t *size);
/* After a write that had to wait, the next must start with the same bytes. */
enum adtls_io adtls_wire_write(const struct adtls_wire *wire, const uint8_t *bytes, size_t *size);

/* Whether OpenSSL holds input that the socket will not report. It may be just half a record. */
bool adtls_wire_has_pending(const struct adtls_wire *wire);
