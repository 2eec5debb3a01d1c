/* The summary for people: rows of "title  name count, name count", wrapped at 80 columns. */
#include <inttypes.h>

#include "base/clock.h"
#include "stat/escape.h"
#include "stat/families.h"
#include "stat/histograms.h"
#include "stat/render.h"

#define TITLE_WIDTH 13
#define LINE_WIDTH 79
#define BAR_WIDTH 30

struct page {
    FILE *out;
    const struct adtls_snapshot *now;
    const struct adtls_snapshot *before; /* NULL if there are no rates */
    size_t column;
};

static void begin_row(struct page *page, const char *title)
{
    fprintf(page->out, "%-*s", TITLE_WIDTH, title);
    page->column = TITLE_WIDTH;
}

static void add_item(struct page *page, const char *item)
{
    if (page->column > TITLE_WIDTH && page->column + strlen(item) + 2 > LINE_WIDTH) {
        fputs(",\n", page->out);
        begin_row(page, "");
    }
    const char *separator = page->column > TITLE_WIDTH ? ", " : "";
    fprintf(page->out, "%s%s", separator, item);
    page->column += strlen(separator) + strlen(item);
}

static void end_row(struct page *page)
{
    fputs(page->column > TITLE_WIDTH ? "\n" : "none\n", page->out);
}

static void add_count(struct page *page, const char *name, enum adtls_counter counter)
{
    char item[160], rate[48] = "";
    uint64_t count = page->now->counters[counter];
    if (page->before) {
        double seconds = adtls_snapshot_seconds_since(page->now, page->before->written_ns);
        uint64_t added = adtls_elapsed(page->before->counters[counter], count);
        snprintf(rate, sizeof rate, " (%.0f/s)", (double)added / seconds);
    }
    snprintf(item, sizeof item, "%s%s%" PRIu64 "%s", name, name[0] ? " " : "", count, rate);
    add_item(page, item);
}

static void put_duration(FILE *out, uint64_t nanoseconds)
{
    uint64_t seconds = nanoseconds / ADTLS_SECOND, days = seconds / 86400;
    if (days)
        fprintf(out, "%" PRIu64 " d ", days);
    fprintf(out, "%d:%02d:%02d", (int)(seconds / 3600 % 24), (int)(seconds / 60 % 60),
            (int)(seconds % 60));
}

static void put_state(struct page *page)
{
    const struct adtls_snapshot *now = page->now;
    const char *mode = now->state.dry_run ? "dry run" : "enabled";
    begin_row(page, "daemon");
    fprintf(page->out, "pid %" PRIu64 ", %s, up ", now->pid, now->state.enabled ? mode : "off");
    put_duration(page->out, adtls_elapsed(now->started_unix_ns, now->written_unix_ns));
    fputc('\n', page->out);

    begin_row(page, "level");
    fprintf(page->out, "%s (%s", adtls_snapshot_level_name(now),
            adtls_cause_name((enum adtls_cause)now->state.cause));
    if (now->state.override_ends_ns)
        fprintf(page->out, ", %.0f s left", adtls_snapshot_override_seconds(now));
    fprintf(page->out, "), changes %" PRIu64 "\n", now->state.level_changes);
}

static void put_load(struct page *page)
{
    const struct adtls_reading *reading = &page->now->reading;
    begin_row(page, "load");
    if (!adtls_snapshot_has_load(page->now)) {
        fputs("unknown: the monitor is not working\n", page->out);
        return;
    }
    fprintf(page->out, "%.2f [", reading->load);
    for (int i = 0; i < BAR_WIDTH; i++)
        fputc(reading->load * BAR_WIDTH >= i + 0.5 ? '#' : '.', page->out);
    fputs("]\n", page->out);

    begin_row(page, "by worker");
    for (size_t i = 0; i < page->now->state.workers; i++) {
        char item[32];
        snprintf(item, sizeof item, "%.2f", reading->worker_load[i]);
        add_item(page, item);
    }
    end_row(page);
}

static void put_family(struct page *page, const struct adtls_family *family)
{
    begin_row(page, family->title);
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++) {
        const char *member = adtls_family_member(family, counter);
        if (member && page->now->counters[counter])
            add_count(page, member, counter);
    }
    end_row(page);
}

