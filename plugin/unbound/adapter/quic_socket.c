#include "config.h"

#ifdef HAVE_NGTCP2

#include "unbound/adapter/quic_socket.h"

#include "daemon/daemon.h"
#include "daemon/worker.h"
#include "services/listen_dnsport.h"
#include "sldns/sbuffer.h"
#include "util/config_file.h"
#include "util/netevent.h"

/* Of Unbound's buffer for one packet, and of ngtcp2's longest packet. */
#define LONGEST_IN 4096
#define LONGEST_OUT 1500
/* The socket must hold what arrives during a few signatures. The kernel caps it at rmem_max. */
#define RECEIVE_BUFFER (4 << 20)

struct envelope {
    struct doq_pkt_addr path;
    struct iovec bytes;
    _Alignas(struct cmsghdr) char control[256];
};

struct adtls_quic_io {
    int out_fd;
    size_t out_count;
    struct mmsghdr in[ADTLS_QUIC_BATCH], out[ADTLS_QUIC_BATCH];
    struct envelope in_envelopes[ADTLS_QUIC_BATCH], out_envelopes[ADTLS_QUIC_BATCH];
    uint8_t in_bytes[ADTLS_QUIC_BATCH][LONGEST_IN], out_bytes[ADTLS_QUIC_BATCH][LONGEST_OUT];
};

size_t adtls_quic_list_ports(struct worker *worker, struct adtls_port *ports, size_t room)
{
    size_t count = 0;
    for (const struct listen_list *item = worker->front->cps; item; item = item->next)
        if (item->com->type == comm_doq && count++ < room)
            *ports++ = adtls_port_at(worker, item->com);
    return count;
}

size_t adtls_quic_allowance(const struct worker *worker)
{
    size_t sockets = adtls_sockets_a_port(worker), threads = (size_t)worker->daemon->num;
    return worker->daemon->cfg->quic_size / (sockets < threads ? sockets : threads);
}

void adtls_quic_report_memory(const struct worker *worker, size_t before, size_t now)
{
    if (now > before)
        doq_table_quic_size_add(worker->daemon->doq_table, now - before);
    else if (now < before)
        doq_table_quic_size_subtract(worker->daemon->doq_table, before - now);
}

struct doq_table *adtls_quic_new_table(const struct adtls_port *port)
{
    return doq_table_create(port->worker->daemon->cfg, port->point->doq_socket->rnd);
}

void adtls_quic_use_table(const struct adtls_port *port, struct doq_table *table)
{
    port->point->doq_socket->table = table;
    if (port->worker->daemon->cfg->so_rcvbuf == 0)
        setsockopt(port->fd, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER}, sizeof(int));
    adtls_quic_settle(port);
    /* A second reader would get datagrams of connections that are not in its table. */
    if (!port->is_owned)
        adtls_port_pause(port);
}

void adtls_quic_free_table(struct doq_table *table)
{
    doq_table_delete(table);
}

size_t adtls_quic_table_bytes(struct doq_table *table)
{
    return table ? table->current_size : 0;
}

void adtls_quic_settle(const struct adtls_port *port)
{
    comm_point_doq_callback(port->fd, 0, port->point);
}

static void address(struct mmsghdr *message, struct envelope *envelope, void *bytes, size_t size)
{
    envelope->bytes = (struct iovec){bytes, size};
    message->msg_hdr = (struct msghdr){.msg_name = &envelope->path.addr,
                                       .msg_namelen = envelope->path.addrlen,
                                       .msg_iov = &envelope->bytes,
                                       .msg_iovlen = 1,
                                       .msg_control = envelope->control,
                                       .msg_controllen = sizeof envelope->control};
}

static void make_ready(struct adtls_quic_io *io, size_t position)
{
    struct envelope *envelope = &io->in_envelopes[position];
    envelope->path = (struct doq_pkt_addr){.addrlen = sizeof envelope->path.addr,
                                           .localaddrlen = sizeof envelope->path.localaddr};
    address(&io->in[position], envelope, io->in_bytes[position], LONGEST_IN);
}

