#include "operator/survey.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ROWS ((size_t)ADTLS_SURVEY_SETS * ADTLS_SURVEY_WAYS)
/* A wider prefix is listed if it has so many parts, and none has half of its weight. */
#define LEAST_PARTS 4

struct line {
    struct adtls_netblock netblock;
    uint64_t figures[ADTLS_FIGURES];
    double weight;
};

static double part(uint64_t used, uint64_t capacity)
{
    return capacity ? (double)used / (double)capacity : 0;
}

static double weigh(const struct adtls_capacity *capacity, const uint64_t figures[ADTLS_FIGURES])
{
    return part(adtls_traffic_microseconds(figures), capacity->microseconds) +
           part(figures[ADTLS_SLOTS] + figures[ADTLS_WAITING], capacity->slots) +
           part(figures[ADTLS_OUTSTANDING], capacity->lookups);
}

static struct adtls_survey_row *row_for(struct adtls_survey *survey, uint64_t subnet)
{
    struct adtls_survey_row
        *set = survey->sets[adtls_subnet_set(subnet, survey->salt, ADTLS_SURVEY_SETS)],
        *row = set;
    for (size_t i = 0; i < ADTLS_SURVEY_WAYS; i++) {
        if (set[i].subnet == subnet)
            return &set[i];
        if (!set[i].subnet) {
            row = &set[i];
            break;
        }
        if (weigh(&survey->capacity, set[i].figures) < weigh(&survey->capacity, row->figures))
            row = &set[i];
    }
    *row = (struct adtls_survey_row){.subnet = subnet};
    return row;
}

void adtls_survey_add(struct adtls_survey *survey, uint64_t subnet, enum adtls_figure figure,
                      uint64_t amount)
{
    if (amount > 0)
        row_for(survey, subnet)->figures[figure] += amount;
}

void adtls_survey_add_traffic(struct adtls_survey *survey, const struct adtls_traffic *traffic,
                              uint64_t now_ns)
{
    survey->total_microseconds += adtls_traffic_count(&traffic->total, ADTLS_MICROSECONDS, now_ns);
    for (size_t set = 0; set < ADTLS_TRAFFIC_SETS; set++) {
        for (size_t way = 0; way < ADTLS_TRAFFIC_WAYS; way++) {
            const struct adtls_subnet_traffic *entry = &traffic->sets[set][way];
            for (enum adtls_figure figure = 0; entry->subnet && figure < ADTLS_RECENT_FIGURES;
                 figure++)
                adtls_survey_add(survey, entry->subnet, figure,
                                 adtls_traffic_count(entry, figure, now_ns));
        }
    }
}

static struct line line_of(const struct adtls_survey *survey, const struct adtls_survey_row *row)
{
    struct line line = {.netblock = adtls_subnet_netblock(row->subnet),
                        .weight = weigh(&survey->capacity, row->figures)};
    memcpy(line.figures, row->figures, sizeof line.figures);
    return line;
}

static void print_line(FILE *out, const struct adtls_survey *survey, const struct line *line)
{
    const uint64_t *figures = line->figures;
    char text[ADTLS_NETBLOCK_TEXT_MAX];
    adtls_netblock_to_text(&line->netblock, text);
    fprintf(out,
            "%s time=%.1f%% handshakes=%" PRIu64 " slots=%" PRIu64 " waiting=%" PRIu64
            " outstanding=%" PRIu64 " refusals=%" PRIu64 " udp=%" PRIu64 "\n",
            text, 100 * part(figures[ADTLS_MICROSECONDS], survey->total_microseconds),
            figures[ADTLS_HANDSHAKES], figures[ADTLS_SLOTS], figures[ADTLS_WAITING],
            figures[ADTLS_OUTSTANDING], figures[ADTLS_REFUSALS], figures[ADTLS_DATAGRAMS]);
}

void adtls_survey_print_subnet(FILE *out, struct adtls_survey *survey, uint64_t subnet)
{
    struct line line = line_of(survey, row_for(survey, subnet));
    print_line(out, survey, &line);
}

static int by_address(const void *left, const void *right)
{
    const struct line *one = left, *other = right;
    return memcmp(&one->netblock.first, &other->netblock.first, sizeof one->netblock.first);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct line *one = left, *other = right;
    return one->weight != other->weight ? (one->weight > other->weight ? -1 : 1)
                                        : by_address(left, right);
}

/* Sums the first of `subnets` and those that follow it within its prefix. Returns how many. */
static size_t sum_prefix(const struct line *subnets, size_t count, enum adtls_prefix prefix,
                         struct line *sum)
{
    *sum = (struct line){.netblock = adtls_prefix_of(&subnets->netblock.first, prefix)};
    size_t used = 0;
    do {
        sum->weight += subnets[used].weight;
        for (size_t i = 0; i < ADTLS_FIGURES; i++)
            sum->figures[i] += subnets[used].figures[i];
    } while (++used < count &&
             adtls_netblock_contains(&sum->netblock, &subnets[used].netblock.first));
    return used;
}

static bool is_spread(const struct line *subnets, size_t count, enum adtls_prefix narrower,
                      double weight)
{
    size_t parts = 0;
    struct line sum;
    for (size_t at = 0; at < count; parts++) {
        at += sum_prefix(subnets + at, count - at, narrower, &sum);
        if (2 * sum.weight >= weight)
            return false;
    }
    return parts >= LEAST_PARTS;
}

bool adtls_survey_print(FILE *out, const struct adtls_survey *survey, size_t count)
{
    /* Each wider line stands for several subnets, so there are fewer of them than rows. */
    struct line *lines = reallocarray(NULL, 2 * ROWS, sizeof *lines);
    if (!lines)
        return false;
    size_t subnets = 0;
    for (size_t set = 0; set < ADTLS_SURVEY_SETS; set++)
        for (size_t way = 0; way < ADTLS_SURVEY_WAYS; way++)
            if (survey->sets[set][way].subnet)
                lines[subnets++] = line_of(survey, &survey->sets[set][way]);
    qsort(lines, subnets, sizeof *lines, by_address);

    size_t size = subnets;
    for (enum adtls_prefix prefix = ADTLS_NETWORK; prefix < ADTLS_PREFIXES; prefix++) {
        for (size_t at = 0, used; at < subnets; at += used) {
            used = sum_prefix(lines + at, subnets - at, prefix, &lines[size]);
            size += is_spread(lines + at, used, prefix - 1, lines[size].weight);
        }
    }
    qsort(lines, size, sizeof *lines, heaviest_first);
    for (size_t i = 0; i < size && i < count; i++)
        print_line(out, survey, &lines[i]);
    explicit_bzero(lines, (size + 1) * sizeof *lines);
    free(lines);
    return true;
}
