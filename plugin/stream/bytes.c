#include "stream/bytes.h"

#include <stdlib.h>
#include <string.h>

bool adtls_bytes_append(struct adtls_bytes *queue, const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return true;
    size_t needed = queue->size + size;
    if (queue->start + needed > queue->capacity) {
        /* Half again as much, so that bytes that trickle in are not copied over and over. */
        size_t capacity = needed + queue->size / 2;
        uint8_t *memory = malloc(capacity);
        if (!memory)
            return false;
        if (queue->size > 0)
            memcpy(memory, adtls_bytes_front(queue), queue->size);
        free(queue->memory);
        *queue = (struct adtls_bytes){memory, 0, queue->size, capacity};
    }
    memcpy(queue->memory + queue->start + queue->size, bytes, size);
    queue->size = needed;
    return true;
}

void adtls_bytes_consume(struct adtls_bytes *queue, size_t size)
{
    queue->start += size;
    queue->size -= size;
    if (queue->size == 0) {
        free(queue->memory);
        *queue = (struct adtls_bytes){0};
    }
}
