/* The command line: one table drives parsing and help. */
#include "settings.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SECONDS 604800.0
#define MAX_RATE 1e7

const char *const transport_names[] = {"udp", "tcp", "dot", "doh", "doq", NULL};
const char *const mode_names[] = {"persistent", "per-query",  "idle",   "hoard", "silent",
                                  "half-hello", "full-hello", "replay", NULL};
static const char *const tls_version_names[] = {"either", "1.2", "1.3", NULL};

enum kind {
    SWITCH,
    TEXT,
    WHOLE,
    REAL,
    TIME,
    CHOICE,
    SEED,
    CPU,
    PID,
    PHASE,
    POPULATION,
    HELP
};

struct flag {
    const char *name;
    enum kind kind;
    bool of_population;
    size_t offset;
    double min, max;
    const char *const *choices;
    const char *help;
};

#define RUN(field) false, offsetof(struct settings, field)
#define EACH(field) true, offsetof(struct population_settings, field)
#define RANGE(min, max) min, max, NULL
#define ONE_OF(names) 0, 0, names
#define ANY 0, 0, NULL

static const struct flag flags[] = {
    {"seconds", TIME, RUN(seconds), RANGE(0.001, MAX_SECONDS), "the measured window (10)"},
    {"warmup", TIME, RUN(warmup), RANGE(0, MAX_SECONDS), "load before it, not counted (0)"},
    {"bin-seconds", TIME, RUN(bin_seconds), RANGE(0.001, MAX_SECONDS), "step of the series (1)"},
    {"setup-timeout", TIME, RUN(setup_timeout), RANGE(0, MAX_SECONDS), "wait for connections (60)"},
    {"lag-limit", TIME, RUN(lag_limit), RANGE(0.0001, 60), "an arrival this late is behind (0.02)"},
    {"seed", SEED, RUN(seed), ANY, "fixes the arrival times (1)"},
    {"cpu", CPU, RUN(cpus), RANGE(0, CPU_SETSIZE - 1), "pin to this CPU; may be repeated"},
    {"processes", WHOLE, RUN(processes), RANGE(1, MAX_PROCESSES), "that share the load (1)"},
    {"watch-pid", PID, RUN(watched), RANGE(1, INT_MAX), "record its CPU time; may be repeated"},
    {"output", TEXT, RUN(output), ANY, "file for the JSON (standard output)"},
    {"events", SWITCH, RUN(events), ANY, "print when the window opens and closes"},
    {"allow-remote", SWITCH, RUN(allow_remote), ANY, "permit a server outside loopback"},
    {"check", SWITCH, RUN(check), ANY, "check the flags and the files, and send nothing"},
    {"eager", SWITCH, RUN(eager), ANY, "closed loops: never pause to read in batches"},
    {"help", HELP, false, 0, ANY, "show this text"},
    {"population", POPULATION, false, 0, ANY, "name a population; the flags below apply to it"},
    {"address", TEXT, EACH(address), ANY, "the server's IPv4 or IPv6 address (127.0.0.1)"},
    {"port", WHOLE, EACH(port), RANGE(1, 65535), "the server's port"},
    {"transport", CHOICE, EACH(transport), ONE_OF(transport_names), "(dot)"},
    {"mode", CHOICE, EACH(mode), ONE_OF(mode_names), "(persistent)"},
    {"queries", TEXT, EACH(queries), ANY, "file of 'name type' lines"},
    {"timing", TEXT, EACH(timing), ANY, "replay: file of 'seconds client' lines"},
    {"idle-timeout", TIME, EACH(idle_timeout), RANGE(0, MAX_SECONDS), "replay: then close (10)"},
    {"once", SWITCH, EACH(once), ANY, "ask each query once; the window ends with the last"},
    {"repeat", WHOLE, EACH(repeat), RANGE(1, 1000), "ask each name this often in a row (1)"},
    {"latencies", TEXT, EACH(latencies), ANY, "file for each answer's latency, in microseconds"},
    {"connections", WHOLE, EACH(connections), RANGE(1, MAX_CLIENTS), "how many (1; hoard: 10000)"},
    {"in-flight", WHOLE, EACH(in_flight), RANGE(1, MAX_IN_FLIGHT), "queries on one connection"},
    {"rate", REAL, EACH(rate), RANGE(0, MAX_RATE), "arrivals per second; opens the loop"},
    {"phase", PHASE, EACH(schedule), ANY, "SECONDS:RATE[:END_RATE]; may be repeated"},
    {"even-arrivals", SWITCH, EACH(even_arrivals), ANY, "equal gaps, not Poisson"},
    {"start", TIME, EACH(start), RANGE(0, MAX_SECONDS), "from the window's start (0)"},
    {"stop", TIME, EACH(stop), RANGE(0, MAX_SECONDS), "from the window's start (its end)"},
    {"deadline", TIME, EACH(deadline), RANGE(0.001, 600), "give up after this long (2)"},
    {"source", TEXT, EACH(source), ANY, "own address, or a prefix such as 127.16.0.0/12"},
    {"reconnect-delay", TIME, EACH(reconnect_delay), RANGE(0, MAX_SECONDS), "after a loss (0.1)"},
    {"no-reconnect", SWITCH, EACH(no_reconnect), ANY, "do not replace a lost connection"},
    {"graceful-close", SWITCH, EACH(graceful_close), ANY, "end with FIN, not with a reset"},
    {"never-read", SWITCH, EACH(never_read), ANY, "leave all answers unread"},
    {"fast-open", SWITCH, EACH(fast_open), ANY, "use TCP Fast Open"},
    {"random-subdomains", REAL, EACH(random_subdomains), RANGE(0, 1), "share with a new label"},
    {"dnssec-ok", SWITCH, EACH(dnssec_ok), ANY, "set DO"},
    {"checking-disabled", SWITCH, EACH(checking_disabled), ANY, "set CD"},
    {"no-recursion", SWITCH, EACH(no_recursion), ANY, "clear RD"},
    {"no-edns", SWITCH, EACH(no_edns), ANY, "send no OPT record"},
    {"padding", WHOLE, EACH(padding), RANGE(0, MAX_PADDING), "pad to a multiple (doq: 128)"},
    {"expect-rcodes", TEXT, EACH(expect_rcodes), ANY, "count as answered (NOERROR,NXDOMAIN)"},
    {"expect-address", TEXT, EACH(expect_address), ANY, "any other address is a wrong answer"},
    {"expect-answers", TEXT, EACH(expect_answers), ANY, "file of the right answers"},
    {"resume", SWITCH, EACH(resume), ANY, "resume TLS sessions"},
    {"single-use-tickets", SWITCH, EACH(single_use_tickets), ANY, "use each ticket only once"},
    {"record-per-query", SWITCH, EACH(record_per_query), ANY, "no shared records or datagrams"},
    {"key-updates", WHOLE, EACH(key_updates), RANGE(1, 1e9), "idle: send so many TLS key updates"},
    {"tls-version", CHOICE, EACH(tls_version), ONE_OF(tls_version_names), "(either)"},
    {"suites", TEXT, EACH(suites), ANY, "TLS 1.3 suites, with colons"},
    {"ciphers", TEXT, EACH(ciphers), ANY, "TLS 1.2 ciphers"},
    {"groups", TEXT, EACH(groups), ANY, "key-exchange groups"},
    {"signature-algorithms", TEXT, EACH(signature_algorithms), ANY, "such as ECDSA+SHA256"},
    {"server-name", TEXT, EACH(server_name), ANY, "name for SNI and for verification"},
    {"ca-file", TEXT, EACH(ca_file), ANY, "verify the server against these certificates"},
    {"doh-path", TEXT, EACH(doh_path), ANY, "(/dns-query)"},
    {"doh-get", SWITCH, EACH(doh_get), ANY, "use GET, not POST"},
    {"doh-window", WHOLE, EACH(doh_window), RANGE(0, MAX_DOH_WINDOW), "bytes a stream may receive"},
};