struct adtls_quic_io *adtls_quic_io_create(void)
{
    struct adtls_quic_io *io = calloc(1, sizeof *io);
    for (size_t i = 0; io && i < ADTLS_QUIC_BATCH; i++)
        make_ready(io, i);
    return io;
}

_Static_assert(sizeof(struct doq_addr_storage) == sizeof(struct sockaddr_in6), "must be alike");

static struct adtls_endpoint endpoint_of(const struct doq_addr_storage *storage, socklen_t size)
{
    return (struct adtls_endpoint){.largest = storage->sockaddr.in6, .size = size};
}

size_t adtls_quic_receive(struct adtls_quic_io *io, const struct adtls_port *port,
                          struct adtls_datagram datagrams[ADTLS_QUIC_BATCH])
{
    int count = recvmmsg(port->fd, io->in, ADTLS_QUIC_BATCH, MSG_DONTWAIT, NULL);
    for (int i = 0; i < count; i++) {
        struct doq_pkt_addr *path = &io->in_envelopes[i].path;
        struct msghdr *message = &io->in[i].msg_hdr;
        bool is_sound = doq_get_localaddr_cmsg(port->point, path, &(int){0}, message);
        datagrams[i] = (struct adtls_datagram){
            {endpoint_of(&path->addr, message->msg_namelen),
             endpoint_of(&path->localaddr, path->localaddrlen), path->ifindex},
            adtls_cursor_over(io->in_bytes[i], is_sound ? io->in[i].msg_len : 0)};
        make_ready(io, (size_t)i);
    }
    return count > 0 ? (size_t)count : 0;
}

void adtls_quic_present(const struct adtls_port *port, const struct adtls_datagram *datagram,
                        struct doq_pkt_addr *path)
{
    const struct adtls_quic_path *from = &datagram->path;
    *path = (struct doq_pkt_addr){.addr.sockaddr.in6 = from->remote.largest,
                                  .localaddr.sockaddr.in6 = from->local.largest,
                                  .addrlen = from->remote.size,
                                  .localaddrlen = from->local.size,
                                  .ifindex = from->interface};
    sldns_buffer *packet = port->point->doq_socket->pkt_buf;
    sldns_buffer_clear(packet);
    if (sldns_buffer_available(packet, datagram->bytes.left))
        sldns_buffer_write(packet, datagram->bytes.at, datagram->bytes.left);
    sldns_buffer_flip(packet);
}

bool adtls_quic_queue(struct adtls_quic_io *io, struct comm_point *point, struct doq_pkt_addr *to)
{
    sldns_buffer *packet = point->doq_socket->pkt_buf;
    size_t size = sldns_buffer_limit(packet);
    if (size > LONGEST_OUT)
        return false;
    if (io->out_count == ADTLS_QUIC_BATCH || io->out_fd != point->fd)
        adtls_quic_flush(io);
    io->out_fd = point->fd;
    size_t position = io->out_count++;
    struct envelope *envelope = &io->out_envelopes[position];
    envelope->path = *to;
    memcpy(io->out_bytes[position], sldns_buffer_begin(packet), size);
    address(&io->out[position], envelope, io->out_bytes[position], size);
    doq_set_localaddr_cmsg(&io->out[position].msg_hdr, sizeof envelope->control, &to->localaddr,
                           to->localaddrlen, to->ifindex);
    return true;
}

/* One that cannot be sent is as good as lost on the way, which QUIC mends. */
void adtls_quic_flush(struct adtls_quic_io *io)
{
    for (size_t done = 0; done < io->out_count;) {
        int sent =
            sendmmsg(io->out_fd, io->out + done, (unsigned)(io->out_count - done), MSG_DONTWAIT);
        done += sent > 0 ? (size_t)sent : 1;
    }
    io->out_count = 0;
}

#endif
