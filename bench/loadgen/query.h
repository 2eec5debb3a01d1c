/* A query from when it is due until its outcome, and the table that finds it by ID. */
#ifndef LOADGEN_QUERY_H
#define LOADGEN_QUERY_H

#include "message.h"

#include <sys/queue.h>

struct query {
    TAILQ_ENTRY(query) by_due;  /* in the exchange's outstanding or spare queries */
    TAILQ_ENTRY(query) in_line; /* in the pipeline's waiting queries, until it is sent */
    struct pipeline *pipeline;
    int64_t due;
    bool sent;
    uint16_t id;
    struct {
        int32_t stream; /* 0 when there is none to cancel */
        bool status_ok, is_whole;
        size_t request_bytes_sent;
        struct buffer body;
    } doh;
    struct doq_stream *doq; /* NULL when there is none to cancel */
    struct question question;
};

TAILQ_HEAD(query_list, query);

/* IDs are chosen so that their low bits differ, which makes those bits the index. */
struct query_table {
    struct query **slots;
    size_t capacity, count;
    uint16_t next_id;
};

/* Gives the query its ID. The table holds at most MAX_IN_FLIGHT. */
void query_table_add(struct query_table *table, struct query *query);
struct query *query_table_find(const struct query_table *table, uint16_t id);
void query_table_remove(struct query_table *table, const struct query *query);

#endif
