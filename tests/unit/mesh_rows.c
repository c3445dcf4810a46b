/* A row's way from a rank to rank 0's files. RANKS and CSV in the environment set the made-up job's size and
 * file. */
#include "check.h"

#include "cmd/mesh/collector.h"
#include "results/columns.h"
#include "results/io/row_wire.h"
#include "util/clock.h"
#include "util/wait.h"
#include "verbs/rlimits.h"

#include <sys/socket.h>

static struct path_row made_up_entry(uint32_t server, int64_t messages)
{
    struct path_row entry = {server, true, true, .counters = {counters_unknown(), counters_unknown()}};
    struct row *row = &entry.row;

    row_clear(row);
    row->status = STATUS_OK;
    row->repeat = 1;
    row->point =
        (struct point){.op = OP_WRITE, .size = 64 * KIB, .depth = 128, .duration = SECOND, .mtu = 4096};
    row->latency = (struct latency){23000, 9e3, 17e4, 3e3, 17e4, 18e4, 19e4, 2e5, 21e4, 22e4};
    row->client_cpu_pct = row->server_cpu_pct = 99.5;
    row_set_traffic(row, messages, SECOND);
    text_copy(row->time, sizeof row->time, "2026-01-31T23:00:00.000Z");
    text_copy(row->kernel, sizeof row->kernel, "6.12.0-amd64");
    text_copy(row->device, sizeof row->device, "mlx5_0");
    return entry;
}

TEST(a_row_arrives_as_it_was_sent)
{
    struct path_row sent = made_up_entry(70000, 123456789), got;
    struct buffer batch = {0};
    struct phrase a, b;
    struct error error;

    sent.counters[SIDE_SERVER].congestion = INT64_MAX;
    row_add_note(&sent.row, "a note");
    row_wire_add(&batch, &sent);
    struct bytes in = buffer_bytes(&batch);
    expect_ok(row_wire_next(&in, &got, &error), error);
    assert_int_equal(in.size, 0);
    assert_int_equal(got.server, 70000);
    assert_int_equal(got.counters[SIDE_SERVER].congestion, INT64_MAX);
    for (const struct column *column = columns; column->name; column++)
        assert_string_equal(column_text(column, &got.row, &a), column_text(column, &sent.row, &b));
    buffer_free(&batch);
}

TEST(every_text_and_word_column_arrives)
{
    struct path_row sent = made_up_entry(1, 1000), got;
    struct buffer batch = {0};
    struct phrase a, b;
    struct error error;

    for (const struct column *column = columns; column->name; column++) {
        char *cell = (char *)&sent.row + column->offset;

        if (column->type == COLUMN_TEXT) {
            expect(column->text_size > 1, "the column %s lacks its text_size", column->name);
            memset(cell, 'a' + (int)(column - columns) % 26, column->text_size - 1);
        } else if (column->type == COLUMN_WORD) {
            memcpy(cell, &(int64_t){1}, sizeof(int64_t));
        }
    }
    row_wire_add(&batch, &sent);
    struct bytes in = buffer_bytes(&batch);
    expect_ok(row_wire_next(&in, &got, &error), error);
    for (const struct column *column = columns; column->name; column++)
        assert_string_equal(column_text(column, &got.row, &a), column_text(column, &sent.row, &b));
    buffer_free(&batch);
}

TEST(a_damaged_row_is_refused_or_harmless)
{
    struct path_row entry = made_up_entry(1, 1000);
    struct buffer batch = {0};
    struct phrase scratch;
    struct error error;

    row_wire_add(&batch, &entry);
    for (size_t i = 0; i < batch.size; i++) {
        assert_false(row_wire_next(&(struct bytes){batch.data, i, false}, &entry, &error));
        for (unsigned bit = 1; bit < 256; bit *= 2) {
            batch.data[i] ^= (uint8_t)bit;
            const bool is_taken =
                row_wire_next(&(struct bytes){batch.data, batch.size, false}, &entry, &error);
            for (const struct column *column = columns; is_taken && column->name; column++)
                assert_null(strpbrk(column_text(column, &entry.row, &scratch), "\n\033"));
            batch.data[i] ^= (uint8_t)bit;
        }
    }
    buffer_free(&batch);
}

TEST(buckets_arrive_as_they_were_sent)
{
    static struct histogram sent, got;
    struct buffer out = {0};
    struct error error;

    histogram_clear(&sent, 0.4);
    for (uint64_t ticks = 1; ticks < UINT64_C(1) << 40; ticks *= 3)
        histogram_record(&sent, ticks);
    buckets_encode(&out, &sent);
    expect_ok(buckets_decode(buffer_bytes(&out), &got, &error), error);
    assert_memory_equal(got.buckets, sent.buckets, sizeof sent.buckets);
    expect_near(histogram_summary(&got).mean, histogram_summary(&sent).mean, 1e-12);
    assert_false(buckets_decode((struct bytes){out.data, out.size - 1, false}, &got, &error));
    buffer_free(&out);
}

/* Every rank's connection to rank 0, on the loopback. */
struct fake_job {
    uint32_t ranks;
    struct gather *gathers;
    struct gather_addr addr;
    uint32_t missing;
};

static int64_t soon(void)
{
    return now_ns() + 60 * SECOND;
}

static void *admit(void *context)
{
    struct fake_job *job = context;

    job->missing = gather_accept(job->gathers, job->addr.token, soon());
    return NULL;
}

static struct fake_job job_of(uint32_t ranks)
{
    struct fake_job job = {.ranks = ranks, .gathers = calloc(ranks, sizeof *job.gathers)};
    struct gather outsider = {0};
    struct error error;
    pthread_t thread;

