/* Every answer is checked in place: ldns_wire2pkt allocates for each field of each record, and
 * would cost more than the server spends on the answer. */
#include "message.h"

#include <ldns/ldns.h>
#include <string.h>

enum {
    FLAG_QR = 0x8000,
    MASK_OPCODE = 0x7800,
    FLAG_TC = 0x0200,
    FLAG_RD = 0x0100,
    FLAG_AD = 0x0020,
    FLAG_CD = 0x0010,
    MASK_RCODE = 0x000f,
    FLAG_DO = 0x8000,
    UDP_PAYLOAD = 1232,
    OPTION_PADDING = 12,
    RECORD_FIXED_PART = 10,
    POINTER = 0xc0,
};

static uint8_t *write_opt(const uint8_t *message, uint8_t *at,
                          const struct population_settings *settings)
{
    *at++ = 0;
    at = write_u16(at, LDNS_RR_TYPE_OPT);
    at = write_u16(at, UDP_PAYLOAD);
    at = write_u16(at, 0);
    at = write_u16(at, settings->dnssec_ok ? FLAG_DO : 0);
    if (!settings->padding)
        return write_u16(at, 0);

    size_t block = (size_t)settings->padding;
    size_t unpadded = (size_t)(at - message) + 6;
    size_t fill = (block - unpadded % block) % block;
    at = write_u16(at, fill + 4);
    at = write_u16(at, OPTION_PADDING);
    at = write_u16(at, fill);
    memset(at, 0, fill);
    return at + fill;
}

size_t message_write(uint8_t *out, uint16_t id, const struct question *question,
                     const struct population_settings *settings)
{
    uint8_t *at = write_u16(out, id);
    at = write_u16(at, (settings->no_recursion ? 0 : FLAG_RD) |
                           (settings->checking_disabled ? FLAG_CD : 0));
    at = write_u16(at, 1);
    at = write_u16(at, 0);
    at = write_u16(at, 0);
    at = write_u16(at, settings->no_edns ? 0 : 1);
    at = mempcpy(at, question->wire, question->size);
    if (!settings->no_edns)
        at = write_opt(out, at, settings);
    return (size_t)(at - out);
}

struct cursor {
    const uint8_t *start, *at, *end;
};

/* The only reader of a message's bytes. Gives NULL past its end. */
static const uint8_t *take(struct cursor *cursor, size_t size)
{
    if (size > (size_t)(cursor->end - cursor->at))
        return NULL;
    cursor->at += size;
    return cursor->at - size;
}

static bool skip_name(struct cursor *cursor)
{
    for (const uint8_t *label; (label = take(cursor, 1));) {
        if (*label == 0)
            return true;
        if (*label >= POINTER)
            return take(cursor, 1) && (read_u16(label) & 0x3fff) < label - cursor->start;
        if (*label > LDNS_MAX_LABELLEN || !take(cursor, *label))
            return false;
    }
    return false;
}

static bool take_question(struct cursor *cursor, const struct question *question)
{
    const uint8_t *echo = take(cursor, question->size);
    if (!echo)
        return false;
    if (memcmp(echo, question->wire, question->size) == 0)
        return true;
    size_t name_size = question->size - 4U;
    for (size_t index = 0; index < name_size; index++)
        if (tolower(echo[index]) != tolower(question->wire[index]))
            return false;
    return memcmp(echo + name_size, question->wire + name_size, 4) == 0;
}

static bool is_other_address(const union address *expected, uint16_t type, const uint8_t *data,
                             size_t size)
{
    if (type == LDNS_RR_TYPE_A && expected->any.sa_family == AF_INET)
        return size != 4 || memcmp(data, &expected->v4.sin_addr, 4) != 0;
    if (type == LDNS_RR_TYPE_AAAA && expected->any.sa_family == AF_INET6)
        return size != 16 || memcmp(data, &expected->v6.sin6_addr, 16) != 0;
    return false;
}

/* Adds the OPT record's upper bits to the rcode. */
static bool take_records(struct cursor *cursor, const uint8_t *header,
                         const union address *expected, int *rcode)
{
    unsigned answers = read_u16(header + 6);
    unsigned records = answers + read_u16(header + 8) + read_u16(header + 10);
    for (unsigned index = 0; index < records; index++) {
        const uint8_t *fixed = skip_name(cursor) ? take(cursor, RECORD_FIXED_PART) : NULL;
        if (!fixed)
            return false;
        uint16_t type = read_u16(fixed), size = read_u16(fixed + 8);
        const uint8_t *data = take(cursor, size);
        if (!data || (index < answers && is_other_address(expected, type, data, size)))
            return false;
        if (type == LDNS_RR_TYPE_OPT)
            *rcode |= fixed[4] << 4;
    }
    return cursor->at == cursor->end;
}

struct answer message_judge(const uint8_t *message, size_t size, const struct question *question,
                            const struct population_settings *settings)
{
    struct answer answer = {.verdict = VERDICT_WRONG, .rcode = -1};
    if (size < DNS_HEADER)
        return answer;
    struct cursor cursor = {message, message + DNS_HEADER, message + size};
    uint16_t flags = read_u16(message + 2), questions = read_u16(message + 4);
    int rcode = flags & MASK_RCODE;
    if ((flags & (FLAG_QR | MASK_OPCODE)) != FLAG_QR || questions > 1 ||
        (questions == 1 && !take_question(&cursor, question)))
        return answer;
    /* A truncated message may end in the middle of a record. */
    if (!(flags & FLAG_TC) && !take_records(&cursor, message, &settings->expected_address, &rcode))
        return answer;

    bool is_error = rcode != LDNS_RCODE_NOERROR && rcode != LDNS_RCODE_NXDOMAIN;
    if (questions == 0 && !is_error)
        return answer;
    answer.rcode = rcode < RCODES ? rcode : RCODES - 1;
    answer.truncated = flags & FLAG_TC;
    answer.authenticated = flags & FLAG_AD;
    if (settings->expected_rcodes >> answer.rcode & 1)
        answer.verdict = VERDICT_GOOD;
    else if (is_error)
        answer.verdict = VERDICT_ERROR;
    return answer;
}

const char *rcode_name(int rcode)
{
    static char numbered[24];
    const ldns_lookup_table *known = ldns_lookup_by_id(ldns_rcodes, rcode);
    if (rcode == LDNS_RCODE_NOTIMPL) /* ldns departs from the registry's spelling */
        return "NOTIMP";
    if (known)
        return known->name;
    snprintf(numbered, sizeof numbered, "RCODE%d", rcode);
    return numbered;
}

int rcode_from_name(const char *name)
{
    for (int rcode = 0; rcode < RCODES; rcode++)
        if (strcasecmp(name, rcode_name(rcode)) == 0)
            return rcode;
    return -1;
}
