/* A hash table that stores each distinct value once and gives it a number. */
#ifndef UTIL_INTERN_H
#define UTIL_INTERN_H

#include "util/list.h"

struct intern_entry {
    size_t start;
    uint32_t size, hash;
};

/* Keeps one copy of each distinct value and numbers them from 0 as they come. It starts zeroed. */
struct intern_table {
    LIST(uint64_t) words;
    LIST(struct intern_entry) entries;
    uint32_t *slots; /* an id plus one, or 0 */
    size_t slot_count;
};

/* False when memory runs out. Adding moves the values. */
bool intern_add(struct intern_table *table, const void *value, size_t size, uint32_t *id);
bool intern_find(const struct intern_table *table, const void *value, size_t size, uint32_t *id);
void intern_free(struct intern_table *table);

/* A value is followed by a zero byte. */
static inline const void *intern_value(const struct intern_table *table, uint32_t id)
{
    return table->words.items + table->entries.items[id].start;
}

#endif