    expect(job.gathers, "out of memory");
    rlimits_raise();

    expect_ok(gather_listen(job.gathers, ranks, true, "", &job.addr, &error), error);
    expect_ok(thread_start(&thread, admit, &job, &error), error);
    struct gather_addr forged = job.addr;
    forged.token ^= 1;
    assert_false(gather_connect(&outsider, 1, &forged, 60 * SECOND, soon(), &error));
    gather_close(&outsider);
    for (uint32_t rank = 1; rank < ranks; rank++)
        expect_ok(gather_connect(&job.gathers[rank], rank, &job.addr, 60 * SECOND, soon(), &error), error);
    pthread_join(thread, NULL);
    assert_int_equal(job.missing, 0);
    return job;
}

static void job_end(const struct fake_job *job)
{
    for (uint32_t rank = 0; rank < job->ranks; rank++)
        gather_close(&job->gathers[rank]);
    free(job->gathers);
}

TEST(a_dead_rank_is_told_from_a_late_one_and_a_greedy_one)
{
    const struct fake_job job = job_of(4);
    struct buffer batch = {0};
    struct error error;

    gather_close(&job.gathers[1]);
    assert_false(gather_receive(job.gathers, 1, soon(), &batch, &error));
    expect_part(error.text, "has died");
    assert_false(gather_receive(job.gathers, 2, now_ns(), &batch, &error));
    expect_part(error.text, "hangs");
    assert_int_equal(send(*job.gathers[3].sockets, "\xff\xff\xff\xff", 4, 0), 4);
    assert_false(gather_receive(job.gathers, 3, soon(), &batch, &error));
    expect_part(error.text, "more than any run");
    job_end(&job);
}

static void run_step(const struct fake_job *job, struct collector *collector, uint32_t step)
{
    struct buffer batch = {0};
    struct error error;

    for (uint32_t rank = 0, server; rank < job->ranks; rank++) {
        batch.size = 0;
        if (schedule_servers(&collector->schedule, step, rank, &server)) {
            const struct path_row entry =
                made_up_entry(server, rank / 8 == 2 || server / 8 == 2 ? 190735 : 743866);

            row_wire_add(&batch, &entry);
        }
        expect_ok(!rank || (gather_send(&job->gathers[rank], &batch, soon(), &error) &&
                            gather_receive(job->gathers, rank, soon(), &batch, &error)),
                  error);
        expect_ok(collector_add_batch(collector, rank, buffer_bytes(&batch), &error), error);
    }
    buffer_free(&batch);
}

static struct rank_table ranks_of(uint32_t ranks)
{
    struct rank_table table;
    struct error error;

    expect_ok(ranks_open(&table, ranks, &error), error);
    for (uint32_t rank = 0; rank < ranks; rank++)
        text_append(table.info[rank].host, NAME_SIZE, "node%u", rank / 8);
    expect_ok(ranks_check(&table, &error), error);
    return table;
}

static void expect_no_path_to(struct collector *collector, uint32_t server)
{
    const struct path_row entry = made_up_entry(server, 1);
    struct buffer batch = {0};
    struct error error;

    row_wire_add(&batch, &entry);
    assert_false(collector_add_batch(collector, 1, buffer_bytes(&batch), &error));
    expect_part(error.text, "from node0/1: protocol error");
    buffer_free(&batch);
}

TEST(a_slow_host_takes_one_line)
{
    const char *size = getenv("RANKS");
    const struct fake_job job = job_of(size ? (uint32_t)strtoul(size, NULL, 10) : 64);
    const struct mesh_schedule schedule = {MESH_PAIRS, job.ranks, 0, false, NULL};
    const struct mesh_request request = {&(struct test_sweep){.repeat = 1}, .options.tolerance = NAN,
                                         .files.csv = getenv("CSV")};
    const struct point point = point_unset();
    const size_t paths = 16 * (size_t)(job.ranks - 8) + 56;
    struct rank_table ranks = ranks_of(job.ranks);
    char text[1000] = "", wanted[200] = "";
    struct error error;
    struct collector *collector = collector_open(&request, &ranks, &error);

    expect_ok(collector && collector_begin_point(collector, &schedule, &point, &error), error);
    FILE *out = collector->out = fmemopen(text, sizeof text - 1, "w");
    expect_no_path_to(collector, 1);
    expect_no_path_to(collector, job.ranks);
    for (uint32_t step = 0; step < schedule_steps(&schedule); step++)
        run_step(&job, collector, step);
    expect_ok(collector_end_point(collector, &error), error);
    assert_int_equal(collector_close(collector), EXIT_DONE);
    fclose(out);
    /* 389 is the middle of the bucket that holds 390. */
    text_append(
        wanted, sizeof wanted,
        "%zu slow: worst 100 Gbit/s, median 389 Gbit/s, best 390 Gbit/s\n"
        "  suspect node2 (every rank): of its %zu paths %zu are slow, at 100 Gbit/s against 389 Gbit/s\n",
        paths, paths, paths);
    expect_part(text, wanted);
    assert_string_equal(strstr(text, wanted), wanted);
    ranks_close(&ranks);
    job_end(&job);
}

RUN_CASES(CASE(a_row_arrives_as_it_was_sent), CASE(every_text_and_word_column_arrives),
          CASE(a_damaged_row_is_refused_or_harmless), CASE(buckets_arrive_as_they_were_sent),
          CASE(a_dead_rank_is_told_from_a_late_one_and_a_greedy_one), CASE(a_slow_host_takes_one_line))
