#include "points.h"

static struct buffer out;
static struct error error;
static struct caps_msg caps;
static struct point plan;
static struct stage_msg stage;
static struct side_result side_result;

static void encode(enum message_type type)
{
    buffer_free(&out);
    caps = sample_caps_msg();
    plan = point_of("test=lat op=read size=4k");
    stage = sample_stage_msg();
    sample_side_result(&side_result);
    if (type == MESSAGE_CAPS)
        caps_msg_encode(&out, &caps);
    else if (type == MESSAGE_PLAN)
        plan_encode(&out, &plan);
    else if (type == MESSAGE_STAGE)
        stage_msg_encode(&out, &stage);
    else
        side_result_encode(&out, &side_result);
}

static bool decode(enum message_type type, size_t size)
{
    const struct bytes in = {out.data, size, false};

    return type == MESSAGE_CAPS    ? caps_msg_decode(in, &caps, &error)
           : type == MESSAGE_PLAN  ? plan_decode(in, &plan, &error)
           : type == MESSAGE_STAGE ? stage_msg_decode(in, &stage, &error)
                                   : side_result_decode(in, &side_result, &error);
}

static const enum message_type types[] = {MESSAGE_CAPS, MESSAGE_PLAN, MESSAGE_STAGE, MESSAGE_END};

TEST(caps_round_trip)
{
    const struct caps_msg sent = sample_caps_msg();

    encode(MESSAGE_CAPS);
    memset(&caps, 0, sizeof caps);
    expect_ok(decode(MESSAGE_CAPS, out.size), error);
    assert_memory_equal(&caps, &sent, sizeof sent);
}

TEST(a_stage_round_trips)
{
    encode(MESSAGE_STAGE);
    memset(&stage, 0, sizeof stage);
    expect_ok(decode(MESSAGE_STAGE, out.size), error);
    assert_true(stage.stage == STAGE_BUILT && stage.port == 18616 && stage.cookie == INT64_MAX);
    assert_true(stage.list.size == 3 && !memcmp(stage.list.data, "\0\1\2", 3));
    assert_string_equal(stage.address, "192.0.2.1");
}

TEST(an_outcome_round_trips)
{
    static struct side_result sent;

    sample_side_result(&sent);
    encode(MESSAGE_END);
    side_result_clear(&side_result);
    expect_ok(decode(MESSAGE_END, out.size), error);
    assert_true(side_result.error.status == STATUS_RNR_EXCEEDED && side_result.error.symptom);
    assert_string_equal(side_result.error.text, sent.error.text);
    assert_memory_equal(&side_result.stats, &sent.stats,
                        offsetof(struct side_stats, cpu_window) + sizeof(int64_t));
    assert_memory_equal(&side_result.stats.histogram, &sent.stats.histogram,
                        offsetof(struct histogram, buckets) + sizeof sent.stats.histogram.buckets);
    assert_memory_equal(&side_result.counters, &sent.counters, sizeof sent.counters);
    assert_true(!strcmp(side_result.cpus, sent.cpus) && !strcmp(side_result.gpu, sent.gpu));
    assert_true(side_result.numa_node == 1 && side_result.shares_cores && !side_result.far_from_device &&
                side_result.order_unknown);
}

TEST(an_outcome_without_samples_round_trips)
{
    buffer_free(&out);
    side_result_clear(&side_result);
    side_result_encode(&out, &side_result);
    sample_side_result(&side_result);
    expect_ok(decode(MESSAGE_END, out.size), error);
    assert_int_equal(histogram_summary(&side_result.stats.histogram).samples, UNSET);
    assert_int_equal(side_result.counters.rnr_naks, UNSET);
}

/* Between two fields only the frame's length shows a cut. */
TEST(a_cut_inside_a_field_is_always_noticed)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct tlv_item item;

        encode(types[i]);
        assert_false(decode(types[i], 0));
        struct bytes rest = buffer_bytes(&out);
        for (size_t size = 0; size < out.size; size++)
            if (size == out.size - rest.size)
                assert_true(tlv_next(&rest, &item, &error));
            else
                expect(!decode(types[i], size), "type %d cut to %zu bytes passed", types[i], size);
    }
}

TEST(every_message_skips_or_refuses_a_later_field)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        encode(types[i]);
        tlv_put_number(&out, "hint", false, 1);
        expect_ok(decode(types[i], out.size), error);
        tlv_put_number(&out, "encrypt", true, 1);
        assert_false(decode(types[i], out.size));
        expect_part(error.text, "does not know 'encrypt'");
    }
}

