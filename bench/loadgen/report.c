#include "report.h"

#include <inttypes.h>
#include <stdarg.h>

#define FORMAT_VERSION 1

/* Past these shares, the figures show the generator's limit. */
#define MOST_LATE_ARRIVALS 0.01
#define MOST_BUSY_TIME 0.9
#define MOST_STALLED_TIME 0.1
/* Past this share of its CPUs the server is the limit, however busy the generator is. */
#define SATURATED 0.95

/* Streams its output, so that a long series takes no second copy in memory. */
struct json {
    FILE *out;
    bool needs_comma;
};

static void put_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\')
            fprintf(out, "\\u%04x", *at);
        else
            fputc(*at, out);
    }
    fputc('"', out);
}

/* The key is NULL inside an array. */
static FILE *begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        fputc(',', json->out);
    json->needs_comma = true;
    if (key) {
        put_quoted(json->out, key);
        fputc(':', json->out);
    }
    return json->out;
}

static void open_bracket(struct json *json, const char *key, char bracket)
{
    fputc(bracket, begin_value(json, key));
    json->needs_comma = false;
}

static void close_bracket(struct json *json, char bracket)
{
    fputc(bracket, json->out);
    json->needs_comma = true;
}

static void put_text(struct json *json, const char *key, const char *text)
{
    put_quoted(begin_value(json, key), text);
}

static void put_count(struct json *json, const char *key, uint64_t count)
{
    fprintf(begin_value(json, key), "%" PRIu64, count);
}

static void put_flag(struct json *json, const char *key, bool flag)
{
    fputs(flag ? "true" : "false", begin_value(json, key));
}

static void put_seconds(struct json *json, const char *key, int64_t time)
{
    fprintf(begin_value(json, key), "%.9f", to_seconds(time));
}

static void put_histogram(struct json *json, const char *key, const struct histogram *histogram)
{
    open_bracket(json, key, '{');
    put_count(json, "count", histogram->count);
    fprintf(begin_value(json, "min_us"), "%.3f", histogram->min_us);
    fprintf(begin_value(json, "max_us"), "%.3f", histogram->max_us);
    fprintf(begin_value(json, "mean_us"), "%.3f", histogram->mean_us);
    fprintf(begin_value(json, "stddev_us"), "%.3f", histogram_stddev_us(histogram));
    open_bracket(json, "buckets", '[');
    for (size_t bucket = 0; histogram->buckets && bucket < HISTOGRAM_BUCKETS; bucket++)
        if (histogram->buckets[bucket])
            fprintf(begin_value(json, NULL), "[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]",
                    histogram_bucket_start_us(bucket), histogram_bucket_start_us(bucket + 1),
                    histogram->buckets[bucket]);
    close_bracket(json, ']');
    close_bracket(json, '}');
}

static void put_counts(struct json *json, const struct bin *bins, size_t count)
{
    open_bracket(json, "counts", '{');
    for (size_t counter = 0; counter < COUNTERS; counter++) {
        uint64_t sum = 0;
        for (size_t index = 0; index < count; index++)
            sum += bins[index].counts[counter];
        put_count(json, counter_names[counter], sum);
    }
    close_bracket(json, '}');
}

static void put_tally(struct json *json, const char *key, const struct tally *tally)
{
    open_bracket(json, key, '{');
    for (size_t index = 0; index < tally->size; index++)
        put_count(json, tally->entries[index].name, tally->entries[index].count);
    close_bracket(json, '}');
}

static void put_series(struct json *json, const struct stats *stats, size_t bins)
{
    const struct window *window = stats->window;
    open_bracket(json, "series", '[');
    for (size_t index = 0; index < bins; index++) {
        int64_t start = (int64_t)index * window->bin_length;
        open_bracket(json, NULL, '{');
        put_seconds(json, "start", start);
        put_seconds(json, "seconds",
                    earlier(window->bin_length, window->end - window->start - start));
        put_counts(json, &stats->bins[index], 1);
        put_count(json, "open_connections", stats->bins[index].open_connections);
        put_histogram(json, "latency", &stats->bins[index].latency);
        close_bracket(json, '}');
    }
    close_bracket(json, ']');
}

