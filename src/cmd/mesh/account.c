#include "cmd/mesh/account.h"

#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SHARES_SHOWN = 16, NAME_WIDTH = 24 };

static bool has_software_device(const struct roster *roster)
{
    for (uint32_t rank = 0; rank < roster->ranks; rank++)
        if (is_on(roster->cards[rank].is_software))
            return true;
    return false;
}

void account_for_job(const struct ledger *ledger, const struct schedule *schedule, double time)
{
    const struct roster *roster = ledger->roster;
    const struct test_sweep *test = ledger->request->test;

    fprintf(ledger->out, "%s among %u ranks on %u host%s: %s",
            test->kind == TEST_LAT ? "Median round trips" : "Bandwidth", roster->ranks, roster->host_count,
            plural(roster->host_count), mesh_pattern_names[schedule->pattern]);
    if (schedule->pattern == MESH_PAIRS)
        fprintf(ledger->out, ", in %u round%s", schedule_rounds(schedule), plural(schedule_rounds(schedule)));
    if (schedule->pattern == MESH_INCAST)
        fprintf(ledger->out, " to %s", roster_name(roster, schedule->receiver).text);
    if (test->repeat > 1)
        fprintf(ledger->out, ", medians of %" PRId64 " repeats", test->repeat);
    fputs(time >= 0 ? phrase("; at least %s\n", show_wait(time).text).text : "\n", ledger->out);
    if (has_software_device(roster))
        fputs("This is a software device: the figures are those of the CPUs, not of a NIC.\n", ledger->out);
    fflush(ledger->out);
}

static struct phrase show_rate(const struct ledger *ledger, double gbit_per_s, double msg_per_s)
{
    return ledger_counts_bits(ledger) ? phrase("%s Gbit/s", show_figure(gbit_per_s).text)
                                      : phrase("%s msg/s", show_amount(msg_per_s).text);
}

static struct phrase show(const struct ledger *ledger, double figure)
{
    return ledger->map.lower_is_better ? show_time(figure) : show_rate(ledger, figure, figure);
}

static void name_point(const struct ledger *ledger)
{
    const struct setting *const always[] = {SETTING_OF(op), SETTING_OF(transport), SETTING_OF(size),
                                            SETTING_OF(depth)};
    const struct point *point = row_has_traffic(&ledger->sample) ? &ledger->sample.point : &ledger->point;
    const char *separator = "\n";

    for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        bool worth = setting->help && setting_get(setting, &ledger->point) != UNSET;

        for (size_t i = 0; i < COUNT_OF(always); i++)
            worth |= setting == always[i];
        if (!worth || setting_get(setting, point) == UNSET)
            continue;
        fprintf(ledger->out, "%s%s %s", separator, setting->name,
                setting_show(setting, setting_get(setting, point)).text);
        separator = ", ";
    }
    fputc('\n', ledger->out);
}

static void sum_up(const struct ledger *ledger, const struct outliers *found)
{
    const size_t paths = schedule_paths(&ledger->schedule);

    fprintf(ledger->out, "  %zu of %zu path%s measured, %zu slow", found->measured, paths,
            plural((int64_t)paths), found->slow);
    for (enum status status = STATUS_UNSUPPORTED; status <= STATUS_FAILED; status++)
        if (ledger->statuses[status])
            fprintf(ledger->out, ", %zu %s", ledger->statuses[status], status_names[status]);
    if (found->measured)
        fprintf(ledger->out, ": worst %s, median %s, best %s", show(ledger, found->worst).text,
                show(ledger, found->median).text, show(ledger, found->best).text);
    if (found->measured && ledger->schedule.pattern != MESH_PAIRS && !ledger->map.lower_is_better)
        fprintf(ledger->out, "; together %s",
                show_rate(ledger, ledger->total_gbit_per_s, ledger->total_msg_per_s).text);
    fputc('\n', ledger->out);
    if (ledger->schedule.pattern != MESH_PAIRS && ledger->shortest < 0.8 * ledger->longest)
        fprintf(ledger->out,
                "  One path ran only %s%% as long as another, so they did not compete throughout.\n",
                show_figure(100 * ledger->shortest / ledger->longest).text);
}

static double usual_for(const struct outliers *found, bool within_a_host)
{
    return isnan(found->usual[within_a_host]) ? found->usual[!within_a_host] : found->usual[within_a_host];
}

