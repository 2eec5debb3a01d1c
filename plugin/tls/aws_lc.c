/* tls/library.h on AWS-LC. */
#include "tls/library.h"

#ifdef OPENSSL_IS_AWSLC

#include <openssl/aead.h>
#include <openssl/bytestring.h>
#include <openssl/err.h>
#include <openssl/hkdf.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <string.h>

#include "tls/handshake.h"
#include "tls/steering.h"
#include "tls/tickets.h"

const char adtls_library_name[] = "AWS-LC";

const char *adtls_library_version(void)
{
    return AWSLC_VERSION_NUMBER_STRING;
}

const char *adtls_library_key_type(const EVP_PKEY *key)
{
    return EVP_PKEY_id(key) == EVP_PKEY_RSA  ? "RSA"
           : EVP_PKEY_id(key) == EVP_PKEY_EC ? "EC"
                                             : OBJ_nid2sn(EVP_PKEY_id(key));
}

int adtls_library_key_curve(const EVP_PKEY *key)
{
    return EVP_PKEY_id(key) == EVP_PKEY_EC
               ? EC_GROUP_get_curve_name(EC_KEY_get0_group(EVP_PKEY_get0_EC_KEY(key)))
               : NID_undef;
}

/* It has no security levels. */
bool adtls_library_allows_suite(const SSL *ssl, const SSL_CIPHER *suite)
{
    (void)ssl, (void)suite;
    return true;
}

uint16_t adtls_library_own_suite(const SSL *ssl, uint16_t servers_first, uint16_t clients_first)
{
    (void)ssl, (void)servers_first;
    return EVP_has_aes_hardware() ? clients_first : 0;
}

/* Stock on OpenSSL takes P-521. AWS-LC has it too, for a connection that is told to use it. */
void adtls_library_add_groups(struct adtls_accepted_groups *accepted)
{
    const struct adtls_group *p521 = adtls_group_of(SSL_GROUP_SECP521R1);
    for (size_t i = 0; i < accepted->count; i++)
        if (accepted->groups[i] == p521)
            return;
    if (accepted->count > 0)
        accepted->groups[accepted->count++] = p521;
}

static bool may_take_key(const EVP_PKEY *key, const struct adtls_key_needs *needs,
                         const struct adtls_hello *hello, bool tls13, const SSL *ssl)
{
    if (!tls13 && (!adtls_tls12_client_may_take(needs, hello, ssl) ||
                   (needs->tls12_curve && !adtls_lists(hello->groups, needs->tls12_curve))))
        return false;
    int type = EVP_PKEY_id(key);
    for (struct adtls_cursor schemes = hello->signature_schemes; schemes.left >= 2;) {
        uint16_t scheme = adtls_take_number(&schemes, 2);
        bool fits_tls13 = type == EVP_PKEY_RSA
                              ? SSL_is_signature_algorithm_rsa_pss(scheme)
                              : type != EVP_PKEY_EC || scheme == needs->tls13_scheme;
        if (SSL_get_signature_algorithm_key_type(scheme) == type && (!tls13 || fits_tls13))
            return true;
    }
    /* A TLS 1.2 client that lists none takes SHA-1. */
    return !tls13 && hello->signature_schemes.left == 0;
}

/* Given both, AWS-LC would settle a TLS 1.2 suite whatever the client can verify. So it gets one.
 */
static bool choose_certificate(const struct adtls_steering *steering,
                               enum adtls_certificates certificates,
                               const struct adtls_hello *hello, bool tls13, SSL *ssl)
{
    const struct adtls_certificate *second = &steering->second;
    if (certificates == ADTLS_FIRST_ONLY ||
        !may_take_key(second->key, &steering->second_needs, hello, tls13, ssl) ||
        (certificates != ADTLS_SECOND_ONLY &&
         may_take_key(SSL_get_privatekey(ssl), &steering->first_needs, hello, tls13, ssl)))
        return true;
    /* This drops the first key. After SSL_certs_clear, no other could be set. */
    SSL_set_private_key_method(ssl, NULL);
    return SSL_use_cert_and_key(ssl, second->leaf, second->key, second->chain, 1) == 1;
}

