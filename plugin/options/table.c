#include "options/table.h"

#include "include/shared.h"
#include "topdomains/policy.h"

#define OPTION(option_name, kind, field, default_text, help_text)                                  \
    .name = "adtls-" option_name, .type = &adtls_##kind##_type,                                    \
    .offset = offsetof(struct adtls_options, field), .initial = (default_text),                    \
    .help = (help_text)
#define RANGE(from, to) .least = (from), .most = (to)

/* clang-format off */
const struct adtls_option adtls_option_table[] = {
    {OPTION("enable", switch, enable, "no", "turn on all that is safe")},
    {OPTION("dry-run", switch, dry_run, "no", "count and log decisions, and apply none")},
    {OPTION("shm-file", path, shm_file, "", "where other programs can read the figures")},
    {OPTION("sources", switch, sources, "yes", "note recent traffic by network, for adtls_sources")},

    {OPTION("ladder", switch, ladder, "yes", "choose the TLS 1.3 suite by level")},
    {OPTION("level", choice, level, "auto", "a pinned level"),
        .choices = "strong, balanced, fast, auto"},
    {OPTION("floor", choice, floor, "fast", "the lowest level"),
        .choices = "strong, balanced, fast"},
    {OPTION("rule", rule, rules, "", "NETBLOCK|NAME floor|level LEVEL")},
    {OPTION("suites-strong", suites, suites[ADTLS_STRONG], "auto", "preferred suites")},
    {OPTION("suites-balanced", suites, suites[ADTLS_BALANCED], "auto", "preferred suites")},
    {OPTION("suites-fast", suites, suites[ADTLS_FAST], "auto", "preferred suites")},

    {OPTION("monitor", path, monitor, "", "a monitor to load in place of ours")},
    {OPTION("monitor-timeout", number, monitor_timeout, "2", "seconds until a monitor is stale"),
        RANGE(0.5, 600)},
    {OPTION("signal", choice, signal, "cpu", "what counts as load"), .choices = "cpu, throughput"},
    {OPTION("capacity", number, capacity, "0", "answers per second that are a load of 1"),
        RANGE(0, 1e9)},
    {OPTION("window", number, window, "2", "seconds that load is averaged over"),
        RANGE(0.1, ADTLS_MAX_WINDOW_SECONDS)},
    {OPTION("hold", number, hold, "5", "least seconds at a level before stepping back up"),
        RANGE(0, 3600)},
    {OPTION("balanced-at", number, balanced_at, "0.7", "load to step down at"), RANGE(0.01, 1)},
    {OPTION("fast-at", number, fast_at, "0.9", "load to step down at"), RANGE(0.01, 1)},
    {OPTION("strong-below", number, strong_below, "0.5", "load to step back below"),
        RANGE(0.01, 1)},
    {OPTION("balanced-below", number, balanced_below, "0.7", "load to step back below"),
        RANGE(0.01, 1)},

    {OPTION("stream", switch, stream, "yes", "batch reads and writes on TCP, DoT and DoH")},
    {OPTION("stream-servfail", switch, stream_servfail, "yes",
        "keep a connection when the request list is full")},
    {OPTION("udp-batch", switch, udp_batch, "yes", "batch reads and writes on UDP")},

    {OPTION("admission", switch, admission, "yes", "decide who gets a handshake or a slot")},
    {OPTION("handshake-share", number, handshake_share, "0.25",
        "share of a busy worker's time for handshakes"), RANGE(0.01, 0.9)},
    {OPTION("max-wait", number, max_wait, "1.5", "seconds that a newcomer may wait to be served"),
        RANGE(0.05, 60)},
    {OPTION("waiting-room", integer, waiting_room, "4096", "newcomers that each worker holds"),
        RANGE(16, 65536)},
    {OPTION("exempt", netblock, exempt, "", "a netblock that goes first and is never charged")},

    {OPTION("second-key", path, second_key, "", "the key of a second certificate")},
    {OPTION("second-pem", path, second_pem, "", "a second certificate, of another key type")},
    {OPTION("second-by-level", switch, second_by_level, "no",
        "keep to the first certificate at level strong")},
    {OPTION("group-pricing", switch, group_pricing, "yes",
        "below strong, steer clients away from dear groups")},
    {OPTION("allow-large-ffdhe", switch, allow_large_ffdhe, "no",
        "accept finite-field groups above 3072 bits")},
    {OPTION("tickets", switch, tickets, "yes", "renew tickets, and keep and rotate their keys")},
    {OPTION("lean-handshake", switch, lean_handshake, "yes",
        "one ticket a handshake, and no search for a chain")},

    {OPTION("topdomains", choice, topdomains, "report", "what to do about flooded zones"),
        .choices = "off, report, protect, selective"},
    {OPTION("topdomains-k", integer, topdomains_k, "32", "how many zones are ranked"),
        RANGE(1, ADTLS_TOPDOMAINS_K_MAX)},
    {OPTION("topdomains-rate", integer, topdomains_rate, "1000",
        "negative or failed lookups a second that make an attack"), RANGE(10, 1e7)},
    {OPTION("topdomains-share", number, topdomains_share, "0.9",
        "their least share of the zone's cache misses"), RANGE(0.1, 1)},
    {OPTION("topdomains-budget", integer, topdomains_budget, "100",
        "upstream queries a second for a throttled zone's unknown names"), RANGE(1, 1e5)},
    {OPTION("topdomains-hold", number, topdomains_hold, "10",
        "seconds without a flood until an attack is over"), RANGE(1, 3600)},
    {OPTION("topdomains-half-life", number, topdomains_half_life, "2",
        "seconds until the ranking's counts are halved"), RANGE(0.1, 600)},
    {OPTION("topdomains-exempt", zone, topdomains_exempt, "",
        "a zone that, like those below it, is never under attack")},
    {OPTION("topdomains-public-suffix", zone, topdomains_suffixes, "",
        "a zone that, like a TLD, is never throttled")},
};
/* clang-format on */

const size_t adtls_option_count = ADTLS_LENGTH(adtls_option_table);
_Static_assert(ADTLS_LENGTH(adtls_option_table) <= ADTLS_OPTION_ROOM, "raise ADTLS_OPTION_ROOM");
