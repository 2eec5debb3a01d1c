#include "stream_client.h"

#include <sys/socket.h>
#include <unistd.h>

static void shake_hands(struct client *client, struct adtls_wire *server)
{
    static SSL_CTX *client_context, *server_context;
    if (!server_context) {
        struct adtls_certificate certificate = fuzz_certificate("EC");
        server_context = fuzz_server_context(&certificate);
        SSL_CTX_set_num_tickets(server_context, 0);
        adtls_certificate_clear(&certificate);
        client_context = SSL_CTX_new(TLS_client_method());
    }
    client->ssl = fuzz_in_memory(client_context);
    client->outgoing = SSL_get_wbio(client->ssl);
    BIO_up_ref(client->outgoing);
    REQUIRE((server->ssl = SSL_new(server_context)) && SSL_set_fd(server->ssl, server->fd));

    SSL_connect(client->ssl);
    client_write(client, SIZE_MAX);
    SSL_accept(server->ssl);
    client_read(client, SIZE_MAX);
    client_write(client, SIZE_MAX);
    REQUIRE(SSL_accept(server->ssl) == 1);
}

void client_connect(struct client *client, struct adtls_wire *server, bool tls)
{
    int ends[2], smallest = 1;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    /* So that a few answers fill it. */
    REQUIRE(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &smallest, sizeof smallest) == 0);
    *client = (struct client){.fd = ends[0], .received = BIO_new(BIO_s_mem())};
    *server = (struct adtls_wire){.fd = ends[1]};
    if (tls)
        shake_hands(client, server);
    else
        client->outgoing = BIO_new(BIO_s_mem());
}

void client_free(struct client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    SSL_free(client->ssl);
    BIO_free(client->outgoing);
    BIO_free(client->received);
}

void client_queue(struct client *client, const uint8_t *bytes, size_t size)
{
    if (client->ssl)
        SSL_write(client->ssl, bytes, (int)size);
    else
        BIO_write(client->outgoing, bytes, (int)size);
}

bool client_write(struct client *client, size_t most)
{
    static char discarded[ADTLS_LONGEST_SEND];
    char *bytes;
    size_t size = (size_t)BIO_get_mem_data(client->outgoing, &bytes);
    size = size < most ? size : most;
    size = size < sizeof discarded ? size : sizeof discarded;
    ssize_t written = size > 0 ? send(client->fd, bytes, size, MSG_NOSIGNAL) : 0;
    return written > 0 && BIO_read(client->outgoing, discarded, (int)written) > 0;
}

bool client_read(struct client *client, size_t most)
{
    static char bytes[ADTLS_RECORD_SIZE];
    ssize_t size = recv(client->fd, bytes, most < sizeof bytes ? most : sizeof bytes, 0);
    if (size <= 0)
        return false;
    BIO_write(client->ssl ? SSL_get_rbio(client->ssl) : client->received, bytes, (int)size);
    for (int plain; client->ssl && (plain = SSL_read(client->ssl, bytes, sizeof bytes)) > 0;)
        BIO_write(client->received, bytes, plain);
    return true;
}
