"""The figures under perftest's names, held from above and below on the simulated clock."""

import json
import signal

from perftest import free_port, rows
from simclock import CALIBRATION, COUNTERS, HALF_A_BUCKET, ClockedCase, latency_of

DELAY = 20_000
MIB = 1 << 20
LATENCY_COLUMNS = "min", "max", "p50", "mean", "stdev", "p99", "p999"


class Table(ClockedCase):
    def only_row(self, process):
        row, = rows(process.out)
        return row

    def assertTwoDecimals(self, reported, true, share=CALIBRATION, what=""):
        self.assertNear(reported, true, share, 0.00501, what)


class Bandwidth(Table):
    def assertBandwidth(self, process, size, count, per_s, bytes_in_unit=MIB):
        row = self.only_row(process)
        self.assertEqual(row[:2], [size, count], process.out)
        self.assertTwoDecimals(row[3], per_s * size / bytes_in_unit, what=process.out)
        self.assertNear(row[4], per_s / 1e6, plus=1e-6, what=process.out)

    def test_the_average_is_in_mebibytes_or_gigabits_on_both_ends(self):
        for command, unit in ("ib_write_bw", MIB), ("ib_read_bw --report_gbits", 1e9 / 8), ("ib_send_bw", MIB):
            with self.subTest(command):
                for end in self.clocked_perftest(f"{command} -s 10000 -n 300"):
                    self.assertBandwidth(end, 10_000, 300, 300e9 / (300 * 10_000 + DELAY), unit)

    def test_both_ends_of_an_endless_two_way_run_print_both_directions(self):
        for name in "ib_write_bw", "ib_read_bw", "ib_send_bw":
            command = f"{name} -b --run_infinitely -D 0.1 -s 100000 -t 8 --report_gbits -p {free_port()}"
            client_env, server_env = self.environments(None, [None], {"STEP_NS": 20_000})
            server = self.start(command, env=server_env)
            client = self.start(f"{command} 127.0.0.1", env=client_env)
            for end in client, server:
                end.until(lambda: len(rows(end.out)) >= 3)
            client.signal(signal.SIGINT)
            for end in client.wait(), server.wait():
                for row in rows(end.out)[:3]:
                    self.assertNear(row[3], 16, 0.01, what=end.out)

    def test_qps_and_directions_are_summed(self):
        client, _ = self.clocked_perftest("ib_write_bw -s 100000 -n 200 -q 2")
        self.assertBandwidth(client, 100_000, 400, 400e9 / (400 * 100_000 + DELAY))
        client, _ = self.clocked_perftest("ib_write_bw -s 100000 -n 200 -b")
        self.assertBandwidth(client, 100_000, 200, 400e9 / (200 * 100_000 + DELAY))

    def test_the_peak_is_the_rate_between_stalls(self):
        """One stall of 100 ms falls among any 2,000 writes, and halves the average."""
        client, _ = self.clocked_perftest("ib_write_bw -s 50000 -n 2000 -t 2 -Q 1 --report_gbits",
                                          STALL_EVERY=2000, STALL_US=100_000)
        self.assertBandwidth(client, 50_000, 2000, 2000e9 / (200e6 + DELAY), 1e9 / 8)
        # A window leaves out the two writes that were in flight at its start.
        self.assertTrue(7.9 <= self.only_row(client)[2] <= 8, client.out)

    def test_a_timed_run_reports_the_links_rate_and_the_cpu_in_use(self):
        client, _ = self.clocked_perftest("ib_write_bw -s 10000000 -t 4 -Q 1 -D 4 --cpu_util", GBPS=8, DELAY_US=0)
        count = self.only_row(client)[1]
        # Margins of a second at each end leave two, and up to four writes are then in flight.
        self.assertTrue(200 <= count <= 204, client.out)
        self.assertBandwidth(client, 10_000_000, count, 100)
        self.assertTwoDecimals(self.only_row(client)[5], 100)

    def test_the_json_file_has_the_same_figures(self):
        self.clocked_perftest("ib_write_bw -s 100000 -n 200 --out_json")
        results, per_s = json.loads(self.read("perftest_out.json"))["results"], 200e9 / (200 * 100_000 + DELAY)
        self.assertTwoDecimals(results["BW_average"], per_s * 100_000 / MIB)
        self.assertNear(results["MsgRate"], per_s / 1e6, plus=1e-6)


class Latency(Table):
    # The list is as long as the run and repeats, so the run has each stall once however long the warm-up was.
    STALLS = [*range(0, 98_900, 100), *range(110_000, 220_000, 10_000)]

    def assertLatencyRow(self, process, samples, ns_in_unit):
        row, true = self.only_row(process), latency_of(samples)
        self.assertEqual(row[1], len(samples), process.out)
        self.assertEqual(len(row), 2 + len(LATENCY_COLUMNS), process.out)
        for figure, name in zip(row[2:], LATENCY_COLUMNS):
            share = CALIBRATION + (HALF_A_BUCKET if name.startswith("p") else 0)
            self.assertTwoDecimals(figure, true[name] / ns_in_unit, share, f"{name} in {process.out}")

    def stalled(self, command):
        return self.clocked_perftest(f"{command} -s 8 -n 1000", {"STALL_LIST": self.stall_list(self.STALLS)})

    def test_a_read_is_the_whole_round_trip(self):
        client, _ = self.stalled("ib_read_lat")
        self.assertLatencyRow(client, [8 + DELAY + stall for stall in self.STALLS], 1000)

    def test_a_send_is_half_the_round_trip_on_both_ends(self):
        for end in self.stalled("ib_send_lat"):
            self.assertLatencyRow(end, [(2 * (8 + DELAY) + stall) / 2 for stall in self.STALLS], 1000)

    def test_a_write_is_half_the_round_trip(self):
        client, _ = self.clocked_perftest("ib_write_lat -s 8 -n 5", server={"DELAY_US": 30_000},
                                          DELAY_US=20_000, COPY_BELOW=64, STEP_NS=10_000_000)
        self.assertLatencyRow(client, [25_000_008] * 5, 1000)

    def test_cycles_are_those_of_the_counter(self):
        client, _ = self.stalled("ib_read_lat -C")
        self.assertLatencyRow(client, [8 + DELAY + stall for stall in self.STALLS], 1e6 / COUNTERS["client"])

    def test_a_timed_run_gives_the_mean_and_transactions_a_second(self):
        client, _ = self.clocked_perftest("ib_read_lat -s 8 -D 4", DELAY_US=16_000, GBPS=0)
        _, count, mean, per_s = self.only_row(client)
        self.assertTrue(125 <= count <= 126, client.out)
        self.assertTwoDecimals(mean, 16_000)
        self.assertTwoDecimals(per_s, 62.5)
