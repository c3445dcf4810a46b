#include "check.h"

#include "ctrl/hello.h"

/* What rdma_cm carries on InfiniBand, always padded to this size. */
enum { CONNECT_DATA = 56, REJECT_DATA = 148 };

static struct hello hello;
static struct error error;
static char reason[LONGEST_REASON + 1];

TEST(a_hello_is_as_protocol_2_has_it)
{
    uint8_t data[CONNECT_DATA] = {0};

    hello_encode(data, &(struct hello){HELLO_DATA, 0x01020304, UINT64_C(0xf1f2f3f4f5f6f7f8)});
    assert_memory_equal(data, "RDMB\0\2\0\1\1\2\3\4\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf8\0", HELLO_SIZE + 1);
    for (size_t size = 0; size <= sizeof data; size++)
        assert_int_equal(hello_decode((struct bytes){data, size, false}, &hello, &error), size >= HELLO_SIZE);
    assert_true(hello.kind == HELLO_DATA && hello.index == 0x01020304);
    assert_int_equal(hello.cookie, UINT64_C(0xf1f2f3f4f5f6f7f8));
}

TEST(strangers_and_other_versions_are_told_apart)
{
    const uint8_t stranger[CONNECT_DATA] = {0}, later[CONNECT_DATA] = "RDMB\0\3";

    assert_false(hello_decode((struct bytes){stranger, sizeof stranger, false}, &hello, &error));
    expect_part(error.text, "not rdmabench");
    assert_false(hello_decode((struct bytes){later, sizeof later, false}, &hello, &error));
    expect_part(error.text, "version 3 and this host uses version 2");
}

TEST(a_reason_reads_the_same_padded_or_not)
{
    uint8_t data[REJECT_DATA] = {0};
    const size_t sizes[] = {rejection_encode(data, "busy\n"), sizeof data};

    assert_int_equal(sizes[0], 10);
    assert_memory_equal(data, "RDNObusy\n", 10);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_true(rejection_decode((struct bytes){data, sizes[i], false}, reason));
        assert_string_equal(reason, "busy?");
    }
}

TEST(a_padded_reject_is_not_a_reason)
{
    const uint8_t zeros[REJECT_DATA] = {0};

    for (size_t size = 0; size <= sizeof zeros; size++)
        assert_false(rejection_decode((struct bytes){zeros, size, false}, reason));
    for (size_t size = 0; size <= 4; size++)
        assert_false(rejection_decode((struct bytes){(const uint8_t *)"RDNO", size, false}, reason));
}

TEST(a_long_reason_is_cut_to_fit)
{
    uint8_t data[256];
    char text[300] = "";

    memset(text, 'x', sizeof text - 1);
    memset(data, 'y', sizeof data);
    assert_int_equal(rejection_encode(data, text), REJECT_DATA);
    data[REJECT_DATA - 1] = 'y';
    assert_true(rejection_decode((struct bytes){data, sizeof data, false}, reason));
    assert_string_equal(reason, text + strlen(text) - LONGEST_REASON);
}

RUN_CASES(CASE(a_hello_is_as_protocol_2_has_it), CASE(strangers_and_other_versions_are_told_apart),
          CASE(a_reason_reads_the_same_padded_or_not), CASE(a_padded_reject_is_not_a_reason),
          CASE(a_long_reason_is_cut_to_fit))
