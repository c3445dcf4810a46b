/* For any rows and thresholds, the last line, the exit status, the files and the page agree. */
#include "cmd/report/report.h"
#include "config/validate.h"
#include "results/io/csv_read.h"
#include "results/recorder.h"
#include "scratch.h"

#include <json.h>

enum { RANKS = 4, MOST_ROWS = 4096 };

/* One made-up run, and what was put into it. */
struct trial {
    uint64_t seed;
    struct test_sweep test;
    struct recorder recorder;
    size_t paths;
    bool is_mesh, is_healthy, has_slow_path;
    int64_t rows_left; /* after these it is cut short */
    bool has_unsound_row, was_cut_short;
};

static bool one_in(struct trial *trial, int64_t count)
{
    return draw_below(&trial->seed, count) == 0;
}

static bool is_unlucky(struct trial *trial)
{
    return !trial->is_healthy && one_in(trial, 150);
}

static void draw_test(struct trial *trial)
{
    static const enum test kinds[] = {TEST_BW, TEST_BW, TEST_LAT, TEST_DEPTH, TEST_LOAD};
    struct test_sweep *test = &trial->test;
    struct thresholds *t = &test->thresholds;
    struct error error;

    test->kind = kinds[draw_below(&trial->seed, trial->is_mesh ? 3 : (int64_t)COUNT_OF(kinds))];
    test->repeat = 1 + draw_below(&trial->seed, 4);
    test->interval = SECOND;
    t->has_min_gbit = one_in(trial, 2);
    t->min_line_percent = t->has_min_gbit ? 80 : 0;
    t->max_latency[PERCENTILE_99] = one_in(trial, 2) || !t->has_min_gbit ? 10 * MICROSECOND : 0;
    t->has_max_errors = one_in(trial, 4);
    t->max_errors = 2;
    t->strict = one_in(trial, 3);
    expect_ok(sweep_parse(&test->sweep, SETTING_OF(size), one_in(trial, 2) ? "64k" : "4k,64k", &error),
              error);
    if (test->kind == TEST_DEPTH)
        expect_ok(sweep_parse(&test->sweep, SETTING_OF(depth), "1..8", &error), error);
    expect_ok(test_sweep_finalize(test, &error), error);
}

/* Healthy figures meet the thresholds. The others lie around them, and now and then exactly on them. */
static double draw_figure(struct trial *trial, double bound, double healthy)
{
    if (trial->is_healthy || !one_in(trial, 6))
        return healthy * (1 + (double)draw_below(&trial->seed, 300) / 1e4);
    return bound * (1 + (double)(draw_below(&trial->seed, 9) - 4) * (one_in(trial, 2) ? 2e-5 : 2e-2));
}

static void draw_row(struct trial *trial, const struct point *point, enum row_kind kind, struct row *row)
{
    row_start(row, kind);
    row->point = *point;
    point_fill_defaults(&row->point);
    row->point.size = or_default(row->point.size, 64 * KIB);
    row->status = STATUS_OK;
    if (kind == KIND_POINT && !trial->is_healthy && one_in(trial, 60)) {
        row->status = one_in(trial, 2) ? STATUS_UNSUPPORTED : 1 + draw_below(&trial->seed, STATUS_FAILED);
        text_copy(row->error, sizeof row->error, "a \"cause\", with commas");
        trial->has_unsound_row = true;
        return;
    }
    row_set_traffic(row, llround(draw_figure(trial, 80, 90) * 1e9 / 8 / (double)row->point.size), SECOND);
    row->line_gbit_per_s = 100;
    row->latency.samples = is_unlucky(trial) ? 50 : 1000;
    row->latency.p50 = row->latency.min = 1000;
    row->latency.p99 = draw_figure(trial, 10000, 5000);
    row->counters.retransmits = is_unlucky(trial) ? 1000000 : 0;
    row->counters.link_errors = is_unlucky(trial) ? 3 : 0;
    row->lost = is_unlucky(trial) ? 3 : 0;
    row->other_clients = is_unlucky(trial);
    trial->has_unsound_row |= kind == KIND_POINT && row_has_faults(row);
}

static void add_row(struct trial *trial, const struct point *point, enum row_kind kind,
                    const int64_t place[3])
{
    struct row row;

    if (!trial->rows_left--) {
        trial->rows_left = 0;
        trial->was_cut_short |= kind == KIND_POINT;
        return;
    }
    draw_row(trial, point, kind, &row);
    row.point_number = place[0];
    row.repeat = place[1];
    if (trial->is_mesh) {
        row.sender_rank = place[2];
        row.receiver_rank = (place[2] + 1) % RANKS;
        text_append(row.sender, sizeof row.sender, "node%d", (int)row.sender_rank);
        text_append(row.receiver, sizeof row.receiver, "node%d", (int)row.receiver_rank);
    }
    if (trial->paths > 1 && kind != KIND_TOTAL)
        text_append(row.rail, sizeof row.rail, "rail %d", (int)place[2]);
    recorder_add_row(&trial->recorder, &row, NULL);
}

