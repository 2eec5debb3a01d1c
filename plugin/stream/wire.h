/* Reads and writes that never block, on a socket with or without TLS. */
#pragma once

#include "stream/bytes.h"
#include "tls/record.h"

struct adtls_wire {
    int fd;
    struct ssl_st *ssl; /* NULL for plain TCP */
    struct adtls_carrier carrier;
    struct adtls_bytes ahead; /* records that were read before the library asked for them */
};

/* Straight from and to the socket: with TLS, the bytes are records. */
enum adtls_io adtls_wire_receive(const struct adtls_wire *wire, uint8_t *bytes, size_t *size);
enum adtls_io adtls_wire_write(const struct adtls_wire *wire, const uint8_t *bytes, size_t *size);
void adtls_wire_end_output(const struct adtls_wire *wire);

/* What the client has said, through the carrier. */
static inline enum adtls_io adtls_wire_read(struct adtls_wire *wire, uint8_t *bytes, size_t *size)
{
    return wire->ssl ? adtls_tls_read(wire->ssl, bytes, size)
                     : wire->carrier.receive(&wire->carrier, bytes, size);
}

static inline bool adtls_wire_has_pending(const struct adtls_wire *wire)
{
    return wire->ssl && (wire->ahead.size > 0 || adtls_tls_has_pending(wire->ssl));
}
