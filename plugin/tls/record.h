/* The record layer, over bytes that the caller moves. Nothing here blocks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tls/types.h"

enum adtls_io {
    ADTLS_IO_DONE, /* and *size is the number of bytes moved, never 0 */
    ADTLS_IO_BLOCKED,
    ADTLS_IO_ENDED, /* by the client or by an error */
};

/* What lies below the library. */
struct adtls_carrier {
    enum adtls_io (*receive)(struct adtls_carrier *carrier, uint8_t *bytes, size_t *size);
    /* Takes every record that is made, so that several can go out in one write. */
    void (*take_record)(struct adtls_carrier *carrier, const uint8_t *bytes, size_t size);
    bool at_end;
};

/* From here on the library reads ahead if it can, holds no buffer while idle, and uses only the
 * carrier. */
bool adtls_tls_attach(struct ssl_st *tls, struct adtls_carrier *carrier);

enum adtls_io adtls_tls_read(struct ssl_st *tls, uint8_t *bytes, size_t *size);
bool adtls_tls_write(struct ssl_st *tls, const uint8_t *bytes, size_t size);
/* Whether the library holds input that the socket will not report. It may be half a record. */
bool adtls_tls_has_pending(const struct ssl_st *tls);

/* Sends close_notify. Reading can go on. */
void adtls_tls_end_output(struct ssl_st *tls);
bool adtls_tls_is_closing(const struct ssl_st *tls);
/* Sends close_notify if the handshake was finished, and frees. `tls` may be NULL. */
void adtls_tls_close(struct ssl_st *tls);
