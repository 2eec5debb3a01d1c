#include "tls/hello.h"

#include <string.h>

#define HANDSHAKE_RECORD 22
#define CLIENT_HELLO 1
#define TLS13 0x0304
#define LONGEST_RECORD 16384
#define SSLV2_FRAMING 0x80

void adtls_hello_read_extension(struct adtls_hello *hello, unsigned type, struct adtls_cursor body)
{
    struct adtls_cursor list;
    switch (type) {
    case ADTLS_EXTENSION_SERVER_NAME:
        list = adtls_take_vector(&body, 2);
        if (adtls_take_number(&list, 1) == 0)
            hello->server_name = adtls_take_vector(&list, 2);
        break;
    case ADTLS_EXTENSION_GROUPS:
        hello->groups = adtls_take_vector(&body, 2);
        break;
    case ADTLS_EXTENSION_SIGNATURE_SCHEMES:
        hello->signature_schemes = adtls_take_vector(&body, 2);
        break;
    case ADTLS_EXTENSION_TLS12_TICKET:
        hello->has_ticket |= body.left > 0;
        break;
    case ADTLS_EXTENSION_PRE_SHARED_KEY:
        list = adtls_take_vector(&body, 2);
        list = adtls_take_vector(&list, 2);
        adtls_take(&list, ADTLS_TICKET_MARK_AT);
        hello->ticket_mark = (uint8_t)adtls_take_number(&list, 1);
        /* A binder is as long as the hash that its ticket is tied to. */
        list = adtls_take_vector(&body, 2);
        hello->ticket_hash_size = adtls_take_vector(&list, 1).left;
        hello->has_ticket |= hello->ticket_hash_size > 0;
        break;
    case ADTLS_EXTENSION_VERSIONS:
        hello->offers_tls13 = adtls_lists(adtls_take_vector(&body, 1), TLS13);
        break;
    case ADTLS_EXTENSION_CERTIFICATE_SCHEMES:
        hello->limits_certificates = true;
        break;
    case ADTLS_EXTENSION_KEY_SHARE:
        hello->key_shares = adtls_take_vector(&body, 2);
        break;
    default:
        break;
    }
}

enum adtls_greeting adtls_hello_from_message(struct adtls_cursor body, struct adtls_hello *hello)
{
    *hello = (struct adtls_hello){0};
    adtls_take(&body, 2 + 32);   /* version and random */
    adtls_take_vector(&body, 1); /* session */
    hello->suites = adtls_take_vector(&body, 2);
    adtls_take_vector(&body, 1); /* compression */
    if (body.overrun)
        return ADTLS_GREETING_GARBAGE;
    for (struct adtls_cursor extensions = adtls_take_vector(&body, 2); extensions.left > 0;) {
        unsigned type = adtls_take_number(&extensions, 2);
        adtls_hello_read_extension(hello, type, adtls_take_vector(&extensions, 2));
    }
    return ADTLS_GREETING_WHOLE;
}

enum adtls_greeting adtls_hello_from_records(uint8_t *bytes, size_t size, struct adtls_hello *hello)
{
    *hello = (struct adtls_hello){0};
    /* OpenSSL still takes this framing from a TLS 1.2 client, so it gets to judge. */
    if (size > 0 && bytes[0] & SSLV2_FRAMING) {
        struct adtls_cursor record = adtls_cursor_over(bytes, size);
        adtls_take(&record, adtls_take_number(&record, 2) & 0x7fff);
        return record.overrun ? ADTLS_GREETING_PARTIAL : ADTLS_GREETING_WHOLE;
    }

    size_t joined = 0;
    for (struct adtls_cursor records = adtls_cursor_over(bytes, size); records.left > 0;) {
        if (adtls_take_number(&records, 1) != HANDSHAKE_RECORD)
            return ADTLS_GREETING_GARBAGE;
        adtls_take(&records, 2);
        size_t length = adtls_take_number(&records, 2);
        if (length > LONGEST_RECORD)
            return ADTLS_GREETING_GARBAGE;
        struct adtls_cursor fragment = adtls_take(&records, length);
        if (records.overrun)
            break;
        memmove(bytes + joined, fragment.at, fragment.left);
        joined += fragment.left;

        struct adtls_cursor message = adtls_cursor_over(bytes, joined);
        if (joined > 0 && adtls_take_number(&message, 1) != CLIENT_HELLO)
            return ADTLS_GREETING_GARBAGE;
        struct adtls_cursor body = adtls_take_vector(&message, 3);
        if (!message.overrun)
            return adtls_hello_from_message(body, hello);
    }
    return ADTLS_GREETING_PARTIAL;
}