static bool follow_plan(const struct adtls_handshake_step *step, const struct adtls_hello *hello,
                        SSL *ssl)
{
    const struct adtls_steering *steering = adtls_tls_service_steering(step->service);
    bool tls13 = adtls_will_speak_tls13(hello, ssl);
    const struct adtls_group *group = adtls_group_preferred(&steering->groups, hello, tls13);
    /* Without a group, only a TLS 1.2 suite that needs none can serve, and then by the first key.
     */
    if (!group && steering->groups.count > 0)
        return true;
    /* AWS-LC would ask for its favourite, though the client has sent a share for another. */
    if (group && !step->plan.group.only && !SSL_set1_group_ids(ssl, &group->id, 1))
        return false;
    return choose_certificate(steering, step->plan.certificates, hello, tls13, ssl);
}

/* Runs for the first hello only. Unlike the client-hello callback, it can suspend. */
static enum ssl_select_cert_result_t on_client_hello(const SSL_CLIENT_HELLO *message)
{
    SSL *ssl = message->ssl;
    struct adtls_handshake_step *step = adtls_handshake_step_of(ssl);
    if (!step || !step->options->enable)
        return ssl_select_cert_success;
    if (!step->may_read_hello)
        return ssl_select_cert_retry;
    /* Or the ticket waits for an answer, and a client with Nagle's algorithm for our ACK. */
    SSL_set_mode(ssl, SSL_MODE_FLUSH_TLS13_TICKETS);
    struct adtls_hello hello;
    adtls_hello_from_message(adtls_cursor_over(message->client_hello, message->client_hello_len),
                             &hello);
    return adtls_handshake_steer(step, &hello, ssl) &&
                   (step->options->dry_run || follow_plan(step, &hello, ssl))
               ? ssl_select_cert_success
               : ssl_select_cert_error;
}

/*
 * No callback can suspend a handshake once its ticket has proved false, or at a second hello.
 * Instead its key is put aside, in favour of one that says "later" to everything.
 */
static int withheld_key_index = -1;

static void free_withheld_key(void *ssl, void *key, CRYPTO_EX_DATA *all, int index, long number,
                              void *pointer)
{
    (void)ssl, (void)all, (void)index, (void)number, (void)pointer;
    EVP_PKEY_free(key);
}

static void reserve_withheld_key_index(void)
{
    withheld_key_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, free_withheld_key);
}

/* NOLINTBEGIN(readability-non-const-parameter): the library sets these types. */
static enum ssl_private_key_result_t complete_later(SSL *ssl, uint8_t *out, size_t *size,
                                                    size_t room)
{
    (void)ssl, (void)out, (void)size, (void)room;
    return ssl_private_key_retry;
}
/* NOLINTEND(readability-non-const-parameter) */

static enum ssl_private_key_result_t sign_later(SSL *ssl, uint8_t *out, size_t *size, size_t room,
                                                uint16_t scheme, const uint8_t *in, size_t in_size)
{
    (void)scheme, (void)in, (void)in_size;
    return complete_later(ssl, out, size, room);
}

static enum ssl_private_key_result_t decrypt_later(SSL *ssl, uint8_t *out, size_t *size,
                                                   size_t room, const uint8_t *in, size_t in_size)
{
    return sign_later(ssl, out, size, room, 0, in, in_size);
}

static EVP_PKEY *withheld_key(const SSL *ssl)
{
    return withheld_key_index < 0 ? NULL : SSL_get_ex_data(ssl, withheld_key_index);
}

static bool withhold_key(SSL *ssl)
{
    static const SSL_PRIVATE_KEY_METHOD later = {sign_later, decrypt_later, complete_later};
    if (SSL_session_reused(ssl) || withheld_key(ssl))
        return true;
    EVP_PKEY *key = SSL_get_privatekey(ssl);
    if (!key || withheld_key_index < 0 || !SSL_set_ex_data(ssl, withheld_key_index, key))
        return false;
    EVP_PKEY_up_ref(key);
    SSL_set_private_key_method(ssl, &later);
    return true;
}

static int on_session_chosen(const SSL_CLIENT_HELLO *message)
{
    const struct adtls_handshake_step *step = adtls_handshake_step_of(message->ssl);
    return !step || step->may_sign || withhold_key(message->ssl);
}

