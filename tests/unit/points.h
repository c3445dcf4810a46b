#ifndef UNIT_POINTS_H
#define UNIT_POINTS_H

#include "check.h"
#include "samples.h"

#include "config/mix.h"
#include "config/settings.h"

/* Points written as "op=send depth=4". */
static inline struct point point_of(const char *text)
{
    struct point point = point_unset();
    char copy[512], *rest = copy;

    text_copy(copy, sizeof copy, text);
    for (char *word; *text && (word = strsep(&rest, " "));) {
        const struct setting *setting = setting_named(strsep(&word, "="));
        struct error error;
        int64_t value;

        expect(setting && word, "%s", text);
        expect_ok(setting_parse(setting, word, &value, &error), error);
        setting_put(setting, &point, value);
    }
    return point;
}

/* Good until the next call. */
static inline const char *point_text(const struct point *point)
{
    static char text[2048];

    *text = '\0';
    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (setting_get(setting, point) != UNSET)
            text_append(text, sizeof text, "%s=%s ", setting->name,
                        setting_show(setting, setting_get(setting, point)).text);
    return text;
}

/* Small numbers of every magnitude, since those are the ones that meet each other's limits. */
static inline int64_t draw_value(uint64_t *seed, const struct setting *setting)
{
    struct error error;

    for (;;) {
        const int64_t power = INT64_C(1) << draw_below(seed, draw_below(seed, 8) ? 9 : 24);
        const int64_t value = setting->max < 16     ? draw_below(seed, 16)
                              : draw_below(seed, 2) ? power
                                                    : draw_below(seed, power);

        if (setting->kind == VALUE_RNR_TIMER)
            return 10 * MICROSECOND << draw_below(seed, 17);
        if (setting_allows(setting, value, &error))
            return value;
    }
}

static inline void draw_mix(uint64_t *seed, struct point *point)
{
    static const char *const mixes[] = {"read:4k:70+write:64k:30", "io-read:100:1+io-write:5000:2",
                                        "send:9:1+fetch-add:8:1+write-imm:1k:5"};
    struct error error;

    expect_ok(mix_parse(mixes[draw_below(seed, COUNT_OF(mixes))], &point->mix, &error), error);
    point->op = point->size = UNSET;
}

/* A point that moves messages. A mix is a number that only mix_parse gives out, and only rows have a step. */
static inline struct point draw_point(uint64_t *seed)
{
    struct point point = point_unset();

    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++)
        if (!draw_below(seed, 8))
            setting_put(setting, &point, draw_value(seed, setting));
    point.test = draw_below(seed, TEST_CONNECT);
    point.op = draw_below(seed, OP_MIX);
    point.mix = point.step = UNSET;
    if (!draw_below(seed, 8))
        draw_mix(seed, &point);
    return point;
}

static inline void draw_ends(uint64_t *seed, struct capabilities ends[2])
{
    const enum link_layer link_layer = (enum link_layer)draw_below(seed, 4);

    for (int side = 0; side < 2; side++) {
        ends[side] = sample_device(link_layer);
        ends[side].steers_by_flow_label = link_layer == LINK_LAYER_ROCE;
        ends[side].has_transport[TRANSPORT_XRC] = ends[side].has_transport[TRANSPORT_DC] =
            link_layer < LINK_LAYER_IWARP;
        ends[side].has_transport[TRANSPORT_SRD] = link_layer == LINK_LAYER_EFA;
        ends[side].max_srd_read = ends[side].max_srd_write = link_layer == LINK_LAYER_EFA ? GIB : 0;
        ends[side].mtu = 256 << draw_below(seed, 5);
        ends[side].max_qp_wr >>= draw_below(seed, 8);
        ends[side].max_cqe >>= draw_below(seed, 6);
        ends[side].max_srq_wr >>= draw_below(seed, 6);
        ends[side].max_inline >>= draw_below(seed, 10);
        ends[side].gpu_memory = !draw_below(seed, 10);
    }
}

#endif
