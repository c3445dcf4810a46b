#include "util/intern.h"

#include "util/hash.h"

#include <stdlib.h>
#include <string.h>

static uint32_t hash_of(const char *bytes, size_t size)
{
    uint64_t hash = size, word;

    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_number(hash, (int64_t)word);
    }
    word = 0;
    memcpy(&word, bytes, size);
    return (uint32_t)(hash_number(hash, (int64_t)word) >> 32);
}

/* The slot that holds the value, or the free one where it belongs. */
static uint32_t *slot_for(const struct intern_table *table, const void *value, size_t size, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        uint32_t *slot = &table->slots[i & (table->slot_count - 1)];

        if (!*slot)
            return slot;
        const struct intern_entry *entry = &table->entries.items[*slot - 1];
        if (entry->hash == hash && entry->size == size &&
            !memcmp(intern_value(table, *slot - 1), value, size))
            return slot;
    }
}

static bool add_slots(struct intern_table *table)
{
    const size_t count = table->slot_count ? 2 * table->slot_count : 64;
    uint32_t *slots = calloc(count, sizeof *slots);

    if (!slots)
        return false;
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    for (uint32_t id = 0; id < table->entries.count; id++) {
        const struct intern_entry *entry = &table->entries.items[id];

        *slot_for(table, intern_value(table, id), entry->size, entry->hash) = id + 1;
    }
    return true;
}

bool intern_add(struct intern_table *table, const void *value, size_t size, uint32_t *id)
{
    if (2 * table->entries.count >= table->slot_count && !add_slots(table))
        return false;
    const struct intern_entry entry = {table->words.count, (uint32_t)size, hash_of(value, size)};
    uint32_t *slot = slot_for(table, value, size, entry.hash);
    if (!*slot) {
        const size_t words = size / sizeof(uint64_t) + 1;

        if (!list_reserve(&table->words, words) || !list_add(&table->entries, entry))
            return false;
        table->words.count += words;
        table->words.items[table->words.count - 1] = 0;
        memcpy(table->words.items + entry.start, value, size);
        *slot = (uint32_t)table->entries.count;
    }
    *id = *slot - 1;
    return true;
}

bool intern_find(const struct intern_table *table, const void *value, size_t size, uint32_t *id)
{
    const uint32_t slot = table->slot_count ? *slot_for(table, value, size, hash_of(value, size)) : 0;

    *id = slot - 1;
    return slot != 0;
}

void intern_free(struct intern_table *table)
{
    free(table->words.items);
    free(table->entries.items);
    free(table->slots);
    *table = (struct intern_table){0};
}
