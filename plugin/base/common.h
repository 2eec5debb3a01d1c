#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define ADTLS_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define ADTLS_OWNER(pointer, type, member)                                                         \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

struct adtls_error {
    char text[768];
};

/* Always false, so that a caller can return it. */
__attribute__((format(printf, 2, 3))) static inline bool adtls_fail(struct adtls_error *error,
                                                                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    /* The text may quote a certificate or a command, and must stay one plain line. */
    for (char *c = error->text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    return false;
}
