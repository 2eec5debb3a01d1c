#include "tls/key_files.h"

#include <limits.h>

#include "tls/certificate.h"
#include "tls/second.h"
#include "tls/tickets.h"

static bool load_first(const struct adtls_key_files *files, const struct adtls_path_context *paths,
                       struct adtls_certificate *first, struct adtls_error *error)
{
    if (!files->pem[0])
        return adtls_fail(error, "tls-service-key needs tls-service-pem as well");
    char pem[PATH_MAX], key[PATH_MAX];
    adtls_locate(paths, files->pem, pem, sizeof pem);
    adtls_locate(paths, files->key, key, sizeof key);
    struct adtls_error cause;
    return adtls_certificate_load(first, pem, key, &cause) ||
           adtls_fail(error, "tls-service-key and tls-service-pem: %s", cause.text);
}

static bool check_tickets(const struct adtls_key_files *files,
                          const struct adtls_path_context *paths, struct adtls_error *error)
{
    struct adtls_ticket_keys keys = {0};
    struct adtls_error cause;
    bool sound = true;
    for (size_t i = 0; sound && i < files->ticket_count; i++) {
        char path[PATH_MAX];
        adtls_locate(paths, files->tickets[i], path, sizeof path);
        sound = adtls_ticket_keys_read(&keys, path, &cause);
    }
    adtls_ticket_keys_clear(&keys);
    return sound || adtls_fail(error, "tls-session-ticket-keys: %s", cause.text);
}

bool adtls_key_files_check(const struct adtls_key_files *files, const struct adtls_options *options,
                           const struct adtls_path_context *paths, struct adtls_error *error)
{
    if (!files->tickets)
        return adtls_fail(error, "out of memory");
    struct adtls_certificate first = {0}, second = {0};
    /* Without a key, Unbound reads neither its certificate nor the ticket keys. */
    bool sound = !files->key[0] ||
                 (load_first(files, paths, &first, error) && check_tickets(files, paths, error));
    if (sound && options->second_pem[0])
        sound = adtls_second_certificate_load(options, paths, first.leaf, &second, error);
    adtls_certificate_clear(&first);
    adtls_certificate_clear(&second);
    return sound;
}
