#include "stream/wire.h"

#include <errno.h>
#include <openssl/err.h>
#include <pthread.h>
#include <sys/socket.h>

static BIO_METHOD *method;

static enum adtls_io outcome(ssize_t moved, size_t *size)
{
    if (moved <= 0)
        return moved < 0 && (errno == EAGAIN || errno == EINTR) ? ADTLS_IO_BLOCKED : ADTLS_IO_ENDED;
    *size = (size_t)moved;
    return ADTLS_IO_DONE;
}

static int bio_read(BIO *bio, char *bytes, size_t room, size_t *size)
{
    struct adtls_wire *wire = BIO_get_data(bio);
    enum adtls_io io = outcome(recv(wire->fd, bytes, room, 0), size);
    wire->at_end = io == ADTLS_IO_ENDED;
    BIO_clear_retry_flags(bio);
    if (io == ADTLS_IO_BLOCKED)
        BIO_set_retry_read(bio);
    return io == ADTLS_IO_DONE;
}

static int bio_write(BIO *bio, const char *bytes, size_t size, size_t *written)
{
    struct adtls_wire *wire = BIO_get_data(bio);
    wire->take_record(wire, (const uint8_t *)bytes, size);
    *written = size;
    return 1;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)number, (void)pointer;
    if (command == BIO_CTRL_EOF)
        return ((const struct adtls_wire *)BIO_get_data(bio))->at_end;
    return command == BIO_CTRL_FLUSH;
}

static void create_method(void)
{
    method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "adtls wire");
    if (!method)
        return;
    BIO_meth_set_read_ex(method, bio_read);
    BIO_meth_set_write_ex(method, bio_write);
    BIO_meth_set_ctrl(method, bio_control);
}

bool adtls_wire_attach(struct adtls_wire *wire)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!wire->ssl)
        return true;
    pthread_once(&once, create_method);
    BIO *bio = method ? BIO_new(method) : NULL;
    if (!bio)
        return false;
    BIO_set_data(bio, wire);
    BIO_set_init(bio, 1);
    SSL_set_bio(wire->ssl, bio, bio);
    SSL_set_read_ahead(wire->ssl, 1);
    SSL_set_mode(wire->ssl, SSL_MODE_RELEASE_BUFFERS);
    return true;
}

enum adtls_io adtls_wire_read(struct adtls_wire *wire, uint8_t *bytes, size_t *size)
{
    if (!wire->ssl)
        return outcome(recv(wire->fd, bytes, *size, 0), size);
    if (SSL_read_ex(wire->ssl, bytes, *size, size))
        return ADTLS_IO_DONE;
    /* SSL_get_error would need the error queue emptied before every read, which is dear. */
    if (SSL_want_read(wire->ssl) && BIO_should_read(SSL_get_rbio(wire->ssl)))
        return ADTLS_IO_BLOCKED;
    ERR_clear_error();
    return ADTLS_IO_ENDED;
}

enum adtls_io adtls_wire_write(const struct adtls_wire *wire, const uint8_t *bytes, size_t *size)
{
    return outcome(send(wire->fd, bytes, *size, MSG_NOSIGNAL), size);
}

bool adtls_wire_seal(const struct adtls_wire *wire, const uint8_t *bytes, size_t size)
{
    if (SSL_write_ex(wire->ssl, bytes, size, &size))
        return true;
    ERR_clear_error();
    return false;
}

bool adtls_wire_has_pending(const struct adtls_wire *wire)
{
    return wire->ssl && SSL_has_pending(wire->ssl);
}
