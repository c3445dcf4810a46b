"""--transfer: that many bytes, over all QPs, threads and rails, are one sample."""

from mlx5rig import RigCase, rig_counts
from product import BUILD, SimulatedCase
from simclock import ClockedCase

DELAY = 20_000


class Figures(ClockedCase):
    def test_a_transfer_takes_its_bytes_and_one_delay(self):
        for options, size in (("-s 4000", 4000), ("-s 4000 -q 3", 4000), ("-s 1000 -l 8 -Q 16 -q 7", 1000),
                              ("-s 4000 --op read --verbs classic", 4000), ("-s 4000 --op send --reverse", 4000),
                              ("-s 100 -t 512 --access random", 100), ("-s 4000 --events", 4000), ("", 50_000)):
            with self.subTest(options):
                row, = self.clocked(f"bw --transfer 200000 -n 5 --warmup 1ms {options}").rows
                self.assertLatency(row, [200_000 + DELAY] * 5)
                self.assertTraffic(row, 5 * 200_000 // size, 5 * (200_000 + DELAY), size)

    def test_a_shallow_queue_adds_a_delay_for_each_turn(self):
        for op in "write", "read":
            row, = self.clocked(f"bw --op {op} --transfer 40000 -s 4000 -t 1 -n 3").rows
            self.assertLatency(row, [10 * (4000 + DELAY)] * 3)

    def test_threads_make_one_sample(self):
        row, = self.clocked("bw --transfer 200000 -s 4000 --threads 3 -q 2 -n 6").rows
        self.assertLatency(row, [200_000 + DELAY] * 6)
        self.assertTraffic(row, 300, 6 * (200_000 + DELAY), 4000)

    def test_a_timed_run_ends_with_a_whole_transfer(self):
        *intervals, row = self.clocked("bw --transfer 980000 -s 9800 -D 24.5ms --interval 10ms").rows
        self.assertTraffic(row, 2500, 25_000_000, 9800)
        self.assertEqual(sum(int(each["lat_samples"]) for each in intervals), 25)

    def test_a_rate_counts_transfers_and_a_backlog_is_in_their_time(self):
        row, = self.clocked("bw --transfer 80000 -s 4000 --rate 2k -D 5ms", STEP_NS=500).rows
        self.assertTraffic(row, 200, 5_000_000, 4000)
        self.assertNear(row["lat_max_ns"], 100_000, 0, 1001)
        row, = self.clocked("bw --transfer 80000 -s 4000 --rate 20k -n 10").rows
        self.assertLatency(row, [100_000 + 50_000 * number for number in range(10)])

    def test_a_gap_follows_each_transfer_and_is_not_in_its_time(self):
        row, = self.clocked("bw --transfer 80000 -s 4000 --gap 400us -n 4 --events").rows
        self.assertLatency(row, [100_000] * 4)
        self.assertNear(row["seconds"], 4 * 500e-6, 0.002)

    def test_qps_take_turns_at_a_transfer_that_is_too_small_for_all(self):
        *qps, row = self.clocked("bw --transfer 8000 -s 4000 -q 5 -n 10 --per-qp").rows
        self.assertEqual(([each["messages"] for each in qps], row["messages"]), (["4"] * 5, "20"))

    def test_a_qp_that_is_usually_last_is_named(self):
        for options in "-q 4", "-q 2 --threads 2", "-q 4 --reverse":
            arguments = f"bw --transfer 32000 -s 4000 -n 40 --per-qp {options}"
            *qps, row = self.clocked(arguments, SLOW_QP=2, SLOW_QP_US=100).rows
            self.assertRegex(row["notes"], "QP 0x[0-9a-f]+ was the last to finish in 40 of 40 transfers")
            if "threads" not in options:
                self.assertIn(f"QP {int(qps[1]['qpn'], 0):#x} was the last", row["notes"])
            self.assertNotIn("last to finish", self.clocked(arguments).rows[-1]["notes"])

    def test_rails_share_a_transfer(self):
        servers = {"127.0.0.1": {}, "::1": {}}
        *rails, total = self.clocked_rails("bw --transfer 200000 -s 4000 -n 5", servers).rows
        self.assertEqual([row["messages"] for row in rails], ["125"] * 2)
        self.assertTraffic(total, 250, 5 * (200_000 + DELAY), 4000)
        self.assertLatency(total, [200_000 + DELAY] * 5)

    def test_a_rail_that_is_usually_last_is_named(self):
        servers = {"127.0.0.1": {}, "::1": {}}
        arguments = "bw --transfer 32000 -s 4000 -n 40"
        rails = self.clocked_rails(arguments, servers, SLOW_QP=2, SLOW_QP_US=100).rows[:2]
        named, = (row for row in rails if "last to finish" in row["notes"])
        self.assertIn(f"the server at {named['rail']} was the last to finish in 40 of 40", named["notes"])
        for row in self.clocked_rails(arguments, servers, GBPS=0).rows:
            self.assertNotIn("last to finish", row["notes"])


class Gap(ClockedCase):
    def test_the_pauses_are_in_the_window(self):
        row, = self.clocked("bw -e -s 1000 --gap 1.5s").rows
        self.assertTraffic(row, 128, 1e9, 1000)
        row, = self.clocked("bw -e -s 1000 --gap 10ms -n 128").rows
        self.assertTraffic(row, 128, 128_000 + DELAY + 10e6, 1000)

    def test_a_pause_longer_than_the_run_leaves_one_sample(self):
        row, = self.clocked("lat -e --op read -s 1000 --gap 500ms -D 200ms --warmup 100ms").rows
        self.assertTraffic(row, 1, 200e6, 1000)
        self.assertLatency(row, [1000 + DELAY])


class Verified(SimulatedCase):
    def test_every_byte_arrives_in_gpu_memory_and_both_ways(self):
        for options, senders in ("", 1), ("-b --threads 2", 2), ("--gpu 0 --server-gpu 0 --access random", 1):
            done = self.measure(f"bw --op write,write-imm,send,read --transfer 70000 -s 1000 -q 3 -t 8 -n 4 --verify "
                                f"{options}", env={"LD_LIBRARY_PATH": f"{BUILD}/tests/gpu"})
            self.assertEqual([(row["verified"], row["lat_samples"]) for row in done.rows],
                             [(str(280 * senders), str(4 * senders))] * 4)
            self.assertEqual(self.device_counts(done)["violations"], 0)

    def test_a_failed_qp_ends_every_thread(self):
        done = self.measure("bw --transfer 64k -s 4k --threads 2", 1, env={"SIMNIC_FAULT_STATUS": "9"})
        self.assertIn("general error", done.rows[0]["error"])


class OnMlx5(RigCase):
    card = "trap"

    def test_each_interface_sends_what_it_counts(self):
        client, server = self.pair("bw --transfer 6400,19200 -s 64 -q 1,3 --access all --verbs classic,extended,direct "
                                   "-n 5 --warmup 0")
        self.assertEqual(sorted(row["messages"] for row in client.rows), ["1500"] * 12 + ["500"] * 12)
        self.assertEqual(rig_counts(client)["wqes"] - rig_counts(server)["receives"], 12 * 2000)
