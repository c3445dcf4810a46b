"""depth, rnr, load, rails and the sweeps that ship in scripts/."""

import os
import re
import signal
import statistics

from network import OTHER_RXE, RXE, SIW, GuestCase
from product import ROOT, read_rows


class Sweeps(GuestCase):
    def setUp(self):
        super().setUp()
        self.server()

    def test_the_knee_is_the_smallest_depth_near_the_best(self):
        done = self.measure(f"depth {SIW} --op read,write -s 1k -t 1..8 -D 0.03")
        for op in "read", "write":
            rows = [row for row in done.rows if row["op"] == op]
            medians = {depth: statistics.median(float(row["msg_per_s"]) for row in rows if row["depth"] == depth) for depth in "1248"}
            knee = next(depth for depth, rate in medians.items() if rate >= 0.95 * max(medians.values()))
            marked = [row["depth"] for row in rows if row["knee"] == "1"]
            answer = re.search(f"(?s)op {op}.*?(The knee is at --depth {knee}:|No knee found)", done.out)[1]
            self.assertEqual(marked, [] if answer == "No knee found" else [knee])
        self.assertEqual({(row["batch"], row["signal_every"]) for row in done.rows}, {("1", "1")})

    def test_depth_sweeps_receives_too(self):
        done = self.measure(f"depth {RXE} -s 64 -t 8 -r 1,64 -D 0.05 --repeat 1")
        self.assertEqual([row["rx_depth"] for row in done.rows], ["1", "64"])
        self.assertSays(done.out, "(?s)rx-depth .*(knee is at --rx-depth|No knee found)")

    def test_the_stall_follows_the_timer(self):
        done = self.measure(f"rnr {RXE} -r 1 -t 1 --recv-delay 20ms --rnr-timer 40.96ms,245.76ms,code:0 -n 3")
        for row in done.rows:
            self.assertGreater(int(row["rnr_naks"]), 0, row)
            self.assertGreater(float(row["lat_max_ns"]), 900 * float(row["rnr_timer_us"]), row)
            self.assertIn("RNR NAK", row["notes"])
        self.assertSays(done.out, "655.36ms", "unlimited", "best timer is 40.96ms")

    def test_rnr_stops_at_a_receive_depth(self):
        done = self.measure(f"rnr {RXE} --op send,write-imm --srq=0,1 -r 2,256 --recv-delay 50ms --rnr-timer 10.24ms -n 8")
        self.assertEqual([int(row["rnr_naks"]) > 0 for row in done.rows], [True, False] * 4)
        self.assertCountEqual(re.findall(r"RNR stops at --(\S+) 256", done.out), 2 * ["rx-depth", "srq-size"])

    def test_exhausted_retries_are_a_result_and_the_sweep_goes_on(self):
        done = self.measure(f"rnr {RXE} -r 1 --recv-delay 0.5s --rnr-timer 1.28ms --rnr-retry 0,2,7 -n 2")
        self.assertEqual([row["status"] for row in done.rows], ["rnr-exceeded", "rnr-exceeded", "ok"])
        self.assertEqual([row["rnr_naks"] for row in done.rows[:2]], ["1", "3"])

    def test_a_long_stall_is_not_a_dead_peer(self):
        row, = self.measure(f"rnr {RXE} -r 1 --recv-delay 4s --rnr-timer code:0 -n 2").rows
        self.assertGreater(float(row["lat_max_ns"]), 3.5e9)

    def test_iwarp_has_no_rnr(self):
        done = self.measure(f"rnr {SIW}", code=1)
        self.assertEqual({row["status"] for row in done.rows}, {"unsupported"})
        self.assertSays(done.err, "iWARP has no RNR")
        self.measure(f"bw {SIW} --op send -s 64 -r 2 --recv-delay 1ms -n 20 --warmup 0")

    def test_a_paced_run_sends_its_schedule_and_no_faster(self):
        for test in "bw", "lat":
            for host in RXE, SIW:
                for row in self.measure(f"{test} {host} --op send,read -s 64 --rate 100 --arrivals even,poisson -n 20 --warmup 0").rows:
                    self.assertEqual((row["offered_per_s"], row["messages"]), ("100.000", "20"))
                    self.assertLessEqual(float(row["msg_per_s"]), 100.01)

    def test_a_stall_counts_against_what_waits_behind_it(self):
        row, = self.measure(f"bw {RXE} --op send -s 8 -t 1 -r 1 --recv-delay 50ms --rnr-timer 10.24ms --rate 1000 -n 10 --warmup 0").rows
        self.assertGreater(float(row["lat_max_ns"]), 4e8)
        self.assertIn("of the offered rate", row["notes"])

    def test_load_steps_up_to_the_peak(self):
        done = self.measure(f"load {RXE} -s 64 -t 8 -D 0.1 --warmup 0")
        peak, *steps = done.rows
        self.assertEqual(peak["offered_per_s"], "")
        for number, row in enumerate(steps, 1):
            self.assertAlmostEqual(float(row["offered_per_s"]), float(peak["msg_per_s"]) * number / 10, delta=1)
        self.assertEqual(len(steps), 10)
        self.assertSays(done.out, r"The peak (is|of) [\d.]+\w? msg/s", r"100% \|")

    def test_latency_under_a_background_stream(self):
        for host in RXE, SIW, "":
            row, = self.measure(f"lat {host} --background 4k -n 5 --warmup 0").rows
            self.assertEqual((row["background_bytes"], row["messages"]), ("4096", "5"))
            self.assertSays(row["notes"], r"background stream carried [0.]*[1-9]")

    def test_intervals_add_up_to_the_point(self):
        for arguments in f"bw {RXE} -t 8", f"lat {SIW} --reverse":
            *intervals, point = self.measure(f"{arguments} -s 64 -D 0.6 --interval 0.1").rows
            self.assertEqual({row["kind"] for row in intervals}, {"interval"})
            for column in "messages", "lat_samples":
                self.assertEqual(sum(int(row[column] or 0) for row in intervals), int(point[column]))


