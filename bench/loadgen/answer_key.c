#include "answer_key.h"

#include "dns.h"

#include <errno.h>
#include <ldns/ldns.h>
#include <string.h>

enum {
    ANY_TYPE = 0,
    FIRST_CAPACITY = 1024,
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash ^= word;
    return random_next(&hash);
}

static uint64_t hash_bytes(const uint8_t *data, size_t size)
{
    uint64_t hash = mix(0, size), word = 0;
    for (; size >= sizeof word; data += sizeof word, size -= sizeof word) {
        memcpy(&word, data, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | data[size - 1];
    return mix(hash, word);
}

uint64_t answer_key_record_hash(uint16_t type, const uint8_t *data, size_t size)
{
    return mix(hash_bytes(data, size), type);
}

static void copy_in_lower_case(uint8_t *out, const uint8_t *name, size_t size)
{
    for (size_t index = 0; index < size; index++)
        out[index] = (uint8_t)tolower(name[index]);
}

static uint64_t question_hash(uint64_t name_hash, bool below, uint16_t type)
{
    return mix(name_hash, (uint64_t)below << 16 | type) | 1;
}

static struct right_answer *slot_of(const struct answer_key *key, uint64_t question)
{
    size_t index = (size_t)(question >> 1) & (key->capacity - 1);
    while (key->slots[index].question && key->slots[index].question != question)
        index = (index + 1) & (key->capacity - 1);
    return &key->slots[index];
}

static void grow(struct answer_key *key)
{
    struct answer_key old = *key;
    key->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    key->slots = must(calloc(key->capacity, sizeof *key->slots));
    for (size_t index = 0; index < old.capacity; index++)
        if (old.slots[index].question)
            *slot_of(key, old.slots[index].question) = old.slots[index];
    free(old.slots);
}

const struct right_answer *answer_key_find(const struct answer_key *key, const uint8_t *name,
                                           size_t name_size, uint16_t type)
{
    if (key->count == 0)
        return NULL;
    uint8_t lower[MAX_NAME];
    copy_in_lower_case(lower, name, name_size);
    for (size_t at = 0; at < name_size; at += 1U + lower[at]) {
        uint64_t name_hash = hash_bytes(lower + at, name_size - at);
        const struct right_answer *found = slot_of(key, question_hash(name_hash, at > 0, type));
        if (!found->question)
            found = slot_of(key, question_hash(name_hash, at > 0, ANY_TYPE));
        if (found->question)
            return found->rcode < 0 ? NULL : found;
    }
    return NULL;
}

static bool hash_hex_record(char *hex, uint16_t type, uint64_t *hash)
{
    size_t digits = strlen(hex);
    if (digits % 2 != 0 || strspn(hex, "0123456789abcdefABCDEF") != digits)
        return false;
    uint8_t *data = (uint8_t *)hex; /* decoded in place */
    for (size_t at = 0; at < digits; at += 2)
        data[at / 2] =
            (uint8_t)(ldns_hexdigit_to_int(hex[at]) << 4 | ldns_hexdigit_to_int(hex[at + 1]));
    *hash = answer_key_record_hash(type, data, digits / 2);
    return true;
}

static bool hash_name(const char *text, uint64_t *hash)
{
    ldns_rdf *wire = ldns_dname_new_frm_str(*text ? text : ".");
    bool valid = wire && ldns_rdf_size(wire) <= MAX_NAME;
    if (valid) {
        uint8_t lower[MAX_NAME];
        copy_in_lower_case(lower, ldns_rdf_data(wire), ldns_rdf_size(wire));
        *hash = hash_bytes(lower, ldns_rdf_size(wire));
    }
    ldns_rdf_deep_free(wire);
    return valid;
}

/* Gives the cause if the line is bad. */
static const char *add_line(struct answer_key *key, char *line)
{
    static const char blank[] = " \t\r\n";
    char *rest = NULL;
    const char *name = strtok_r(line, blank, &rest);
    if (!name || *name == '#' || *name == ';')
        return NULL;
    const char *type_name = strtok_r(NULL, blank, &rest), *outcome = strtok_r(NULL, blank, &rest);
    if (!type_name || !outcome)
        return "expected a name, a type and an rcode";
    uint16_t type = (uint16_t)ldns_get_rr_type_by_name(type_name);
    if (type == ANY_TYPE && strcmp(type_name, "*") != 0)
        return "the second field is not a record type or *";
    int rcode = rcode_from_name(outcome);
    if (rcode < 0 && strcmp(outcome, "*") != 0)
        return "the third field is not an rcode or *";
    bool below = strncmp(name, "*.", 2) == 0;
    uint64_t name_hash = 0, records = 0;
    if (!hash_name(below ? name + 2 : name, &name_hash))
        return "the first field is not a domain name";
    for (char *hex; (hex = strtok_r(NULL, blank, &rest));) {
        uint64_t record = 0;
        if (!hash_hex_record(hex, type, &record))
            return "a record's data is not in hexadecimal";
        records += record;
    }

    if (2 * key->count >= key->capacity)
        grow(key);
    uint64_t question = question_hash(name_hash, below, type);
    struct right_answer *slot = slot_of(key, question);
    key->count += !slot->question;
    *slot = (struct right_answer){question, records, rcode};
    return NULL;
}

void answer_key_read(struct answer_key *key, const char *path)
{
    FILE *input = fopen(path, "r");
    if (!input)
        die(EXIT_BAD_INPUT, "%s: %s", path, strerror(errno));
    char *line = NULL;
    size_t room = 0;
    for (size_t number = 1; getline(&line, &room, input) >= 0; number++) {
        const char *cause = add_line(key, line);
        if (cause)
            die(EXIT_BAD_INPUT, "%s:%zu: %s", path, number, cause);
    }
    if (ferror(input))
        die(EXIT_BAD_INPUT, "%s: %s", path, strerror(errno));
    free(line);
    fclose(input);
    if (key->count == 0)
        die(EXIT_BAD_INPUT, "%s holds no answers", path);
}
