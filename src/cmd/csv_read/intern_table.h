/* A hash table that stores each distinct value once and gives it a number. */
#ifndef CMD_CSV_READ_INTERN_TABLE_H
#define CMD_CSV_READ_INTERN_TABLE_H

#include "cmd/csv_read/list.h"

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

static inline uint64_t hash_step(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

#endif
