/* What the command line asked for. docs/loadgen.md describes each flag. */
#ifndef LOADGEN_SETTINGS_H
#define LOADGEN_SETTINGS_H

#include "address.h"
#include "answer_key.h"
#include "arrivals.h"

#include <sched.h>

enum {
    MAX_POPULATIONS = 64,
    MAX_WATCHED = 64,
    MAX_PROCESSES = 256,
    MAX_CLIENTS = 1000000,
    MAX_BINS = 20000,
    MAX_IN_FLIGHT = 30000, /* under half of the 65,536 IDs, so a free one is always near */
    MAX_PADDING = 1024,
    MAX_DOH_PATH = 512,
    MAX_DOH_WINDOW = 1 << 30, /* so large that flow control never holds the server back */
};

enum transport {
    TRANSPORT_UDP,
    TRANSPORT_TCP,
    TRANSPORT_DOT,
    TRANSPORT_DOH,
    TRANSPORT_DOQ
};

enum mode {
    MODE_PERSISTENT,
    MODE_PER_QUERY,
    MODE_IDLE,
    MODE_HOARD,
    MODE_SILENT,
    MODE_HALF_HELLO,
    MODE_FULL_HELLO,
    MODE_REPLAY
};

enum tls_version {
    TLS_EITHER,
    TLS_ONLY_1_2,
    TLS_ONLY_1_3
};

extern const char *const transport_names[];
extern const char *const mode_names[];

struct population_settings {
    const char *name, *address, *source, *queries, *expect_rcodes, *expect_address;
    const char *suites, *ciphers, *groups, *signature_algorithms, *server_name, *ca_file, *doh_path;
    int transport, mode, tls_version;
    int port, connections, in_flight, padding, repeat, key_updates;
    int doh_window;
    double rate, random_subdomains;
    struct schedule schedule; /* empty in a closed loop */
    int64_t start, stop, deadline, reconnect_delay;
    bool even_arrivals, no_reconnect, graceful_close, fast_open;
    bool dnssec_ok, checking_disabled, no_recursion, no_edns;
    bool resume, single_use_tickets, record_per_query, doh_get;
    bool once, never_read;
    const char *latencies, *expect_answers, *timing;
    int64_t idle_timeout;

    /* Derived by settings_complete. */
    union address server;
    struct sources sources;
    union address expected_address;
    uint32_t expected_rcodes; /* one bit each */
    struct answer_key answer_key;

    /* Set by settings_take_share. Of the connections, arrivals or clients, this process plays those
     * whose number leaves `share` when it is divided by `shares`: none, if `share` is too high. */
    size_t share, shares;
    size_t own_connections;
};

struct settings {
    int64_t seconds, warmup, bin_seconds, setup_timeout, lag_limit;
    uint64_t seed;
    const char *output;
    bool events, allow_remote, eager, check;
    int processes;
    cpu_set_t cpus;
    int watched[MAX_WATCHED];
    size_t watched_count;
    struct population_settings populations[MAX_POPULATIONS];
    size_t population_count;
};

/* Exits with a message when the call is wrong. */
void settings_parse(struct settings *settings, int argc, char **argv);

_Noreturn void reject_population(const struct population_settings *population, const char *format,
                                 ...) __attribute__((format(printf, 2, 3)));

static inline size_t bin_count(const struct settings *settings)
{
    return (size_t)((settings->seconds + settings->bin_seconds - 1) / settings->bin_seconds);
}

static inline bool uses_tls(const struct population_settings *population)
{
    return population->transport == TRANSPORT_DOT || population->transport == TRANSPORT_DOH ||
           population->transport == TRANSPORT_DOQ;
}

static inline bool uses_datagrams(const struct population_settings *population)
{
    return population->transport == TRANSPORT_UDP || population->transport == TRANSPORT_DOQ;
}

static inline bool is_open_loop(const struct population_settings *population)
{
    return population->schedule.count > 0 || population->mode == MODE_REPLAY;
}

static inline bool has_share(const struct population_settings *population)
{
    return population->share < population->shares;
}

/* Such clients take a slot and never finish a handshake. */
static inline bool stalls(const struct population_settings *population)
{
    return population->mode == MODE_SILENT || population->mode == MODE_HALF_HELLO ||
           population->mode == MODE_FULL_HELLO;
}

/* Arrivals add to the connections that it holds, up to --connections. */
static inline bool accumulates(const struct population_settings *population)
{
    return population->mode == MODE_HOARD || population->mode == MODE_FULL_HELLO;
}

/* Each arrival is a new connection, not a query on one of a fixed set. */
static inline bool connects_on_arrival(const struct population_settings *population)
{
    return population->schedule.count > 0 && population->mode != MODE_PERSISTENT;
}

#endif
