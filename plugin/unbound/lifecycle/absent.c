/* libunbound, the tools and the test programs share files with the daemon, and do without adtls. */
#include "unbound/hooks.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* clang-format off */
#define NO_ACTION(name, ...) __attribute__((weak)) void adtls_hook_##name(__VA_ARGS__) {}
#define RETURNS(value, name, ...) \
    __attribute__((weak)) int adtls_hook_##name(__VA_ARGS__) { return value; }

NO_ACTION(before_ports, struct config_file *cfg)
RETURNS(0, proxied_doh, void)
NO_ACTION(setup, struct daemon *daemon)
NO_ACTION(configure, struct daemon *daemon)
RETURNS(0, has_ticket_keys, void)
NO_ACTION(reloaded, int applied)
NO_ACTION(shutdown, void)
NO_ACTION(worker_configure, struct worker *worker)
NO_ACTION(worker_halt, void)
NO_ACTION(worker_delete, struct worker *worker)
RETURNS(0, blocks, struct comm_reply *reply)
NO_ACTION(request, struct comm_reply *reply)
RETURNS(answered, handled, struct comm_reply *reply, int answered)
NO_ACTION(query, struct comm_point *point)
NO_ACTION(cache_miss, void)
NO_ACTION(late_answer, struct comm_reply *reply)
NO_ACTION(new_handler, struct comm_point *handler, struct sldns_buffer *shared)
RETURNS(0, accept, struct comm_point *listener)
RETURNS(0, adopt, struct comm_point *handler, int fd)
RETURNS(0, send_reply, struct comm_point *handler)
RETURNS(timeout_ms, keepalive, struct comm_point *handler, int timeout_ms)
RETURNS(0, makes_room, struct comm_point *handler)
RETURNS(0, defer_close, struct comm_point *handler)
RETURNS(1, may_send_goaway, struct comm_point *handler)
NO_ACTION(closed, struct comm_point *point)
RETURNS(0, datagrams, struct comm_point *point)
RETURNS(0, doq_read, struct comm_point *point)
RETURNS(0, doq_send, struct comm_point *point, struct doq_pkt_addr *to)
RETURNS(0, doq_stream_closed, struct doq_conn *conn)
NO_ACTION(doq_closed, struct doq_conn *conn)
RETURNS(1, may_make_space, struct mesh_area *mesh, struct comm_reply *reply)
RETURNS(0, may_pass_reply_limit, struct mesh_area *mesh, struct comm_reply *reply)
RETURNS(0, refused, struct comm_reply *reply, struct query_info *query, uint16_t id, uint16_t flags,
        struct edns_data *edns)
RETURNS(0, jostled, struct mesh_state *state, struct mesh_reply *reply)

RETURNS(0, answer_from_proofs, struct module_env *env, struct query_info *query,
        struct edns_data *edns, struct comm_reply *client, struct respip_client_info *tags,
        int rpz_passthru, struct regional *region)
RETURNS(1, lookup_allowed, struct module_qstate *qstate, struct iter_qstate *iq)
NO_ACTION(lookup_sent, struct module_qstate *qstate, struct iter_qstate *iq)
NO_ACTION(lookup_response, struct module_qstate *qstate, struct iter_qstate *iq, int type)
NO_ACTION(lookup_failed, struct module_qstate *qstate, struct iter_qstate *iq)
RETURNS(0, lookup_cancelled, struct module_qstate *qstate)
RETURNS(0, cache_unvalidated, void)
RETURNS(0, skips_validation, struct module_qstate *qstate, uint8_t *name, size_t size,
        uint8_t *signer)
RETURNS(1, validates, struct delegpt *zone)
/* clang-format on */

__attribute__((weak)) struct dns_msg *adtls_hook_synthesized(struct query_info *query,
                                                             struct dns_msg *message)
{
    return message;
}

__attribute__((weak)) const struct ngtcp2_mem *
adtls_hook_doq_setup(struct doq_conn *conn, struct ngtcp2_callbacks *callbacks,
                     struct ngtcp2_settings *settings, struct ngtcp2_transport_params *parameters)
{
    return 0;
}
