#include "sweep/exit_status.h"

#include "util/wait.h"

void exit_status_add_row(struct exit_status *status, const struct row *row, const char *where)
{
    status->has_result |= row->status == STATUS_OK || row->status == STATUS_RNR_EXCEEDED;
    status->has_failure |= row->status == STATUS_FAILED;
    status->was_interrupted |= row->status == STATUS_INTERRUPTED;
    if (row->status == STATUS_UNSUPPORTED)
        message_counts_add(&status->refusals, "", row->error);
    if (row->status == STATUS_FAILED && message_counts_add(&status->failures, where, row->error))
        print_error("%s%s%s", where, *where ? ": " : "", row->error);
}

enum exit_code exit_status_finish(const struct exit_status *status)
{
    message_counts_print(&status->failures, stderr, "rdmabench: ", 2);
    message_counts_print(&status->misses, stderr, "rdmabench: missed: ", 1);
    if (status->was_interrupted || stop_requested())
        return EXIT_INTERRUPTED;
    if (!status->has_result)
        message_counts_print(&status->refusals, stderr, "rdmabench: unsupported: ", 1);
    if (status->has_failure || !status->has_result)
        return EXIT_FAILED;
    return status->misses.count ? EXIT_MISSED : EXIT_DONE;
}
