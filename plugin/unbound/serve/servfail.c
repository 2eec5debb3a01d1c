/* A full request list costs a stream client one query, and not its connection. */
#include "config.h"

#include "services/listen_dnsport.h"
#include "services/mesh.h"
#include "sldns/sbuffer.h"
#include "util/data/msgencode.h"

#include "unbound/context/worker.h"
#include "unbound/hooks.h"

static bool wants_servfail(const struct comm_point *point)
{
    struct adtls_worker *worker = adtls_this_worker;
    if (!worker || !point->adtls)
        return false;
    if (adtls_in_dry_run(worker->options, worker->options->stream_servfail))
        adtls_count(worker, ADTLS_COUNT_DRY_SERVFAIL);
    return adtls_applies(worker->options, worker->options->stream_servfail);
}

/* Any of Unbound's buffers may hold the query that is doing the jostling, so none is used. */
static void send_on_tcp(struct comm_reply *reply, sldns_buffer *answer)
{
    struct comm_point *point = reply->c;
    struct tcp_req_info *requests = point->tcp_req_info;
    sldns_buffer *spool = requests->spool_buffer;
    int in_handler = requests->in_worker_handle;
    requests->spool_buffer = answer;
    /* With adtls-stream off, this queues the answer rather than writing it over that query. */
    if (in_handler)
        requests->in_worker_handle = point->tcp_is_reading = 0;
    comm_point_send_reply(reply);
    if (in_handler)
        requests->in_worker_handle = point->tcp_is_reading = 1;
    requests->spool_buffer = spool;
}

static void send_on_http2(struct comm_reply *reply, struct http2_stream *stream,
                          sldns_buffer *answer)
{
    struct comm_point *point = reply->c;
    struct http2_stream *current = point->h2_stream;
    sldns_buffer *own = point->buffer;
    point->h2_stream = stream;
    point->buffer = answer;
    comm_point_send_reply(reply);
    point->buffer = own;
    point->h2_stream = current;
}

static void send_servfail(struct comm_reply *reply, struct http2_stream *stream,
                          struct query_info *query, uint16_t id, uint16_t flags,
                          struct edns_data edns)
{
    uint8_t text[] = "\0\0too many queries are being resolved"; /* extended error 0, "other" */
    struct edns_option extended_error = {.next = edns.opt_list_out,
                                         .opt_code = LDNS_EDNS_EDE,
                                         .opt_len = sizeof text - 1,
                                         .opt_data = text};
    edns.opt_list_out = &extended_error;
    sldns_buffer *answer = adtls_this_worker->error_buffer;
    error_encode(answer, LDNS_RCODE_SERVFAIL, query, id, flags, &edns);
    adtls_count(adtls_this_worker, ADTLS_COUNT_SERVFAIL);
    if (reply->c->tcp_req_info)
        send_on_tcp(reply, answer);
    else
        send_on_http2(reply, stream, answer);
}

int adtls_hook_refused(struct comm_reply *reply, struct query_info *query, uint16_t id,
                       uint16_t flags, struct edns_data *edns)
{
    if (!wants_servfail(reply->c))
        return 0;
    send_servfail(reply, reply->c->h2_stream, query, id, flags, *edns);
    return 1;
}

int adtls_hook_jostled(struct mesh_state *state, struct mesh_reply *reply)
{
    if (!state->is_jostled || !wants_servfail(reply->query_reply.c))
        return 0;
    struct query_info query = state->s.qinfo;
    query.qname = reply->qname;
    query.local_alias = reply->local_alias;
    send_servfail(&reply->query_reply, reply->h2_stream, &query, reply->qid, reply->qflags,
                  reply->edns);
    return 1;
}
