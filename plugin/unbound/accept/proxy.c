#include "config.h"

#include "unbound/accept/proxy.h"

#include "daemon/acl_list.h"
#include "daemon/daemon.h"
#include "daemon/worker.h"
#include "services/listen_dnsport.h"
#include "sldns/sbuffer.h"
#include "util/net_help.h"
#include "util/proxy_protocol.h"

size_t adtls_proxy_header_size(struct adtls_cursor input)
{
    struct adtls_cursor signature = adtls_take(&input, PP2_SIG_LEN);
    adtls_take(&input, 2); /* command and family */
    size_t size = adtls_take_number(&input, 2);
    bool is_header = !input.overrun && memcmp(signature.at, PP2_SIG, PP2_SIG_LEN) == 0;
    return PP2_HEADER_SIZE + (is_header ? size : 0);
}

bool adtls_proxy_header_apply(struct adtls_worker *worker, struct adtls_cursor header,
                              struct comm_reply *addresses)
{
    /* Copied, because Unbound reads the header as an aligned struct. */
    sldns_buffer *buffer = worker->query_buffer;
    sldns_buffer_clear(buffer);
    if (!sldns_buffer_available(buffer, header.left))
        return false;
    sldns_buffer_write(buffer, header.at, header.left);
    sldns_buffer_flip(buffer);
    return consume_pp2_header(buffer, addresses, 1);
}

bool adtls_proxy_is_allowed(const struct adtls_listener *listener, struct comm_reply *addresses)
{
    struct acl_addr *entry = acl_addr_lookup(listener->door->worker->unbound->daemon->acl,
                                             &addresses->remote_addr, addresses->remote_addrlen);
    enum acl_access access = acl_get_control(entry ? entry : listener->point->socket->acl);
    return access != acl_deny && access != acl_refuse;
}

static enum adtls_proxy_progress refuse(const struct adtls_listener *listener,
                                        struct comm_reply *addresses, const char *message)
{
    log_addr(VERB_DETAIL, message, &addresses->remote_addr, addresses->remote_addrlen);
    adtls_count_refusal(listener->door->worker, ADTLS_COUNT_REFUSED_PROXY);
    return ADTLS_PROXY_REFUSED;
}

static enum adtls_proxy_progress after_no_data(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? ADTLS_PROXY_PENDING
                                                             : ADTLS_PROXY_GONE;
}

enum adtls_proxy_progress adtls_proxy_read_before_tls(struct adtls_listener *listener, int fd,
                                                      struct adtls_bytes *so_far,
                                                      struct comm_reply *addresses)
{
    uint8_t bytes[ADTLS_LONGEST_PROXY_HEADER];
    if (so_far->size == 0) {
        ssize_t peeked = recv(fd, bytes, 1, MSG_PEEK);
        if (peeked <= 0)
            return after_no_data(peeked);
        if (bytes[0] != (uint8_t)PP2_SIG[0])
            return listener->point->tcp_handlers[0]->type == comm_http
                       ? refuse(listener, addresses, "adtls: no PROXYv2 header before DoH from")
                       : ADTLS_PROXY_ABSENT;
        if (!adtls_proxy_is_allowed(listener, addresses))
            return refuse(listener, addresses, "adtls: access control does not allow the proxy");
    }
    for (;;) {
        struct adtls_cursor header = adtls_cursor_over(so_far->memory, so_far->size);
        size_t size = adtls_proxy_header_size(header);
        if (size > sizeof bytes)
            return refuse(listener, addresses, "adtls: too long a PROXYv2 header from");
        if (size == header.left) {
            bool sound = adtls_proxy_header_apply(listener->door->worker, header, addresses);
            adtls_bytes_consume(so_far, size);
            return sound ? ADTLS_PROXY_READ
                         : refuse(listener, addresses, "adtls: bad PROXYv2 header from");
        }
        ssize_t received = recv(fd, bytes, size - header.left, 0);
        if (received <= 0)
            return after_no_data(received);
        if (!adtls_bytes_append(so_far, bytes, (size_t)received))
            return ADTLS_PROXY_GONE;
    }
}
