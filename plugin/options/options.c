#include "options/options.h"

#include <stdlib.h>
#include <string.h>

#include "options/table.h"

static void *field(struct adtls_options *options, const struct adtls_option *option)
{
    return (char *)options + option->offset;
}

static const struct adtls_option *find(const char *name)
{
    size_t size = strcspn(name, ":");
    if (name[size] && name[size + 1])
        return NULL;
    for (size_t i = 0; i < adtls_option_count; i++) {
        const char *known = adtls_option_table[i].name;
        if (strlen(known) == size && memcmp(known, name, size) == 0)
            return &adtls_option_table[i];
    }
    return NULL;
}

struct adtls_options *adtls_options_create(void)
{
    struct adtls_options *options = calloc(1, sizeof *options);
    if (!options)
        return NULL;
    atomic_init(&options->references, 1);
    for (size_t i = 0; i < adtls_option_count; i++) {
        const struct adtls_option *option = &adtls_option_table[i];
        struct adtls_error error;
        if (!option->type->item_size &&
            !option->type->parse(option, &option->initial, field(options, option), &error)) {
            free(options);
            return NULL;
        }
    }
    return options;
}

struct adtls_options *adtls_options_retain(struct adtls_options *options)
{
    atomic_fetch_add(&options->references, 1);
    return options;
}

static void forget(struct adtls_written *written)
{
    while (written) {
        struct adtls_written *next = written->next;
        free(written->text);
        free(written->file);
        free(written);
        written = next;
    }
}

void adtls_options_release(struct adtls_options *options)
{
    if (!options || atomic_fetch_sub(&options->references, 1) > 1)
        return;
    for (size_t i = 0; i < adtls_option_count; i++) {
        if (adtls_option_table[i].type->item_size)
            free(((struct adtls_list *)field(options, &adtls_option_table[i]))->items);
        forget(options->written[i]);
    }
    free(options);
}

int adtls_option_word_count(const char *name)
{
    const struct adtls_option *option = find(name);
    return option ? option->type->words : 1;
}

static bool fail_as_unknown(const char *name, struct adtls_error *error)
{
    char known[sizeof error->text] = "";
    size_t used = 0;
    for (size_t i = 0; i < adtls_option_count && used < sizeof known; i++)
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "",
                                 adtls_option_table[i].name + strlen("adtls-"));
    size_t size = strcspn(name, ":");
    return adtls_fail(error, "unknown option '%.*s'; after adtls- comes one of: %s",
                      size < 64 ? (int)size : 64, name, known);
}

static struct adtls_written *remember(const struct adtls_option *option, const char *const *words,
                                      const char *file, int line)
{
    struct adtls_written *written = calloc(1, sizeof *written);
    if (!written)
        return NULL;
    written->line = line;
    written->file = strdup(file);
    if (option->type->words == 1)
        written->text = strdup(words[0]);
    else if (asprintf(&written->text, "%s %s %s", words[0], words[1], words[2]) < 0)
        written->text = NULL;
    if (written->file && written->text)
        return written;
    forget(written);
    return NULL;
}

static bool append(const struct adtls_option *option, const char *const *words,
                   struct adtls_list *list, struct adtls_error *error)
{
    size_t item_size = option->type->item_size;
    if (list->count == ADTLS_LONGEST_LIST)
        return adtls_fail(error, "may be given at most %d times", ADTLS_LONGEST_LIST);
    char *items = realloc(list->items, (list->count + 1) * item_size);
    if (!items)
        return adtls_fail(error, "out of memory");
    list->items = items;
    if (!option->type->parse(option, words, items + list->count * item_size, error))
        return false;
    list->count++;
    return true;
}

bool adtls_options_set(struct adtls_options *options, const char *name, const char *const *words,
                       const char *file, int line, struct adtls_error *error)
{
    const struct adtls_option *option = find(name);
    if (!option)
        return fail_as_unknown(name, error);
    struct adtls_written *written = remember(option, words, file, line);
    if (!written)
        return adtls_fail(error, "out of memory");

    const char *kept = written->text;
    const char *const *lasting = option->type->words == 1 ? &kept : words;
    struct adtls_error cause;
    bool repeats = option->type->item_size > 0;
    if (!(repeats ? append(option, lasting, field(options, option), &cause)
                  : option->type->parse(option, lasting, field(options, option), &cause))) {
        forget(written);
        return adtls_fail(error, "%s: %s", option->name, cause.text);
    }

    struct adtls_written **place = &options->written[option - adtls_option_table];
    while (repeats && *place)
        place = &(*place)->next;
    forget(*place);
    written->order = ++options->writes;
    *place = written;
    return true;
}

bool adtls_options_get(const struct adtls_options *options, const char *name,
                       void (*print)(char *, void *), void *context)
{
    const struct adtls_option *option = find(name);
    if (!option)
        return false;
    const struct adtls_written *written = options->written[option - adtls_option_table];
    if (!written && !option->type->item_size)
        print((char *)option->initial, context);
    for (; written; written = written->next)
        print(written->text, context);
    return true;
}

const struct adtls_written *adtls_option_origin(const struct adtls_options *options,
                                                const char *name)
{
    const struct adtls_option *option = find(name);
    const struct adtls_written *written =
        option ? options->written[option - adtls_option_table] : NULL;
    while (written && written->next)
        written = written->next;
    return written;
}
