/*
 * The functions that the patches call. Unless its comment says otherwise, one that returns int says
 * whether it dealt with the matter; on 0, Unbound goes on as it would unpatched. Programs other
 * than the daemon link absent.c instead.
 */
#ifndef ADTLS_HOOKS_H
#define ADTLS_HOOKS_H

#include <stddef.h>
#include <stdint.h>

struct adtls_options;
struct comm_point;
struct comm_reply;
struct config_file;
struct daemon;
struct delegpt;
struct dns_msg;
struct doq_conn;
struct doq_pkt_addr;
struct edns_data;
struct iter_qstate;
struct mesh_area;
struct mesh_reply;
struct mesh_state;
struct module_env;
struct module_qstate;
struct ngtcp2_callbacks;
struct ngtcp2_mem;
struct ngtcp2_settings;
struct ngtcp2_transport_params;
struct query_info;
struct regional;
struct remote_stream;
struct respip_client_info;
struct sldns_buffer;
struct worker;

/* Configuration, in every program. */
struct adtls_options *adtls_hook_config_create(void);
void adtls_hook_config_delete(struct adtls_options *options);
int adtls_hook_option_words(const char *name);
/* Frees its arguments. `second` and `third` are NULL for an option of one word. */
void adtls_hook_option(char *name, char *first, char *second, char *third);
void adtls_hook_config_parsed(void);
int adtls_hook_get_option(struct config_file *cfg, const char *name, void (*print)(char *, void *),
                          void *context);
int adtls_hook_takes_proxied_doh(struct config_file *cfg);
void adtls_hook_control_usage(void);
void adtls_hook_checkconf(struct config_file *cfg);

/* The daemon's life. This comes before Unbound fixes the descriptor limit and opens its ports. */
void adtls_hook_before_ports(struct config_file *cfg);
int adtls_hook_proxied_doh(void);
/* With privileges, before the fork and the chroot. */
void adtls_hook_setup(struct daemon *daemon);
/* Before the workers start, and when fast_reload has swapped the configuration. */
void adtls_hook_configure(struct daemon *daemon);
int adtls_hook_has_ticket_keys(void);
/* On the main thread, at the end of start-up and of every reload. */
void adtls_hook_reloaded(int applied);
void adtls_hook_shutdown(void);

/* Whether the command just handled asks for new keys. The rest run on fast_reload's thread. */
int adtls_hook_keys_requested(void);
/* These two return 0 for a bad file, which daemon_reload_problem is told of. */
int adtls_hook_check_keys(struct daemon *daemon);
int adtls_hook_prepare_keys(struct daemon *daemon, void *dot_context);
/* While the workers are paused, and the new contexts are the daemon's. */
void adtls_hook_commit_keys(struct daemon *daemon);

/* On the worker's thread: as it starts and after fast_reload, and when its loop has ended. */
void adtls_hook_worker_configure(struct worker *worker);
void adtls_hook_worker_halt(void);
/* On the main thread, once the worker's connections are gone. */
void adtls_hook_worker_delete(struct worker *worker);
/* Whether a query is to be dropped unread. */
int adtls_hook_blocks(struct comm_reply *reply);

/* Before the request handler, which may be given no `reply`, and after it. Returns `answered`. */
void adtls_hook_request(struct comm_reply *reply);
int adtls_hook_handled(struct comm_reply *reply, int answered);
/* In between, where Unbound counts a query and a cache miss. */
void adtls_hook_query(struct comm_point *point);
void adtls_hook_cache_miss(void);
/* An answer is being sent that the request handler did not return. */
void adtls_hook_late_answer(struct comm_reply *reply);

int adtls_hook_command(struct remote_stream *stream, const char *line);
int adtls_hook_print_stats(struct remote_stream *stream); /* 0 if the stream broke */

