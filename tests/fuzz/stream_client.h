/* The client's end of a socket pair, with or without TLS. It cuts its bytes where it is told to. */
#pragma once

#include "stream/stream.h"
#include "tls_peers.h"

struct client {
    int fd;
    SSL *ssl;
    BIO *outgoing; /* ready for the wire, and not yet written */
    BIO *received; /* plain bytes from the server */
};

/* Fills both ends. With TLS, the handshake is done. */
void client_connect(struct client *client, struct adtls_wire *server, bool tls);
void client_free(struct client *client);

/* With TLS, in records of their own. */
void client_queue(struct client *client, const uint8_t *bytes, size_t size);
/* Both return whether any byte moved. */
bool client_write(struct client *client, size_t most);
bool client_read(struct client *client, size_t most);