static void put_counters(struct page *page)
{
    begin_row(page, "connections");
    fprintf(page->out, "open %" PRIu64 ", waiting %" PRIu64 "\n", page->now->connections,
            page->now->waiting);
    if (page->now->counters[ADTLS_COUNT_DOQ_HANDSHAKES] ||
        page->now->counters[ADTLS_COUNT_DOQ_RETRIES]) {
        begin_row(page, "doq");
        fprintf(page->out, "open %" PRIu64 ", %" PRIu64 " kB, %" PRIu64 " retries\n",
                page->now->quic.connections, page->now->quic.bytes / 1024,
                page->now->counters[ADTLS_COUNT_DOQ_RETRIES]);
    }
    begin_row(page, "queries");
    add_count(page, "", ADTLS_COUNT_QUERIES);
    end_row(page);
    for (size_t i = 0; i < adtls_family_count; i++)
        if (page->now->state.dry_run ||
            !adtls_family_member(&adtls_families[i], ADTLS_COUNT_DRY_GROUP))
            put_family(page, &adtls_families[i]);
    begin_row(page, "other");
    for (enum adtls_counter counter = 0; counter < ADTLS_COUNTERS; counter++)
        if (counter != ADTLS_COUNT_QUERIES && !adtls_family_of(counter) &&
            page->now->counters[counter])
            add_count(page, adtls_counter_name(counter), counter);
    end_row(page);
}

static void add_percentile(struct page *page, const struct adtls_histogram *histogram, int percent)
{
    char item[48];
    size_t bucket = adtls_histogram_reaching(histogram, percent / 100.0);
    bool is_bounded = bucket < ADTLS_BOUNDS;
    snprintf(item, sizeof item, "p%d %s %g ms", percent, is_bounded ? "<=" : ">",
             (double)adtls_bound_us(is_bounded ? bucket : ADTLS_BOUNDS - 1) / 1e3);
    add_item(page, item);
}

/* Where there are rates, these too are of the last interval alone. */
static void put_histogram(struct page *page, enum adtls_histogram_kind kind)
{
    struct adtls_histogram histogram = page->now->histograms[kind];
    for (size_t i = 0; page->before && i < ADTLS_BUCKETS; i++)
        histogram.buckets[i] =
            adtls_elapsed(page->before->histograms[kind].buckets[i], histogram.buckets[i]);
    begin_row(page, adtls_histogram_names[kind].title);
    if (adtls_histogram_count(&histogram) > 0) {
        add_percentile(page, &histogram, 50);
        add_percentile(page, &histogram, 90);
        add_percentile(page, &histogram, 99);
    }
    end_row(page);
}

static void put_zones(struct page *page)
{
    const struct adtls_flooded *flooded = &page->now->flooded;
    FILE *out = page->out;
    begin_row(page, "zones");
    fprintf(out, "flooded %" PRIu64 ", protected %" PRIu64 "\n", flooded->attacked,
            flooded->protected);
    for (size_t i = 0; i < adtls_snapshot_listed_zones(page->now); i++) {
        const struct adtls_flooded_zone *zone = &flooded->zones[i];
        fputs("  ", out);
        adtls_put_plain(out, zone->name);
        fprintf(out, "  %" PRIu64 "/s, %" PRIu64 "%% of its misses, ", zone->rate, zone->percent);
        adtls_put_plain(out, zone->signing);
        fputs(", ", out);
        adtls_put_plain(out, zone->action);
        fputs(", for ", out);
        put_duration(out, adtls_elapsed(zone->since_ns, page->now->written_ns));
        fputc('\n', out);
    }
}

static bool gives_rates(const struct adtls_figures *now, const struct adtls_figures *before)
{
    return before && before->status == ADTLS_FILE_OK && now->status == ADTLS_FILE_OK &&
           before->snapshot.started_unix_ns == now->snapshot.started_unix_ns &&
           before->snapshot.written_ns < now->snapshot.written_ns;
}

void adtls_render_text(FILE *out, const struct adtls_figures *figures,
                       const struct adtls_figures *before)
{
    struct page page = {.out = out,
                        .now = &figures->snapshot,
                        .before = gives_rates(figures, before) ? &before->snapshot : NULL};
    if (figures->status != ADTLS_FILE_OK) {
        begin_row(&page, "PROBLEM");
        adtls_put_plain(out, figures->problem.text);
        fputc('\n', out);
    }
    if (!adtls_figures_have_snapshot(figures))
        return;
    put_state(&page);
    put_load(&page);
    put_counters(&page);
    for (enum adtls_histogram_kind kind = 0; kind < ADTLS_HISTOGRAMS; kind++)
        if (adtls_snapshot_has_histogram(page.now, kind))
            put_histogram(&page, kind);
    put_zones(&page);
}