/* Incoming connections. `shared` is the buffer in which the worker's UDP sockets are served. */
void adtls_hook_new_handler(struct comm_point *handler, struct sldns_buffer *shared);
int adtls_hook_accept(struct comm_point *listener);
int adtls_hook_adopt(struct comm_point *handler, int fd);
int adtls_hook_send_reply(struct comm_point *handler);
/* Returns the idle timeout to promise by edns-tcp-keepalive. */
int adtls_hook_keepalive(struct comm_point *handler, int timeout_ms);
/* Whether a newcomer gets a slot by eviction, so that a timeout need not free this one. */
int adtls_hook_makes_room(struct comm_point *handler);
int adtls_hook_defer_close(struct comm_point *handler);
/* The connection is about to be closed. 0 if nothing more can be written to it. */
int adtls_hook_may_send_goaway(struct comm_point *handler);
void adtls_hook_closed(struct comm_point *point);

/* A UDP socket is readable. */
int adtls_hook_datagrams(struct comm_point *point);

/* A DoQ socket is readable; has a packet to send in its buffer. */
int adtls_hook_doq_read(struct comm_point *point);
int adtls_hook_doq_send(struct comm_point *point, struct doq_pkt_addr *to);
/* May change what ngtcp2 is about to be given. Returns its allocator, or NULL. */
const struct ngtcp2_mem *adtls_hook_doq_setup(struct doq_conn *conn,
                                              struct ngtcp2_callbacks *callbacks,
                                              struct ngtcp2_settings *settings,
                                              struct ngtcp2_transport_params *parameters);
/* The client is to be granted another stream. */
int adtls_hook_doq_stream_closed(struct doq_conn *conn);
/* All but the struct itself has been freed. */
void adtls_hook_doq_closed(struct doq_conn *conn);

/* A query needs a new lookup. On 0 it gets none; otherwise Unbound makes space as it would. */
int adtls_hook_may_make_space(struct mesh_area *mesh, struct comm_reply *reply);
/* Too many queries are waiting for lookups. True if this one may join them all the same. */
int adtls_hook_may_pass_reply_limit(struct mesh_area *mesh, struct comm_reply *reply);
/* A query for which the request list has no room. */
int adtls_hook_refused(struct comm_reply *reply, struct query_info *query, uint16_t id,
                       uint16_t flags, struct edns_data *edns);
int adtls_hook_jostled(struct mesh_state *state, struct mesh_reply *reply);

/* TopDomains. A query missed the message cache: 1 if an NXDOMAIN is now in the client's buffer. */
int adtls_hook_answer_from_proofs(struct module_env *env, struct query_info *query,
                                  struct edns_data *edns, struct comm_reply *client,
                                  struct respip_client_info *tags, int rpz_passthru,
                                  struct regional *region);
/* Returns the answer that the negative cache made, or NULL if it must not be used. */
struct dns_msg *adtls_hook_synthesized(struct query_info *query, struct dns_msg *message);
/* A lookup is about to ask a server. 0 if it must fail instead. */
int adtls_hook_lookup_allowed(struct module_qstate *qstate, struct iter_qstate *iq);
void adtls_hook_lookup_sent(struct module_qstate *qstate, struct iter_qstate *iq);
/* `type` is an enum response_type. */
void adtls_hook_lookup_response(struct module_qstate *qstate, struct iter_qstate *iq, int type);
/* An upstream query timed out, or the lookup is being deleted. */
void adtls_hook_lookup_failed(struct module_qstate *qstate, struct iter_qstate *iq);
/* A module is about to run. 1 if TopDomains has failed the lookup, which then ends at once. */
int adtls_hook_lookup_cancelled(struct module_qstate *qstate);
/* 1 if cached answers may be unvalidated, so that Unbound's own lookups must not use them. */
int adtls_hook_cache_unvalidated(void);
/* These two differ from Unbound's own behaviour only in selective mode. `signer` may be NULL. */
int adtls_hook_skips_validation(struct module_qstate *qstate, uint8_t *name, size_t size,
                                uint8_t *signer);
int adtls_hook_validates(struct delegpt *zone);

#endif
