#include "results/exit_status.h"

#include "util/wait.h"

void exit_status_add_row(struct exit_status *status, const struct row *row, const char *where,
                         const char *heading)
{
    status->has_result |= row->status == STATUS_OK || row->status == STATUS_RNR_EXCEEDED;
    status->has_failure |= row->status == STATUS_FAILED;
    status->was_interrupted |= row->status == STATUS_INTERRUPTED;
    if (row->status == STATUS_UNSUPPORTED)
        message_counts_add(&status->refusals, "", row->error);
    if (row->status == STATUS_FAILED && message_counts_add(&status->failures, where, row->error))
        print_error_as(heading, "%s%s%s", where, *where ? ": " : "", row->error);
}

/* What fails the gate apart from its thresholds, or NULL. */
static const char *trouble_of(const struct exit_status *status, bool was_interrupted)
{
    if (was_interrupted && !(status->is_endless && status->has_result))
        return "the run was interrupted";
    if (!status->has_result)
        return "nothing was measured";
    if (status->has_failure)
        return "the run had a failure";
    if (status->has_bad_path)
        return "a path is slow or dead";
    return status->gate.passed + status->gate.missed ? NULL : "no point could be judged";
}

enum exit_code exit_status_finish(const struct exit_status *status, FILE *table)
{
    const bool was_interrupted = status->was_interrupted || stop_requested();

    message_counts_print(&status->failures, stderr, "rdmabench: ", 2);
    gate_print_misses(&status->gate);
    if (!was_interrupted && !status->has_result)
        message_counts_print(&status->refusals, stderr, "rdmabench: unsupported: ", 1);
    gate_print_verdict(&status->gate, table, trouble_of(status, was_interrupted));
    if (was_interrupted)
        return EXIT_INTERRUPTED;
    if (status->has_failure || !status->has_result)
        return EXIT_FAILED;
    return status->gate.missed || status->has_bad_path ? EXIT_MISSED : EXIT_DONE;
}
