#include "tls/probe.h"

#include <openssl/err.h>

#include "base/common.h"
#include "tls/library.h"
#include "tls/steering.h"

struct builder {
    uint8_t bytes[256];
    size_t size;
};

static void put(struct builder *out, uint32_t number, size_t width)
{
    while (width-- > 0 && out->size < sizeof out->bytes)
        out->bytes[out->size++] = (uint8_t)(number >> 8 * width);
}

static void put_list(struct builder *out, const uint16_t *values, size_t count, size_t width)
{
    put(out, 2 * count, width);
    for (size_t i = 0; i < count; i++)
        put(out, values[i], 2);
}

static void put_extension(struct builder *out, enum adtls_extension type, const uint16_t *values,
                          size_t count, size_t width)
{
    put(out, type, 2);
    put(out, width + 2 * count, 2);
    put_list(out, values, count, width);
}

static void put_vector(struct builder *out, const struct builder *contents, size_t width)
{
    put(out, contents->size, width);
    for (size_t i = 0; i < contents->size; i++)
        put(out, contents->bytes[i], 1);
}

static struct builder hello_listing(const uint16_t *groups, size_t count)
{
    static const uint16_t versions[] = {TLS1_3_VERSION};
    static const uint16_t suites[] = {0x1301, 0x1302, 0x1303, 0x1304, 0x1305};
    /* ECDSA, EdDSA, RSA-PSS, Brainpool and ML-DSA, so that any certificate will do. */
    static const uint16_t schemes[] = {0x0403, 0x0503, 0x0603, 0x0807, 0x0808, 0x0804,
                                       0x0805, 0x0806, 0x0809, 0x080a, 0x080b, 0x081a,
                                       0x081b, 0x081c, 0x0904, 0x0905, 0x0906};
    struct builder extensions = {0}, body = {0}, message = {0}, record = {0};
    put_extension(&extensions, ADTLS_EXTENSION_VERSIONS, versions, 1, 1);
    put_extension(&extensions, ADTLS_EXTENSION_GROUPS, groups, count, 2);
    put_extension(&extensions, ADTLS_EXTENSION_SIGNATURE_SCHEMES, schemes, ADTLS_LENGTH(schemes),
                  2);
    put_extension(&extensions, ADTLS_EXTENSION_KEY_SHARE, NULL, 0, 2);

    put(&body, TLS1_2_VERSION, 2);
    body.size += SSL3_RANDOM_SIZE + 1; /* zeros, and an empty session */
    put_list(&body, suites, ADTLS_LENGTH(suites), 2);
    put(&body, 0x0100, 2); /* one compression method: none */
    put_vector(&body, &extensions, 2);

    put(&message, SSL3_MT_CLIENT_HELLO, 1);
    put_vector(&message, &body, 3);
    put(&record, SSL3_RT_HANDSHAKE, 1);
    put(&record, TLS1_VERSION, 2);
    put_vector(&record, &message, 2);
    return record;
}

static const struct adtls_group *group_asked_for(struct adtls_cursor reply)
{
    if (adtls_take_number(&reply, 1) != SSL3_RT_HANDSHAKE)
        return NULL;
    adtls_take(&reply, 4 + SSL3_HM_HEADER_LENGTH + 2 + SSL3_RANDOM_SIZE);
    adtls_take_vector(&reply, 1); /* session */
    adtls_take(&reply, 3);        /* suite and compression */
    for (struct adtls_cursor extensions = adtls_take_vector(&reply, 2); extensions.left > 0;) {
        unsigned type = adtls_take_number(&extensions, 2);
        struct adtls_cursor body = adtls_take_vector(&extensions, 2);
        if (type == ADTLS_EXTENSION_KEY_SHARE)
            return adtls_group_of(adtls_take_number(&body, 2));
    }
    return NULL;
}

static const struct adtls_group *favourite_among(SSL_CTX *context, const uint16_t *groups,
                                                 size_t count)
{
    struct builder hello = hello_listing(groups, count);
    SSL *server = SSL_new(context);
    if (!server)
        return NULL;
    SSL_set_bio(server, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    uint8_t reply[256];
    int size = 0;
    if (SSL_get_rbio(server) && SSL_get_wbio(server) &&
        BIO_write(SSL_get_rbio(server), hello.bytes, (int)hello.size) > 0) {
        SSL_accept(server);
        size = BIO_read(SSL_get_wbio(server), reply, sizeof reply);
    }
    SSL_free(server);
    ERR_clear_error();
    return group_asked_for(adtls_cursor_over(reply, size > 0 ? (size_t)size : 0));
}

struct adtls_accepted_groups adtls_probe_groups(SSL_CTX *context)
{
    struct adtls_accepted_groups accepted = {0};
    uint16_t untried[ADTLS_KNOWN_GROUPS];
    for (size_t i = 0; i < ADTLS_KNOWN_GROUPS; i++)
        untried[i] = adtls_groups[i].id;

    for (size_t left = ADTLS_KNOWN_GROUPS; left > 0; left--) {
        const struct adtls_group *group = favourite_among(context, untried, left);
        if (!group)
            break;
        accepted.groups[accepted.count++] = group;
        for (size_t i = 0; i < left; i++)
            if (untried[i] == group->id)
                untried[i] = untried[left - 1];
    }
    return accepted;
}

unsigned adtls_probe_suites(SSL_CTX *context)
{
    SSL *server = SSL_new(context);
    unsigned allowed = 0;
    if (server && adtls_server_allows_tls13(server)) {
        const STACK_OF(SSL_CIPHER) *suites = SSL_get_ciphers(server);
        for (int i = 0; i < (int)sk_SSL_CIPHER_num(suites); i++) {
            const SSL_CIPHER *each = sk_SSL_CIPHER_value(suites, i);
            enum adtls_suite suite = adtls_suite_of(SSL_CIPHER_get_protocol_id(each));
            if (suite != ADTLS_OTHER_SUITE && adtls_library_allows_suite(server, each))
                allowed |= 1U << suite;
        }
    }
    SSL_free(server);
    ERR_clear_error();
    return allowed;
}

void adtls_probe_discard(SSL_CTX *context)
{
    SSL_CTX_free(context);
}
