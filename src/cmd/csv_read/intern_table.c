#include "cmd/csv_read/intern_table.h"

#include <stdlib.h>
#include <string.h>

static uint32_t hash_of(const char *bytes, size_t size)
{
    uint64_t hash = size, word;

    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_step(hash, word);
    }
    word = 0;
    memcpy(&word, bytes, size);
    return (uint32_t)(hash_step(hash, word) >> 32);
}

/* The slot that holds the value, or the free one where it belongs. */
static uint32_t *slot_for(const struct pool *pool, const void *value, size_t size, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        uint32_t *slot = &pool->slots[i & (pool->slot_count - 1)];

        if (!*slot)
            return slot;
        const struct pool_entry *entry = &pool->entries.items[*slot - 1];
        if (entry->hash == hash && entry->size == size && !memcmp(pool_value(pool, *slot - 1), value, size))
            return slot;
    }
}

static bool add_slots(struct pool *pool)
{
    const size_t count = pool->slot_count ? 2 * pool->slot_count : 64;
    uint32_t *slots = calloc(count, sizeof *slots);

    if (!slots)
        return false;
    free(pool->slots);
    pool->slots = slots;
    pool->slot_count = count;
    for (uint32_t id = 0; id < pool->entries.count; id++) {
        const struct pool_entry *entry = &pool->entries.items[id];

        *slot_for(pool, pool_value(pool, id), entry->size, entry->hash) = id + 1;
    }
    return true;
}

bool pool_add(struct pool *pool, const void *value, size_t size, uint32_t *id)
{
    if (2 * pool->entries.count >= pool->slot_count && !add_slots(pool))
        return false;
    const struct pool_entry entry = {pool->words.count, (uint32_t)size, hash_of(value, size)};
    uint32_t *slot = slot_for(pool, value, size, entry.hash);
    if (!*slot) {
        const size_t words = size / sizeof(uint64_t) + 1;

        if (!list_reserve(&pool->words, words) || !list_add(&pool->entries, entry))
            return false;
        pool->words.count += words;
        pool->words.items[pool->words.count - 1] = 0;
        memcpy(pool->words.items + entry.start, value, size);
        *slot = (uint32_t)pool->entries.count;
    }
    *id = *slot - 1;
    return true;
}

bool pool_find(const struct pool *pool, const void *value, size_t size, uint32_t *id)
{
    const uint32_t slot = pool->slot_count ? *slot_for(pool, value, size, hash_of(value, size)) : 0;

    *id = slot - 1;
    return slot != 0;
}

void pool_free(struct pool *pool)
{
    free(pool->words.items);
    free(pool->entries.items);
    free(pool->slots);
    *pool = (struct pool){0};
}
