/* The values, lists and ranges of every setting. */
#include "fuzz.h"

#include "config/sweep.h"

static void try_input(const uint8_t *data, size_t size)
{
    const struct setting *setting = &settings[data[0] % SETTING_COUNT];
    char *text = strndup((const char *)data + 1, size - 1);
    struct sweep sweep = {0};
    struct error error = {0};

    require(text);
    if (sweep_parse(&sweep, setting, text, &error)) {
        const size_t count = sweep_count(&sweep);
        const struct point last = sweep_point(&sweep, count - 1);

        require(count == sweep_axis(&sweep, setting)->count && count <= MAX_POINTS);
        require(setting_allows(setting, setting_get(setting, &last), &error));
    } else {
        require(strstr(error.text, setting->name));
    }
    sweep_free(&sweep);
    free(text);
}

static void make_seeds(void)
{
    static const char *const seeds[][2] = {
        {"size", "0..8M,1.5KiB"},
        {"depth", "1..100+10, 0x80"},
        {"iters", "1e6,10k"},
        {"op", "send..Read,all"},
        {"srq", "0,on"},
        {"duration", "forever,1.5ms..2s"},
        {"rate", "0.5..200k/s"},
        {"rnr-timer", "10us..code:0,640us"},
        {"rnr-retry", "0..unlimited+1"},
        {"mtu", "256..4k"},
    };

    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add_seed((uint8_t)(setting_named(seeds[i][0]) - settings), seeds[i][1], strlen(seeds[i][1]));
}
