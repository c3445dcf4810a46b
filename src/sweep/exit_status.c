#include "sweep/exit_status.h"

#include "util/wait.h"

void score_row(struct score *score, const struct row *row, const char *where)
{
    score->has_result |= row->status == STATUS_OK || row->status == STATUS_RNR_EXCEEDED;
    score->has_failure |= row->status == STATUS_FAILED;
    score->was_interrupted |= row->status == STATUS_INTERRUPTED;
    if (row->status == STATUS_UNSUPPORTED)
        digest_add(&score->refusals, "", row->error);
    if (row->status == STATUS_FAILED && digest_add(&score->failures, where, row->error))
        complain("%s%s%s", where, *where ? ": " : "", row->error);
}

enum exit_code score_finish(const struct score *score)
{
    digest_print(&score->failures, stderr, "rdmabench: ", 2);
    digest_print(&score->misses, stderr, "rdmabench: missed: ", 1);
    if (score->was_interrupted || stop_requested())
        return EXIT_INTERRUPTED;
    if (!score->has_result)
        digest_print(&score->refusals, stderr, "rdmabench: unsupported: ", 1);
    if (score->has_failure || !score->has_result)
        return EXIT_FAILED;
    return score->misses.count ? EXIT_MISSED : EXIT_DONE;
}
