#include "config.h"

#include "unbound/adapter/request_list.h"

#include "daemon/worker.h"
#include "services/listen_dnsport.h"
#include "services/mesh.h"
#include "sldns/sbuffer.h"
#include "util/data/msgencode.h"

/* In each of Unbound's two lists, so that a search is quick however long they are. */
#define LONGEST_SEARCH 1024
/* Of waiting queries, for each lookup that the list may hold. As in mesh_new_client. */
#define QUERIES_A_LOOKUP 16

struct adtls_asker adtls_asker_of(const struct comm_reply *reply)
{
    return (struct adtls_asker){adtls_address_of(&reply->client_addr), reply->c->type != comm_udp};
}

bool adtls_reply_is_datagram(const struct comm_reply *reply)
{
    return reply->c->type == comm_udp;
}

bool adtls_reply_is_for_proxy(const struct comm_reply *reply)
{
    const struct comm_point *port = reply->c->tcp_parent ? reply->c->tcp_parent : reply->c;
    return port->pp2_enabled && !reply->is_proxied;
}

struct mesh_area *adtls_request_list_of(const struct worker *worker)
{
    return worker->env.mesh;
}

size_t adtls_request_list_capacity(const struct mesh_area *mesh)
{
    return mesh->max_reply_states;
}

struct comm_point *adtls_reply_handler(const struct comm_reply *reply)
{
    return reply->c;
}

size_t adtls_request_list_size(const struct mesh_area *mesh, enum adtls_list_limit limit)
{
    return limit == ADTLS_LOOKUPS ? mesh->num_reply_states : mesh->num_reply_addrs;
}

bool adtls_request_list_is_full(const struct mesh_area *mesh)
{
    return mesh->num_reply_states >= mesh->max_reply_states;
}

bool adtls_request_list_is_overfull(const struct mesh_area *mesh)
{
    return mesh->num_reply_addrs > mesh->max_reply_states * (QUERIES_A_LOOKUP + 1);
}

void adtls_request_list_visit(struct mesh_area *mesh, enum adtls_list_limit limit, size_t every,
                              adtls_asker_test *visit, void *context)
{
    struct mesh_state *const lists[] = {mesh->jostle_first, mesh->forever_first};
    size_t seen = 0;
    for (size_t i = 0; i < ADTLS_LENGTH(lists); i++)
        for (const struct mesh_state *lookup = lists[i]; lookup; lookup = lookup->next)
            for (const struct mesh_reply *reply = lookup->reply_list; reply;
                 reply = limit == ADTLS_LOOKUPS ? NULL : reply->next)
                if (seen++ % every == 0 && !visit(adtls_asker_of(&reply->query_reply), context))
                    return;
}

static bool all_pass(const struct mesh_state *lookup, adtls_asker_test *test, void *context)
{
    for (const struct mesh_reply *reply = lookup->reply_list; reply; reply = reply->next)
        if (!test(adtls_asker_of(&reply->query_reply), context))
            return false;
    return true;
}

struct mesh_state *adtls_request_list_find(struct mesh_area *mesh, adtls_asker_test *test,
                                           void *context)
{
    struct mesh_state *const lists[] = {mesh->jostle_first, mesh->forever_first};
    for (size_t i = 0; i < ADTLS_LENGTH(lists); i++) {
        struct mesh_state *lookup = lists[i];
        for (size_t seen = 0; lookup && seen < LONGEST_SEARCH; seen++, lookup = lookup->next)
            if (lookup->reply_list && !lookup->cb_list && lookup->super_set.count == 0 &&
                all_pass(lookup, test, context))
                return lookup;
    }
    return NULL;
}

bool adtls_request_list_next_passes(struct mesh_area *mesh, adtls_asker_test *test, void *context)
{
    return !mesh->jostle_first || all_pass(mesh->jostle_first, test, context);
}

void adtls_request_list_condemn(struct mesh_area *mesh, struct mesh_state *lookup)
{
    if (lookup->list_select == mesh_forever_list) {
        mesh->num_forever_states--;
        mesh_list_remove(lookup, &mesh->forever_first, &mesh->forever_last);
    } else {
        mesh_list_remove(lookup, &mesh->jostle_first, &mesh->jostle_last);
    }
    lookup->list_select = mesh_jostle_list;
    lookup->has_first_reply_time = 0;
    lookup->prev = NULL;
    lookup->next = mesh->jostle_first;
    *(lookup->next ? &lookup->next->prev : &mesh->jostle_last) = lookup;
    mesh->jostle_first = lookup;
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

static void send_servfail(sldns_buffer *answer, struct comm_reply *reply,
                          struct http2_stream *stream, struct query_info *query, uint16_t id,
                          uint16_t flags, struct edns_data edns)
{
    uint8_t text[] = "\0\0too many queries are being resolved"; /* extended error 0, "other" */
    struct edns_option extended_error = {.next = edns.opt_list_out,
                                         .opt_code = LDNS_EDNS_EDE,
                                         .opt_len = sizeof text - 1,
                                         .opt_data = text};
    edns.opt_list_out = &extended_error;
    error_encode(answer, LDNS_RCODE_SERVFAIL, query, id, flags, &edns);
    if (reply->c->tcp_req_info)
        send_on_tcp(reply, answer);
    else
        send_on_http2(reply, stream, answer);
}

void adtls_fail_refused_query(struct adtls_buffers *buffers, struct comm_reply *reply,
                              struct query_info *query, uint16_t id, uint16_t flags,
                              const struct edns_data *edns)
{
    send_servfail(buffers->error, reply, reply->c->h2_stream, query, id, flags, *edns);
}

struct comm_point *adtls_jostled_handler(const struct mesh_state *lookup,
                                         const struct mesh_reply *reply)
{
    return lookup->is_jostled ? reply->query_reply.c : NULL;
}

void adtls_fail_jostled_query(struct adtls_buffers *buffers, struct mesh_state *lookup,
                              struct mesh_reply *reply)
{
    struct query_info query = lookup->s.qinfo;
    query.qname = reply->qname;
    query.local_alias = reply->local_alias;
    send_servfail(buffers->error, &reply->query_reply, reply->h2_stream, &query, reply->qid,
                  reply->qflags, reply->edns);
}
