/* A row's way from a rank to rank 0's files. RANKS and CSV in the environment set the made-up job's size and
 * file. */
#include "check.h"

#include "cmd/mesh/ledger.h"
#include "cmd/mesh/parcel.h"
#include "output/columns.h"
#include "util/clock.h"
#include "util/wait.h"
#include "verbs/rlimits.h"

#include <sys/socket.h>

static struct entry made_up_entry(uint32_t server, int64_t messages)
{
    struct entry entry = {server, true, true, .counters = {counters_unknown(), counters_unknown()}};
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
    struct entry sent = made_up_entry(70000, 123456789), got;
    struct buffer parcel = {0};
    struct phrase a, b;
    struct error error;

    sent.counters[SIDE_SERVER].congestion = INT64_MAX;
    row_add_note(&sent.row, "a note");
    parcel_add(&parcel, &sent);
    struct bytes in = buffer_bytes(&parcel);
    expect_ok(parcel_next(&in, &got, &error), error);
    assert_int_equal(in.size, 0);
    assert_int_equal(got.server, 70000);
    assert_int_equal(got.counters[SIDE_SERVER].congestion, INT64_MAX);
    for (const struct column *column = columns; column->name; column++)
        assert_string_equal(column_text(column, &got.row, &a), column_text(column, &sent.row, &b));
    buffer_free(&parcel);
}

