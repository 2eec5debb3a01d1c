/* A queue of bytes that holds no memory while it is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct adtls_bytes {
    uint8_t *memory;
    size_t start, size, capacity;
};

bool adtls_bytes_append(struct adtls_bytes *queue, const uint8_t *bytes, size_t size);
void adtls_bytes_consume(struct adtls_bytes *queue, size_t size);

static inline const uint8_t *adtls_bytes_front(const struct adtls_bytes *queue)
{
    return queue->memory + queue->start;
}
