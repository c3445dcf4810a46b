/* Everything that a peer's bytes reach. */
#include "fuzz.h"

#include "../unit/samples.h"
#include "config/layout.h"
#include "config/negotiate.h"
#include "ctrl/hello.h"
#include "util/text.h"

#include <math.h>

enum target { FRAMES, HELLO, REJECTION, GREETING, PLAN, STAGE, OUTCOME, TARGETS };

static struct error error;

static void require_clean(const char *text)
{
    char *copy = strdup(text);

    require(copy);
    text_clean(copy);
    require(!strcmp(copy, text));
    free(copy);
}

static bool try_frames(struct bytes in)
{
    struct frame frame;

    while (frame_peek(in, &frame, &error)) {
        if (!frame.whole)
            return true;
        require(frame.body.data == in.data + FRAME_HEADER && frame.body.size <= in.size - FRAME_HEADER);
        bytes_take(&in, FRAME_HEADER + frame.body.size);
    }
    return false;
}

static bool try_hello(struct bytes in)
{
    uint8_t again[HELLO_SIZE];
    struct hello hello;

    if (!hello_decode(in, &hello, &error))
        return false;
    hello_encode(again, &hello);
    require(!memcmp(again, in.data, sizeof again));
    return true;
}

static bool try_rejection(struct bytes in)
{
    char reason[LONGEST_REASON + 1];

    if (rejection_decode(in, reason))
        require_clean(reason);
    return true;
}

static void try_point(struct point point, const struct capabilities ends[2])
{
    if (!point_agree(&point, ends, &error))
        return;
    struct point again = point;
    require(point_agree(&again, ends, &error) && !memcmp(&again, &point, sizeof point));
    for (enum side side = SIDE_CLIENT; side <= SIDE_SERVER; side++) {
        const struct layout layout = layout_of(&point, &ends[side], side);

        require(layout.qps_per_cq >= 1 && layout.slots >= 1 && layout.completion_timeout >= 0);
        require(layout.footprint >= (double)layout.source_bytes + (double)layout.receive_bytes);
        require(!layout.posts || (layout.send_queue >= point.depth && layout.ring >= point.depth));
    }
}

static bool try_greeting(struct bytes in)
{
    static struct caps_msg caps;
    struct point point = point_unset();

    if (!caps_msg_decode(in, &caps, &error))
        return false;
    require_clean(caps.capabilities.host);
    require_clean(caps.rails);
    const struct capabilities ends[2] = {sample_device((enum link_layer)caps.capabilities.link_layer),
                                         caps.capabilities};
    for (point.test = TEST_BW; point.test <= TEST_LAT; point.test++)
        for (point.op = OP_SEND; point.op <= OP_CMP_SWAP; point.op++)
            try_point(point, ends);
    return true;
}

static bool try_plan(struct bytes in)
{
    struct point point;

    if (!plan_decode(in, &point, &error))
        return false;
    for (enum link_layer link_layer = LINK_LAYER_IB; link_layer <= LINK_LAYER_IWARP; link_layer++)
        try_point(point,
                  (const struct capabilities[2]){sample_device(link_layer), sample_device(link_layer)});
    return true;
}

static bool try_stage(struct bytes in)
{
    struct stage_msg stage;

    if (!stage_msg_decode(in, &stage, &error))
        return false;
    require(stage.stage >= STAGE_NONE && stage.stage <= STAGE_MEASURED);
    require(!stage.list.size || stage.list.data + stage.list.size <= in.data + in.size);
    require_clean(stage.address);
    return true;
}

static bool try_outcome(struct bytes in)
{
    static struct side_result side_result, own;

    if (!side_result_decode(in, &side_result, &error))
        return false;
    require_clean(side_result.error.text);
    const struct latency latency = histogram_summary(&side_result.stats.histogram);
    require(latency.samples == UNSET ||
            (latency.min <= latency.p50 && latency.p50 <= latency.p9999 && latency.p9999 <= latency.max &&
             isfinite(latency.max + latency.mean + latency.stdev)));
    sample_side_result(&own);
    histogram_merge(&own.stats.histogram, &side_result.stats.histogram);
    require(histogram_summary(&own.stats.histogram).samples == 3 + max64(latency.samples, 0));
    return true;
}

static void try_input(const uint8_t *data, size_t size)
{
    static bool (*const targets[TARGETS])(struct bytes) = {try_frames, try_hello, try_rejection, try_greeting,
                                                           try_plan,   try_stage, try_outcome};

    error = (struct error){0};
    if (!targets[data[0] % TARGETS]((struct bytes){data + 1, size - 1, false}))
        require(error.status != STATUS_OK && *error.text);
    require_clean(error.text);
}

static void seed_from(enum target target, struct buffer *out)
{
    add_seed((uint8_t)target, out->data, out->size);
    buffer_free(out);
}

static void make_plan_seeds(void)
{
    const struct capabilities ends[2] = {sample_device(LINK_LAYER_IB), sample_device(LINK_LAYER_IB)};
    struct point asked = point_unset();
    struct buffer out = {0};

    for (asked.test = TEST_BW; asked.test <= TEST_LOAD; asked.test++)
        for (asked.op = OP_SEND; asked.op <= OP_FETCH_ADD; asked.op++) {
            struct point point = asked;

            point.verify = asked.op % 2;
            point_agree(&point, ends, &error);
            plan_encode(&out, &point);
            seed_from(PLAN, &out);
        }
}

static void make_seeds(void)
{
    static struct side_result side_result;
    const struct caps_msg caps = sample_caps_msg();
    const struct stage_msg stage = sample_stage_msg();
    uint8_t data[REJECTION_SIZE];
    struct buffer out = {0};

    frame_put(&out, MESSAGE_STAGE, stage.list);
    frame_put(&out, MESSAGE_GOODBYE, (struct bytes){0});
    seed_from(FRAMES, &out);
    hello_encode(data, &(struct hello){HELLO_DATA, 1, 2});
    add_seed(HELLO, data, HELLO_SIZE);
    add_seed(REJECTION, data, rejection_encode(data, "busy"));
    caps_msg_encode(&out, &caps);
    seed_from(GREETING, &out);
    make_plan_seeds();
    stage_msg_encode(&out, &stage);
    seed_from(STAGE, &out);
    sample_side_result(&side_result);
    side_result_encode(&out, &side_result);
    seed_from(OUTCOME, &out);
}
