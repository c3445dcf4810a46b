/* Parses and shows a mix, and orders its classes. */
#include "config/mix.h"

#include "config/layout.h"
#include "util/random.h"
#include "util/units.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

enum { MAX_WEIGHT = 1000000, SHUFFLED_TOGETHER = 32 };

/* An entry does not change while it has users, so they read it without the lock. */
static struct entry {
    struct mix mix;
    char text[MIX_TEXT_SIZE];
    int64_t users;
} table[MAX_MIXES];
static size_t used; /* no entry from here on has ever been given out */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool parse_class(char *text, struct traffic_class *class, struct error *error)
{
    const struct phrase whole = phrase("%.60s", text);
    char *op = strsep(&text, ":");
    char *size = strsep(&text, ":");

    if (!text || !parse_size(text_trim(size), &class->size) || !parse_count(text_trim(text), &class->weight))
        return fail(error, "--mix takes classes of OP:SIZE:WEIGHT, such as read:4k:70+write:64k:30; not '%s'",
                    whole.text);
    class->op = word_index(op_names, text_trim(op));
    if (class->op == UNSET || op_is_mix(class->op))
        return fail(error, "--mix: '%s' does not start with an operation of --op", whole.text);
    if (class->weight < 1 || class->weight > MAX_WEIGHT)
        return fail(error, "--mix: the weight in '%s' must be 1 to %d", whole.text, MAX_WEIGHT);
    if (class->size < 1 || class->size > 2 * GIB)
        return fail(error, "--mix: the size in '%s' must be 1 to 2G", whole.text);
    if (op_is_atomic(class->op) && class->size != 8)
        return fail(error, "--mix: atomics are always 8 bytes, unlike '%s'", whole.text);
    return true;
}

static int64_t total_weight(const struct mix *mix)
{
    int64_t total = 0;

    for (size_t i = 0; i < mix->count; i++)
        total += mix->classes[i].weight;
    return total;
}

static bool classes_fit_together(const struct mix *mix, struct error *error)
{
    if (mix->count == 1 && mix->classes->weight != 1 && mix->classes->weight != 100)
        return fail(error, "--mix: a class that runs alone has the weight 1 or 100. Join classes with +, "
                           "since a comma starts another mix");
    for (const struct traffic_class *class = mix->classes; class < mix->classes + mix->count; class ++) {
        if (op_is_command(class->op) != op_is_command(mix->classes->op))
            return fail(error, "--mix cannot join io-read or io-write with plain operations");
        if (class->weight * 1000 < total_weight(mix))
            return fail(error, "--mix: %s has less than a thousandth of the weight", op_names[class->op]);
        for (const struct traffic_class *earlier = mix->classes; earlier < class; earlier++)
            if (earlier->op == class->op && earlier->size == class->size)
                return fail(error, "--mix has %s:%s twice", op_names[class->op], show_size(class->size).text);
    }
    return true;
}

static bool parse_entry(const char *text, struct entry *entry, struct error *error)
{
    struct mix *mix = &entry->mix;
    char copy[2 * MIX_TEXT_SIZE];

    if (strlen(text) >= sizeof copy)
        return fail(error, "--mix is longer than %zu bytes", sizeof copy - 1);
    text_copy(copy, sizeof copy, text);
    text_clean(copy);
    for (char *rest = copy; rest; mix->count++) {
        if (mix->count == MAX_CLASSES)
            return fail(error, "--mix takes up to %d classes", MAX_CLASSES);
        struct traffic_class *class = &mix->classes[mix->count];
        if (!parse_class(strsep(&rest, "+"), class, error))
            return false;
        class->offset = mix->stride;
        mix->stride += slot_stride(class->size);
        text_append(entry->text, sizeof entry->text, "%s%s:%s:%" PRId64, mix->count ? "+" : "",
                    op_names[class->op], show_size(class->size).text, class->weight);
    }
    return classes_fit_together(mix, error);
}

/* The entry with this text, or else a free one, or else MAX_MIXES. */
static size_t place_for(const char *text)
{
    size_t unused = used;

    for (size_t i = 0; i < used; i++) {
        if (!strcmp(table[i].text, text))
            return i;
        if (!table[i].users)
            unused = i;
    }
    return unused;
}

bool mix_parse(const char *text, int64_t *id, struct error *error)
{
    struct entry entry = {0};

    if (!parse_entry(text, &entry, error))
        return false;
    pthread_mutex_lock(&lock);
    const size_t place = place_for(entry.text);
    if (place < MAX_MIXES) {
        if (strcmp(table[place].text, entry.text) != 0)
            table[place] = entry;
        table[place].users++;
        used += place == used;
    }
    pthread_mutex_unlock(&lock);
    if (place == MAX_MIXES)
        return fail(error, "more than %d different mixes are in use", MAX_MIXES);
    *id = (int64_t)place;
    return true;
}

void mix_release(int64_t id)
{
    if (id == UNSET)
        return;
    pthread_mutex_lock(&lock);
    table[id].users--;
    pthread_mutex_unlock(&lock);
}

static const struct entry *entry_of(int64_t id)
{
    static const struct entry none;

    return id >= 0 && id < MAX_MIXES ? &table[id] : &none;
}

const struct mix *mix_of(int64_t id)
{
    return &entry_of(id)->mix;
}

const char *mix_text(int64_t id)
{
    return entry_of(id)->text;
}

int64_t mix_mean_size(const struct mix *mix)
{
    const int64_t total = max64(total_weight(mix), 1);
    int64_t bytes = 0;

    for (size_t i = 0; i < mix->count; i++)
        bytes += mix->classes[i].size * mix->classes[i].weight;
    return (bytes + total / 2) / total;
}

/* Each message goes to the class that is furthest behind its share. Short stretches are then shuffled. */
void mix_order(const struct mix *mix, uint8_t order[MIX_PERIOD])
{
    int64_t behind[MAX_CLASSES] = {0};
    uint64_t seed = 1;

    for (size_t n = 0; n < MIX_PERIOD; n++) {
        uint8_t next = 0;

        for (uint8_t i = 0; i < mix->count; i++) {
            behind[i] += mix->classes[i].weight;
            if (behind[i] > behind[next])
                next = i;
        }
        behind[next] -= total_weight(mix);

        const size_t other = n - seeded_below(&seed, n % SHUFFLED_TOGETHER + 1);

        order[n] = next;
        order[n] = order[other];
        order[other] = next;
    }
}
