#include "tokens.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct holder {
    uint8_t host[sizeof(struct in6_addr)];
    struct buffer token;
};

static int compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct in6_addr));
}

struct buffer *tokens_of(struct tokens *tokens, const union address *source)
{
    struct holder *fresh = must(calloc(1, sizeof *fresh));
    if (source->any.sa_family == AF_INET6)
        memcpy(fresh->host, &source->v6.sin6_addr, sizeof source->v6.sin6_addr);
    else
        memcpy(fresh->host, &source->v4.sin_addr, sizeof source->v4.sin_addr);
    struct holder *holder = *(struct holder **)must(tsearch(fresh, &tokens->tree, compare));
    if (holder != fresh)
        free(fresh);
    return &holder->token;
}

static void release_holder(void *argument)
{
    struct holder *holder = argument;
    buffer_release(&holder->token);
    free(holder);
}

void tokens_release(struct tokens *tokens)
{
    tdestroy(tokens->tree, release_holder);
    tokens->tree = NULL;
}
