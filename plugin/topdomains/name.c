#include "topdomains/name.h"

#include "include/keyed_hash.h"

#include <string.h>

#define LABEL_MAX 63

bool adtls_name_from_wire(struct adtls_name *name, const uint8_t *wire, size_t limit)
{
    if (limit > ADTLS_NAME_WIRE_MAX)
        limit = ADTLS_NAME_WIRE_MAX;
    size_t size = 0;
    name->labels = 0;
    while (size < limit && wire[size] != 0) {
        if (wire[size] > LABEL_MAX)
            return false;
        size += wire[size] + 1U;
        name->labels++;
    }
    if (size >= limit)
        return false;
    name->size = (uint8_t)(size + 1);
    /* Length bytes are all below 'A', so they pass unchanged. */
    for (size_t i = 0; i <= size; i++)
        name->wire[i] = wire[i] >= 'A' && wire[i] <= 'Z' ? (uint8_t)(wire[i] + 'a' - 'A') : wire[i];
    return true;
}

size_t adtls_name_offset(const struct adtls_name *name, unsigned labels)
{
    size_t offset = 0;
    for (unsigned left = name->labels; left > labels; left--)
        offset += name->wire[offset] + 1U;
    return offset;
}

void adtls_name_ancestor(struct adtls_name *ancestor, const struct adtls_name *name,
                         unsigned labels)
{
    size_t offset = adtls_name_offset(name, labels);
    ancestor->size = (uint8_t)(name->size - offset);
    ancestor->labels = (uint8_t)(labels < name->labels ? labels : name->labels);
    memmove(ancestor->wire, name->wire + offset, ancestor->size);
}

uint64_t adtls_name_hash(const struct adtls_name *name, unsigned labels, const uint8_t key[16])
{
    size_t offset = adtls_name_offset(name, labels);
    return adtls_keyed_hash(key, name->wire + offset, name->size - offset);
}

bool adtls_name_is_within(const struct adtls_name *name, const struct adtls_name *zone)
{
    size_t offset = adtls_name_offset(name, zone->labels);
    return name->size - offset == zone->size &&
           memcmp(name->wire + offset, zone->wire, zone->size) == 0;
}

static char *append_escaped(char *out, uint8_t byte)
{
    if ((byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' ||
        byte == '_') {
        *out++ = (char)byte;
        return out;
    }
    *out++ = '\\';
    *out++ = (char)('0' + byte / 100);
    *out++ = (char)('0' + byte / 10 % 10);
    *out++ = (char)('0' + byte % 10);
    return out;
}

void adtls_name_to_text(const struct adtls_name *name, char text[ADTLS_NAME_TEXT_MAX])
{
    char *out = text;
    for (const uint8_t *label = name->wire; *label != 0; label += *label + 1) {
        for (unsigned i = 1; i <= *label; i++)
            out = append_escaped(out, label[i]);
        *out++ = '.';
    }
    if (out == text)
        *out++ = '.';
    *out = '\0';
}
