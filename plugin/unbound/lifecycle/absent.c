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
NO_ACTION(shutdown, void)
NO_ACTION(worker_configure, struct worker *worker)
NO_ACTION(worker_halt, void)
NO_ACTION(worker_delete, struct worker *worker)
NO_ACTION(query, struct comm_point *point)
RETURNS(0, accept, struct comm_point *listener)
RETURNS(0, adopt, struct comm_point *handler, int fd)
RETURNS(0, send_reply, struct comm_point *handler)
RETURNS(0, defer_close, struct comm_point *handler)
NO_ACTION(closed, struct comm_point *point)
RETURNS(0, datagrams, struct comm_point *point)
RETURNS(0, refused, struct comm_reply *reply, struct query_info *query, uint16_t id, uint16_t flags,
        struct edns_data *edns)
RETURNS(0, jostled, struct mesh_state *state, struct mesh_reply *reply)
/* clang-format on */
