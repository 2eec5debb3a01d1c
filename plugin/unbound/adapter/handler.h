/* A handler is Unbound's state for one stream connection. Holding one is what a slot is. */
#pragma once

#include "admission/client.h"
#include "unbound/adapter/port.h"

struct adtls_connection;
struct nghttp2_session;
struct sldns_buffer;

/* NULL for a handler that we do not track, and for a UDP socket. */
struct adtls_connection *adtls_handler_connection(const struct comm_point *handler);
void adtls_handler_set_connection(struct comm_point *handler, struct adtls_connection *connection);
bool adtls_handler_is_of(const struct comm_point *handler, const struct adtls_port *port);
int adtls_handler_fd(const struct comm_point *handler);
struct ssl_st *adtls_handler_tls(const struct comm_point *handler);
struct adtls_peer adtls_handler_peer(const struct comm_point *handler);
void adtls_handler_set_peer(struct comm_point *handler, const struct adtls_peer *peer);

/* For one that Unbound has accepted itself, and has yet to give its descriptor. */
void adtls_handler_set_fd(struct comm_point *handler, int fd);

/*
 * Gives a connection that we accepted a free handler, which from then on owns the descriptor, the
 * TLS object and the limit. NULL, with nothing taken over, if none is free or memory is short.
 */
struct comm_point *adtls_handler_take(const struct adtls_port *port,
                                      struct adtls_connection *connection, int fd,
                                      struct ssl_st *tls, const struct adtls_peer *peer,
                                      struct tcl_addr *limit);
void adtls_handler_end_handshake(struct comm_point *handler);
void adtls_handler_rule_out_http2(struct comm_point *handler);
/* From here on Unbound does the reading and writing. */
void adtls_handler_hand_back(struct comm_point *handler);
/* Calls adtls_hook_closed. */
void adtls_handler_close(struct comm_point *handler);

uint64_t adtls_handler_timeout_ms(const struct comm_point *handler);
/* Undoes the cut that stock makes once half of the slots are taken. */
void adtls_handler_restore_timeout(struct comm_point *handler);
bool adtls_handler_has_whole_timeout(const struct comm_point *handler);
/* Whether its client has been told the timeout by edns-tcp-keepalive. */
bool adtls_handler_has_told_timeout(const struct comm_point *handler);
/* Whether it may outlast its timeout, because a query of its own is being resolved. */
bool adtls_handler_may_wait(struct comm_point *handler);

/* Whether a request has begun, and its answer is not yet written. */
bool adtls_handler_owes_answer(const struct comm_point *handler);
void adtls_handler_prefetch(const struct comm_point *handler);

/* A worker's buffers, which all of its connections use, so that they stay in the cache. */
struct adtls_buffers {
    struct sldns_buffer *query, *error;
};

bool adtls_buffers_init(struct adtls_buffers *buffers, size_t longest_query);
void adtls_buffers_clear(struct adtls_buffers *buffers);

/* The answer lies in `buffers`. It is empty if it comes later, by adtls_hook_send_reply, or never.
 */
struct adtls_cursor adtls_handler_ask(struct comm_point *handler, struct adtls_buffers *buffers,
                                      struct adtls_cursor query);
/* Within adtls_hook_send_reply, for TCP and DoT. */
struct adtls_cursor adtls_handler_late_answer(const struct comm_point *handler);

/* Against stream-wait-size, which all workers share. */
bool adtls_stream_wait_reserve(size_t size);
void adtls_stream_wait_release(size_t size);
size_t adtls_stream_wait_limit(void);

/* NULL once the session must not be used any more. */
struct nghttp2_session *adtls_handler_http2(const struct comm_point *handler);
/* After nghttp2 has failed. This may replace the session, by one that sends GOAWAY. */
void adtls_handler_http2_failed(struct comm_point *handler, int error);
/* Whether Unbound has dropped a query, and so wants the connection closed. */
bool adtls_handler_http2_is_dropped(const struct comm_point *handler);

/* `start` is the first of what a client without TLS has sent. */
bool adtls_is_http1(struct adtls_cursor start);
struct adtls_cursor adtls_http1_refusal(void);

/* Bytes in http-query-buffer-size and http-response-buffer-size, which all workers share. */
struct adtls_http2_bytes {
    size_t queries, responses;
};

struct adtls_http2_bytes adtls_handler_http2_bytes(const struct comm_point *handler);
struct adtls_http2_bytes adtls_http2_bytes_in_use(void);
struct adtls_http2_bytes adtls_http2_bytes_allowed(void);
