/* Time, chance, memory and fatal errors. Every time is in nanoseconds of CLOCK_MONOTONIC. */
#ifndef LOADGEN_BASE_H
#define LOADGEN_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
/* Later than any real time, with room to add to it. */
#define NEVER (INT64_MAX / 2)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

enum {
    EXIT_BAD_INPUT = 2
};

int64_t clock_now(void);

static inline double to_seconds(int64_t time)
{
    return (double)time / (double)SECOND;
}

static inline int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* SplitMix64: one state gives 2^64 values before any repeats. */
uint64_t random_next(uint64_t *state);
/* In [0, 1). */
double random_share(uint64_t *state);

/* Prints the message with control characters masked, and exits. */
_Noreturn void die(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Gives back a pointer that is not NULL, or dies for lack of memory. */
void *must(void *allocated) __attribute__((returns_nonnull));

struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

/* Gives room for `size` more bytes at the end, without counting them yet. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_drop_front(struct buffer *buffer, size_t size);
void buffer_release(struct buffer *buffer);

static inline uint16_t read_u16(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static inline uint8_t *write_u16(uint8_t *bytes, size_t value)
{
    bytes[0] = (uint8_t)(value >> 8);
    bytes[1] = (uint8_t)value;
    return bytes + 2;
}

#endif
