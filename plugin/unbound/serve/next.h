/* What a connection needs after a piece of work. The work only says so; accept/driver.c acts. */
#pragma once

#include "admission/client.h"

struct adtls_next {
    enum adtls_need {
        ADTLS_NEEDS_INPUT,
        ADTLS_NEEDS_MORE_OF_HELLO, /* what was only peeked at keeps the socket readable */
        ADTLS_NEEDS_ROOM_TO_WRITE,
        ADTLS_NEEDS_ANOTHER_PASS,
        ADTLS_NEEDS_ADMISSION, /* for `work` */
        ADTLS_NEEDS_NOTHING,   /* Unbound has taken over */
        ADTLS_NEEDS_CLOSING,   /* for `reason` */
    } need;
    enum adtls_work work;
    enum adtls_reason reason;
};

static inline struct adtls_next adtls_next_is(enum adtls_need need)
{
    return (struct adtls_next){.need = need};
}

static inline struct adtls_next adtls_next_is_admission(enum adtls_work work)
{
    return (struct adtls_next){.need = ADTLS_NEEDS_ADMISSION, .work = work};
}

static inline struct adtls_next adtls_next_is_closing(enum adtls_reason reason)
{
    return (struct adtls_next){.need = ADTLS_NEEDS_CLOSING, .reason = reason};
}
