/* What we read of Unbound's daemon, its configuration and its workers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "tls/types.h"

struct adtls_options;
struct config_file;
struct daemon;
struct event_base;
struct remote_stream;
struct worker;

struct adtls_options *adtls_config_options(const struct config_file *cfg);
size_t adtls_config_threads(const struct config_file *cfg);
/* How many descriptors each thread may need for Unbound's own work. */
size_t adtls_config_descriptors(const struct config_file *cfg);
bool adtls_config_has_chroot(const struct config_file *cfg);
/* The caller frees the array. NULL if out of memory. */
const char **adtls_config_ticket_files(const struct config_file *cfg, size_t *count);

struct adtls_daemon {
    const struct config_file *cfg;
    struct adtls_options *options;
    const char *chroot; /* once the process is inside it, or NULL */
    struct ssl_ctx_st *dot_context, *doh_context;
    gid_t group;
    bool in_fast_reload;
};

struct adtls_daemon adtls_daemon_of(const struct daemon *daemon);

/* What stays the same for as long as a worker runs. */
struct adtls_thread {
    size_t number, count;
    struct event_base *events;
    size_t longest_query;
};

struct adtls_thread adtls_thread_of(const struct worker *worker);
size_t adtls_thread_number(const struct worker *worker);
/* Unbound's own clock moves only with its own events, so each of ours must move it too. */
void adtls_thread_update_clock(struct worker *worker);

/* False if the stream broke. */
bool adtls_control_print(struct remote_stream *stream, const char *text);
