/* QUIC's address tokens. A server takes one only from the address that it gave it to. */
#ifndef LOADGEN_TOKENS_H
#define LOADGEN_TOKENS_H

#include "address.h"

struct tokens {
    void *tree;
};

/* The newest token of that address, which is empty at first. It lasts until tokens_release. */
struct buffer *tokens_of(struct tokens *tokens, const union address *source);
void tokens_release(struct tokens *tokens);

#endif
