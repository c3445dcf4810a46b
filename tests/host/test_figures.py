"""Each reported figure, held from above and below on a link of known rate and delay and on the simulated clock."""

import itertools
import json
import math
import random
import re
import statistics

from product import read_rows
from simclock import HALF_A_BUCKET, ClockedCase, latency_of, nearest_rank, stream_latencies

DELAY = 20_000
READ = 8 + DELAY
ROUND_TRIP = 2 * READ
SINGLY = "-l 1 -Q 1"
UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9, "k": 1e3, "M": 1e6, "": 1}


def stepped_stalls():
    """20,000 stalls in which the samples beside each percentile's rank differ from it by several buckets."""
    stalls, level = [], 0
    for rank in 10_000, 18_000, 19_800, 19_980, 19_998:
        stalls += [level] * (rank - 1 - len(stalls)) + [level + 3000]
        level += 6000
    stalls += [level, level + 50_000]
    random.Random(1).shuffle(stalls)
    return stalls


def printed(text, first_cell):
    """The figures after the first cell of the table's row that starts with it; times are in nanoseconds."""
    line = re.search(rf"(?m)^ *{first_cell} +(\d.*)", text)[1]
    return [float(number) * UNITS[unit] for number, unit in re.findall(r"([\d.]+) ?(ns|us|ms|s|k|M|)", line)]


class Figures(ClockedCase):
    def assertPrinted(self, text, first_cell, expected):
        """The table has three significant digits."""
        figures = printed(text, first_cell)
        self.assertEqual(len(figures), len(expected), text)
        for figure, true in zip(figures, expected):
            self.assertNear(figure, true, 0.005 + HALF_A_BUCKET, what=text)

    def timed_count(self, row, posted_in_time):
        """The first completion after the end of a duration may still be answered with one more WR."""
        self.assertIn(int(row["messages"]), (posted_in_time, posted_in_time + 1), row)
        return int(row["messages"])


class OnEitherClock:
    """The cycle counter and the monotonic clock have loops of their own."""

    def test_a_stream_runs_at_the_links_rate(self):
        rows = self.clocked(f"bw --op write,read,send --verbs classic,extended -s 4000 -t 16 {SINGLY} -n 100").rows
        self.assertEqual(len(rows), 6)
        for row in rows:
            self.assertTraffic(row, 100, 100 * 4000 + DELAY, 4000)
            self.assertLatency(row, stream_latencies(100, 16, 4000, DELAY))

    def test_batches_count_each_message_once(self):
        rows = self.clocked("bw -s 4000 -t 64 -l 1,4,16 -Q 4,16 -n 203").rows
        self.assertEqual(len(rows), 6)
        for row in rows:
            self.assertTraffic(row, 203, 203 * 4000 + DELAY, 4000)
            self.assertEqual(int(row["lat_samples"]), math.ceil(203 / int(row["signal_every"])), row)

    def test_a_batch_is_timed_from_its_doorbell(self):
        row, = self.clocked("bw -s 4000 -t 64 -l 16 -Q 16 -n 320").rows
        self.assertLatency(row, stream_latencies(20, 4, 16 * 4000, DELAY))

    def test_a_round_trip_is_both_ways_and_counts_once(self):
        rows = self.clocked("lat --op send,write-imm,read,fetch-add -n 50", server={"DELAY_US": 30}).rows
        self.assertEqual(len(rows), 4)
        for row in rows:
            true = READ if row["op"] in ("read", "fetch-add") else ROUND_TRIP + 10_000
            self.assertTraffic(row, 50, 50 * true, 8)
            self.assertLatency(row, [true] * 50)

    def test_a_write_round_trip_ends_when_the_reply_is_in_memory(self):
        row, = self.clocked("lat --op write -n 10", COPY_BELOW=64, STEP_NS=100_000).rows
        self.assertTraffic(row, 10, 10 * ROUND_TRIP, 8)
        self.assertLatency(row, [ROUND_TRIP] * 10)

    def test_each_latency_column_is_its_statistic(self):
        stalls = stepped_stalls()
        client = self.clocked(f"lat --op read -n {len(stalls)}", STALL_LIST=self.stall_list(stalls))
        samples = [READ + stall for stall in stalls]
        self.assertTraffic(client.rows[0], len(samples), sum(samples), 8)
        self.assertLatency(client.rows[0], samples)
        true = latency_of(samples)
        columns = "min", "p50", "p99", "p999", "max", "mean", "stdev"
        self.assertPrinted(client.out, 8, [len(samples), *(true[name] for name in columns)])

    def test_the_warm_up_is_in_no_figure(self):
        stream, = self.clocked(f"bw -s 4000 -t 16 {SINGLY} -n 100 --warmup 1ms").rows
        self.assertTraffic(stream, 100, 100 * 4000 + DELAY, 4000)
        self.assertLatency(stream, stream_latencies(100, 16, 4000, DELAY))
        slow_start = {"STALL_LIST": self.stall_list([300_000] + [0] * 1000)}
        trips, = self.clocked("lat -n 50 --warmup 1ms", client=slow_start).rows
        self.assertTraffic(trips, 50, 50 * ROUND_TRIP, 8)
        self.assertLatency(trips, [ROUND_TRIP] * 50)

    def test_a_timed_run_lasts_its_duration_and_waits_for_what_is_in_flight(self):
        row, = self.clocked("lat --op read -D 3", DELAY_US=20_000).rows
        count = self.timed_count(row, 150)
        self.assertTraffic(row, count, count * 20_000_008, 8)
        row, = self.clocked(f"bw -s 100000 -t 8 {SINGLY} -D 0.01").rows
        count = self.timed_count(row, 8 + 99)
        self.assertTraffic(row, count, count * 100_000 + DELAY, 100_000)


