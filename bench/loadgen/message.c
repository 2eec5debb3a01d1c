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
    MASK_OFFSET = 0x3fff,
    FOREIGN_RECORD = 1, /* in place of a hash, so that no sum matches */
};

static uint8_t *write_opt(const uint8_t *message, uint8_t *at, bool dnssec_ok,
                          const struct population_settings *settings)
{
    *at++ = 0;
    at = write_u16(at, LDNS_RR_TYPE_OPT);
    at = write_u16(at, UDP_PAYLOAD);
    at = write_u16(at, 0);
    at = write_u16(at, dnssec_ok ? FLAG_DO : 0);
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
    bool checking_disabled = settings->checking_disabled || question->flags.checking_disabled;
    bool dnssec_ok = settings->dnssec_ok || question->flags.dnssec_ok;
    /* Padding and DO need the OPT record. */
    bool edns = !settings->no_edns && (!question->flags.no_edns || settings->padding || dnssec_ok);
    uint8_t *at = write_u16(out, id);
    at = write_u16(at, (settings->no_recursion ? 0 : FLAG_RD) | (checking_disabled ? FLAG_CD : 0));
    at = write_u16(at, 1);
    at = write_u16(at, 0);
    at = write_u16(at, 0);
    at = write_u16(at, edns);
    at = mempcpy(at, question->wire, question->size);
    if (edns)
        at = write_opt(out, at, dnssec_ok, settings);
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
            return take(cursor, 1) && (read_u16(label) & MASK_OFFSET) < label - cursor->start;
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

/* Appends a name, uncompressed and in lower case. Gives the new end, or NULL for a bad name. */
static uint8_t *expand_name(struct cursor *cursor, uint8_t *out)
{
    struct cursor rest = *cursor;
    if (!skip_name(cursor))
        return NULL;
    const uint8_t *limit = out + MAX_NAME;
    for (const uint8_t *label; (label = take(&rest, 1));) {
        if (*label >= POINTER) {
            /* Pointers lead backwards and labels fill the name, so no loop lasts. */
            if (!take(&rest, 1) || (read_u16(label) & MASK_OFFSET) >= label - rest.start)
                return NULL;
            rest.at = rest.start + (read_u16(label) & MASK_OFFSET);
            continue;
        }
        if (*label > LDNS_MAX_LABELLEN || *label >= limit - out || !take(&rest, *label))
            return NULL;
        for (size_t index = 0; index <= *label; index++)
            *out++ = (uint8_t)tolower(label[index]);
        if (*label == 0)
            return out;
    }
    return NULL;
}

static bool is_owned_by_question(struct cursor owner)
{
    if (read_u16(owner.at) == (POINTER << 8 | DNS_HEADER))
        return true;
    struct cursor question = {owner.start, owner.start + DNS_HEADER, owner.end};
    uint8_t name[MAX_NAME], asked[MAX_NAME];
    const uint8_t *name_end = expand_name(&owner, name), *asked_end = expand_name(&question, asked);
    return name_end && asked_end && name_end - name == asked_end - asked &&
           memcmp(name, asked, (size_t)(name_end - name)) == 0;
}

/* Types whose data a server may compress: fixed bytes, names, and fixed bytes again. */
static const struct layout {
    uint16_t type;
    uint8_t before, names, after;
} layouts[] = {
    {LDNS_RR_TYPE_NS, 0, 1, 0}, {LDNS_RR_TYPE_CNAME, 0, 1, 0}, {LDNS_RR_TYPE_PTR, 0, 1, 0},
    {LDNS_RR_TYPE_MX, 2, 1, 0}, {LDNS_RR_TYPE_SRV, 6, 1, 0},   {LDNS_RR_TYPE_SOA, 0, 2, 20},
};

static uint8_t *copy_fixed(struct cursor *cursor, uint8_t *out, size_t size)
{
    const uint8_t *bytes = out ? take(cursor, size) : NULL;
    return bytes ? mempcpy(out, bytes, size) : NULL;
}

/* `data` ends with the record. */
static uint64_t hash_data(uint16_t type, struct cursor data)
{
    for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
        if (layout->type != type)
            continue;
        uint8_t whole[2 * MAX_NAME + 2 * UINT8_MAX];
        uint8_t *end = copy_fixed(&data, whole, layout->before);
        for (int name = 0; end && name < layout->names; name++)
            end = expand_name(&data, end);
        end = copy_fixed(&data, end, layout->after);
        if (!end || data.at != data.end)
            return FOREIGN_RECORD;
        return answer_key_record_hash(type, whole, (size_t)(end - whole));
    }
    return answer_key_record_hash(type, data.at, (size_t)(data.end - data.at));
}

