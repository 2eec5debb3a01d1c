#include "config.h"

#include "unbound/adapter/daemon.h"

#include "daemon/daemon.h"
#include "daemon/remote.h"
#include "daemon/worker.h"
#include "util/config_file.h"
#include "util/ub_event.h"

#define PIPES_AND_LOOP 8

struct adtls_options *adtls_config_options(const struct config_file *cfg)
{
    return cfg->adtls;
}

size_t adtls_config_threads(const struct config_file *cfg)
{
    return cfg->num_threads > 0 ? (size_t)cfg->num_threads : 1;
}

size_t adtls_config_descriptors(const struct config_file *cfg)
{
    size_t interfaces = cfg->num_ifs > 0 ? (size_t)cfg->num_ifs : 2;
    return interfaces * (cfg->incoming_num_tcp + 2) + (size_t)cfg->outgoing_num_ports +
           cfg->outgoing_num_tcp + PIPES_AND_LOOP;
}

bool adtls_config_has_chroot(const struct config_file *cfg)
{
    return cfg->chrootdir && cfg->chrootdir[0];
}

struct adtls_daemon adtls_daemon_of(struct daemon *daemon)
{
    return (struct adtls_daemon){
        .unbound = daemon,
        .cfg = daemon->cfg,
        .options = daemon->cfg->adtls,
        .chroot = daemon->chroot,
        .dot_context = daemon->listen_dot_sslctx,
        .doh_context = daemon->listen_doh_sslctx,
        .doq_context = daemon->listen_quic_sslctx,
        .group = cfg_gid,
        .in_fast_reload = daemon->fast_reload_thread != NULL,
    };
}

void adtls_daemon_report(const struct adtls_daemon *daemon, const char *problem)
{
    daemon_reload_problem(daemon->unbound, problem);
}

bool adtls_daemon_has_problem(const struct adtls_daemon *daemon)
{
    return daemon->unbound->reload_problem[0] != '\0';
}

bool adtls_is_in_fast_reload(const struct worker *worker)
{
    return worker->daemon->fast_reload_thread != NULL;
}

size_t adtls_thread_number(const struct worker *worker)
{
    return (size_t)worker->thread_num;
}

struct adtls_thread adtls_thread_of(const struct worker *worker)
{
    return (struct adtls_thread){
        .number = adtls_thread_number(worker),
        .count = (size_t)worker->daemon->num,
        .events = ub_libevent_get_event_base(comm_base_internal(worker->base)),
        .longest_query = worker->daemon->cfg->msg_buffer_size,
    };
}

void adtls_thread_update_clock(struct worker *worker)
{
    ub_comm_base_now(worker->base);
}

bool adtls_control_print(struct remote_stream *stream, const char *text)
{
    return ssl_print_text(stream, text);
}
