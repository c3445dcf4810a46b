/* The notes that follow from a row's columns: each cause is named, and the same row without it is silent. */
#include "check.h"
#include "config/validate.h"
#include "results/conclude/limit.h"

#include <string.h>

/* 64 KiB writes at 100 of 400 Gbit/s for a second. They queue, and the thread has time to spare. */
static struct row slow_row(void)
{
    struct row row;

    row_clear(&row);
    point_fill_defaults(&row.point);
    row.point.size = 64 * KIB;
    row.point.mtu = 4096;
    row.point.depth = 128;
    row.point.batch = 1;
    row.point.signal_every = 1;
    row.point.qp_timeout = 14;
    row.status = STATUS_OK;
    row.line_gbit_per_s = 400;
    row_set_traffic(&row, 190735, SECOND);
    row.latency = (struct latency){.samples = 190735, .min = 10000, .p50 = 670000, .max = 700000};
    row.ends[SIDE_CLIENT].empty_poll_pct = 99;
    row.ends[SIDE_CLIENT].descheduled_pct = 0;
    return row;
}

static void expect_note(struct row row, const char *text, bool is_there)
{
    row_add_conclusions(&row);
    expect((strstr(row.notes, text) != NULL) == is_there, "'%s' %s in: %s", text, is_there ? "is not" : "is",
           row.notes);
}

static void expect_cause(struct row planted, const char *text)
{
    expect_note(planted, text, true);
    expect_note(planted, "the device or the path", false);
    expect_note(slow_row(), text, false);
    expect_note(slow_row(), "the device or the path", true);
}

TEST(the_pcie_link)
{
    struct row row = slow_row();

    row.ends[SIDE_SERVER].pcie_gbit_per_s = 126;
    expect_cause(row, "the server's PCIe link of 126 Gbit/s");
}

TEST(headers)
{
    struct row row = slow_row();

    row.point.mtu = 256;
    row.line_gbit_per_s = 135;
    expect_cause(row, "headers, on packets of 256 bytes");
}

TEST(a_cpu_quota)
{
    struct row row = slow_row();

    row.ends[SIDE_CLIENT].descheduled_pct = 80;
    row.ends[SIDE_CLIENT].throttled_pct = 79;
    expect_cause(row, "the host: the client's CPU quota throttled it for 79%");
}

TEST(a_busy_cpu)
{
    struct row row = slow_row();

    row.ends[SIDE_CLIENT].empty_poll_pct = 1;
    expect_cause(row, "the client's CPU, since only 1.0% of its polls were empty");
}

TEST(rnr_stalls)
{
    struct row row = slow_row();

    row.point.rnr_timer = 640 * MICROSECOND;
    row.counters.rnr_naks = 1100;
    expect_cause(row, "limit is RNR stalls");
}

TEST(packet_loss_is_judged_by_its_effect)
{
    struct row row = slow_row();

    row.counters.retransmits = 424;
    row.retransmits_per_message = 1.0 / 450;
    expect_note(row, "1 in 450 messages: packets are lost or late; too few to change the rate", true);
    expect_note(row, "packet loss", false);
    row.counters.retransmits = 11;
    row.latency.max = 68.0 * MILLISECOND;
    expect_cause(row, "limit is packet loss");
}

TEST(congestion)
{
    struct row row = slow_row();

    row.counters.congestion = 5;
    expect_note(row, "limit is congestion", false);
    row.counters.congestion = 50000;
    expect_cause(row, "limit is congestion");
}

TEST(the_read_depth)
{
    struct row row = slow_row();

    row.point.op = OP_READ;
    row.point.read_depth = 2;
    expect_cause(row, "the read depth of 2");
}

TEST(a_software_device_has_no_line_rate)
{
    struct row row = slow_row();

    row.software = 1;
    expect_note(row, "limit", false);
}

RUN_CASES(CASE(the_pcie_link), CASE(headers), CASE(a_cpu_quota), CASE(a_busy_cpu), CASE(rnr_stalls),
          CASE(packet_loss_is_judged_by_its_effect), CASE(congestion), CASE(the_read_depth),
          CASE(a_software_device_has_no_line_rate))
