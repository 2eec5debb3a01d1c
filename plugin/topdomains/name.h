/* Domain names in wire format and lower case, so that equal names have equal bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ADTLS_NAME_WIRE_MAX 255
/* Enough for a name in which every byte is escaped. */
#define ADTLS_NAME_TEXT_MAX 1008

struct adtls_name {
    uint8_t size;
    uint8_t labels; /* 0 for the root, 1 for a TLD */
    uint8_t wire[ADTLS_NAME_WIRE_MAX];
};

/* Reads an uncompressed name from at most `limit` bytes. False if it is malformed. */
bool adtls_name_from_wire(struct adtls_name *name, const uint8_t *wire, size_t limit);

/* Where in name->wire its ancestor with that many labels begins. */
size_t adtls_name_offset(const struct adtls_name *name, unsigned labels);

void adtls_name_ancestor(struct adtls_name *ancestor, const struct adtls_name *name,
                         unsigned labels);

/* The keyed hash of the name's ancestor with that many labels. */
uint64_t adtls_name_hash(const struct adtls_name *name, unsigned labels, const uint8_t key[16]);

/* True for the zone's apex too. */
bool adtls_name_is_within(const struct adtls_name *name, const struct adtls_name *zone);

static inline bool adtls_name_is(const struct adtls_name *name, const struct adtls_name *other)
{
    return name->labels == other->labels && adtls_name_is_within(name, other);
}

/* Ends in a dot. Any byte but a letter, a digit, '-' or '_' is written as \DDD. */
void adtls_name_to_text(const struct adtls_name *name, char text[ADTLS_NAME_TEXT_MAX]);
