#include "config.h"

#include "unbound/adapter/peer.h"

#include "sldns/sbuffer.h"
#include "util/net_help.h"
#include "util/netevent.h"
#include "util/proxy_protocol.h"

static socklen_t widen(const struct adtls_endpoint *endpoint, struct sockaddr_storage *storage)
{
    memcpy(storage, &endpoint->largest, sizeof endpoint->largest);
    return endpoint->size;
}

static struct adtls_endpoint narrow(const struct sockaddr_storage *storage, socklen_t size)
{
    struct adtls_endpoint endpoint = {0};
    endpoint.size = size < sizeof endpoint.largest ? size : sizeof endpoint.largest;
    memcpy(&endpoint.largest, storage, endpoint.size);
    return endpoint;
}

struct adtls_address adtls_endpoint_address(const struct adtls_endpoint *endpoint)
{
    struct sockaddr_storage storage;
    widen(endpoint, &storage);
    return adtls_address_of(&storage);
}

struct adtls_endpoint adtls_endpoint_at(const struct adtls_address *address)
{
    struct adtls_endpoint endpoint = {.largest.sin6_family = AF_INET6,
                                      .size = sizeof endpoint.largest};
    if (adtls_address_is_ipv4(address)) {
        struct sockaddr_in ipv4 = {.sin_family = AF_INET};
        memcpy(&ipv4.sin_addr, address->bytes + 12, sizeof ipv4.sin_addr);
        memcpy(&endpoint.largest, &ipv4, endpoint.size = sizeof ipv4);
    } else {
        memcpy(&endpoint.largest.sin6_addr, address->bytes, sizeof address->bytes);
    }
    return endpoint;
}

void adtls_endpoint_log(int level, const char *text, const struct adtls_endpoint *endpoint)
{
    struct sockaddr_storage storage;
    log_addr((enum verbosity_value)level, text, &storage, widen(endpoint, &storage));
}

void adtls_peer_from_reply(struct adtls_peer *peer, const struct comm_reply *reply)
{
    peer->remote = narrow(&reply->remote_addr, reply->remote_addrlen);
    peer->client = narrow(&reply->client_addr, reply->client_addrlen);
    peer->is_proxied = reply->is_proxied;
}

void adtls_peer_to_reply(const struct adtls_peer *peer, struct comm_reply *reply)
{
    reply->remote_addrlen = widen(&peer->remote, &reply->remote_addr);
    reply->client_addrlen = widen(&peer->client, &reply->client_addr);
    reply->is_proxied = peer->is_proxied;
}

size_t adtls_proxy_header_size(struct adtls_cursor input)
{
    struct adtls_cursor signature = adtls_take(&input, PP2_SIG_LEN);
    adtls_take(&input, 2); /* command and family */
    size_t size = adtls_take_number(&input, 2);
    bool is_header = !input.overrun && memcmp(signature.at, PP2_SIG, PP2_SIG_LEN) == 0;
    return PP2_HEADER_SIZE + (is_header ? size : 0);
}

bool adtls_may_start_proxy_header(uint8_t byte)
{
    return byte == (uint8_t)PP2_SIG[0];
}

bool adtls_peer_apply_proxy_header(struct adtls_peer *peer, struct adtls_cursor header)
{
    /* Copied, because Unbound reads the header as an aligned struct. */
    sldns_buffer *buffer = sldns_buffer_new(header.left + sizeof(struct pp2_header));
    if (!buffer)
        return false;
    sldns_buffer_write(buffer, header.at, header.left);
    sldns_buffer_flip(buffer);
    struct comm_reply reply = {0};
    adtls_peer_to_reply(peer, &reply);
    bool sound = consume_pp2_header(buffer, &reply, 1);
    sldns_buffer_free(buffer);
    if (sound) {
        adtls_peer_from_reply(peer, &reply);
        peer->proxying = ADTLS_HEADER_READ;
    }
    return sound;
}
