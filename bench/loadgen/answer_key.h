/* The right answer to each question, read from the file of --expect-answers. */
#ifndef LOADGEN_ANSWER_KEY_H
#define LOADGEN_ANSWER_KEY_H

#include "base.h"

struct right_answer {
    uint64_t question; /* a hash; 0 marks a free slot */
    uint64_t records;  /* the sum of their hashes, so that their order does not matter */
    int rcode;         /* -1 if any answer will do */
};

/* Never changes once it is read. */
struct answer_key {
    struct right_answer *slots;
    size_t capacity, count;
};

/* Exits with the file's name, the line and the cause if a line cannot be read. */
void answer_key_read(struct answer_key *key, const char *path);
/* Takes an uncompressed name. Gives NULL if the key has no opinion. */
const struct right_answer *answer_key_find(const struct answer_key *key, const uint8_t *name,
                                           size_t name_size, uint16_t type);
/* Names in the data must be uncompressed and in lower case. */
uint64_t answer_key_record_hash(uint16_t type, const uint8_t *data, size_t size);

#endif
