#include "stat/arguments.h"

#include <getopt.h>
#include <stdlib.h>

#include "base/clock.h"

#define DEFAULT_FILE "/run/unbound-adtls/figures"
#define DEFAULT_HTTP "127.0.0.1:9853"
#define DEFAULT_AGENT "127.0.0.1:9854"

const char adtls_stat_usage[] =
    "usage: adtls-stat [--shm FILE] [--watch | --json | --prometheus]\n"
    "       adtls-stat [--shm FILE] [--listen [ADDRESS]] [--agent [ADDRESS]]\n"
    "\n"
    "Shows the figures of unbound-adtls. It reads only the daemon's adtls-shm-file.\n"
    "\n"
    "  --shm FILE             that file (" DEFAULT_FILE ")\n"
    "  --stale-after SECONDS  the age at which it counts as stale (2)\n"
    "  --watch                show the summary live, with rates, until Ctrl-C\n"
    "  --interval SECONDS     with --watch: the time between updates (1)\n"
    "  --count N              with --watch: stop after N updates\n"
    "  --json                 print one JSON object\n"
    "  --prometheus           print Prometheus metrics\n"
    "  --listen [ADDRESS]     serve /metrics and /json over HTTP (" DEFAULT_HTTP ")\n"
    "  --agent [ADDRESS]      answer HAProxy's agent check (" DEFAULT_AGENT ")\n"
    "  --version, --help\n"
    "\n"
    "ADDRESS is IPV4:PORT, [IPV6]:PORT, or a PORT on loopback.\n"
    "Exit status: 0 fine, 1 no fresh figures or another failure, 2 a wrong call.\n";

static const struct option flags[] = {
    {"shm", required_argument, NULL, 's'},   {"stale-after", required_argument, NULL, 't'},
    {"watch", no_argument, NULL, 'w'},       {"interval", required_argument, NULL, 'i'},
    {"count", required_argument, NULL, 'c'}, {"json", no_argument, NULL, 'j'},
    {"prometheus", no_argument, NULL, 'p'},  {"listen", optional_argument, NULL, 'l'},
    {"agent", optional_argument, NULL, 'a'}, {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},        {NULL, 0, NULL, 0},
};

struct parser {
    struct adtls_stat_arguments *arguments;
    int count;
    char **words;
    const char *flag;       /* the one being read */
    const char *mode_flag;  /* the one that chose the mode */
    const char *watch_flag; /* one that needs --watch */
    struct adtls_error *error;
};

static bool choose(struct parser *parser, enum adtls_stat_mode mode)
{
    if (parser->mode_flag && parser->arguments->mode != mode)
        return adtls_fail(parser->error, "--%s and --%s do not go together", parser->mode_flag,
                          parser->flag);
    parser->mode_flag = parser->flag;
    parser->arguments->mode = mode;
    return true;
}

static bool take_seconds(struct parser *parser, uint64_t *nanoseconds)
{
    char *end;
    double seconds = strtod(optarg, &end);
    if (*end || !(seconds >= 0.25 && seconds <= 86400))
        return adtls_fail(parser->error, "--%s: '%s' is not from 0.25 to 86400 seconds",
                          parser->flag, optarg);
    *nanoseconds = adtls_nanoseconds(seconds);
    return true;
}

static bool take_count(struct parser *parser, uint64_t *count)
{
    *count = strtoull(optarg, NULL, 10);
    if (optarg[strspn(optarg, "0123456789")] || *count < 1 || *count > UINT32_MAX)
        return adtls_fail(parser->error, "--%s: '%s' is not a whole number from 1 to %u",
                          parser->flag, optarg, UINT32_MAX);
    return true;
}

static bool take_endpoint(struct parser *parser, const char *text, struct adtls_endpoint *endpoint)
{
    /* getopt finds an optional value only after "=". */
    if (optarg)
        text = optarg;
    else if (optind < parser->count && parser->words[optind][0] != '-')
        text = parser->words[optind++];
    if (endpoint->size)
        return adtls_fail(parser->error, "--%s takes one address only", parser->flag);
    if (!adtls_endpoint_parse(text, endpoint))
        return adtls_fail(parser->error, "--%s: '%s' is not IPV4:PORT, [IPV6]:PORT or PORT",
                          parser->flag, text);
    return choose(parser, ADTLS_STAT_SERVE);
}

static bool take_flag(struct parser *parser, int key, const char *word)
{
    struct adtls_stat_arguments *arguments = parser->arguments;
    switch (key) {
    case 's':
        arguments->source.path = optarg;
        return true;
    case 't':
        return take_seconds(parser, &arguments->source.stale_after_ns);
    case 'w':
        return choose(parser, ADTLS_STAT_WATCH);
    case 'i':
        parser->watch_flag = parser->flag;
        return take_seconds(parser, &arguments->interval_ns);
    case 'c':
        parser->watch_flag = parser->flag;
        return take_count(parser, &arguments->count);
    case 'j':
        return choose(parser, ADTLS_STAT_JSON);
    case 'p':
        return choose(parser, ADTLS_STAT_PROMETHEUS);
    case 'l':
        return take_endpoint(parser, DEFAULT_HTTP, &arguments->http);
    case 'a':
        return take_endpoint(parser, DEFAULT_AGENT, &arguments->agent);
    case ':':
        return adtls_fail(parser->error, "%s needs a value", word);
    default:
        return adtls_fail(parser->error, "unknown option '%s'", word);
    }
}

bool adtls_stat_arguments_parse(struct adtls_stat_arguments *arguments, int count, char **words,
                                struct adtls_error *error)
{
    struct parser parser = {.arguments = arguments, .count = count, .words = words, .error = error};
    *arguments = (struct adtls_stat_arguments){.source = {DEFAULT_FILE, 2 * ADTLS_SECOND},
                                               .interval_ns = ADTLS_SECOND};
    while (optind < count) {
        const char *word = words[optind];
        int index = 0, key = getopt_long(count, words, "+:hV", flags, &index);
        if (key == -1)
            break;
        if (key == 'h' || key == 'V') {
            arguments->mode = key == 'h' ? ADTLS_STAT_HELP : ADTLS_STAT_VERSION;
            return true;
        }
        parser.flag = flags[index].name;
        if (!take_flag(&parser, key, word))
            return false;
    }
    if (optind < count)
        return adtls_fail(error, "unexpected '%s'; name the file with --shm", words[optind]);
    if (parser.watch_flag && arguments->mode != ADTLS_STAT_WATCH)
        return adtls_fail(error, "--%s needs --watch", parser.watch_flag);
    return true;
}
