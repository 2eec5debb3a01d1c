/* What the statistics need to know of a query and its answer. */
#pragma once

#include <stdint.h>

#include "base/cursor.h"
#include "include/counters.h"

struct comm_point;
struct comm_reply;

/* One of the counters "transport.*". */
enum adtls_counter adtls_transport_counter(const struct comm_point *point);

/* Unbound copies this along with the reply, for as long as the query waits for a lookup. */
uint64_t adtls_reply_asked_ns(const struct comm_reply *reply);
void adtls_reply_set_asked_ns(struct comm_reply *reply, uint64_t asked_ns);

/* The answer that the request handler has just returned, or that is being sent apart from that. */
struct adtls_cursor adtls_reply_prompt_answer(const struct comm_reply *reply);
struct adtls_cursor adtls_reply_late_answer(const struct comm_reply *reply);
