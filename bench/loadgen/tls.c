#include "tls.h"

#include "tls_library.h"
#include "tls_shortcuts.h"

#include <openssl/err.h>
#include <string.h>

/* Where a session has its own ticket. Its app data is left to ngtcp2. */
static int own_ticket_index;

static int bio_read(BIO *bio, char *out, int room)
{
    struct tls_client *client = BIO_get_data(bio);
    size_t size = client->input_size < (size_t)room ? client->input_size : (size_t)room;
    BIO_clear_retry_flags(bio);
    if (size == 0) {
        BIO_set_retry_read(bio);
        return -1;
    }
    memcpy(out, client->input, size);
    tls_give_input(client, client->input + size, client->input_size - size);
    return (int)size;
}

static int bio_write(BIO *bio, const char *data, int size)
{
    struct tls_client *client = BIO_get_data(bio);
    buffer_append(client->output, data, (size_t)size);
    return size;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static int keep_ticket(SSL *ssl, SSL_SESSION *ticket)
{
    struct tls_client *client = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    SSL_SESSION **own =
        client->settings->mode == MODE_REPLAY ? SSL_get_ex_data(ssl, own_ticket_index) : NULL;
    if (own) {
        SSL_SESSION_free(*own);
        *own = ticket;
        return 1;
    }
    client->newest_ticket = (client->newest_ticket + 1) % MAX_TICKETS;
    SSL_SESSION_free(client->tickets[client->newest_ticket]);
    client->tickets[client->newest_ticket] = ticket;
    if (client->ticket_count < MAX_TICKETS)
        client->ticket_count++;
    return 1;
}

static SSL_SESSION *take_ticket(struct tls_client *client)
{
    SSL_SESSION *ticket = client->tickets[client->newest_ticket];
    if (client->ticket_count == 1 && !client->settings->single_use_tickets)
        return tls_library_lend(ticket);
    client->tickets[client->newest_ticket] = NULL;
    client->newest_ticket = (client->newest_ticket + MAX_TICKETS - 1) % MAX_TICKETS;
    client->ticket_count--;
    return ticket;
}

static SSL_SESSION *take_own_ticket(const struct tls_client *client, SSL_SESSION **own)
{
    SSL_SESSION *ticket = *own;
    if (!client->settings->single_use_tickets)
        return tls_library_lend(ticket);
    *own = NULL;
    return ticket;
}

/* Each name is tried alone, because the library skips a misspelt one in a list. */
static void set_list(struct tls_client *client, const char *flag, const char *list,
                     int (*set)(SSL_CTX *, const char *))
{
    if (!list)
        return;
    char *names = must(strdup(list));
    char *rest = names;
    for (char *name; (name = strsep(&rest, ":"));)
        if (!*name || (!strchr("!-+@", *name) && !set(client->context, name)))
            reject_population(client->settings, "%s: %s does not know '%s'", flag,
                              OpenSSL_version(OPENSSL_VERSION), name);
    free(names);
    if (!set(client->context, list))
        reject_population(client->settings, "%s: '%s' is not a usable list", flag, list);
}

static int set_groups(SSL_CTX *context, const char *list)
{
    return (int)SSL_CTX_set1_groups_list(context, list);
}

static int set_signature_algorithms(SSL_CTX *context, const char *list)
{
    return (int)SSL_CTX_set1_sigalgs_list(context, list);
}

static void set_verification(struct tls_client *client)
{
    const struct population_settings *settings = client->settings;
    if (!address_is_loopback(&settings->server))
        tls_shortcuts_keep_secret();
    if (!settings->ca_file) {
        tls_library_accept_any_chain(client->context);
        return;
    }
    tls_shortcuts_keep_secure();
    if (!SSL_CTX_load_verify_locations(client->context, settings->ca_file, NULL))
        reject_population(settings, "--ca-file: no PEM certificate can be read from %s",
                          settings->ca_file);
    SSL_CTX_set_verify(client->context, SSL_VERIFY_PEER, NULL);
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(client->context);
    const char *name = settings->server_name;
    if (!(name ? X509_VERIFY_PARAM_set1_host(checks, name, strlen(name))
               : X509_VERIFY_PARAM_set1_ip_asc(checks, settings->address)))
        reject_population(settings, "the server's name cannot be verified");
}

void tls_client_init(struct tls_client *client, const struct population_settings *settings,
                     struct buffer *output)
{
    SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));
    *client = (struct tls_client){.settings = settings, .context = context, .output = output};
    client->method = must(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "loadgen"));
    BIO_meth_set_read(client->method, bio_read);
    BIO_meth_set_write(client->method, bio_write);
    BIO_meth_set_ctrl(client->method, bio_control);

    if (own_ticket_index == 0)
        own_ticket_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL);
    SSL_CTX_set_app_data(context, client);
    tls_library_prepare(context);
    if (settings->mode == MODE_IDLE || settings->mode == MODE_HOARD ||
        settings->mode == MODE_REPLAY || settings->connections > 1000)
        SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_min_proto_version(context, settings->tls_version == TLS_ONLY_1_3 ? TLS1_3_VERSION
                                                                                 : TLS1_2_VERSION);
    if (settings->tls_version == TLS_ONLY_1_2)
        SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
    const char *protocol = settings->transport == TRANSPORT_DOH   ? "\002h2"
                           : settings->transport == TRANSPORT_DOQ ? "\003doq"
                                                                  : "\003dot";
    SSL_CTX_set_alpn_protos(context, (const uint8_t *)protocol, (unsigned)strlen(protocol));
    set_list(client, "--suites", settings->suites, SSL_CTX_set_ciphersuites);
    set_list(client, "--ciphers", settings->ciphers, SSL_CTX_set_cipher_list);
    set_list(client, "--groups", settings->groups, set_groups);
    set_list(client, "--signature-algorithms", settings->signature_algorithms,
             set_signature_algorithms);
    set_verification(client);
    if (settings->resume) {
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL |
                                                    SSL_SESS_CACHE_NO_AUTO_CLEAR);
        SSL_CTX_sess_set_new_cb(context, keep_ticket);
    }
    ERR_clear_error();
}

