/* The classes of a --mix, such as read:4k:70+write:64k:30. A point holds a mix as a number from this table.
 */
#ifndef CONFIG_MIX_H
#define CONFIG_MIX_H

#include "util/error.h"

enum {
    MAX_CLASSES = 8,
    MIX_PERIOD = 1024, /* messages after which the order of the classes repeats */
    MAX_MIXES = 4096,  /* different ones in use at once */
    MIX_TEXT_SIZE = 256,
};

struct traffic_class {
    int64_t op, size, weight;
    int64_t offset; /* of its buffer in each slot of the working set */
};

struct mix {
    struct traffic_class classes[MAX_CLASSES];
    size_t count;
    int64_t stride; /* of a slot, which has a buffer for each class */
};

/* Equal mixes get the same number. It stays valid until it has been released as often as it was given out. */
bool mix_parse(const char *text, int64_t *id, struct error *error);
void mix_release(int64_t id);

/* An unknown number gives no classes and no text. */
const struct mix *mix_of(int64_t id);
const char *mix_text(int64_t id);

/* By weight, to the nearest byte. */
int64_t mix_mean_size(const struct mix *mix);

/* The class of each message. The order is the same on every host, and no part of it strays far from the
 * weights. */
void mix_order(const struct mix *mix, uint8_t order[MIX_PERIOD]);

#endif