static int64_t judge_path(void *context, const struct gate_row *row, double *ratio, struct error *cause)
{
    struct trial *trial = context;

    *ratio = 2;
    error_set(cause, STATUS_FAILED, "slow, \"by comparison\"");
    trial->has_unsound_row |= trial->has_slow_path && row->has_figures && row->sender_rank == 1;
    return trial->has_slow_path && row->has_figures && row->sender_rank == 1 ? ROW_FAILS : UNSET;
}

static void add_points(struct trial *trial)
{
    const struct test_sweep *test = &trial->test;
    const bool has_totals = !trial->is_mesh && trial->paths > 1;
    struct answers answers;

    trial->recorder.planned = (int64_t)(test_sweep_size(test) * trial->paths);
    recorder_begin_test(&trial->recorder, test, has_totals);
    for (int64_t number = 1; number <= (int64_t)test_sweep_size(test); number++) {
        const struct point point = test_sweep_point(test, (size_t)number - 1, 1e6);

        for (int64_t repeat = 1; repeat <= test->repeat; repeat++) {
            for (int64_t path = 0; path < (int64_t)trial->paths; path++) {
                if (one_in(trial, 4))
                    add_row(trial, &point, KIND_INTERVAL, (int64_t[]){number, repeat, path});
                add_row(trial, &point, KIND_POINT, (int64_t[]){number, repeat, path});
            }
            if (has_totals)
                add_row(trial, &point, KIND_TOTAL, (int64_t[]){number, repeat, 0});
        }
        recorder_end_point(&trial->recorder);
        if (trial->is_mesh)
            recorder_settle(&trial->recorder, judge_path, trial);
    }
    recorder_end_test(&trial->recorder, &answers);
    answers_free(&answers);
}

static char *read_whole(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t size = 0;

    expect(file && getdelim(&text, &size, '\0', file) > 0, "cannot read %s", path);
    fclose(file);
    return text;
}

struct saved_verdicts {
    int64_t verdicts[MOST_ROWS];
    size_t count, counts[ROW_CANNOT_TELL + 1];
};

static bool take_header(__attribute__((unused)) void *context,
                        __attribute__((unused)) const struct csv_header *header,
                        __attribute__((unused)) struct error *error)
{
    return true;
}

static bool take_row(void *context, const struct row *row, __attribute__((unused)) uint32_t line,
                     __attribute__((unused)) struct error *error)
{
    struct saved_verdicts *saved = context;

    expect(saved->count < MOST_ROWS && !strstr(row->missed, "ended before"), "row %zu: %s", saved->count,
           row->missed);
    saved->verdicts[saved->count++] = row->verdict;
    if (row->verdict != UNSET)
        saved->counts[row->verdict]++;
    return true;
}

static void check_rows(enum exit_code code)
{
    static struct saved_verdicts saved;
    struct json_object *rows = json_object_from_file("r.json");
    struct error error;

    saved = (struct saved_verdicts){0};
    expect_ok(read_rows("r.csv", &(struct row_handler){take_header, take_row, NULL, &saved}, &error), error);
    expect(rows && json_object_array_length(rows) == saved.count, "the JSON does not hold %zu rows",
           saved.count);
    for (size_t i = 0; i < saved.count; i++) {
        const char *word =
            json_object_get_string(json_object_object_get(json_object_array_get_idx(rows, i), "verdict"));

        assert_int_equal(word ? word_index(COLUMN_OF(verdict)->words, word) : UNSET, saved.verdicts[i]);
    }
    json_object_put(rows);
    expect(code != EXIT_MISSED || saved.counts[ROW_FAILS], "exit 3, and no row fails");
    expect(code != EXIT_CANNOT_TELL || saved.counts[ROW_CANNOT_TELL], "exit 4, and no row is unknown");
    expect(code != EXIT_DONE || (saved.counts[ROW_PASSES] && !saved.counts[ROW_CANNOT_TELL]),
           "exit 0 against the rows");
}

