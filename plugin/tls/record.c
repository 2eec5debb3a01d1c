#include "tls/record.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

static BIO_METHOD *method;

static int bio_read(BIO *bio, char *bytes, int room)
{
    struct adtls_carrier *carrier = BIO_get_data(bio);
    size_t size = (size_t)room;
    enum adtls_io io = carrier->receive(carrier, (uint8_t *)bytes, &size);
    carrier->at_end = io == ADTLS_IO_ENDED;
    BIO_clear_retry_flags(bio);
    if (io == ADTLS_IO_BLOCKED)
        BIO_set_retry_read(bio);
    return io == ADTLS_IO_DONE ? (int)size : io == ADTLS_IO_ENDED ? 0 : -1;
}

static int bio_write(BIO *bio, const char *bytes, int size)
{
    struct adtls_carrier *carrier = BIO_get_data(bio);
    carrier->take_record(carrier, (const uint8_t *)bytes, (size_t)size);
    return size;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)number, (void)pointer;
    if (command == BIO_CTRL_EOF)
        return ((const struct adtls_carrier *)BIO_get_data(bio))->at_end;
    return command == BIO_CTRL_FLUSH;
}

static void create_method(void)
{
    method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "adtls carrier");
    if (!method)
        return;
    BIO_meth_set_read(method, bio_read);
    BIO_meth_set_write(method, bio_write);
    BIO_meth_set_ctrl(method, bio_control);
}

bool adtls_tls_attach(SSL *ssl, struct adtls_carrier *carrier)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_method);
    BIO *bio = method ? BIO_new(method) : NULL;
    if (!bio)
        return false;
    BIO_set_data(bio, carrier);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    SSL_set_read_ahead(ssl, 1);
    SSL_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
    return true;
}

enum adtls_io adtls_tls_read(SSL *ssl, uint8_t *bytes, size_t *size)
{
    if (SSL_read_ex(ssl, bytes, *size, size))
        return ADTLS_IO_DONE;
    /* SSL_get_error would need the error queue emptied before every read, which is costly. */
    if (SSL_want_read(ssl) && BIO_should_read(SSL_get_rbio(ssl)))
        return ADTLS_IO_BLOCKED;
    ERR_clear_error();
    return ADTLS_IO_ENDED;
}

bool adtls_tls_write(SSL *ssl, const uint8_t *bytes, size_t size)
{
    if (SSL_write_ex(ssl, bytes, size, &size))
        return true;
    ERR_clear_error();
    return false;
}

bool adtls_tls_has_pending(const SSL *ssl)
{
    return SSL_has_pending(ssl);
}

void adtls_tls_end_output(SSL *ssl)
{
    if (SSL_is_init_finished(ssl) && SSL_shutdown(ssl) < 0)
        ERR_clear_error();
}

bool adtls_tls_is_closing(const SSL *ssl)
{
    return SSL_get_shutdown(ssl) & SSL_SENT_SHUTDOWN;
}

void adtls_tls_close(SSL *ssl)
{
    if (ssl)
        adtls_tls_end_output(ssl);
    SSL_free(ssl);
}
