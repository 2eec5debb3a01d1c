#include "stream/wire.h"

#include <errno.h>
#include <openssl/err.h>
#include <sys/socket.h>

void adtls_wire_prepare(const struct adtls_wire *wire)
{
    if (!wire->ssl)
        return;
    SSL_set_read_ahead(wire->ssl, 1);
    SSL_set_mode(wire->ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
}

/*
 * SSL_get_error needs the thread's error queue emptied before every call, which costs more than
 * the read of a query. The socket's own state tells the same.
 */
static enum adtls_io why_tls_stopped(SSL *ssl)
{
    if (SSL_want_read(ssl) && BIO_should_read(SSL_get_rbio(ssl)))
        return ADTLS_IO_NEEDS_READ;
    if (SSL_want_write(ssl) && BIO_should_write(SSL_get_wbio(ssl)))
        return ADTLS_IO_NEEDS_WRITE;
    ERR_clear_error();
    return SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN ? ADTLS_IO_ENDED : ADTLS_IO_FAILED;
}

static enum adtls_io outcome(ssize_t moved, size_t *size, enum adtls_io if_blocked)
{
    if (moved < 0)
        return errno == EAGAIN || errno == EINTR ? if_blocked : ADTLS_IO_FAILED;
    *size = (size_t)moved;
    return moved > 0 ? ADTLS_IO_DONE : ADTLS_IO_ENDED;
}

enum adtls_io adtls_wire_read(const struct adtls_wire *wire, uint8_t *bytes, size_t *size)
{
    if (!wire->ssl)
        return outcome(recv(wire->fd, bytes, *size, 0), size, ADTLS_IO_NEEDS_READ);
    return SSL_read_ex(wire->ssl, bytes, *size, size) ? ADTLS_IO_DONE : why_tls_stopped(wire->ssl);
}

enum adtls_io adtls_wire_write(const struct adtls_wire *wire, const uint8_t *bytes, size_t *size)
{
    if (!wire->ssl)
        return outcome(send(wire->fd, bytes, *size, MSG_NOSIGNAL), size, ADTLS_IO_NEEDS_WRITE);
    return SSL_write_ex(wire->ssl, bytes, *size, size) ? ADTLS_IO_DONE : why_tls_stopped(wire->ssl);
}

bool adtls_wire_has_pending(const struct adtls_wire *wire)
{
    return wire->ssl && SSL_has_pending(wire->ssl);
}