static void check_metrics(enum exit_code code)
{
    char *metrics = read_whole("r.prom");
    size_t missed = 0;

    for (const char *line = metrics; (line = strstr(line, "\nrdmabench_thresholds_met{")); line++)
        missed += !strncmp(strstr(line, "} "), "} 0", 3);
    expect(code != EXIT_DONE || !missed, "exit 0, and a series missed");
    expect(missed || (code != EXIT_MISSED && code != EXIT_CANNOT_TELL), "exit %d, and no series missed",
           code);
    assert_int_equal(strtol(strstr(strstr(metrics, "\nrdmabench_exit_status{"), "} ") + 2, NULL, 10), code);
    free(metrics);
}

/* The page has its own names for points, so the lines are equal in their word and in their counts. */
static void check_page(const char *line)
{
    const char *counts = strstr(line, " missed and ");
    struct error error = {0};

    expect_ok(report_run((const char *[]){"r.csv"}, 1, "r.html", &error) == EXIT_DONE, error);

    char *page = read_whole("r.html");

    expect_part(page, phrase("Verdict</h3><p class=\"lead\">%.*s", (int)strcspn(line, ":"), line).text);
    while (counts && counts[-1] != ' ')
        counts--;
    if (counts)
        expect_part(page, phrase("%.*s", (int)strcspn(counts, ";\n"), counts).text);
    if (!strncmp(line, "PASS", 4))
        expect_part(page, phrase("%.*s", (int)strcspn(line, "\n"), line).text);
    free(page);
}

static enum exit_code run_trial(struct trial *trial)
{
    static const char *const words[] = {[EXIT_DONE] = "PASS: ",
                                        [EXIT_FAILED] = "FAIL: ",
                                        [EXIT_MISSED] = "FAIL: ",
                                        [EXIT_CANNOT_TELL] = "CANNOT TELL: "};
    struct error error;
    char *line = NULL;
    size_t size;

    draw_test(trial);
    trial->paths = trial->is_mesh ? RANKS : 1 + (size_t)one_in(trial, 3);
    trial->has_slow_path = !trial->is_healthy && one_in(trial, 6);
    trial->rows_left = !trial->is_healthy && one_in(trial, 8) ? 2 + draw_below(&trial->seed, 8) : INT64_MAX;
    expect_ok(recorder_open(&trial->recorder,
                            &(struct file_names){.csv = "r.csv", .json = "r.json", .prom = "r.prom"}, &error),
              error);
    trial->recorder.out = open_memstream(&line, &size);
    add_points(trial);

    const enum exit_code code = recorder_close(&trial->recorder);

    fclose(trial->recorder.out);
    sweep_free(&trial->test.sweep);
    expect(strstr(line, words[code == EXIT_INTERRUPTED ? EXIT_FAILED : code]) == line, "exit %d with %s",
           code, line);
    expect(code != EXIT_DONE || (!trial->has_unsound_row && !trial->was_cut_short), "a false pass: %s", line);
    check_rows(code);
    check_metrics(code);
    check_page(line);
    free(line);
    return code;
}

/* Counts the exit statuses. */
static void run_trials(size_t count, bool is_mesh, bool is_healthy, size_t codes[EXIT_INTERRUPTED + 1])
{
    static struct trial trial;

    for (uint64_t seed = 1; seed <= count; seed++) {
        trial = (struct trial){
            .seed = seed * UINT64_C(0x9e3779b97f4a7c15), .is_mesh = is_mesh, .is_healthy = is_healthy};
        codes[run_trial(&trial)]++;
    }
}

static void check_agreement(bool is_mesh)
{
    size_t codes[EXIT_INTERRUPTED + 1] = {0};

    const char *full = getenv("FULL");

    run_trials(full && *full ? 3000 : 200, is_mesh, false, codes);
    expect(codes[EXIT_DONE] && codes[EXIT_FAILED] && codes[EXIT_MISSED] && codes[EXIT_CANNOT_TELL],
           "not every status was drawn: %zu, %zu, %zu and %zu", codes[0], codes[1], codes[3], codes[4]);
}

TEST(all_outputs_agree_for_one_pair)
{
    check_agreement(false);
}

TEST(all_outputs_agree_for_a_mesh)
{
    check_agreement(true);
}

TEST(healthy_rows_pass_every_gate)
{
    size_t codes[EXIT_INTERRUPTED + 1] = {0};

    run_trials(50, false, true, codes);
    run_trials(50, true, true, codes);
    assert_int_equal(codes[EXIT_DONE], 100);
}

RUN_CASES(SCRATCH_CASE(all_outputs_agree_for_one_pair), SCRATCH_CASE(all_outputs_agree_for_a_mesh),
          SCRATCH_CASE(healthy_rows_pass_every_gate))
