/* Counts queries and answers, and times each answer from the moment that its query was taken up. */
#pragma once

#include "unbound/context/worker.h"

/*
 * Between these two, queries share their start, and prompt answers their end. So a connection's
 * pass or a batch of datagrams reads no clock for each query. Elsewhere each is timed by itself.
 */
void adtls_answers_begin_round(struct adtls_worker *worker, uint64_t now_ns);
void adtls_answers_end_round(struct adtls_worker *worker, uint64_t now_ns);

/* A query has passed access control and the check of its header. */
void adtls_answers_note_query(struct adtls_worker *worker, const struct comm_point *point);