void reject_population(const struct population_settings *population, const char *format, ...)
{
    char cause[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    die(EXIT_BAD_INPUT, "population '%s': %s", population->name, cause);
}

static const char *list_choices(const struct flag *flag)
{
    static char list[128];
    size_t used = 0;
    list[0] = '\0';
    for (const char *const *choice = flag->choices; choice && *choice; choice++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", used ? "|" : "", *choice);
    return list;
}

static _Noreturn void show_help(void)
{
    static const char *const placeholders[] = {
        [SWITCH] = "",      [TEXT] = "TEXT", [WHOLE] = "N",         [REAL] = "X",
        [TIME] = "SECONDS", [CHOICE] = "",   [SEED] = "N",          [CPU] = "N",
        [PID] = "PID",      [PHASE] = "P",   [POPULATION] = "NAME", [HELP] = ""};
    puts("usage: adtls-loadgen [FLAG...] --population NAME --port N [FLAG...] [--population ...]\n"
         "Plays populations of DNS clients against a server, and writes what they saw as JSON.\n");
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        printf("%s  --%s %-*s %s%s%s\n", flag->kind == POPULATION ? "\n" : "", flag->name,
               25 - (int)strlen(flag->name), placeholders[flag->kind], list_choices(flag),
               flag->choices ? " " : "", flag->help);
    exit(EXIT_SUCCESS);
}

static double parse_number(const struct flag *flag, const char *text)
{
    char *end;
    double value = strtod(text, &end);
    bool whole = flag->kind != REAL && flag->kind != TIME;
    if (end == text || *end || !(value >= flag->min && value <= flag->max) ||
        (whole && value != floor(value)))
        die(EXIT_BAD_INPUT, "--%s: '%s' is not a %snumber from %.10g to %.10g", flag->name, text,
            whole ? "whole " : "", flag->min, flag->max);
    return value;
}

static uint64_t parse_seed(const char *text)
{
    char *end;
    errno = 0;
    uint64_t seed = strtoull(text, &end, 10);
    if (end == text || *end || errno)
        die(EXIT_BAD_INPUT, "--seed: '%s' is not a whole number of at most 64 bits", text);
    return seed;
}

static int parse_choice(const struct flag *flag, const char *text)
{
    for (int index = 0; flag->choices[index]; index++)
        if (strcasecmp(text, flag->choices[index]) == 0)
            return index;
    die(EXIT_BAD_INPUT, "--%s: '%s' is not one of %s", flag->name, text, list_choices(flag));
}

static struct phase parse_phase(const char *text)
{
    double parts[3] = {0};
    size_t count = 0;
    bool valid = true;
    char *end;
    const char *at = text;
    do {
        parts[count] = strtod(at, &end);
        valid = valid && end != at && parts[count] >= 0 && parts[count] <= MAX_RATE;
        at = end + 1;
    } while (++count < COUNT_OF(parts) && *end == ':');
    if (!valid || *end || count < 2 || parts[0] == 0 || parts[0] > MAX_SECONDS)
        die(EXIT_BAD_INPUT,
            "--phase: '%s' is not SECONDS:RATE[:END_RATE], with a length above 0 and rates from 0 "
            "to %.10g",
            text, MAX_RATE);
    return (struct phase){.seconds = parts[0], .rate = parts[1], .end_rate = parts[count - 1]};
}

static void add_population(struct settings *settings, const char *name)
{
    if (settings->population_count == MAX_POPULATIONS)
        die(EXIT_BAD_INPUT, "at most %d populations are allowed", MAX_POPULATIONS);
    settings->populations[settings->population_count++] = (struct population_settings){
        .name = name,
        .address = "127.0.0.1",
        .transport = TRANSPORT_DOT,
        .rate = -1,
        .stop = NEVER,
        .deadline = 2 * SECOND,
        .reconnect_delay = 100 * MILLISECOND,
        .expect_rcodes = "NOERROR,NXDOMAIN",
        .doh_path = "/dns-query",
        .doh_window = MAX_DOH_WINDOW,
        .repeat = 1,
        .padding = -1,
        .idle_timeout = -1,
    };
}

static void *field_of(struct settings *settings, const struct flag *flag)
{
    if (!flag->of_population)
        return (char *)settings + flag->offset;
    if (settings->population_count == 0)
        die(EXIT_BAD_INPUT, "--%s must come after --population NAME", flag->name);
    return (char *)&settings->populations[settings->population_count - 1] + flag->offset;
}

static void apply(struct settings *settings, const struct flag *flag, const char *text)
{
    void *field = field_of(settings, flag);
    switch (flag->kind) {
    case SWITCH:
        *(bool *)field = true;
        break;
    case TEXT:
        *(const char **)field = text;
        break;
    case WHOLE:
        *(int *)field = (int)parse_number(flag, text);
        break;
    case REAL:
        *(double *)field = parse_number(flag, text);
        break;
    case TIME:
        *(int64_t *)field = llround(parse_number(flag, text) * (double)SECOND);
        break;
    case CHOICE:
        *(int *)field = parse_choice(flag, text);
        break;
    case SEED:
        settings->seed = parse_seed(text);
        break;
    case CPU:
        CPU_SET((size_t)parse_number(flag, text), &settings->cpus);
        break;
    case PID:
        if (settings->watched_count == MAX_WATCHED)
            die(EXIT_BAD_INPUT, "at most %d processes can be watched", MAX_WATCHED);
        settings->watched[settings->watched_count++] = (int)parse_number(flag, text);
        break;
    case PHASE:
        schedule_add(field, parse_phase(text));
        break;
    case POPULATION:
        add_population(settings, text);
        break;
    case HELP:
        show_help();
    }
}

/* Not getopt_long, whose abbreviations would break as soon as a similar flag is added. */
static const struct flag *find_flag(const char *argument)
{
    size_t length = strcspn(argument, "=");
    if (strcmp(argument, "-h") == 0)
        show_help();
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (length == strlen(flag->name) + 2 && strncmp(argument, "--", 2) == 0 &&
            strncmp(argument + 2, flag->name, length - 2) == 0)
            return flag;
    die(EXIT_BAD_INPUT, "unknown flag '%s'; --help lists them", argument);
}

void settings_parse(struct settings *settings, int argc, char **argv)
{
    *settings = (struct settings){.seconds = 10 * SECOND,
                                  .bin_seconds = SECOND,
                                  .setup_timeout = 60 * SECOND,
                                  .lag_limit = 20 * MILLISECOND,
                                  .processes = 1,
                                  .seed = 1};
    for (int index = 1; index < argc; index++) {
        const struct flag *flag = find_flag(argv[index]);
        const char *equals = strchr(argv[index], '=');
        if (flag->kind == SWITCH || flag->kind == HELP) {
            if (equals)
                die(EXIT_BAD_INPUT, "--%s takes no value", flag->name);
            apply(settings, flag, "");
        } else if (equals || index + 1 < argc) {
            apply(settings, flag, equals ? equals + 1 : argv[++index]);
        } else {
            die(EXIT_BAD_INPUT, "--%s needs a value", flag->name);
        }
    }
}