static bool give_back_key(SSL *ssl)
{
    EVP_PKEY *key = withheld_key(ssl);
    if (!key)
        return true;
    SSL_set_ex_data(ssl, withheld_key_index, NULL);
    bool given = SSL_use_PrivateKey(ssl, key);
    EVP_PKEY_free(key);
    return given;
}

/* A ticket is its key's name, a random nonce, and the session under XChaCha20-Poly1305. */
enum {
    NAME_SIZE = 16,
    NONCE_SIZE = 24,
    HEADER_SIZE = NAME_SIZE + NONCE_SIZE,
    TAG_SIZE = 16,
};

/* The key is derived, so that nodes on OpenSSL can share the file and use its bytes otherwise. */
static bool start_ticket_cipher(EVP_AEAD_CTX *cipher, const SSL *ssl, const uint8_t *wanted_name,
                                uint8_t name[NAME_SIZE])
{
    static const uint8_t purpose[] = "unbound-adtls ticket 1";
    struct adtls_ticket_use use = adtls_handshake_ticket_key(ssl, wanted_name);
    uint8_t key[32];
    bool started =
        use.key &&
        HKDF(key, sizeof key, EVP_sha256(), use.key->aes, sizeof use.key->aes, use.key->hmac,
             sizeof use.key->hmac, purpose, sizeof purpose) &&
        EVP_AEAD_CTX_init(cipher, EVP_aead_xchacha20_poly1305(), key, sizeof key, TAG_SIZE, NULL);
    if (started)
        memcpy(name, use.key->name, NAME_SIZE);
    OPENSSL_cleanse(key, sizeof key);
    adtls_tls_service_release(use.owner);
    return started;
}

static void end_ticket_cipher(EVP_AEAD_CTX *cipher)
{
    EVP_AEAD_CTX_cleanup(cipher);
    OPENSSL_cleanse(cipher, sizeof *cipher);
}

static size_t ticket_overhead(SSL *ssl)
{
    (void)ssl;
    return HEADER_SIZE + TAG_SIZE;
}

static int seal_ticket(SSL *ssl, uint8_t *ticket, size_t *size, size_t room, const uint8_t *session,
                       size_t session_size)
{
    EVP_AEAD_CTX cipher;
    if (room < HEADER_SIZE || !start_ticket_cipher(&cipher, ssl, NULL, ticket))
        return 0;
    uint8_t *nonce = ticket + NAME_SIZE;
    bool sealed = RAND_bytes(nonce, NONCE_SIZE);
    adtls_handshake_mark_ticket(ssl, nonce);
    sealed = sealed && EVP_AEAD_CTX_seal(&cipher, ticket + HEADER_SIZE, size, room - HEADER_SIZE,
                                         nonce, NONCE_SIZE, session, session_size, NULL, 0);
    end_ticket_cipher(&cipher);
    if (sealed)
        *size += HEADER_SIZE;
    return sealed;
}

/*
 * TLS 1.3 ties a ticket to a hash, but AWS-LC resumes only with the very same suite. So that a
 * change of level voids no ticket, the session is made to name the new one. There is no 0-RTT.
 */
static void carry_over_to_suite(uint8_t *session, size_t size, uint16_t id)
{
    CBS all, fields, suite;
    uint64_t format, version;
    uint16_t old_id;
    CBS_init(&all, session, size);
    if (!CBS_get_asn1(&all, &fields, CBS_ASN1_SEQUENCE) || !CBS_get_asn1_uint64(&fields, &format) ||
        format != 1 || !CBS_get_asn1_uint64(&fields, &version) ||
        !CBS_get_asn1(&fields, &suite, CBS_ASN1_OCTETSTRING))
        return;
    uint8_t *place = session + (CBS_data(&suite) - session);
    if (!CBS_get_u16(&suite, &old_id))
        return;
    enum adtls_suite before = adtls_suite_of(old_id), now = adtls_suite_of(id);
    if (before != ADTLS_OTHER_SUITE && now != ADTLS_OTHER_SUITE &&
        adtls_suites[before].hash_size == adtls_suites[now].hash_size) {
        place[0] = id >> 8;
        place[1] = id & 0xff;
    }
}

