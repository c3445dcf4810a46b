#include "sweep/analysis.h"

#include "sweep/conclude.h"

#include <math.h>
#include <stdlib.h>

static size_t values_of(const struct test_sweep *test, const struct setting *setting)
{
    if (setting == SETTING_OF(rate) && test_sweep_seeks_peak(test))
        return LOAD_STEPS + 1;
    return (size_t)max64((int64_t)sweep_axis(&test->sweep, setting)->count, 1);
}

/* The slowest-changing setting that a conclusion is about, or NULL. */
static const struct setting *subject_of(const struct test_sweep *test)
{
    switch (test_traits[test->kind].conclusion) {
    case CONCLUDE_KNEE:
        return test_sweep_varies(test, SETTING_OF(rx_depth)) && !test_sweep_varies(test, SETTING_OF(depth))
                   ? SETTING_OF(rx_depth)
                   : SETTING_OF(depth);
    case CONCLUDE_RNR:
        return SETTING_OF(rx_depth);
    case CONCLUDE_LOAD:
        return SETTING_OF(rate);
    default:
        return NULL;
    }
}

bool analysis_open(struct analysis *a, const struct test_sweep *test, struct files *files,
                   struct message_counts *misses, struct error *error)
{
    const struct setting *subject = subject_of(test);

    *a = (struct analysis){.test = test, .files = files, .misses = misses};
    a->block_size = subject ? values_of(test, subject) * sweep_stride(&test->sweep, subject) : 1;
    a->block = calloc(a->block_size, sizeof *a->block);
    a->out = open_memstream(&a->text, &a->text_size);
    return (a->block && a->out) || out_of_memory(error);
}

static void judge(const struct analysis *a, const struct finding *finding, const char *rail)
{
    struct thresholds thresholds = a->test->thresholds;
    const struct description where = test_sweep_locate(a->test, &finding->point, rail);
    struct error miss;

    /* Under load the rate is the offered one, and at the peak the latency is that of a full queue. */
    if (test_sweep_seeks_peak(a->test) && point_is_paced(&finding->point))
        thresholds.min_gbit = thresholds.min_line_percent = 0;
    else if (test_sweep_seeks_peak(a->test))
        thresholds.max_p99 = 0;
    if (!finding_meets(finding, &thresholds, &miss))
        message_counts_add(a->misses, where.text, miss.text);
}

void analysis_judge(struct analysis *a, const struct summary *summary)
{
    const struct finding finding = finding_of(summary);

    if (test_traits[a->test->kind].conclusion != CONCLUDE_KNEE)
        judge(a, &finding, summary->row.rail);
}

static void conclude_curve(const struct analysis *a, const struct setting *subject, struct curve curve)
{
    const struct test_sweep *test = a->test;
    const struct description title = test_sweep_describe(test, &curve.first->point, subject);
    const struct finding *knee = test_traits[test->kind].conclusion == CONCLUDE_KNEE ? knee_of(curve) : NULL;

    if (knee) {
        files_mark_knee(a->files, knee->mark);
        judge(a, knee, "");
        conclude_depth(a->out, title.text, curve, subject);
    } else if (test_traits[test->kind].conclusion == CONCLUDE_RNR) {
        conclude_rnr(a->out, title.text, curve, values_of(test, SETTING_OF(rnr_timer)),
                     sweep_stride(&test->sweep, SETTING_OF(rnr_timer)));
    } else if (test_traits[test->kind].conclusion == CONCLUDE_LOAD) {
        conclude_load(a->out, title.text, curve);
    }
}

static void conclude_block(struct analysis *a)
{
    const struct setting *subject = subject_of(a->test);
    const struct sweep *sweep = &a->test->sweep;

    if (subject) {
        const size_t stride = sweep_stride(sweep, subject);
        const size_t curves = test_traits[a->test->kind].conclusion == CONCLUDE_RNR
                                  ? sweep_stride(sweep, SETTING_OF(rnr_timer))
                                  : stride;

        for (size_t i = 0; i < curves && i < a->count; i++)
            conclude_curve(a, subject,
                           (struct curve){&a->block[i], (a->count - i + stride - 1) / stride, stride});
    }
    files_release(a->files);
    a->count = 0;
}

void analysis_add(struct analysis *a, const struct finding *finding)
{
    a->block[a->count++] = *finding;
    if (a->count == a->block_size)
        conclude_block(a);
}

const char *analysis_finish(struct analysis *a)
{
    for (size_t i = a->count; i < a->block_size; i++)
        a->block[i] = (struct finding){
            .point = point_unset(), .status = STATUS_INTERRUPTED, .msg_per_s = NAN, .p99 = NAN};
    conclude_block(a);
    fflush(a->out);
    return a->text ? a->text : "";
}

void analysis_close(struct analysis *a)
{
    if (a->out)
        fclose(a->out);
    free(a->text);
    free(a->block);
}
