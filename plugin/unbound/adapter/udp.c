#include "config.h"

#include "unbound/adapter/udp.h"

#include "daemon/worker.h"
#include "services/listen_dnsport.h"
#include "sldns/sbuffer.h"
#include "util/netevent.h"

int adtls_udp_plain_fd(const struct comm_point *point)
{
#ifdef USE_DNSCRYPT
    if (point->dnscrypt)
        return -1;
#endif
    return point->callback == worker_handle_request && !point->pp2_enabled ? point->fd : -1;
}

struct adtls_udp_ports adtls_udp_count_ports(const struct worker *worker)
{
    struct adtls_udp_ports ports = {0};
    for (const struct listen_list *item = worker->front->cps; item; item = item->next) {
        if (item->com->type != comm_udp)
            continue;
        ports.all++;
        ports.plain += adtls_udp_plain_fd(item->com) >= 0;
    }
    return ports;
}

static bool take(const struct cmsghdr *item, int level, int type, void *value, size_t size)
{
    if (item->cmsg_level != level || item->cmsg_type != type || item->cmsg_len < CMSG_LEN(size))
        return false;
    memcpy(value, CMSG_DATA(item), size);
    return true;
}

/* There is something to read only with interface-automatic or sock-queue-timeout. */
static void read_control(struct msghdr *message, struct comm_reply *reply, struct timeval *arrived)
{
    for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item)) {
        struct timespec exact;
        if (take(item, IPPROTO_IPV6, IPV6_PKTINFO, &reply->pktinfo.v6info,
                 sizeof reply->pktinfo.v6info))
            reply->srctype = 6;
        else if (take(item, IPPROTO_IP, IP_PKTINFO, &reply->pktinfo.v4info,
                      sizeof reply->pktinfo.v4info))
            reply->srctype = 4;
        else if (take(item, SOL_SOCKET, SO_TIMESTAMPNS, &exact, sizeof exact) ||
                 take(item, SOL_SOCKET, SO_TIMESTAMPING, &exact, sizeof exact))
            *arrived = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
        else
            take(item, SOL_SOCKET, SO_TIMESTAMP, arrived, sizeof *arrived);
    }
}

static void put(struct msghdr *message, int level, int type, const void *value, size_t size)
{
    struct cmsghdr *item = memset(message->msg_control, 0, CMSG_SPACE(size));
    item->cmsg_level = level;
    item->cmsg_type = type;
    item->cmsg_len = CMSG_LEN(size);
    memcpy(CMSG_DATA(item), value, size);
    message->msg_controllen = CMSG_SPACE(size);
}

/* The answer comes from the address that was asked. Without an interface, routing picks one. */
static void write_control(struct msghdr *message, struct comm_reply *reply)
{
    message->msg_controllen = 0;
    if (reply->srctype == 6) {
        reply->pktinfo.v6info.ipi6_ifindex = 0;
        put(message, IPPROTO_IPV6, IPV6_PKTINFO, &reply->pktinfo.v6info,
            sizeof reply->pktinfo.v6info);
    } else if (reply->srctype == 4) {
        reply->pktinfo.v4info.ipi_ifindex = 0;
        put(message, IPPROTO_IP, IP_PKTINFO, &reply->pktinfo.v4info, sizeof reply->pktinfo.v4info);
    }
}

/* What Unbound's two UDP callbacks do between their read and their write. */
bool adtls_udp_ask(struct comm_point *point, struct msghdr *message, size_t room)
{
    struct iovec *bytes = message->msg_iov;
    sldns_buffer *buffer = point->buffer;
    size_t capacity = sldns_buffer_capacity(buffer);
    sldns_buffer_clear(buffer);
    sldns_buffer_write(buffer, bytes->iov_base,
                       bytes->iov_len < capacity ? bytes->iov_len : capacity);
    sldns_buffer_flip(buffer);
    const struct sockaddr_storage *client = message->msg_name;
    struct comm_reply reply = {.c = point,
                               .remote_addr = *client,
                               .remote_addrlen = message->msg_namelen,
                               .client_addr = *client,
                               .client_addrlen = message->msg_namelen};
    point->recv_tv = (struct timeval){0};
    read_control(message, &reply, &point->recv_tv);
    if (!worker_handle_request(point, point->cb_arg, NETEVENT_NOERROR, &reply) ||
        sldns_buffer_remaining(buffer) > room)
        return false;
    bytes->iov_len = sldns_buffer_remaining(buffer);
    memcpy(bytes->iov_base, sldns_buffer_begin(buffer), bytes->iov_len);
    write_control(message, &reply);
    return bytes->iov_len > 0;
}

void adtls_udp_send(struct comm_point *point, struct msghdr *answer)
{
    sldns_buffer bytes;
    sldns_buffer_init_frm_data(&bytes, answer->msg_iov->iov_base, answer->msg_iov->iov_len);
    struct comm_reply reply;
    reply.srctype = 0;
    read_control(answer, &reply, &(struct timeval){0});
    if (reply.srctype)
        comm_point_send_udp_msg_if(point, &bytes, answer->msg_name, answer->msg_namelen, &reply);
    else
        comm_point_send_udp_msg(point, &bytes, answer->msg_name, answer->msg_namelen, 0);
}
