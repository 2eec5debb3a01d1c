#include "config.h"

#include "unbound/adapter/udp.h"

#include "daemon/worker.h"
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

/* What comm_point_udp_callback does between its read and its write. */
size_t adtls_udp_ask(struct comm_point *point, const struct sockaddr_storage *client,
                     socklen_t client_size, uint8_t *bytes, size_t size, size_t room)
{
    sldns_buffer *buffer = point->buffer;
    sldns_buffer_clear(buffer);
    sldns_buffer_write(buffer, bytes,
                       size < sldns_buffer_capacity(buffer) ? size : sldns_buffer_capacity(buffer));
    sldns_buffer_flip(buffer);
    struct comm_reply reply = {.c = point,
                               .remote_addr = *client,
                               .remote_addrlen = client_size,
                               .client_addr = *client,
                               .client_addrlen = client_size};
    if (!worker_handle_request(point, point->cb_arg, NETEVENT_NOERROR, &reply) ||
        sldns_buffer_remaining(buffer) > room)
        return 0;
    memcpy(bytes, sldns_buffer_begin(buffer), sldns_buffer_remaining(buffer));
    return sldns_buffer_remaining(buffer);
}

void adtls_udp_send(struct comm_point *point, const struct msghdr *answer)
{
    sldns_buffer bytes;
    sldns_buffer_init_frm_data(&bytes, answer->msg_iov->iov_base, answer->msg_iov->iov_len);
    comm_point_send_udp_msg(point, &bytes, answer->msg_name, answer->msg_namelen, 0);
}
