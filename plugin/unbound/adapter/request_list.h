/* Unbound's request list, the mesh: the lookups in progress, and the clients that wait for each. */
#pragma once

#include "base/address.h"
#include "unbound/adapter/handler.h"

struct edns_data;
struct mesh_area;
struct mesh_reply;
struct mesh_state;
struct query_info;

/* Who asked. Over UDP the address is not proven. */
struct adtls_asker {
    struct adtls_address address;
    bool is_proven;
};

struct adtls_asker adtls_asker_of(const struct comm_reply *reply);
bool adtls_reply_is_datagram(const struct comm_reply *reply);
/* A proxy asks for itself, as in a health check. */
bool adtls_reply_is_for_proxy(const struct comm_reply *reply);
struct comm_point *adtls_reply_handler(const struct comm_reply *reply);

typedef bool adtls_asker_test(struct adtls_asker asker, void *context);

/* The list has two limits: on lookups that somebody waits for, and on all waiting queries. */
enum adtls_list_limit {
    ADTLS_LOOKUPS,
    ADTLS_WAITING_QUERIES,
    ADTLS_LIST_LIMITS,
};

struct mesh_area *adtls_request_list_of(const struct worker *worker);
size_t adtls_request_list_capacity(const struct mesh_area *mesh);
size_t adtls_request_list_size(const struct mesh_area *mesh, enum adtls_list_limit limit);
bool adtls_request_list_is_full(const struct mesh_area *mesh);
/* Whether the waiting queries are a list's length past their limit. */
bool adtls_request_list_is_overfull(const struct mesh_area *mesh);
/* Calls `visit` for every Nth of what the limit counts, for as long as it returns true. */
void adtls_request_list_visit(struct mesh_area *mesh, enum adtls_list_limit limit, size_t every,
                              adtls_asker_test *visit, void *context);

/* An old lookup that nothing else depends on, and whose askers all pass. NULL if none is found. */
struct mesh_state *adtls_request_list_find(struct mesh_area *mesh, adtls_asker_test *test,
                                           void *context);
/* Whether all the askers of the lookup that Unbound would jostle next pass, if it has any. */
bool adtls_request_list_next_passes(struct mesh_area *mesh, adtls_asker_test *test, void *context);
/* Makes it the one that mesh_make_new_space jostles, whatever its age. */
void adtls_request_list_condemn(struct mesh_area *mesh, struct mesh_state *lookup);

/* SERVFAIL with an extended error, on a stream, for a query that found no room or was jostled. */
void adtls_fail_refused_query(struct adtls_buffers *buffers, struct comm_reply *reply,
                              struct query_info *query, uint16_t id, uint16_t flags,
                              const struct edns_data *edns);
/* NULL if the lookup is being deleted for another cause. */
struct comm_point *adtls_jostled_handler(const struct mesh_state *lookup,
                                         const struct mesh_reply *reply);
void adtls_fail_jostled_query(struct adtls_buffers *buffers, struct mesh_state *lookup,
                              struct mesh_reply *reply);
