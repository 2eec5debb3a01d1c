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

struct adtls_daemon {
    struct daemon *unbound;
    const struct config_file *cfg;
    struct adtls_options *options;
    const char *chroot; /* once the process is inside it, or NULL */
    struct ssl_ctx_st *dot_context, *doh_context, *doq_context;
    gid_t group;
    bool in_fast_reload;
};

struct adtls_daemon adtls_daemon_of(struct daemon *daemon);
/* The caller of the reload in progress gets this as an error. */
void adtls_daemon_report(const struct adtls_daemon *daemon, const char *problem);
bool adtls_daemon_has_problem(const struct adtls_daemon *daemon);
/* For worker 0. */
bool adtls_is_in_fast_reload(const struct worker *worker);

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