void tls_client_release(struct tls_client *client)
{
    for (size_t index = 0; index < MAX_TICKETS; index++)
        SSL_SESSION_free(client->tickets[index]);
    SSL_CTX_free(client->context);
    BIO_meth_free(client->method);
}

SSL *tls_open(struct tls_client *client, SSL_SESSION **own_ticket)
{
    SSL *ssl = must(SSL_new(client->context));
    BIO *bio = must(BIO_new(client->method));
    BIO_set_data(bio, client);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    SSL_set_connect_state(ssl);
    if (client->settings->server_name)
        SSL_set_tlsext_host_name(ssl, client->settings->server_name);
    if (own_ticket)
        SSL_set_ex_data(ssl, own_ticket_index, own_ticket);
    if (own_ticket ? *own_ticket != NULL : client->ticket_count > 0) {
        SSL_SESSION *ticket =
            own_ticket ? take_own_ticket(client, own_ticket) : take_ticket(client);
        SSL_set_session(ssl, ticket);
        SSL_SESSION_free(ticket);
    }
    tls_give_input(client, NULL, 0);
    return ssl;
}

void tls_close(SSL *ssl, bool notify)
{
    if (notify && SSL_shutdown(ssl) < 0)
        ERR_clear_error();
    /* Otherwise OpenSSL voids the ticket that came on this connection. */
    SSL_set_shutdown(ssl, SSL_SENT_SHUTDOWN | SSL_RECEIVED_SHUTDOWN);
    SSL_free(ssl);
}

void tls_give_input(struct tls_client *client, const uint8_t *data, size_t size)
{
    client->input = data;
    client->input_size = size;
}

static enum tls_status explain(const SSL *ssl, int result, const char **cause)
{
    int error = SSL_get_error(ssl, result);
    if (error == SSL_ERROR_WANT_READ)
        return TLS_NEEDS_INPUT;
    const char *reason = tls_library_reason();
    ERR_clear_error();
    *cause = error == SSL_ERROR_ZERO_RETURN ? "closed by the server"
             : reason                       ? reason
                                            : "TLS error";
    return TLS_ENDED;
}

enum tls_status tls_handshake(SSL *ssl, const char **cause)
{
    int result = SSL_do_handshake(ssl);
    return result == 1 ? TLS_DONE : explain(ssl, result, cause);
}

enum tls_status tls_read_all(SSL *ssl, struct buffer *plain, const char **cause)
{
    const struct tls_client *client = BIO_get_data(SSL_get_rbio(ssl));
    while (client->input_size > 0 || SSL_has_pending(ssl)) {
        uint8_t *room = buffer_reserve(plain, SSL3_RT_MAX_PLAIN_LENGTH);
        int result = SSL_read(ssl, room, SSL3_RT_MAX_PLAIN_LENGTH);
        if (result <= 0)
            return explain(ssl, result, cause);
        plain->size += (size_t)result;
    }
    return TLS_NEEDS_INPUT;
}

bool tls_write(SSL *ssl, const uint8_t *data, size_t size)
{
    if (size == 0 || SSL_write(ssl, data, (int)size) > 0)
        return true;
    ERR_clear_error();
    return false;
}

bool tls_speaks_http2(const SSL *ssl)
{
    const uint8_t *protocol;
    unsigned size;
    SSL_get0_alpn_selected(ssl, &protocol, &size);
    return size == 2 && memcmp(protocol, "h2", 2) == 0;
}

void tls_tally(SSL *ssl, struct stats *stats)
{
    tally_add(&stats->tls_versions, SSL_get_version(ssl), 1);
    tally_add(&stats->suites, SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl)), 1);
    const char *group_name = tls_library_group(ssl);
    tally_add(&stats->groups, group_name ? group_name : "none", 1);

    int signature = tls_library_signature(ssl);
    if (SSL_session_reused(ssl) || signature == EVP_PKEY_NONE)
        return;
    const char *name = signature == EVP_PKEY_EC        ? "ECDSA"
                       : signature == EVP_PKEY_RSA     ? "RSA"
                       : signature == EVP_PKEY_RSA_PSS ? "RSA-PSS"
                                                       : OBJ_nid2sn(signature);
    tally_add(&stats->signatures, name ? name : "other", 1);
}