static enum ssl_ticket_aead_result_t open_ticket(SSL *ssl, uint8_t *session, size_t *session_size,
                                                 size_t room, const uint8_t *ticket, size_t size)
{
    EVP_AEAD_CTX cipher;
    uint8_t name[NAME_SIZE];
    bool opened = size >= HEADER_SIZE && start_ticket_cipher(&cipher, ssl, ticket, name);
    if (opened) {
        opened = EVP_AEAD_CTX_open(&cipher, session, session_size, room, ticket + NAME_SIZE,
                                   NONCE_SIZE, ticket + HEADER_SIZE, size - HEADER_SIZE, NULL, 0);
        end_ticket_cipher(&cipher);
    }
    if (!opened) {
        ERR_clear_error();
        return ssl_ticket_aead_ignore_ticket;
    }
    const SSL_CIPHER *suite = SSL_get_pending_cipher(ssl);
    const struct adtls_handshake_step *step = adtls_handshake_step_of(ssl);
    if (suite && step && !step->keeps_suite_of_ticket)
        carry_over_to_suite(session, *session_size, SSL_CIPHER_get_protocol_id(suite));
    return ssl_ticket_aead_success;
}

void adtls_library_install(SSL_CTX *context, const struct adtls_tls_service *service)
{
    static const SSL_TICKET_AEAD_METHOD tickets = {ticket_overhead, seal_ticket, open_ticket};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, reserve_withheld_key_index);
    struct adtls_tls_summary summary = adtls_tls_service_summary(service);
    SSL_CTX_set_select_certificate_cb(context, on_client_hello);
    SSL_CTX_set_dos_protection_cb(context, on_session_chosen);
    SSL_CTX_set_num_tickets(context, summary.is_lean ? 1 : 2);
    if (summary.ticket_keys > 0) {
        SSL_CTX_set_ticket_aead_method(context, &tickets);
        SSL_CTX_set_session_psk_dhe_timeout(context, ADTLS_TICKET_SECONDS);
    }
}

/* The number of tickets is the context's. */
void adtls_library_make_lean(SSL *ssl)
{
    (void)ssl;
}

void adtls_library_refuse_early_data(SSL *ssl)
{
    SSL_set_early_data_enabled(ssl, 0);
}

size_t adtls_library_bytes_for_quic(bool is_finished)
{
    return is_finished ? 12000 : 24000;
}

/* The server's random number is drawn for the ServerHello, which follows the second hello. */
static bool awaits_second_hello(const SSL *ssl)
{
    static const uint8_t unset[SSL3_RANDOM_SIZE];
    uint8_t random[SSL3_RANDOM_SIZE];
    return SSL_used_hello_retry_request(ssl) && SSL_get_server_random(ssl, random, sizeof random) &&
           memcmp(random, unset, sizeof random) == 0;
}

int adtls_library_advance(SSL *ssl, const struct adtls_handshake_step *step)
{
    bool must_queue = !step->may_read_hello && awaits_second_hello(ssl);
    if (must_queue ? !withhold_key(ssl) : step->may_sign && !give_back_key(ssl))
        return SSL_ERROR_SSL;
    int error = SSL_get_error(ssl, SSL_do_handshake(ssl));
    switch (error) {
    case SSL_ERROR_PENDING_CERTIFICATE:
        return ADTLS_SUSPENDED_AT_HELLO;
    case SSL_ERROR_WANT_PRIVATE_KEY_OPERATION:
        return must_queue ? ADTLS_SUSPENDED_AT_HELLO : ADTLS_SUSPENDED_AT_SIGNATURE;
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        /* With a retry, a false ticket would otherwise come back as a second hello, which goes
         * first. */
        return !step->may_sign && withheld_key(ssl) ? ADTLS_SUSPENDED_AT_SIGNATURE : error;
    default:
        return error;
    }
}

bool adtls_library_has_finished(const SSL *ssl)
{
    return SSL_is_init_finished(ssl);
}

uint16_t adtls_library_group(SSL *ssl)
{
    return SSL_get_group_id(ssl);
}

#endif