class Rails(GuestCase):
    def check_total(self, rows, devices):
        *rails, total = rows
        self.assertEqual([row["device"] for row in rails], devices)
        self.assertEqual([row["kind"] for row in rows], ["point"] * len(devices) + ["total"])
        self.assertEqual(sum(int(row["messages"]) for row in rails), int(total["messages"]))
        self.assertAlmostEqual(sum(float(row["gbit_per_s"]) for row in rails), float(total["gbit_per_s"]), places=6)

    def test_two_rails_add_up(self):
        self.server("--once")
        rows = self.measure(f"bw {RXE},{OTHER_RXE} -s 4k -t 8 -D 0.3").rows
        self.check_total(rows, ["rxe0", "rxe1"])
        self.assertEqual([row["rail"] for row in rows], [RXE, OTHER_RXE, ""])

    def test_all_rails_pairs_each_port_once(self):
        server = self.server("--once")
        for host in RXE, "":
            self.check_total(self.measure(f"bw {host} --all-rails -s 4k -n 20 --verify").rows, sorted(os.listdir("/sys/class/infiniband")))
        server.wait(0)

    def test_rails_by_device_over_tcp(self):
        self.server("--tcp")
        self.check_total(self.measure("bw localhost --tcp -d rxe0,rxe1 --server-device rxe0,rxe1 -s 64 -n 20").rows, ["rxe0", "rxe1"])

    def test_rails_run_at_the_same_time(self):
        """Neither ends by itself, so in turn the second would never have traffic."""
        self.server()
        client = self.start_test(f"bw {RXE},{SIW} -s 64 -t 4 -D forever --interval 0.2")
        client.until(lambda: {row["rail"] for row in client.rows if row["messages"] not in (None, "", "0")} >= {RXE, SIW})
        client.signal(signal.SIGINT)
        self.assertEqual([row["rail"] for row in client.wait().rows if row["kind"] == "point"], [RXE, SIW], client)


class ReadySweeps(GuestCase):
    def run_plan(self, name, extra, code=0):
        self.run_it(f"--plan {ROOT}/scripts/sweeps/{name}.plan {RXE} {extra} --csv out.csv", code)
        return read_rows(self.path("out.csv"))

    def setUp(self):
        super().setUp()
        self.server()

    def test_link_acceptance(self):
        rows = self.run_plan("acceptance", "-n 2 --warmup 0 --repeat 1 --size 8", code=3)
        self.assertEqual({row["status"] for row in rows}, {"ok"})
        self.assertEqual(len({row["sweep"] for row in rows}), 4)

    def test_depth(self):
        rows = self.run_plan("depth", "-n 2 --warmup 0 --repeat 1 --depth 1,2")
        self.assertEqual([(row["status"], row["depth"]) for row in rows], 4 * [("ok", "1"), ("ok", "2")])

    def test_rnr(self):
        rows = self.run_plan("rnr", "-n 3 --rx-depth 1 --recv-delay 30ms --rnr-timer 1.28ms")
        self.assertEqual({row["status"] for row in rows}, {"ok", "rnr-exceeded"})
