#include "config.h"

#include "unbound/accept/hello.h"

#include "util/log.h"

#include "tls/hello.h"

/* A load balancer's own extensions come to a few hundred bytes. */
#define LONGEST_PROXY_HEADER 4096
/* A longer hello is not waited for here. */
#define LONGEST_PEEK 32768

static struct adtls_next refuse_proxy(const struct adtls_connection *connection, const char *why)
{
    adtls_endpoint_log(VERB_DETAIL, why, &connection->peer.remote);
    return adtls_next_is_closing(ADTLS_REFUSED_PROXY);
}

static struct adtls_next after_no_data(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? adtls_next_is(ADTLS_NEEDS_INPUT)
                                                             : adtls_next_is_closing(ADTLS_ENDED);
}

static bool stop(struct adtls_next *next, struct adtls_next why)
{
    *next = why;
    return false;
}

static bool read_proxy_header(struct adtls_connection *connection, struct adtls_next *next)
{
    struct adtls_bytes *so_far = &connection->stream.input;
    for (;;) {
        uint8_t bytes[LONGEST_PROXY_HEADER];
        struct adtls_cursor header = adtls_cursor_over(so_far->memory, so_far->size);
        size_t size = adtls_proxy_header_size(header);
        if (size > sizeof bytes)
            return stop(next, refuse_proxy(connection, "adtls: too long a PROXYv2 header from"));
        if (size == header.left) {
            bool sound = adtls_peer_apply_proxy_header(&connection->peer, header);
            adtls_bytes_consume(so_far, size);
            return sound || stop(next, refuse_proxy(connection, "adtls: bad PROXYv2 header from"));
        }
        ssize_t received = recv(connection->stream.wire.fd, bytes, size - header.left, 0);
        if (received <= 0)
            return stop(next, after_no_data(received));
        if (!adtls_bytes_append(so_far, bytes, (size_t)received))
            return stop(next, adtls_next_is_closing(ADTLS_OUT_OF_MEMORY));
    }
}

bool adtls_get_past_proxy_header(struct adtls_connection *connection, struct adtls_next *next)
{
    if (connection->peer.proxying != ADTLS_HEADER_MAY_PRECEDE_TLS)
        return true;
    if (connection->stream.input.size == 0) {
        uint8_t first;
        ssize_t peeked = recv(connection->stream.wire.fd, &first, 1, MSG_PEEK);
        if (peeked <= 0)
            return stop(next, after_no_data(peeked));
        if (!adtls_may_start_proxy_header(first)) {
            connection->peer.proxying = ADTLS_HEADER_IS_IN_STREAM;
            return !connection->listener->port.is_http ||
                   stop(next, refuse_proxy(connection, "adtls: no PROXYv2 header before DoH from"));
        }
        if (connection->client.source.standing == ADTLS_UNWELCOME)
            return stop(next,
                        refuse_proxy(connection, "adtls: access control does not allow the proxy"));
    }
    if (!read_proxy_header(connection, next))
        return false;
    if (connection->handler)
        adtls_handler_set_peer(connection->handler, &connection->peer);
    enum adtls_reason reason;
    return adtls_connection_identify(connection, &reason) ||
           stop(next, adtls_next_is_closing(reason));
}

struct adtls_next adtls_look_for_hello(struct adtls_connection *connection)
{
    struct adtls_next next;
    if (!adtls_get_past_proxy_header(connection, &next))
        return next;
    uint8_t peeked[LONGEST_PEEK];
    ssize_t size = recv(connection->stream.wire.fd, peeked, sizeof peeked, MSG_PEEK);
    if (size <= 0)
        return after_no_data(size);
    struct adtls_hello hello;
    enum adtls_greeting greeting = adtls_hello_from_records(peeked, (size_t)size, &hello);
    if (greeting == ADTLS_GREETING_GARBAGE)
        return adtls_next_is_closing(ADTLS_ENDED);
    if (greeting == ADTLS_GREETING_WHOLE || size == LONGEST_PEEK)
        return adtls_next_is_admission(hello.has_ticket ? ADTLS_RESUMPTION : ADTLS_FULL_HANDSHAKE);
    return adtls_connection_probes.has_left(&connection->client)
               ? adtls_next_is_closing(ADTLS_ENDED)
               : adtls_next_is(ADTLS_NEEDS_MORE_OF_HELLO);
}
