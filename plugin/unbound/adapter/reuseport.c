#include "config.h"

#include "unbound/adapter/reuseport.h"

#include <linux/filter.h>

#include "daemon/daemon.h"
#include "daemon/worker.h"
#include "services/listen_dnsport.h"

#include "base/common.h"

struct daemon *adtls_daemon_of_worker(const struct worker *worker)
{
    return worker->daemon;
}

static bool is_plain_udp(const struct listen_port *port)
{
    return port->fd >= 0 && (port->ftype == listen_type_udp || port->ftype == listen_type_udpancil);
}

/* It fails only without so-reuseport, and then there is nobody to steer to. */
static void set_on_each_group(const struct daemon *daemon, int option, const void *value,
                              socklen_t size)
{
    for (const struct listen_port *port = daemon->num_ports ? daemon->ports[0] : NULL; port;
         port = port->next)
        if (is_plain_udp(port))
            setsockopt(port->fd, SOL_SOCKET, option, value, size);
}

void adtls_datagrams_steer_away(struct daemon *daemon)
{
    uint32_t ours = (uint32_t)daemon->num_ports;
    struct sock_filter one_of_theirs[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_RANDOM)),
        BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, ours),
        BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, ours),
        BPF_STMT(BPF_RET | BPF_A, 0),
    };
    struct sock_fprog program = {ADTLS_LENGTH(one_of_theirs), one_of_theirs};
    set_on_each_group(daemon, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program);
}

void adtls_datagrams_take_back(struct daemon *daemon)
{
    set_on_each_group(daemon, SO_DETACH_REUSEPORT_BPF, &(int){0}, sizeof(int));
}

void adtls_datagrams_leave(struct daemon *daemon)
{
    adtls_datagrams_take_back(daemon);
    for (size_t i = 0; i < daemon->num_ports; i++) {
        for (struct listen_port *port = daemon->ports[i]; port; port = port->next) {
            if (is_plain_udp(port)) {
                close(port->fd);
                port->fd = -1;
            }
        }
    }
}
