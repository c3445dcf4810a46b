#include "check.h"

#include "util/error.h"
#include "util/text.h"

TEST(long_text_is_cut_short)
{
    char text[6];

    text_copy(text, sizeof text, "abcdefgh");
    assert_string_equal(text, "abcde");
    text_copy(text, sizeof text, text + 3);
    text_append(text, sizeof text, "%d", 12345);
    text_append(text, sizeof text, "more");
    assert_string_equal(text, "de123");
    assert_int_equal(strlen(phrase("%200s", "").text), sizeof(struct phrase) - 1);
}

TEST(only_printable_utf8_survives)
{
    static const char *const rows[][2] = {
        {"a\tb\n\x1b[2J\x7f", "a?b??[2J?"},
        {"\xc2\xb5 \xe2\x82\xac \xf0\x9f\x98\x80", "\xc2\xb5 \xe2\x82\xac \xf0\x9f\x98\x80"},
        {"\xc2\x9b", "??"},           /* a control character */
        {"\xc0\xaf", "??"},           /* too long a form */
        {"\xed\xa0\x80", "???"},      /* a surrogate */
        {"\xf4\x90\x80\x80", "????"}, /* past the last character */
        {"\x80x\xff", "?x?"},
        {"x\xe2\x82", "x??"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct phrase copy = phrase("%s", rows[i][0]);

        text_clean(copy.text);
        assert_string_equal(copy.text, rows[i][1]);
    }
}

TEST(words_are_trimmed_and_matched_in_any_case)
{
    static const char *const words[] = {"send", "send-imm", NULL};
    char padded[] = " \ta b\r\n", blank[] = "  ";

    assert_string_equal(text_trim(padded), "a b");
    assert_string_equal(text_trim(blank), "");
    assert_int_equal(word_index(words, "Send-IMM"), 1);
    assert_int_equal(word_index(words, "sen"), UNSET);
}

TEST(an_error_can_quote_itself)
{
    struct error error;

    error_set(&error, STATUS_UNSUPPORTED, "no\natomics");
    error_prefix(&error, "%s: ", "server");
    assert_int_equal(error.status, STATUS_UNSUPPORTED);
    error_set(&error, STATUS_FAILED, "<%s>", error.text);
    assert_string_equal(error.text, "<server: no?atomics>");
}

TEST(a_cause_replaces_only_a_symptom)
{
    struct error kept = {0};

    error_merge(&kept, &(struct error){.status = STATUS_FAILED, .symptom = true, .text = "flushed"});
    error_merge(&kept, &(struct error){.status = STATUS_FAILED, .symptom = true, .text = "disconnected"});
    error_merge(&kept, &(struct error){0});
    assert_string_equal(kept.text, "flushed");
    error_merge(&kept, &(struct error){.status = STATUS_FAILED, .symptom = false, .text = "bad key"});
    error_merge(&kept, &(struct error){.status = STATUS_FAILED, .symptom = false, .text = "later"});
    assert_string_equal(kept.text, "bad key");
}

RUN_CASES(CASE(long_text_is_cut_short), CASE(only_printable_utf8_survives),
          CASE(words_are_trimmed_and_matched_in_any_case), CASE(an_error_can_quote_itself),
          CASE(a_cause_replaces_only_a_symptom))
