/* Every read of bytes from the network goes through this cursor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A read past the end gives zeros or nothing, empties the cursor and sets `overrun`. */
struct adtls_cursor {
    const uint8_t *at;
    size_t left;
    bool overrun;
};

static inline struct adtls_cursor adtls_cursor_over(const void *bytes, size_t size)
{
    return (struct adtls_cursor){.at = bytes, .left = size};
}

static inline struct adtls_cursor adtls_take(struct adtls_cursor *cursor, size_t size)
{
    if (size > cursor->left || cursor->overrun) {
        *cursor = (struct adtls_cursor){.overrun = true};
        return *cursor;
    }
    struct adtls_cursor taken = adtls_cursor_over(cursor->at, size);
    if (size > 0) {
        cursor->at += size;
        cursor->left -= size;
    }
    return taken;
}

/* A big-endian number of one to four bytes. */
static inline uint32_t adtls_take_number(struct adtls_cursor *cursor, size_t width)
{
    struct adtls_cursor bytes = adtls_take(cursor, width);
    uint32_t number = 0;
    for (size_t i = 0; i < bytes.left; i++)
        number = number << 8 | bytes.at[i];
    return number;
}

/* Bytes that follow their length. */
static inline struct adtls_cursor adtls_take_vector(struct adtls_cursor *cursor, size_t width)
{
    size_t size = adtls_take_number(cursor, width);
    return adtls_take(cursor, size);
}

static inline bool adtls_lists(struct adtls_cursor list, uint16_t wanted)
{
    while (list.left >= 2)
        if (adtls_take_number(&list, 2) == wanted)
            return true;
    return false;
}