class CycleCounter(OnEitherClock, Figures):
    counts_cycles = True


class MonotonicClock(OnEitherClock, Figures):
    counts_cycles = False


class Rates(Figures):
    def test_a_shallow_queue_is_limited_by_the_round_trip(self):
        rows = self.clocked(f"bw -s 1000 -t 1,2,4 {SINGLY} -n 100").rows
        self.assertEqual(len(rows), 3)
        for row, depth in zip(rows, (1, 2, 4)):
            self.assertTraffic(row, 100, 100 // depth * (1000 + DELAY) + (depth - 1) * 1000, 1000)

    def test_the_table_shows_the_rows_figures(self):
        client = self.clocked(f"bw --op send -s 5000 -t 16 {SINGLY} -n 200", GBPS=40)
        true, window = latency_of(stream_latencies(200, 16, 1000, DELAY)), 13 * 21_000 + 7 * 1000
        self.assertTraffic(client.rows[0], 200, window, 5000)
        self.assertPrinted(client.out, 5000, [200 * 5000 * 8 / window, 200e9 / window, true["p50"], true["p99"],
                                              true["max"], 100, 100])

    def test_a_reversed_run_has_the_servers_figures(self):
        row, = self.clocked(f"bw --reverse -s 4000 -t 16 {SINGLY} -n 100", server={"GBPS": 4}).rows
        self.assertTraffic(row, 100, 100 * 8000 + DELAY, 4000)
        self.assertLatency(row, stream_latencies(100, 16, 8000, DELAY))
        self.assertCpu(row, 0, 100)

    def test_lost_datagrams_are_not_in_the_rate(self):
        row, = self.clocked("bw --op send -c ud -s 4000 -n 105", FAULT_DROP_EVERY=10).rows
        self.assertTraffic(row, 95, 105 * 4000 + DELAY, 4000)
        self.assertEqual(row["lost"], "10")

    def test_an_rnr_wait_is_in_the_window_and_the_latency(self):
        row, = self.clocked("bw --op send -s 4000 -t 1 -r 1 --recv-delay 1ms --rnr-timer 2560us -n 10",
                            STEP_NS=100_000).rows
        samples = [24_000] + [2_560_000 + 24_000] * 9
        self.assertTraffic(row, 10, sum(samples), 4000)
        self.assertLatency(row, samples)


class Totals(Figures):
    def test_every_thread_and_qp_is_counted(self):
        rows = self.clocked(f"bw -s 4000 -t 8 {SINGLY} -n 50 --threads 1,3 -q 1,2").rows
        self.assertEqual(len(rows), 4)
        for row in rows:
            messages = 50 * int(row["threads"]) * int(row["qps"])
            self.assertTraffic(row, messages, messages * 4000 + DELAY, 4000)
            self.assertEqual(int(row["lat_samples"]), messages, row)

    def test_every_threads_samples_and_cpu_time_are_counted(self):
        row, = self.clocked("lat -n 20 --threads 3", GBPS=0).rows
        self.assertTraffic(row, 60, 20 * 2 * DELAY, 8)
        self.assertLatency(row, [2 * DELAY] * 60)
        self.assertCpu(row, 300, 300)

    def test_both_directions_are_summed_over_the_longer_window(self):
        for fast, slow in ("client", "server"), ("server", "client"):
            with self.subTest(slow=slow):
                row, = self.clocked(f"bw -b -s 4000 -t 16 {SINGLY} -n 100", **{fast: {}, slow: {"GBPS": 4}}).rows
                self.assertTraffic(row, 200, 100 * 8000 + DELAY, 4000)
                samples = stream_latencies(100, 16, 4000, DELAY) + stream_latencies(100, 16, 8000, DELAY)
                # The server's samples go through a bucket of each end's histogram.
                self.assertLatency(row, samples, 2 * HALF_A_BUCKET)

    def test_rails_on_one_port_have_a_total_over_the_longest_window(self):
        servers = {"127.0.0.1": {"DELAY_US": 20}, "::1": {"DELAY_US": 80}}
        fast, slow, total = self.clocked_rails("lat -D 1990us", servers, GBPS=0).rows
        many, few = self.timed_count(fast, 50), self.timed_count(slow, 20)
        self.assertTraffic(fast, many, many * 40_000, 8)
        self.assertTraffic(slow, few, few * 100_000, 8)
        self.assertEqual(total["kind"], "total")
        self.assertTraffic(total, many + few, max(many * 40_000, few * 100_000), 8)
        self.assertLatency(total, [40_000] * many + [100_000] * few, 2 * HALF_A_BUCKET)
        self.assertCpu(total, 200, 200)


class Cpu(Figures):
    def test_a_thread_that_spins_uses_a_core_and_one_that_sleeps_none(self):
        rows = self.clocked("bw --op write,send --events=0,1 -s 4000 -n 100").rows
        expected = {("write", "0"): (100, 0), ("send", "0"): (100, 100), ("write", "1"): (0, 0), ("send", "1"): (0, 0)}
        self.assertEqual(len(rows), 4)
        for row in rows:
            self.assertTraffic(row, 100, 100 * 4000 + DELAY, 4000)
            self.assertCpu(row, *expected[row["op"], row["events"]])

    def test_time_off_the_cpu_is_not_use(self):
        row, = self.clocked("lat -n 100", {"PAUSE_US": 100}, {"PAUSE_US": 300}, PAUSE_EVERY=10).rows
        window = 100 * ROUND_TRIP + 10 * 400_000
        self.assertTraffic(row, 100, window, 8)
        self.assertLatency(row, [ROUND_TRIP] * 90 + [ROUND_TRIP + 400_000] * 10)
        self.assertCpu(row, 100 * (1 - 1e6 / window), 100 * (1 - 3e6 / window))

    def test_the_warm_ups_cpu_time_is_left_out(self):
        """The only pause falls after the warm-up, which ends within 50 reads."""
        row, = self.clocked("lat --op read -n 100 --warmup 1ms", PAUSE_EVERY=100, PAUSE_US=2000).rows
        self.assertCpu(row, 100 * 100 * READ / (100 * READ + 2e6), 0)


class Intervals(Figures):
    def test_each_row_has_what_completed_in_its_own_time(self):
        """Reads slow down as the run goes on, and none completes at a row's edge."""
        reads = [READ + 3000 * number for number in range(200)]
        ends = list(itertools.accumulate(reads))
        client = self.clocked("lat --op read -D 0.04 --interval 10ms",
                              STALL_LIST=self.stall_list(ns - READ for ns in reads))
        self.assertEqual([row["kind"] for row in client.rows], ["interval"] * 4 + ["point"])
        *intervals, whole = client.rows
        count = self.timed_count(whole, 1 + sum(end < 40e6 for end in ends))
        self.assertTraffic(whole, count, ends[count - 1], 8)
        self.assertLatency(whole, reads[:count])
        for row, (start, stop) in zip(intervals, itertools.pairwise([0, 10e6, 20e6, 30e6, ends[count - 1]])):
            samples = [ns for ns, end in zip(reads, ends) if start < end <= stop]
            self.assertTraffic(row, len(samples), stop - start, 8)
            self.assertLatency(row, samples)
            self.assertCpu(row, 100, 0)

    def test_rows_cover_all_threads_and_both_ends(self):
        """Each of four QPs completes a write every 700 us, 14 of them in each of the first two rows."""
        client = self.clocked("bw -b -s 1000 -t 1 --threads 2 -D 30ms --interval 10ms", GBPS=0, DELAY_US=700)
        *intervals, whole = client.rows
        self.assertEqual(len(intervals), 3)
        for row in intervals[:2]:
            self.assertTraffic(row, 4 * 14, 10e6, 1000)
            self.assertLatency(row, [700_000] * 4 * 14)
            self.assertCpu(row, 200, 200)
        self.assertEqual(sum(int(row["messages"]) for row in intervals), int(whole["messages"]))
        self.assertNear(sum(float(row["seconds"]) for row in intervals), float(whole["seconds"]))


class Paced(Figures):
    """The steps of the clock divide the gaps, so a message leaves within one step of its time."""

    counts_cycles = False

    def test_the_rate_is_the_offered_one_in_all(self):
        for arguments, messages in ("-n 40", 40), ("-D 4ms", 40), ("-n 10 -q 2 --threads 2", 40), ("-n 20 -b", 40):
            with self.subTest(arguments):
                row, = self.clocked(f"bw -s 4000 --rate 10k {arguments}", GBPS=0).rows
                self.assertTraffic(row, messages, messages * 100_000, 4000)
                self.assertLatency(row, [DELAY] * messages)

    def test_poisson_arrivals_keep_the_rate(self):
        row, = self.clocked("bw -s 4000 --rate 10k --arrivals poisson -n 100", GBPS=0).rows
        self.assertEqual(row["messages"], "100")
        # The last message may leave at the very end of the schedule.
        self.assertTrue(0.01 <= float(row["seconds"]) <= 0.01 + (DELAY + 1000) / 1e9, row)
        self.assertTrue(DELAY <= float(row["lat_min_ns"]) <= float(row["lat_max_ns"]) <= DELAY + 1000, row)

    def test_a_stall_counts_from_when_each_message_was_due(self):
        row, = self.clocked("lat --op read -t 1 --rate 10k -n 50", GBPS=0, STALL_EVERY=30, STALL_US=1000).rows
        samples, completed = [], 0
        for number in range(50):
            completed = max(completed, number * 100_000) + DELAY + (1_000_000 if number == 29 else 0)
            samples.append(completed - number * 100_000)
        self.assertTraffic(row, 50, 5e6, 8)
        self.assertLatency(row, samples)

    def test_the_gaps_are_scaled_to_the_cycle_counter(self):
        self.counts_cycles = True
        row, = self.clocked("lat --op read --rate 1k -n 10", STEP_NS=10_000, GBPS=0).rows
        self.assertTraffic(row, 10, 10e6, 8)
        self.assertTrue(DELAY - 1 <= float(row["lat_min_ns"]) <= float(row["lat_max_ns"]) <= DELAY + 10_001, row)


class Files(Figures):
    # Three repeats of 100 reads. The median repeat is neither the first nor the last, nor near the mean.
    STALLS = [[base + 200 * number for number in range(100)] for base in (90_000, 10_000, 0)]
    SAMPLES = [[READ + stall for stall in repeat] for repeat in STALLS]

    def repeats(self, arguments=""):
        return self.clocked(f"lat --op read -n 100 --repeat 3 {arguments}",
                            STALL_LIST=self.stall_list(sum(self.STALLS, [])))

    def test_repeats_have_their_own_rows_and_a_summary_of_medians(self):
        client = self.repeats()
        self.assertEqual(len(client.rows), 3)
        for row, samples in zip(client.rows, self.SAMPLES):
            self.assertTraffic(row, 100, sum(samples), 8)
            self.assertLatency(row, samples)
        middle, every = latency_of(self.SAMPLES[1]), sum(self.SAMPLES, [])
        medians = [nearest_rank(samples, 500_000) for samples in self.SAMPLES]
        margin = 100 * 4.303 * statistics.stdev(medians) / math.sqrt(3) / statistics.fmean(medians)
        self.assertPrinted(client.out, 8, [300, min(every), middle["p50"], middle["p99"], middle["p999"], max(every),
                                           middle["mean"], middle["stdev"], margin])

    def test_each_bucket_of_the_histogram_counts_the_samples_within_its_bounds(self):
        self.repeats("--histogram buckets.csv")
        buckets = read_rows(self.path("buckets.csv"))
        for repeat, samples in enumerate(self.SAMPLES, 1):
            own = [bucket for bucket in buckets if int(bucket["repeat"]) == repeat]
            self.assertEqual(sum(int(bucket["count"]) for bucket in own), 100)
            for bucket in own:
                low, high = float(bucket["low_ns"]), float(bucket["high_ns"])
                self.assertEqual(int(bucket["count"]), sum(low <= ns + 0.1 < high for ns in samples), bucket)
                self.assertLessEqual(high - low, low * 2 * HALF_A_BUCKET + 0.02, bucket)

    def test_json_has_the_same_figures(self):
        self.repeats("--json rows.json")
        rows = json.loads(self.read("rows.json"))
        self.assertEqual(len(rows), 3)
        for row, samples in zip(rows, self.SAMPLES):
            self.assertTraffic(row, 100, sum(samples), 8)
            self.assertLatency(row, samples)

    def test_metrics_are_in_bytes_seconds_and_cores(self):
        self.repeats("--prom metrics.prom")
        series = re.findall(r"(?m)^rdmabench_(\w+)\{(.*)\} (\S+)$", self.read("metrics.prom"))
        values = {name: value for name, _, value in series}
        rate, every = 100e9 / sum(self.SAMPLES[1]), sum(self.SAMPLES, [])
        for name, true in (("messages_per_second", rate), ("bandwidth_bytes_per_second", 8 * rate),
                           ("latency_max_seconds", max(every) / 1e9), ("latency_seconds_sum", sum(every) / 1e9),
                           ("latency_seconds_count", 300), ("client_cpu_ratio", 1), ("server_cpu_ratio", 0)):
            self.assertNear(values[name], true, 1e-5, what=name)
