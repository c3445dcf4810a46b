#include "points.h"

#include "config/validate.h"

static bool is_possible(const char *text, struct error *error)
{
    struct point point = point_of(text);

    point_fill_defaults(&point);
    return point_is_possible(&point, error);
}

TEST(each_transport_has_its_operations)
{
    static const size_t operations[] = {[TRANSPORT_RC] = 9,  [TRANSPORT_UC] = 4, [TRANSPORT_UD] = 2,
                                        [TRANSPORT_XRC] = 9, [TRANSPORT_DC] = 9, [TRANSPORT_SRD] = 5};
    struct error error;

    for (size_t transport = 0; transport_names[transport]; transport++)
        for (size_t op = 0; op_names[op]; op++) {
            const struct phrase text = phrase("transport=%s op=%s", transport_names[transport], op_names[op]);

            expect(is_possible(text.text, &error) == (op < operations[transport]), "%s", text.text);
        }
}

TEST(impossible_points_are_unsupported_with_the_reason)
{
    static const char *const rows[][2] = {
        {"op=fetch-add size=16", "always 8 bytes"},
        {"transport=uc size=0", "empty UC write"},
        {"srq=1", "--srq does not apply"},
        {"op=read recv-delay=1ms", "--recv-delay does not apply"},
        {"test=rnr transport=ud", "only on RC"},
        {"test=lat batch=2", "--batch must be 1"},
        {"test=lat op=write size=0", "polls the last byte"},
        {"test=lat op=write events=1", "raises no event"},
        {"test=lat op=write transport=uc depth=2", "--depth 1 only"},
        {"rate=1k signal-every=2", "--rate times every WR"},
        {"depth=4 signal-every=5", "--signal-every 5 is more than --depth 4"},
        {"depth=10 batch=4", "--depth 10 is not a multiple of --batch 4"},
        {"batch=4 signal-every=6", "must divide the other"},
        {"iters=5 duration=1", "--iters or --duration"},
        {"bidirectional=1 reverse=1", "--bidirectional or --reverse"},
        {"test=lat bidirectional=1", "already goes both ways"},
        {"arrivals=poisson", "needs --rate"},
        {"qps=1k threads=65", "66560 QPs in all is above the limit of 65536"},
        {"size=8k working-set=4k", "4k is smaller than one message of 8k"},
        {"multicast=1", "one UD QP"},
        {"keep-samples=1", "needs --iters"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error error;

        expect(!is_possible(rows[i][0], &error) && error.status == STATUS_UNSUPPORTED, "%s", rows[i][0]);
        expect_part(error.text, rows[i][1]);
    }
}

RUN_CASES(CASE(each_transport_has_its_operations), CASE(impossible_points_are_unsupported_with_the_reason))