static void name_suspect(const struct ledger *ledger, const struct outliers *found,
                         const struct suspect *suspect)
{
    const struct card *card = &ledger->roster->cards[suspect->rank];

    if (suspect->whole_host)
        fprintf(ledger->out, "  suspect %s (every rank)", card->host);
    else
        fprintf(ledger->out, "  suspect %s (%s)", roster_name(ledger->roster, suspect->rank).text,
                *card->device ? card->device : "no device");
    fprintf(ledger->out, ": of its %zu paths", suspect->paths);
    if (suspect->failed)
        fprintf(ledger->out, " %zu failed%s", suspect->failed, suspect->slow ? " and" : "");
    if (suspect->slow)
        fprintf(ledger->out, " %zu %s slow, at %s against %s", suspect->slow,
                suspect->slow == 1 ? "is" : "are", show(ledger, suspect->slow_mean).text,
                show(ledger, usual_for(found, false)).text);
    fputs(!suspect->received ? ", all from it\n" : !suspect->sent ? ", all to it\n" : "\n", ledger->out);
}

static void name_stray(const struct ledger *ledger, const struct outliers *found,
                       const struct path_result *path)
{
    const struct roster *roster = ledger->roster;

    fprintf(ledger->out, "  %s %s>%s", isnan(path->figure) ? "failed" : "slow",
            roster_name(roster, path->from).text, roster_name(roster, path->to).text);
    if (!isnan(path->figure))
        fprintf(ledger->out, ": %s against %s", show(ledger, path->figure).text,
                show(ledger, usual_for(found, roster->hosts[path->from] == roster->hosts[path->to])).text);
    fputc('\n', ledger->out);
}

static void name_outliers(const struct ledger *ledger, const struct outliers *found)
{
    for (size_t i = 0; i < found->suspect_count; i++)
        name_suspect(ledger, found, &found->suspects[i]);
    for (size_t i = 0; i < found->stray_count; i++)
        name_stray(ledger, found, &found->strays[i]);
    if (found->unexplained > found->stray_count)
        fprintf(ledger->out, "  and %zu more, slow or failed\n", found->unexplained - found->stray_count);
}

static struct phrase show_count(int64_t count)
{
    return count == UNSET ? phrase("-") : phrase("%" PRId64, count);
}

static void end_share_line(FILE *out, const struct counters *counters)
{
    fprintf(out, " %11s %11s %13s\n", show_count(counters->congestion).text,
            show_count(counters->retransmits).text, show_count(counters->transmit_wait).text);
}

static int smallest_first(const void *first, const void *second)
{
    const struct share *a = first, *b = second;

    return (a->msg_per_s > b->msg_per_s) - (a->msg_per_s < b->msg_per_s);
}

static void list_shares(const struct ledger *ledger)
{
    FILE *out = ledger->out;
    const size_t count = ledger->share_count;

    fprintf(out, "\n  %-*s %14s %7s %9s %11s %11s %13s\n", NAME_WIDTH, "sender", "rate", "share", "p99",
            "congestion", "retransmits", "transmit-wait");
    for (size_t i = 0; i < count; i++) {
        const struct share *share = &ledger->shares[i];

        if (i == MAX_SHARES_SHOWN / 2 && count > MAX_SHARES_SHOWN) {
            fprintf(out, "  (%zu more)\n", count - MAX_SHARES_SHOWN);
            i += count - MAX_SHARES_SHOWN - 1;
            continue;
        }
        fprintf(out, "  %-*s %14s %6s%% %9s", NAME_WIDTH, roster_name(ledger->roster, share->rank).text,
                show_rate(ledger, share->gbit_per_s, share->msg_per_s).text,
                show_figure(100 * share->msg_per_s / ledger->total_msg_per_s).text,
                isnan(share->p99) ? "-" : show_time(share->p99).text);
        end_share_line(out, &share->counters);
    }
    fprintf(out, "  %-*s %14s %17s", NAME_WIDTH, "the receiver",
            show_rate(ledger, ledger->total_gbit_per_s, ledger->total_msg_per_s).text, "");
    end_share_line(out, &ledger->at_receiver);
}

static void account_for_incast(const struct ledger *ledger)
{
    const double count = (double)ledger->share_count;
    double squares = 0;

    qsort(ledger->shares, ledger->share_count, sizeof *ledger->shares, smallest_first);
    list_shares(ledger);
    for (size_t i = 0; i < ledger->share_count; i++)
        squares += ledger->shares[i].msg_per_s * ledger->shares[i].msg_per_s;
    fprintf(ledger->out, "  Jain's fairness is %.3f: 1 is equal shares, and %.3g is one sender alone.\n",
            ledger->total_msg_per_s * ledger->total_msg_per_s / (count * squares), 1 / count);
}

void account_for_point(const struct ledger *ledger, const struct outliers *found)
{
    name_point(ledger);
    sum_up(ledger, found);
    if (found->measured)
        name_outliers(ledger, found);
    if (ledger->share_count)
        account_for_incast(ledger);
    fflush(ledger->out);
}
