#include "settings_complete.h"

#include "dns.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_IDLE_TIMEOUT (10 * SECOND)
enum {
    DEFAULT_HOARD = 10000,
    DOQ_PADDING = 128 /* RFC 9250 asks for padding, and RFC 8467 for this size */
};

static void check_combinations(const struct population_settings *p)
{
    bool replays = p->mode == MODE_REPLAY;
    bool asks = p->mode == MODE_PERSISTENT || p->mode == MODE_PER_QUERY || replays;
    bool paced = p->rate >= 0 || p->schedule.count > 0;
    bool tunes_tls = p->resume || p->tls_version || p->suites || p->ciphers || p->groups ||
                     p->signature_algorithms || p->ca_file;
    const struct {
        bool broken;
        const char *message;
    } rules[] = {
        {!p->port, "--port is missing"},
        {asks && !p->queries, "--queries is missing"},
        {replays && !p->timing, "--mode replay needs --timing"},
        {!replays && (p->timing || p->idle_timeout >= 0),
         "--timing and --idle-timeout need --mode replay"},
        {replays && (paced || p->connections || p->repeat > 1 || p->no_reconnect),
         "--timing says who asks when: drop --rate, --phase, --connections, --repeat and "
         "--no-reconnect"},
        {p->rate >= 0 && p->schedule.count > 0, "give --rate or --phase, not both"},
        {p->mode == MODE_HOARD && !paced, "--mode hoard needs --rate or --phase"},
        {p->mode == MODE_FULL_HELLO && !(paced && uses_tls(p)),
         "--mode full-hello needs --rate or --phase, and --transport dot, doh or doq"},
        {paced && !asks && !accumulates(p), "this mode takes --connections, and no rate"},
        {paced && p->mode == MODE_PER_QUERY && p->connections,
         "with a rate, --mode per-query opens as many connections as it needs: drop --connections"},
        {p->once && (paced || p->mode != MODE_PERSISTENT),
         "--once needs --mode persistent, and no rate"},
        {p->in_flight > 1 && p->mode != MODE_PERSISTENT && !replays,
         "--in-flight needs --mode persistent or replay"},
        {p->transport == TRANSPORT_UDP && !asks, "this mode needs connections, and UDP has none"},
        {p->fast_open && (uses_datagrams(p) || stalls(p) || !p->queries),
         "--fast-open needs TCP connections that carry queries"},
        {tunes_tls && !uses_tls(p), "TLS settings need --transport dot, doh or doq"},
        {p->key_updates && (p->mode != MODE_IDLE || p->transport != TRANSPORT_DOT || p->queries ||
                            p->tls_version != TLS_ONLY_1_3),
         "--key-updates needs --mode idle, --transport dot, --tls-version 1.3 and no --queries"},
        {p->never_read && (p->transport == TRANSPORT_UDP || p->mode != MODE_PERSISTENT),
         "--never-read needs --mode persistent, and connections"},
        {p->transport == TRANSPORT_DOQ &&
             (p->mode == MODE_SILENT || p->mode == MODE_HALF_HELLO || p->never_read),
         "--mode silent, --mode half-hello and --never-read need TCP, which DoQ does not use"},
        {p->transport == TRANSPORT_DOQ && (p->tls_version == TLS_ONLY_1_2 || p->ciphers),
         "DoQ has only TLS 1.3: drop --tls-version 1.2 and --ciphers"},
        {p->doh_window != MAX_DOH_WINDOW && p->transport != TRANSPORT_DOH,
         "--doh-window needs --transport doh"},
        {p->once && p->repeat > 1, "give --once or --repeat, not both"},
        {p->single_use_tickets && !p->resume, "--single-use-tickets needs --resume"},
        {p->no_edns && (p->dnssec_ok || p->padding), "--dnssec-ok and --padding need EDNS"},
        {p->stop <= p->start, "--stop must be later than --start"},
        {p->doh_path[0] != '/' || strlen(p->doh_path) > MAX_DOH_PATH,
         "--doh-path must start with / and have at most 512 bytes"},
        {p->server_name && (!p->server_name[0] || strlen(p->server_name) > MAX_NAME),
         "--server-name must have 1 to 255 bytes"},
    };
    for (size_t index = 0; index < COUNT_OF(rules); index++)
        if (rules[index].broken)
            reject_population(p, "%s", rules[index].message);
}

