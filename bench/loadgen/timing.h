/* A replay's timing file: when each query of the query file is due, and from which client. */
#ifndef LOADGEN_TIMING_H
#define LOADGEN_TIMING_H

#include "message.h"

struct timed_query {
    int64_t time; /* from the population's start */
    uint32_t client;
    uint32_t number; /* in the query file, from 0 */
    struct query_flags flags;
};

/* Holds this process's share of the file. */
struct timing {
    struct timed_query *queries;
    size_t count, capacity;
    int64_t history_end; /* where the warm-up begins */
    size_t history;      /* so many queries come before that */
    size_t taken;
    uint64_t count_in_file;
};

/* Exits with the file's name, the line and the cause if a line cannot be read. */
void timing_read(struct timing *timing, const struct population_settings *settings);
void timing_release(struct timing *timing);

#endif
