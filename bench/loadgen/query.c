#include "query.h"

#include <stdlib.h>

static struct query **slot_of(const struct query_table *table, uint16_t id)
{
    return &table->slots[id & (table->capacity - 1)];
}

static void grow(struct query_table *table)
{
    struct query_table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 2;
    table->slots = must(calloc(table->capacity, sizeof(struct query *)));
    for (size_t index = 0; index < old.capacity; index++)
        if (old.slots[index])
            *slot_of(table, old.slots[index]->id) = old.slots[index];
    free(old.slots);
}

void query_table_add(struct query_table *table, struct query *query)
{
    if (2 * table->count >= table->capacity)
        grow(table);
    while (*slot_of(table, table->next_id))
        table->next_id++;
    query->id = table->next_id++;
    *slot_of(table, query->id) = query;
    table->count++;
}

struct query *query_table_find(const struct query_table *table, uint16_t id)
{
    struct query *query = table->count ? *slot_of(table, id) : NULL;
    return query && query->id == id ? query : NULL;
}

void query_table_remove(struct query_table *table, const struct query *query)
{
    *slot_of(table, query->id) = NULL;
    table->count--;
}