static void resolve_addresses(struct population_settings *p, bool allow_remote)
{
    if (!address_parse(&p->server, p->address, p->port))
        reject_population(p, "--address: '%s' is not an IPv4 or IPv6 address", p->address);
    if (!allow_remote && !address_is_loopback(&p->server))
        reject_population(p, "%s is outside loopback. If that server is yours, add --allow-remote",
                          p->address);
    if (p->expect_address && !address_parse(&p->expected_address, p->expect_address, 0))
        reject_population(p, "--expect-address: '%s' is not an address", p->expect_address);
    if (!p->source)
        return;
    if (!sources_parse(&p->sources, p->source))
        reject_population(p,
                          "--source: '%s' is not an address, an IPv4 prefix of /8 to /32, or an "
                          "IPv6 prefix of /16 to /128",
                          p->source);
    if (p->sources.first.any.sa_family != p->server.any.sa_family)
        reject_population(p, "--source and --address are of different families");
    if (!sources_are_local(&p->sources))
        reject_population(p, "--source: cannot send from %s: %s", p->source, strerror(errno));
}

static void resolve_rcodes(struct population_settings *p)
{
    char *list = must(strdup(p->expect_rcodes));
    char *rest = list;
    for (char *name; (name = strsep(&rest, ","));) {
        int rcode = rcode_from_name(name);
        if (rcode < 0)
            reject_population(p, "--expect-rcodes: '%s' is not an rcode such as NXDOMAIN", name);
        p->expected_rcodes |= UINT32_C(1) << rcode;
    }
    free(list);
}

static bool is_pipe(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

static void complete_population(struct population_settings *p, const struct settings *settings)
{
    if (p->padding < 0)
        p->padding = p->transport == TRANSPORT_DOQ && !p->no_edns ? DOQ_PADDING : 0;
    check_combinations(p);
    if (p->start >= settings->seconds)
        reject_population(p, "--start is not within the window of %g s",
                          to_seconds(settings->seconds));
    if (settings->processes > 1 && (is_pipe(p->queries) || is_pipe(p->timing)))
        reject_population(p, "each of the --processes reads the input, so it cannot be a pipe");
    if (p->once && settings->warmup > 0)
        reject_population(p, "--once takes no --warmup, whose queries would not be counted");
    resolve_addresses(p, settings->allow_remote);
    resolve_rcodes(p);
    if (p->expect_answers)
        answer_key_read(&p->answer_key, p->expect_answers);

    p->stop = earlier(p->stop, settings->seconds);
    if (p->rate >= 0)
        schedule_add(&p->schedule,
                     (struct phase){to_seconds(p->stop - p->start), p->rate, p->rate});
    if (!p->connections && accumulates(p))
        p->connections = DEFAULT_HOARD;
    if (p->idle_timeout < 0)
        p->idle_timeout = DEFAULT_IDLE_TIMEOUT;
    if (!p->connections && !connects_on_arrival(p) && p->mode != MODE_REPLAY)
        p->connections = 1;
    if (!p->in_flight)
        p->in_flight = is_open_loop(p) ? MAX_IN_FLIGHT : 1;
}

void settings_complete(struct settings *settings)
{
    if (settings->population_count == 0)
        die(EXIT_BAD_INPUT, "name at least one --population; --help lists the flags");
    if (settings->events && !settings->output)
        die(EXIT_BAD_INPUT, "--events needs --output");
    if (settings->seconds > settings->bin_seconds * MAX_BINS)
        die(EXIT_BAD_INPUT, "the series may have at most %d bins: raise --bin-seconds", MAX_BINS);
    for (size_t index = 0; index < settings->population_count; index++) {
        struct population_settings *population = &settings->populations[index];
        for (size_t other = 0; other < index; other++)
            if (strcmp(population->name, settings->populations[other].name) == 0)
                reject_population(population, "the name is used twice");
        complete_population(population, settings);
    }
}

void settings_take_share(struct settings *settings, size_t process)
{
    size_t processes = (size_t)settings->processes;
    for (size_t index = 0; index < settings->population_count; index++) {
        struct population_settings *p = &settings->populations[index];
        size_t connections = (size_t)p->connections;
        p->shares = connections && connections < processes ? connections : processes;
        /* Each population begins at another process, so that small ones do not pile up. */
        p->share = (process + index) % processes;
        p->own_connections =
            has_share(p) ? (connections + p->shares - 1 - p->share) / p->shares : 0;
    }
}