TEST(impossible_values_are_named)
{
    static const struct {
        enum message_type type;
        const char *field;
        int64_t value;
        const char *reason;
    } rows[] = {
        {MESSAGE_CAPS, "mtu", 0, "an MTU below 256"},
        {MESSAGE_CAPS, "fabric", 4, "'fabric'"},
        {MESSAGE_PLAN, "op", 99, "--op takes"},
        {MESSAGE_PLAN, "depth", 0, "--depth takes"},
        {MESSAGE_PLAN, "size", -2, "'size'"},
        {MESSAGE_STAGE, "stage", 99, "'stage'"},
        {MESSAGE_END, "status", 99, "'status'"},
        {MESSAGE_END, "completed", INT64_MAX, "'completed'"},
        {MESSAGE_END, "histogram", 1, "histogram is garbled"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        encode(rows[i].type);
        tlv_put_number(&out, rows[i].field, false, rows[i].value);
        assert_false(decode(rows[i].type, out.size));
        expect_part(error.text, rows[i].reason);
    }
}

TEST(a_plan_is_these_bytes_in_protocol_2)
{
    static const char golden[] = "\1\4test\0\0\0\10\0\0\0\0\0\0\0\1"
                                 "\1\2op\0\0\0\10\0\0\0\0\0\0\0\4"
                                 "\1\4size\0\0\0\10\0\0\0\0\0\0\20\0";

    assert_int_equal(PROTOCOL_VERSION, 2);
    encode(MESSAGE_PLAN);
    assert_int_equal(out.size, sizeof golden - 1);
    assert_memory_equal(out.data, golden, out.size);
}

/* Each field as NAME=VALUE, in hexadecimal and without leading zero bytes. */
static void spell_fields(char *text, size_t size)
{
    struct tlv_item item;

    text_copy(text, size, " ");
    for (struct bytes rest = buffer_bytes(&out); rest.size && tlv_next(&rest, &item, &error);) {
        text_append(text, size, "%s=", item.name);
        for (size_t i = 0, seen = 0; i < item.value.size; i++)
            if ((seen |= item.value.data[i]))
                text_append(text, size, "%02x", item.value.data[i]);
        text_append(text, size, " ");
    }
}

static void expect_fields(const char *golden)
{
    char text[4096], field[512];

    spell_fields(text, sizeof text);
    for (int length; *golden; golden += length + 1) {
        length = (int)strcspn(golden, " ");
        snprintf(field, sizeof field, " %.*s ", length, golden);
        expect_part(text, field);
    }
}

/* A later version may add fields, but these keep their names and meanings. */
TEST(the_fields_of_protocol_2_stay)
{
    encode(MESSAGE_CAPS);
    expect_fields("host=6e6f646531 version=302e312e30 device=6e696330 firmware=32382e31 "
                  "boot-id=62303037 fabric=01 mtu=0800 port-mtu=1000 max-message=40000000 max-qps=0fa0 "
                  "max-depth=4000 max-cqe=7fff max-srq-depth=1fff max-inline=0200 max-reads-out=10 "
                  "max-reads-in=20 atomics=01 uc=01 ud=01 extended=01 line-mbit=0186a0 numa-node=01 "
                  "gpu-memory= lid=07 wants-grh=01 gid=666538303a3a31 timeout=b2d05e00 "
                  "wanted-device=6e6963313a32 wanted-cpus=302d33 wanted-gpu=6e656172 wants-rails=01 "
                  "rails=6e696330203139322e302e322e312075703b ");
    encode(MESSAGE_STAGE);
    expect_fields("stage=01 list=0102 port=48b8 cookie=7fffffffffffffff address=3139322e302e322e31 ");
    encode(MESSAGE_END);
    expect_fields("status=02 symptom=01 error=6e6f2072656365697665 completed=01 window=02 unanswered=03 "
                  "abandoned=04 received=05 receive-window=06 peak=07 cpu-time=08 cpu-window=09 rnr_naks=0a "
                  "out_of_buffer=0b retransmits=0c congestion=0d link_errors=0e cpus=322c34 gpu=302048323030 "
                  "numa-node=01 shares-cores=01 far-from-device= order-unknown=01 "
                  "histogram=6000000000"             /* the tick */
                  "00000000000000640000010000000000" /* the least and the most */
                  "000000000000000000000100000013ec" /* the sum */
                  "000000000001000000000000017d9f50" /* of squares */
                  "00640000000000000001031c000000000000000111000000000000000001 ");
    buffer_free(&out);
}

RUN_CASES(CASE(caps_round_trip), CASE(a_stage_round_trips), CASE(an_outcome_round_trips),
          CASE(an_outcome_without_samples_round_trips), CASE(a_cut_inside_a_field_is_always_noticed),
          CASE(every_message_skips_or_refuses_a_later_field), CASE(impossible_values_are_named),
          CASE(a_plan_is_these_bytes_in_protocol_2), CASE(the_fields_of_protocol_2_stay))