TEST(a_damaged_row_is_refused_or_harmless)
{
    struct entry entry = made_up_entry(1, 1000);
    struct buffer parcel = {0};
    struct phrase scratch;
    struct error error;

    parcel_add(&parcel, &entry);
    for (size_t i = 0; i < parcel.size; i++) {
        assert_false(parcel_next(&(struct bytes){parcel.data, i, false}, &entry, &error));
        for (unsigned bit = 1; bit < 256; bit *= 2) {
            parcel.data[i] ^= (uint8_t)bit;
            const bool is_taken =
                parcel_next(&(struct bytes){parcel.data, parcel.size, false}, &entry, &error);
            for (const struct column *column = columns; is_taken && column->name; column++)
                assert_null(strpbrk(column_text(column, &entry.row, &scratch), "\n\033"));
            parcel.data[i] ^= (uint8_t)bit;
        }
    }
    buffer_free(&parcel);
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

/* Every rank's courier, on the loopback. */
struct job {
    uint32_t ranks;
    struct courier *couriers;
    struct directions directions;
    uint32_t missing;
};

static int64_t soon(void)
{
    return now_ns() + 60 * SECOND;
}

static void *admit(void *context)
{
    struct job *job = context;

    job->missing = courier_admit(job->couriers, job->directions.token, soon());
    return NULL;
}

static struct job job_of(uint32_t ranks)
{
    struct job job = {.ranks = ranks, .couriers = calloc(ranks, sizeof *job.couriers)};
    struct courier stranger = COURIER_CLOSED;
    struct error error;
    pthread_t thread;

    expect(job.couriers, "out of memory");
    rlimits_raise();
    for (uint32_t rank = 0; rank < ranks; rank++)
        job.couriers[rank] = (struct courier)COURIER_CLOSED;
    expect_ok(courier_listen(job.couriers, ranks, true, "", &job.directions, &error), error);
    expect_ok(thread_start(&thread, admit, &job, &error), error);
    struct directions forged = job.directions;
    forged.token ^= 1;
    assert_false(courier_call(&stranger, 1, &forged, 60 * SECOND, soon(), &error));
    courier_close(&stranger);
    for (uint32_t rank = 1; rank < ranks; rank++)
        expect_ok(courier_call(&job.couriers[rank], rank, &job.directions, 60 * SECOND, soon(), &error),
                  error);
    pthread_join(thread, NULL);
    assert_int_equal(job.missing, 0);
    return job;
}

static void job_end(const struct job *job)
{
    for (uint32_t rank = 0; rank < job->ranks; rank++)
        courier_close(&job->couriers[rank]);
    free(job->couriers);
}

TEST(a_dead_rank_is_told_from_a_late_one_and_a_greedy_one)
{
    const struct job job = job_of(4);
    struct buffer parcel = {0};
    struct error error;

    courier_close(&job.couriers[1]);
    assert_false(courier_receive(job.couriers, 1, soon(), &parcel, &error));
    expect_part(error.text, "has died");
    assert_false(courier_receive(job.couriers, 2, now_ns(), &parcel, &error));
    expect_part(error.text, "hangs");
    assert_int_equal(send(*job.couriers[3].sockets, "\xff\xff\xff\xff", 4, 0), 4);
    assert_false(courier_receive(job.couriers, 3, soon(), &parcel, &error));
    expect_part(error.text, "more than any run");
    job_end(&job);
}

static void run_turn(const struct job *job, struct ledger *ledger, uint32_t turn)
{
    struct buffer parcel = {0};
    struct error error;

    for (uint32_t rank = 0, server; rank < job->ranks; rank++) {
        parcel.size = 0;
        if (schedule_servers(&ledger->schedule, turn, rank, &server)) {
            const struct entry entry =
                made_up_entry(server, rank / 8 == 2 || server / 8 == 2 ? 190735 : 743866);

            parcel_add(&parcel, &entry);
        }
        expect_ok(!rank || (courier_send(&job->couriers[rank], &parcel, soon(), &error) &&
                            courier_receive(job->couriers, rank, soon(), &parcel, &error)),
                  error);
        expect_ok(ledger_take(ledger, rank, buffer_bytes(&parcel), &error), error);
    }
    buffer_free(&parcel);
}

static struct roster roster_of(uint32_t ranks)
{
    struct roster roster;
    struct error error;

    expect_ok(roster_open(&roster, ranks, &error), error);
    for (uint32_t rank = 0; rank < ranks; rank++)
        text_append(roster.cards[rank].host, NAME_SIZE, "node%u", rank / 8);
    expect_ok(roster_settle(&roster, &error), error);
    return roster;
}

static void expect_no_path_to(struct ledger *ledger, uint32_t server)
{
    const struct entry entry = made_up_entry(server, 1);
    struct buffer parcel = {0};
    struct error error;

    parcel_add(&parcel, &entry);
    assert_false(ledger_take(ledger, 1, buffer_bytes(&parcel), &error));
    expect_part(error.text, "from node0/1: protocol error");
    buffer_free(&parcel);
}

TEST(a_slow_host_takes_one_line)
{
    const char *size = getenv("RANKS");
    const struct job job = job_of(size ? (uint32_t)strtoul(size, NULL, 10) : 64);
    const struct schedule schedule = {MESH_PAIRS, job.ranks, 0, false};
    const struct mesh_request request = {&(struct test_sweep){.repeat = 1}, .choices.tolerance = NAN,
                                         .files.csv = getenv("CSV")};
    const struct point point = point_unset();
    const size_t paths = 16 * (size_t)(job.ranks - 8) + 56;
    struct roster roster = roster_of(job.ranks);
    char text[1000] = "", wanted[200] = "";
    struct error error;
    struct ledger *ledger = ledger_open(&request, &roster, &error);

    expect_ok(ledger && ledger_begin_point(ledger, &schedule, &point, &error), error);
    FILE *out = ledger->out = fmemopen(text, sizeof text - 1, "w");
    expect_no_path_to(ledger, 1);
    expect_no_path_to(ledger, job.ranks);
    for (uint32_t turn = 0; turn < schedule_turns(&schedule); turn++)
        run_turn(&job, ledger, turn);
    expect_ok(ledger_end_point(ledger, &error), error);
    assert_int_equal(ledger_close(ledger), EXIT_DONE);
    fclose(out);
    /* 389 is the middle of the bucket that holds 390. */
    text_append(
        wanted, sizeof wanted,
        "%zu slow: worst 100 Gbit/s, median 389 Gbit/s, best 390 Gbit/s\n"
        "  suspect node2 (every rank): of its %zu paths %zu are slow, at 100 Gbit/s against 389 Gbit/s\n",
        paths, paths, paths);
    expect_part(text, wanted);
    assert_string_equal(strstr(text, wanted), wanted);
    roster_close(&roster);
    job_end(&job);
}

RUN_CASES(CASE(a_row_arrives_as_it_was_sent), CASE(a_damaged_row_is_refused_or_harmless),
          CASE(buckets_arrive_as_they_were_sent), CASE(a_dead_rank_is_told_from_a_late_one_and_a_greedy_one),
          CASE(a_slow_host_takes_one_line))
