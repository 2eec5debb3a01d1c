#include "sockets.h"

#include <errno.h>
#include <netinet/tcp.h>

static void enable(int fd, int level, int option)
{
    setsockopt(fd, level, option, &(int){1}, sizeof(int));
}

int socket_connect(int *fd, const struct population_settings *settings, uint64_t source_turn)
{
    bool datagrams = uses_datagrams(settings);
    *fd = socket(settings->server.any.sa_family,
                 (datagrams ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK, 0);
    if (*fd < 0)
        return errno;
    if (!datagrams)
        enable(*fd, IPPROTO_TCP, TCP_NODELAY);
    if (settings->fast_open)
        enable(*fd, IPPROTO_TCP, TCP_FASTOPEN_CONNECT);
    if (settings->sources.networks) {
        /* With the port chosen at connect, each source address has the whole range. */
        enable(*fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);
        union address source = sources_pick(&settings->sources, source_turn);
        if (bind(*fd, &source.any, address_size(&source)) != 0)
            return errno;
    }
    if (connect(*fd, &settings->server.any, address_size(&settings->server)) != 0 &&
        errno != EINPROGRESS)
        return errno;
    return 0;
}

void socket_reset_on_close(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

bool socket_syn_carried_data(int fd)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           (info.tcpi_options & TCPI_OPT_SYN_DATA);
}

bool socket_is_shortage(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM ||
           error == EADDRNOTAVAIL || error == EADDRINUSE || error == EAGAIN;
}
