/* A query file in wire form. What does not fit in one chunk of memory waits in a temporary file. */
#ifndef LOADGEN_QUERY_FILE_H
#define LOADGEN_QUERY_FILE_H

#include "message.h"

#include <stdio.h>

struct query_file {
    struct buffer chunk; /* questions, each behind its size */
    size_t position;
    FILE *spill; /* chunks, each behind its size; NULL if one holds everything */
    double random_share;
    uint64_t random;
    uint64_t wraps;
    uint64_t count, taken; /* of questions */
};

/* Exits with the file's name, the line and the cause if a line cannot be read. */
void query_file_open(struct query_file *file, const char *path, double random_share, uint64_t seed);
void query_file_next(struct query_file *file, struct question *question);
void query_file_close(struct query_file *file);

#endif
