#include "report.h"

#include "json/writer.h"

#include <inttypes.h>
#include <stdarg.h>

#define FORMAT_VERSION 1

/* Past these shares, the figures show the generator's limit. */
#define MOST_LATE_ARRIVALS 0.01
#define MOST_BUSY_TIME 0.9
#define MOST_STALLED_TIME 0.1
/* Past this share of its CPUs the server is the limit, however busy the generator is. */
#define SATURATED 0.95

static void put_seconds(struct adtls_json *json, const char *key, int64_t time)
{
    adtls_json_real(json, key, to_seconds(time), 9);
}

static void put_histogram(struct adtls_json *json, const char *key,
                          const struct histogram *histogram)
{
    adtls_json_open(json, key, '{');
    adtls_json_count(json, "count", histogram->count);
    adtls_json_real(json, "min_us", histogram->min_us, 3);
    adtls_json_real(json, "max_us", histogram->max_us, 3);
    adtls_json_real(json, "mean_us", histogram->mean_us, 3);
    adtls_json_real(json, "stddev_us", histogram_stddev_us(histogram), 3);
    adtls_json_open(json, "buckets", '[');
    for (size_t bucket = 0; histogram->buckets && bucket < HISTOGRAM_BUCKETS; bucket++)
        if (histogram->buckets[bucket])
            fprintf(adtls_json_member(json, NULL), "[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]",
                    histogram_bucket_start_us(bucket), histogram_bucket_start_us(bucket + 1),
                    histogram->buckets[bucket]);
    adtls_json_close(json, ']');
    adtls_json_close(json, '}');
}

static void put_counts(struct adtls_json *json, const struct bin *bins, size_t count)
{
    adtls_json_open(json, "counts", '{');
    for (size_t counter = 0; counter < COUNTERS; counter++) {
        uint64_t sum = 0;
        for (size_t index = 0; index < count; index++)
            sum += bins[index].counts[counter];
        adtls_json_count(json, counter_names[counter], sum);
    }
    adtls_json_close(json, '}');
}

static void put_tally(struct adtls_json *json, const char *key, const struct tally *tally)
{
    adtls_json_open(json, key, '{');
    for (size_t index = 0; index < tally->size; index++)
        adtls_json_count(json, tally->entries[index].name, tally->entries[index].count);
    adtls_json_close(json, '}');
}

static void put_series(struct adtls_json *json, const struct stats *stats, size_t bins)
{
    const struct window *window = stats->window;
    adtls_json_open(json, "series", '[');
    for (size_t index = 0; index < bins; index++) {
        int64_t start = (int64_t)index * window->bin_length;
        adtls_json_open(json, NULL, '{');
        put_seconds(json, "start", start);
        put_seconds(json, "seconds",
                    earlier(window->bin_length, window->end - window->start - start));
        put_counts(json, &stats->bins[index], 1);
        adtls_json_count(json, "open_connections", stats->bins[index].open_connections);
        put_histogram(json, "latency", &stats->bins[index].latency);
        adtls_json_close(json, '}');
    }
    adtls_json_close(json, ']');
}

static void put_population(struct adtls_json *json, const struct population *population,
                           size_t bins)
{
    const struct population_settings *settings = population->exchange.settings;
    const struct stats *stats = &population->exchange.stats;
    adtls_json_open(json, NULL, '{');
    adtls_json_text(json, "name", settings->name);
    adtls_json_text(json, "transport", transport_names[settings->transport]);
    adtls_json_text(json, "mode", mode_names[settings->mode]);
    adtls_json_flag(json, "open_loop", is_open_loop(settings));
    put_counts(json, stats->bins, bins);
    put_histogram(json, "latency", &stats->latency);
    put_histogram(json, "failure_latency", &stats->failure_latency);
    put_histogram(json, "handshake_time", &stats->handshake_time);
    put_histogram(json, "send_lag", &stats->send_lag);
    adtls_json_open(json, "rcodes", '{');
    for (int rcode = 0; rcode < RCODES; rcode++)
        if (stats->rcodes[rcode])
            adtls_json_count(json, rcode_name(rcode), stats->rcodes[rcode]);
    adtls_json_close(json, '}');
    put_tally(json, "tls_versions", &stats->tls_versions);
    put_tally(json, "suites", &stats->suites);
    put_tally(json, "groups", &stats->groups);
    put_tally(json, "signatures", &stats->signatures);
    adtls_json_count(json, "open_at_start", stats->open_at_start);
    adtls_json_count(json, "open_at_end", stats->open_at_end);
    adtls_json_count(json, "kept_connections", stats->kept_connections);
    adtls_json_count(json, "query_file_wraps", population->exchange.questions.wraps);
    adtls_json_text(json, "last_error", stats->last_error);
    put_series(json, stats, bins);
    adtls_json_close(json, '}');
}

static __attribute__((format(printf, 2, 3))) void put_reason(struct adtls_json *json,
                                                             const char *format, ...)
{
    char *reason;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&reason, format, arguments) < 0)
        die(EXIT_FAILURE, "out of memory");
    va_end(arguments);
    adtls_json_text(json, NULL, reason);
    free(reason);
}

static double share_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static void put_fell_behind(struct adtls_json *json, const struct run *run)
{
    bool closed_loop = false;
    adtls_json_open(json, "fell_behind_reasons", '[');
    for (size_t index = 0; index < run->settings->population_count; index++) {
        const struct population_settings *settings = run->populations[index].exchange.settings;
        const struct stats *stats = &run->populations[index].exchange.stats;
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
    double busy = share_of((double)run->busy, length);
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
    bool any_reason = json->has_member;
    adtls_json_close(json, ']');
    adtls_json_flag(json, "fell_behind", any_reason);
}

static void put_cpu(struct adtls_json *json, const struct run *run, size_t bins)
{
    const struct usage *edges = run->edges;
    bool watched = run->settings->watched_count > 0 && !run->watched_ended;
    put_seconds(json, "cpu_seconds", run->cpu_time);
    adtls_json_count(json, "processes", run->team->size);
    if (watched)
        put_seconds(json, "watched_cpu_seconds", edges[bins].watched - edges[0].watched);
    else
        adtls_json_null(json, "watched_cpu_seconds");
    adtls_json_open(json, "watched_cpu_series", '[');
    for (size_t index = 0; watched && index < bins; index++)
        put_seconds(json, NULL, edges[index + 1].watched - edges[index].watched);
    adtls_json_close(json, ']');
}

void report_write(FILE *out, const struct run *run)
{
    struct adtls_json json = {.out = out};
    size_t bins = run->edge_count - 1;
    adtls_json_open(&json, NULL, '{');
    adtls_json_text(&json, "format", "adtls-loadgen");
    adtls_json_count(&json, "version", FORMAT_VERSION);
    adtls_json_text(&json, "openssl", OpenSSL_version(OPENSSL_VERSION));
    put_seconds(&json, "seconds", run->window.end - run->window.start);
    put_seconds(&json, "window_start", run->window.start);
    put_seconds(&json, "setup_seconds", run->setup_time);
    adtls_json_flag(&json, "setup_complete", run->setup_complete);
    adtls_json_flag(&json, "interrupted", run->interrupted);
    put_fell_behind(&json, run);
    put_cpu(&json, run, bins);
    adtls_json_open(&json, "populations", '[');
    for (size_t index = 0; index < run->settings->population_count; index++)
        put_population(&json, &run->populations[index], bins);
    adtls_json_close(&json, ']');
    adtls_json_close(&json, '}');
    fputc('\n', out);
}
