/*
 * The reader of the shared file, and every output of adtls-stat. Input: settings, a count of bytes
 * to cut off, and edits to a sound snapshot, which is too large to find its fields by chance.
 */
#include "fuzz.h"

#include "base/clock.h"
#include "stat/render.h"

#define WRITTEN_NS (100 * ADTLS_SECOND)
#define SPARE_BYTES 64

enum setting {
    MEND_CHECKSUM = 1,
    CUT_SHORT = 2,
    GROW = 4,
    READ_LATE = 8,
};

static struct adtls_snapshot sound = {
    .magic = ADTLS_SNAPSHOT_MAGIC,
    .version = ADTLS_SNAPSHOT_VERSION,
    .size = sizeof sound,
    .written_ns = WRITTEN_NS,
    .state = {.enabled = 1, .workers = 2},
    .reading = {.heartbeat_ns = WRITTEN_NS, .load = 0.5},
    .flooded = {.attacked = 1, .zones = {{.name = "lab.", .signing = "nsec", .action = "report"}}},
    .histograms = {[ADTLS_ANSWER_TIME] = {.sum_us = 700, .buckets = {5, 1}}},
};

static struct adtls_figures earlier, figures;

static void add_seed_at(size_t offset)
{
    const uint8_t seed[] = {MEND_CHECKSUM, 0, 0, offset >> 8, offset, 1, 4, 2, '"', '\n', 0x1b};
    fuzz_add_seed(seed, sizeof seed);
}

/* An earlier daemon's file, which ends there. */
static void add_seed_of_size(uint64_t size)
{
    uint8_t seed[7 + sizeof size] = {MEND_CHECKSUM | CUT_SHORT,
                                     size >> 8,
                                     size,
                                     0,
                                     offsetof(struct adtls_snapshot, size),
                                     1,
                                     sizeof size};
    memcpy(seed + 7, &size, sizeof size);
    fuzz_add_seed(seed, sizeof seed);
}

void fuzz_prepare(void)
{
    _Static_assert(sizeof sound + SPARE_BYTES <= UINT16_MAX, "an edit's offset has two bytes");
    sound.checksum = adtls_snapshot_checksum(&sound, sizeof sound);
    adtls_figures_parse(&earlier, &sound, sizeof sound,
                        (struct adtls_freshness){WRITTEN_NS, ADTLS_SECOND});
    REQUIRE(earlier.status == ADTLS_FILE_OK);
    for (size_t offset = 0; offset <= offsetof(struct adtls_snapshot, reading.worker_load);
         offset += sizeof(uint64_t))
        add_seed_at(offset);
    add_seed_at(offsetof(struct adtls_snapshot, counters));
    add_seed_at(offsetof(struct adtls_snapshot, flooded));
    add_seed_at(offsetof(struct adtls_snapshot, flooded.zones[0].name));
    add_seed_at(offsetof(struct adtls_snapshot, flooded.zones[0].action));
    add_seed_at(offsetof(struct adtls_snapshot, histograms));
    add_seed_at(
        offsetof(struct adtls_snapshot, histograms[ADTLS_ANSWER_TIME].buckets[ADTLS_BOUNDS]));
    add_seed_of_size(ADTLS_SMALLEST_SNAPSHOT);
    add_seed_of_size(offsetof(struct adtls_snapshot, histograms));
    add_seed_of_size(offsetof(struct adtls_snapshot, histograms[ADTLS_ANSWER_TIME].buckets));
}

/* An edit is an offset, a number of repeats, and the bytes to repeat there. */
static void apply_edits(uint8_t *file, size_t size, struct adtls_cursor edits)
{
    while (edits.left > 0) {
        size_t at = adtls_take_number(&edits, 2) % size, repeats = adtls_take_number(&edits, 1);
        struct adtls_cursor bytes = adtls_take_vector(&edits, 1);
        for (; repeats > 0 && bytes.left > 0 && at + bytes.left <= size; repeats--) {
            memcpy(file + at, bytes.at, bytes.left);
            at += bytes.left;
        }
    }
}

static void render_text(FILE *out, const struct adtls_figures *now)
{
    bool has_rates = now->status == ADTLS_FILE_OK && now->snapshot.written_ns > WRITTEN_NS;
    adtls_render_text(out, now, has_rates ? &earlier : NULL);
}

/* A name must not be able to end its string, nor a number be one that JSON cannot hold. */
static void check_syntax(const char *text)
{
    bool in_string = false;
    for (const char *c = text; *c; c++) {
        if (*c == '#' && (c == text || c[-1] == '\n'))
            c = strchr(c, '\n');
        else if (*c == '"')
            in_string = !in_string;
        else if (*c == '\\')
            REQUIRE(in_string && *++c && strchr("\"\\", *c));
        else if (in_string)
            REQUIRE(*c != '\n');
        else if (c > text && strchr(" -:[,", c[-1]))
            REQUIRE(strncmp(c, "nan", 3) != 0 && strncmp(c, "inf", 3) != 0);
    }
    REQUIRE(!in_string);
}

static void check_output(void (*render)(FILE *, const struct adtls_figures *), bool has_syntax)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    REQUIRE(out);
    render(out, &figures);
    REQUIRE(fclose(out) == 0 && size > 0 && text[size - 1] == '\n');
    for (size_t i = 0; i < size; i++)
        REQUIRE(text[i] == '\n' || (text[i] >= ' ' && text[i] <= '~'));
    if (has_syntax)
        check_syntax(text);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct adtls_cursor input = adtls_cursor_over(bytes, size);
    uint32_t settings = adtls_take_number(&input, 1), cut = adtls_take_number(&input, 2);
    struct {
        struct adtls_snapshot snapshot;
        uint8_t spare[SPARE_BYTES];
    } file = {.snapshot = sound};
    size_t file_size = settings & GROW ? sizeof file : sizeof sound;
    apply_edits((uint8_t *)&file, file_size, input);
    if (settings & MEND_CHECKSUM && file.snapshot.size <= file_size)
        file.snapshot.checksum = adtls_snapshot_checksum(&file, file.snapshot.size);
    if (settings & CUT_SHORT)
        file_size = cut % file_size;

    uint8_t *copy = fuzz_copy(adtls_cursor_over(&file, file_size));
    uint64_t now_ns = file.snapshot.written_ns + (settings & READ_LATE ? 2 * ADTLS_SECOND : 0);
    adtls_figures_parse(&figures, copy, file_size, (struct adtls_freshness){now_ns, ADTLS_SECOND});
    free(copy);

    REQUIRE((figures.status == ADTLS_FILE_OK) == !figures.problem.text[0]);
    REQUIRE(figures.status != ADTLS_FILE_OK || !(settings & READ_LATE));
    if (adtls_figures_have_snapshot(&figures))
        REQUIRE(file_size >= ADTLS_SMALLEST_SNAPSHOT && file_size >= file.snapshot.size &&
                file.snapshot.checksum == adtls_snapshot_checksum(&file, file.snapshot.size));
    REQUIRE(adtls_weight(&figures) >= 1 && adtls_weight(&figures) <= 100);
    check_output(render_text, false);
    check_output(adtls_render_agent, false);
    check_output(adtls_render_json, true);
    check_output(adtls_render_prometheus, true);
    return 0;
}
