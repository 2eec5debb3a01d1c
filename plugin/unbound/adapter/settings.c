#include "config.h"

#include "unbound/adapter/settings.h"

#include "util/config_file.h"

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
