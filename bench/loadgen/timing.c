#include "timing.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FARTHEST_SECONDS 1e6
#define BLANKS " \t\r\n"
enum {
    MAX_LINE = 256,
    MAX_QUERIES = 100000000
};

struct line {
    const char *path;
    size_t number;
    char text[MAX_LINE];
};

static _Noreturn void reject_line(const struct line *line, const char *field, const char *cause)
{
    die(EXIT_BAD_INPUT, "%s:%zu: '%.80s' %s", line->path, line->number, field, cause);
}

static int64_t parse_time(const struct line *line, const char *field)
{
    char *end;
    double seconds = strtod(field, &end);
    if (*end || !(fabs(seconds) <= FARTHEST_SECONDS))
        reject_line(line, field, "is not a time within 1,000,000 s of the start");
    return llround(seconds * (double)SECOND);
}

static uint32_t parse_client(const struct line *line, const char *field)
{
    char *end;
    long client = strtol(field, &end, 10);
    if (end == field || *end || client < 0 || client >= MAX_CLIENTS)
        reject_line(line, field, "is not a client's number, from 0 to 999999");
    return (uint32_t)client;
}

/* Says whether the line holds a query. */
static bool parse_line(struct line *line, struct timed_query *query)
{
    char *rest = NULL;
    const char *time = strtok_r(line->text, BLANKS, &rest);
    if (!time || *time == '#')
        return false;
    const char *client = strtok_r(NULL, BLANKS, &rest);
    int64_t previous = query->time;
    query->time = parse_time(line, time);
    if (query->time < previous)
        reject_line(line, time, "is earlier than the line before");
    query->client = parse_client(line, client ? client : "");
    query->flags = (struct query_flags){0};
    for (const char *flag; (flag = strtok_r(NULL, BLANKS, &rest));) {
        if (strcmp(flag, "do") == 0)
            query->flags.dnssec_ok = true;
        else if (strcmp(flag, "cd") == 0)
            query->flags.checking_disabled = true;
        else if (strcmp(flag, "noedns") == 0)
            query->flags.no_edns = true;
        else
            reject_line(line, flag, "is not do, cd or noedns");
    }
    return true;
}

static void keep(struct timing *timing, const struct timed_query *query)
{
    if (timing->count == timing->capacity) {
        timing->capacity = 2 * timing->capacity + 16;
        timing->queries = must(realloc(timing->queries, timing->capacity * sizeof *query));
    }
    timing->queries[timing->count++] = *query;
}

void timing_read(struct timing *timing, const struct population_settings *settings)
{
    *timing = (struct timing){0};
    struct line line = {.path = settings->timing};
    FILE *input = fopen(line.path, "r");
    if (!input)
        die(EXIT_BAD_INPUT, "%s: %s", line.path, strerror(errno));
    struct timed_query query = {.time = INT64_MIN};
    while (fgets(line.text, sizeof line.text, input)) {
        line.number++;
        if (!strchr(line.text, '\n') && !feof(input))
            reject_line(&line, line.text, "is not a line of text of at most 254 bytes");
        if (!parse_line(&line, &query))
            continue;
        if (timing->count_in_file == MAX_QUERIES)
            die(EXIT_BAD_INPUT, "%s: a replay has at most %d queries", line.path, MAX_QUERIES);
        query.number = (uint32_t)timing->count_in_file++;
        if (query.client % settings->shares == settings->share)
            keep(timing, &query);
    }
    if (ferror(input))
        die(EXIT_BAD_INPUT, "%s: %s", line.path, strerror(errno));
    fclose(input);
}

void timing_release(struct timing *timing)
{
    free(timing->queries);
    *timing = (struct timing){0};
}
