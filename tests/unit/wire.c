#include "check.h"

#include "ctrl/tlv.h"

struct sample {
    int64_t count, spare;
    char name[4];
    struct bytes blob;
};

static const struct tlv_field fields[] = {
    {"blob", TLV_BYTES, offsetof(struct sample, blob), 0, true},
    {"spare", TLV_NUMBER, offsetof(struct sample, spare), 9, true},
    {"name", TLV_TEXT, offsetof(struct sample, name), 4, true},
    {"count", TLV_NUMBER, offsetof(struct sample, count), 1000, false},
    {0},
};

static struct buffer out;
static struct sample got;
static struct error error;

static bool decode(void)
{
    const bool ok = tlv_decode(buffer_bytes(&out), fields, &got, &error);

    buffer_free(&out);
    return ok;
}

TEST(fields_round_trip)
{
    tlv_encode(&out, fields, &(struct sample){1000, UNSET, "abc", {(const uint8_t *)"\0\xff", 2, false}});
    expect_ok(tlv_decode(buffer_bytes(&out), fields, &got, &error), error);
    assert_true(got.count == 1000 && got.spare == UNSET && got.blob.size == 2);
    assert_string_equal(got.name, "abc");
    assert_memory_equal(got.blob.data, "\0\xff", 2);
    buffer_free(&out);
}

TEST(absent_fields_are_cleared_unless_required)
{
    memset(&got, 'x', sizeof got);
    tlv_put_number(&out, "count", false, 0);
    expect_ok(decode(), error);
    assert_true(got.spare == UNSET && !*got.name && !got.blob.size);
    assert_false(decode());
    expect_part(error.text, "lacks its field 'count'");
}

TEST(an_unknown_field_is_skipped_or_refused_by_name)
{
    tlv_put_bytes(&out, "colour", false, "red", 3);
    tlv_put_number(&out, "count", true, 5);
    expect_ok(decode(), error);
    assert_int_equal(got.count, 5);
    tlv_put_bytes(&out, "colour", true, "red", 3);
    assert_false(decode());
    assert_int_equal(error.status, STATUS_UNSUPPORTED);
    expect_part(error.text, "does not know 'colour'");
}

TEST(impossible_numbers_are_refused)
{
    static const struct bytes values[] = {
        {(const uint8_t *)"\0\0\0\0\0\0\x03\xe9", 8, false},
        {(const uint8_t *)"\xff\xff\xff\xff\xff\xff\xff\xff", 8, false},
        {(const uint8_t *)"\0\0\0\1", 4, false},
        {(const uint8_t *)"\0\0\0\0\0\0\0\0\1", 9, false},
    };

    for (size_t i = 0; i < COUNT_OF(values); i++) {
        tlv_put_bytes(&out, "count", false, values[i].data, values[i].size);
        assert_false(decode());
        expect_part(error.text, "'count' holds an impossible value");
    }
}

TEST(text_is_cut_and_cleaned)
{
    tlv_put_number(&out, "count", false, 1);
    tlv_put_bytes(&out, "name", false, "a\033cdefg", 7);
    expect_ok(decode(), error);
    assert_string_equal(got.name, "a?c");
}

TEST(a_field_cut_anywhere_is_an_error)
{
    tlv_put_number(&out, "count", false, 1);
    for (size_t size = 1; size < out.size; size++) {
        assert_false(tlv_decode((struct bytes){out.data, size, false}, fields, &got, &error));
        expect_part(error.text, "ends in the middle of a field");
    }
    expect_ok(decode(), error);
}

RUN_CASES(CASE(fields_round_trip), CASE(absent_fields_are_cleared_unless_required),
          CASE(an_unknown_field_is_skipped_or_refused_by_name), CASE(impossible_numbers_are_refused),
          CASE(text_is_cut_and_cleaned), CASE(a_field_cut_anywhere_is_an_error))