struct contents {
    int rcode;
    bool is_hashed;
    uint64_t records; /* of the answer section, as in struct right_answer; without signatures */
};

/* Adds the OPT record's upper bits to the rcode. */
static bool take_records(struct cursor *cursor, const union address *expected,
                         struct contents *contents)
{
    const uint8_t *header = cursor->start;
    unsigned answers = read_u16(header + 6);
    unsigned records = answers + read_u16(header + 8) + read_u16(header + 10);
    for (unsigned index = 0; index < records; index++) {
        struct cursor owner = *cursor;
        const uint8_t *fixed = skip_name(cursor) ? take(cursor, RECORD_FIXED_PART) : NULL;
        if (!fixed)
            return false;
        uint16_t type = read_u16(fixed), size = read_u16(fixed + 8);
        const uint8_t *data = take(cursor, size);
        if (!data || (index < answers && is_other_address(expected, type, data, size)))
            return false;
        if (type == LDNS_RR_TYPE_OPT)
            contents->rcode |= fixed[4] << 4;
        if (contents->is_hashed && index < answers && type != LDNS_RR_TYPE_RRSIG) {
            bool fits = read_u16(fixed + 2) == LDNS_RR_CLASS_IN && is_owned_by_question(owner);
            contents->records +=
                fits ? hash_data(type, (struct cursor){header, data, data + size}) : FOREIGN_RECORD;
        }
    }
    return cursor->at == cursor->end;
}

static bool is_error(int rcode)
{
    return rcode != LDNS_RCODE_NOERROR && rcode != LDNS_RCODE_NXDOMAIN;
}

static enum verdict verdict_by_key(const struct right_answer *right, const struct answer *answer,
                                   uint64_t records, enum transport transport)
{
    if (is_error(answer->rcode))
        return answer->rcode == right->rcode ? VERDICT_GOOD : VERDICT_ERROR;
    /* An empty, truncated NOERROR sends any UDP client to TCP. A stream has nowhere to send it. */
    bool is_right = answer->truncated
                        ? transport == TRANSPORT_UDP &&
                              (answer->rcode == right->rcode || answer->rcode == LDNS_RCODE_NOERROR)
                        : answer->rcode == right->rcode && records == right->records;
    return is_right ? VERDICT_GOOD : VERDICT_WRONG;
}

struct answer message_judge(const uint8_t *message, size_t size, const struct question *question,
                            const struct population_settings *settings)
{
    struct answer answer = {.verdict = VERDICT_WRONG, .rcode = -1};
    if (size < DNS_HEADER)
        return answer;
    struct cursor cursor = {message, message + DNS_HEADER, message + size};
    uint16_t flags = read_u16(message + 2), questions = read_u16(message + 4);
    if ((flags & (FLAG_QR | MASK_OPCODE)) != FLAG_QR || questions > 1 ||
        (questions == 1 && !take_question(&cursor, question)))
        return answer;
    size_t name_size = question->size - 4U;
    const struct right_answer *right = answer_key_find(
        &settings->answer_key, question->wire, name_size, read_u16(question->wire + name_size));
    struct contents contents = {.rcode = flags & MASK_RCODE, .is_hashed = right != NULL};
    /* A truncated message may end in the middle of a record. */
    if (!(flags & FLAG_TC) && !take_records(&cursor, &settings->expected_address, &contents))
        return answer;

    if (questions == 0 && !is_error(contents.rcode))
        return answer;
    answer.rcode = contents.rcode < RCODES ? contents.rcode : RCODES - 1;
    answer.truncated = flags & FLAG_TC;
    answer.authenticated = flags & FLAG_AD;
    if (right)
        answer.verdict = verdict_by_key(right, &answer, contents.records, settings->transport);
    else if (settings->expected_rcodes >> answer.rcode & 1)
        answer.verdict = VERDICT_GOOD;
    else if (is_error(answer.rcode))
        answer.verdict = VERDICT_ERROR;
    return answer;
}
