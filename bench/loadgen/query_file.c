#include "query_file.h"

#include <errno.h>
#include <ldns/ldns.h>
#include <string.h>
#include <sys/random.h>

enum {
    CHUNK_SIZE = 256 * 1024,
    MAX_LINE = 4096,
    UNIQUE_LABEL = 13, /* 64 bits in base 32 */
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

static bool read_line(FILE *input, struct line *line)
{
    size_t size = 0;
    int byte;
    line->number++;
    while ((byte = getc_unlocked(input)) != EOF && byte != '\n') {
        if (byte == 0 || size == MAX_LINE - 1)
            die(EXIT_BAD_INPUT, "%s:%zu: not a line of plain text; adtls-bench reads more formats",
                line->path, line->number);
        line->text[size++] = (char)byte;
    }
    if (ferror(input))
        die(EXIT_BAD_INPUT, "%s: %s", line->path, strerror(errno));
    line->text[size] = '\0';
    return byte != EOF || size > 0;
}

/* Cuts the next field out of the line. Gives NULL at its end or at a comment. */
static char *next_field(char **rest)
{
    char *field = *rest + strspn(*rest, " \t\r");
    if (!*field || *field == ';' || *field == '#')
        return NULL;
    char *end = field;
    while (*end && !strchr(" \t\r;", *end))
        end += end[0] == '\\' && end[1] ? 2 : 1;
    *rest = *end && *end != ';' ? end + 1 : end;
    *end = '\0';
    return field;
}

static size_t parse_type(const struct line *line, const char *text)
{
    char *end = NULL;
    long type = strncasecmp(text, "TYPE", 4) == 0 ? strtol(text + 4, &end, 10)
                                                  : (long)ldns_get_rr_type_by_name(text);
    if (type < 1 || type > UINT16_MAX || (end && *end))
        reject_line(line, text, "is not a record type");
    return (size_t)type;
}

/* ldns would take an international name or a row of a top list for a name, byte by byte. */
static bool is_plain_name(const char *name)
{
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at <= ' ' || *at > '~' || *at == ',')
            return false;
    }
    return true;
}

static void add_question(struct query_file *file, const struct line *line, const char *name,
                         size_t type)
{
    if (!is_plain_name(name))
        reject_line(line, name, "is not a plain ASCII name; adtls-bench reads more formats");
    ldns_rdf *wire = ldns_dname_new_frm_str(name);
    if (!wire || ldns_rdf_size(wire) > MAX_NAME)
        reject_line(line, name, "is not a domain name");
    size_t size = ldns_rdf_size(wire);
    if (file->random_share > 0 && size + 1 + UNIQUE_LABEL > MAX_NAME)
        reject_line(line, name, "leaves no room for a random subdomain");
    uint8_t *at = buffer_reserve(&file->chunk, 2 + size + 4);
    at = mempcpy(write_u16(at, size + 4), ldns_rdf_data(wire), size);
    write_u16(write_u16(at, type), LDNS_RR_CLASS_IN);
    file->chunk.size += 2 + size + 4;
    ldns_rdf_deep_free(wire);
}

static void spill_chunk(struct query_file *file)
{
    struct buffer *chunk = &file->chunk;
    if (!file->spill)
        file->spill = tmpfile();
    if (!file->spill || fwrite(&chunk->size, sizeof chunk->size, 1, file->spill) != 1 ||
        fwrite(chunk->data, chunk->size, 1, file->spill) != 1 || fflush(file->spill) != 0)
        die(EXIT_FAILURE, "cannot write a temporary file: %s", strerror(errno));
    chunk->size = 0;
}

static void load_next_chunk(struct query_file *file)
{
    struct buffer *chunk = &file->chunk;
    size_t size = 0;
    bool found = fread(&size, sizeof size, 1, file->spill) == 1;
    if (!found) {
        file->wraps++;
        found = fseek(file->spill, 0, SEEK_SET) == 0 && fread(&size, sizeof size, 1, file->spill);
    }
    if (!found || size > chunk->capacity || fread(chunk->data, size, 1, file->spill) != 1)
        die(EXIT_FAILURE, "cannot read back a temporary file");
    chunk->size = size;
}

static void parse_line(struct query_file *file, struct line *line)
{
    char *rest = line->text;
    if (line->number == 1 && strncmp(rest, "\xef\xbb\xbf", 3) == 0)
        rest += 3;
    const char *name = next_field(&rest);
    if (!name)
        return;
    const char *type = next_field(&rest);
    const char *extra = next_field(&rest);
    if (extra)
        reject_line(line, extra, "follows the name and the type");
    if (file->chunk.size >= CHUNK_SIZE)
        spill_chunk(file);
    add_question(file, line, name, type ? parse_type(line, type) : LDNS_RR_TYPE_A);
    file->count++;
}

void query_file_open(struct query_file *file, const char *path, double random_share, uint64_t seed)
{
    *file = (struct query_file){.random_share = random_share, .random = seed};
    FILE *input = fopen(path, "r");
    if (!input)
        die(EXIT_BAD_INPUT, "%s: %s", path, strerror(errno));
    struct line line = {.path = path};
    while (read_line(input, &line))
        parse_line(file, &line);
    fclose(input);
    if (file->chunk.size == 0)
        die(EXIT_BAD_INPUT, "%s holds no queries", path);
    if (file->spill) {
        spill_chunk(file);
        if (fseek(file->spill, 0, SEEK_SET) != 0)
            die(EXIT_FAILURE, "cannot read back a temporary file");
        load_next_chunk(file);
    }
}

/* All populations share one sequence. It ignores the seed, or a second run would hit the cache. */
static uint8_t *write_unique_label(uint8_t *at)
{
    static uint64_t sequence;
    if (!sequence && getrandom(&sequence, sizeof sequence, 0) != sizeof sequence)
        die(EXIT_FAILURE, "getrandom: %s", strerror(errno));
    uint64_t value = random_next(&sequence);
    *at++ = UNIQUE_LABEL;
    for (int index = 0; index < UNIQUE_LABEL; index++, value >>= 5)
        *at++ = (uint8_t) "abcdefghijklmnopqrstuvwxyz234567"[value & 31];
    return at;
}

void query_file_next(struct query_file *file, struct question *question)
{
    if (file->position == file->chunk.size) {
        file->position = 0;
        if (file->spill)
            load_next_chunk(file);
        else
            file->wraps++;
    }
    const uint8_t *entry = file->chunk.data + file->position;
    size_t size = read_u16(entry);
    file->position += 2 + size;
    file->taken++;

    uint8_t *at = question->wire;
    if (file->random_share > 0 && random_share(&file->random) < file->random_share)
        at = write_unique_label(at);
    memcpy(at, entry + 2, size);
    question->size = (uint16_t)(at + size - question->wire);
}

void query_file_close(struct query_file *file)
{
    if (file->spill)
        fclose(file->spill);
    buffer_release(&file->chunk);
}
