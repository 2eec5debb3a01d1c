#include "config.h"

#include "unbound/adapter/settings.h"

#include <limits.h>

#include "util/config_file.h"
#include "util/log.h"
#include "util/net_help.h"

#include "options/warnings.h"

/* The prefixes that count as one network. */
#define IPV4_NETWORK 20
#define IPV6_NETWORK 48

struct adtls_key_files adtls_config_key_files(const struct config_file *cfg)
{
    struct adtls_key_files files = {
        .key = cfg->ssl_service_key ? cfg->ssl_service_key : "",
        .pem = cfg->ssl_service_pem ? cfg->ssl_service_pem : "",
    };
    const struct config_strlist *first = cfg->tls_session_ticket_keys.first, *file;
    for (file = first; file && file->str[0]; file = file->next)
        files.ticket_count++;
    files.tickets = calloc(files.ticket_count + 1, sizeof *files.tickets);
    file = first;
    for (size_t i = 0; files.tickets && i < files.ticket_count; i++, file = file->next)
        files.tickets[i] = file->str;
    return files;
}

static bool speaks_tls(const struct config_file *cfg, int port)
{
    return if_is_ssl("", port, cfg->ssl_port, cfg->tls_additional_port) ||
           (if_is_https("", port, cfg->https_port) && !cfg->http_notls_downstream);
}

static bool has_automatic_ports(const struct config_file *cfg)
{
    return cfg->if_automatic_ports && cfg->if_automatic_ports[0];
}

/* As listening_ports_open chooses them. */
static void find_tls_ports(const struct config_file *cfg, struct adtls_surroundings *found)
{
    bool automatic = cfg->if_automatic && cfg->do_udp;
    bool listed = automatic && has_automatic_ports(cfg);
    if (listed) {
        char *end;
        for (const char *at = cfg->if_automatic_ports;; at = end) {
            int port = (int)strtol(at, &end, 10);
            if (end == at)
                break;
            found->has_tls_port |= speaks_tls(cfg, port);
        }
    } else if (automatic || cfg->num_ifs == 0) {
        found->has_tls_port = speaks_tls(cfg, cfg->port);
    }
    for (int i = 0; i < cfg->num_ifs; i++) {
        const char *at = strchr(cfg->ifs[i], '@');
        int port = at ? (int)strtol(at + 1, NULL, 10) : cfg->port;
        if (!speaks_tls(cfg, port))
            continue;
        if (!automatic)
            found->has_tls_port = true;
        else if (listed ? !cfg_ports_list_contains(cfg->if_automatic_ports, port)
                        : port != cfg->port)
            found->ignores_tls_port = true;
    }
}

/* A limit of 0 is meant to lock everybody out. */
static const char *find_wide_limit(const struct config_file *cfg)
{
    for (const struct config_str2list *limit = cfg->tcp_connection_limits; limit;
         limit = limit->next) {
        const char *slash = strchr(limit->str, '/');
        long network = str_is_ip6(limit->str) ? IPV6_NETWORK : IPV4_NETWORK;
        if (slash && strtol(slash + 1, NULL, 10) < network && strtol(limit->str2, NULL, 10) > 0)
            return limit->str;
    }
    return NULL;
}

static void warn(const char *text)
{
    log_warn("adtls: %s", text);
}

void adtls_config_warn(const struct config_file *cfg, unsigned allowed_suites)
{
    struct adtls_surroundings surroundings = {
        .has_key = cfg->ssl_service_key && cfg->ssl_service_key[0],
        .has_quic = cfg_has_quic((struct config_file *)cfg),
        .quic_has_one_thread = !cfg->so_reuseport && cfg->num_threads > 1,
        .quic_bytes = cfg->quic_size,
        .dead_quic_port = cfg->quic_is_missing ? cfg->quic_port : 0,
        .slots = cfg->do_tcp ? cfg->incoming_num_tcp : 0,
        .idle_timeout_ms = cfg->tcp_idle_timeout,
        .widely_limited = find_wide_limit(cfg),
        .allowed_suites = allowed_suites,
    };
    find_tls_ports(cfg, &surroundings);
    adtls_warn_of_surroundings(&surroundings, cfg->adtls, warn);
}

static void warn_if_unreadable(const char *chroot, const char *configured)
{
    char path[PATH_MAX];
    adtls_locate(&(struct adtls_path_context){.chroot = chroot}, configured, path, sizeof path);
    if (configured[0] && access(path, R_OK) != 0)
        log_warn("adtls: only a restart can renew %s: the daemon's user cannot read it%s: %s",
                 configured, chroot ? " inside the chroot" : "", strerror(errno));
}

void adtls_config_warn_of_reach(const struct config_file *cfg, const char *chroot)
{
    struct adtls_key_files files = adtls_config_key_files(cfg);
    if (files.key[0]) {
        const char *pairs[] = {files.key, files.pem, cfg->adtls->second_key,
                               cfg->adtls->second_pem};
        for (size_t i = 0; i < ADTLS_LENGTH(pairs); i++)
            warn_if_unreadable(chroot, pairs[i]);
        for (size_t i = 0; files.tickets && i < files.ticket_count; i++)
            warn_if_unreadable(chroot, files.tickets[i]);
    }
    free(files.tickets);
}