static void put_population(struct json *json, const struct population *population, size_t bins)
{
    const struct population_settings *settings = population->settings;
    const struct stats *stats = &population->stats;
    open_bracket(json, NULL, '{');
    put_text(json, "name", settings->name);
    put_text(json, "transport", transport_names[settings->transport]);
    put_text(json, "mode", mode_names[settings->mode]);
    put_flag(json, "open_loop", is_open_loop(settings));
    put_counts(json, stats->bins, bins);
    put_histogram(json, "latency", &stats->latency);
    put_histogram(json, "failure_latency", &stats->failure_latency);
    put_histogram(json, "handshake_time", &stats->handshake_time);
    put_histogram(json, "send_lag", &stats->send_lag);
    open_bracket(json, "rcodes", '{');
    for (int rcode = 0; rcode < RCODES; rcode++)
        if (stats->rcodes[rcode])
            put_count(json, rcode_name(rcode), stats->rcodes[rcode]);
    close_bracket(json, '}');
    put_tally(json, "tls_versions", &stats->tls_versions);
    put_tally(json, "suites", &stats->suites);
    put_tally(json, "groups", &stats->groups);
    put_tally(json, "signatures", &stats->signatures);
    put_count(json, "open_at_start", stats->open_at_start);
    put_count(json, "open_at_end", stats->open_at_end);
    put_count(json, "kept_connections", stats->kept_connections);
    put_count(json, "query_file_wraps", population->questions.wraps);
    put_text(json, "last_error", stats->last_error);
    put_series(json, stats, bins);
    close_bracket(json, '}');
}

static __attribute__((format(printf, 2, 3))) void put_reason(struct json *json, const char *format,
                                                             ...)
{
    char *reason;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&reason, format, arguments) < 0)
        die(EXIT_FAILURE, "out of memory");
    va_end(arguments);
    put_text(json, NULL, reason);
    free(reason);
}

static double share_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static void put_fell_behind(struct json *json, const struct run *run)
{
    bool closed_loop = false;
    open_bracket(json, "fell_behind_reasons", '[');
    for (size_t index = 0; index < run->settings->population_count; index++) {
        const struct population_settings *settings = run->populations[index].settings;
        const struct stats *stats = &run->populations[index].stats;
        closed_loop |= !is_open_loop(settings) &&
                       (settings->mode == MODE_PERSISTENT || settings->mode == MODE_PER_QUERY);
        double late = share_of((double)stats->late_arrivals, (double)stats->send_lag.count);
        if (late > MOST_LATE_ARRIVALS)
            put_reason(json, "%s: %.1f%% of arrivals began over %g ms late", settings->name,
                       100 * late, 1000 * to_seconds(run->settings->lag_limit));
        if (stats->shortages)
            put_reason(json, "%s: the generator ran short %" PRIu64 " times: %s", settings->name,
                       stats->shortages, stats->last_shortage);
    }
    const struct usage *first = run->edges, *last = &run->edges[run->edge_count - 1];
    double length = (double)(run->window.end - run->window.start);
    double busy =
        share_of((double)(last->own - first->own + last->own_waiting - first->own_waiting), length);
    double stalled = share_of((double)run->stalled, length);
    double server_busy =
        share_of((double)(last->watched - first->watched), length * CPU_COUNT(&run->watched_cpus));
    if (server_busy > SATURATED && !run->watched_ended)
        closed_loop = false;
    if (closed_loop && busy > MOST_BUSY_TIME)
        put_reason(json, "the generator ran or waited for a CPU for %.0f%% of the window",
                   100 * busy);
    if (closed_loop && stalled > MOST_STALLED_TIME)
        put_reason(json, "the generator stalled for %.0f%% of the window", 100 * stalled);
    bool any_reason = json->needs_comma;
    close_bracket(json, ']');
    put_flag(json, "fell_behind", any_reason);
}

static void put_cpu(struct json *json, const struct run *run, size_t bins)
{
    const struct usage *edges = run->edges;
    bool watched = run->settings->watched_count > 0 && !run->watched_ended;
    put_seconds(json, "cpu_seconds", edges[bins].own - edges[0].own);
    if (watched)
        put_seconds(json, "watched_cpu_seconds", edges[bins].watched - edges[0].watched);
    else
        fputs("null", begin_value(json, "watched_cpu_seconds"));
    open_bracket(json, "watched_cpu_series", '[');
    for (size_t index = 0; watched && index < bins; index++)
        put_seconds(json, NULL, edges[index + 1].watched - edges[index].watched);
    close_bracket(json, ']');
}

void report_write(FILE *out, const struct run *run)
{
    struct json json = {.out = out};
    size_t bins = run->edge_count - 1;
    open_bracket(&json, NULL, '{');
    put_text(&json, "format", "adtls-loadgen");
    put_count(&json, "version", FORMAT_VERSION);
    put_text(&json, "openssl", OpenSSL_version(OPENSSL_VERSION));
    put_seconds(&json, "seconds", run->window.end - run->window.start);
    put_seconds(&json, "window_start", run->window.start);
    put_seconds(&json, "setup_seconds", run->setup_time);
    put_flag(&json, "setup_complete", run->setup_complete);
    put_flag(&json, "interrupted", run->interrupted);
    put_fell_behind(&json, run);
    put_cpu(&json, run, bins);
    open_bracket(&json, "populations", '[');
    for (size_t index = 0; index < run->settings->population_count; index++)
        put_population(&json, &run->populations[index], bins);
    close_bracket(&json, ']');
    close_bracket(&json, '}');
    fputc('\n', out);
}
