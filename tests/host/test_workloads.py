"""Storage commands, asymmetric round trips, mixes and the options of the working set."""

import collections
import re

import samples
from mlx5rig import RigCase
from perftest import free_port
from product import BUILD, Case, SimulatedCase, read_rows
from simclock import ClockedCase
from workloads import EVERYWHERE, IO_MIX, NOT_ON_IWARP, PLAIN_MIX, Workloads

DELAY, COMMAND, REPLY = 20_000, 64, 16


def io_read(size):
    return COMMAND + size + REPLY + 2 * DELAY


def io_write(size):
    return io_read(size) + DELAY


class Figures(ClockedCase):
    def test_commands_fill_the_link_once_the_depth_covers_their_latency(self):
        shallow, deep = self.clocked("bw --op io-read -s 4000 --depth 4,16 -n 1200").rows
        self.assertAlmostEqual(float(shallow["msg_per_s"]) * io_read(4000) / 4e9, 1, delta=0.02)
        self.assertAlmostEqual(float(deep["gbit_per_s"]) / 8, 0.985, delta=0.01)

    def test_an_io_read_takes_one_round_trip_and_an_io_write_adds_a_read(self):
        for row, took in zip(self.clocked("lat --op io-read,io-write -s 4000 -n 50").rows,
                             (io_read(4000), io_write(4000)), strict=True):
            self.assertTraffic(row, 50, 50 * took, 4000)
            self.assertLatency(row, [took] * 50)

    def test_a_write_in_its_command_needs_no_read(self):
        inside, outside = self.clocked("lat --op io-write -s 4000,4001 --in-capsule 4000 -n 50").rows
        self.assertLatency(inside, [io_read(4000)] * 50)
        self.assertLatency(outside, [io_write(4001)] * 50)

    def test_commands_are_in_service_side_by_side(self):
        for op, took in ("io-read", io_read(4000)), ("io-write", io_write(4000)):
            one, eight = self.clocked(f"bw --op {op} -s 4000 --service-time 1ms -t 1,8 -n 80 --events").rows
            self.assertNear(one["lat_mean_ns"], took + 1e6, 0.001)
            self.assertNear(eight["msg_per_s"], 8e9 / (took + 1e6), 0.01)

    def test_an_srq_has_exactly_its_size(self):
        """Twelve commands are in service, and each holds a receive."""
        for size, stalls in (11, True), (12, False):
            done = self.clocked(f"bw --op io-read -q 4 -t 3 --service-time 1ms --srq-size {size} --rnr-retry 0 -n 9 -e")
            self.assertEqual(done.rows[0]["status"], "rnr-exceeded" if stalls else "ok")

    def test_depth_finds_the_queue_depth_that_commands_need(self):
        """A command takes 44.08 us and holds the link for 4.016, so 11 fill it."""
        done = self.clocked("depth --op io-read -s 4000 -t 4..20+2 -D 5ms --repeat 1")
        self.assertEqual([row["depth"] for row in done.rows if row["knee"] == "1"], ["12"])
        self.assertIn('class="knee"', self.run_it(f"report {done.csv} --html -").out)

    def test_a_reply_has_its_own_size(self):
        row, = self.clocked("lat -s 100 --reply-size 9000 -n 50").rows
        self.assertLatency(row, [9100 + 2 * DELAY] * 50)
        self.assertNear(row["gbit_per_s"], 8 * 9000 / (9100 + 2 * DELAY), 1e-5)

    def test_each_class_has_its_own_figures(self):
        for mix, took in (("read:4000:70+write:64000:30", (4000 + DELAY, 64000 + DELAY)),
                          ("io-read:4000:70+io-write:64000:30", (io_read(4000), io_write(64000)))):
            for options in "--verbs classic", "--verbs extended", "--reverse", "--gap 0 --keep-samples":
                *classes, point = self.clocked(f"lat --mix {mix} -n 1024 {options} --histogram h.csv").rows
                window = 717 * took[0] + 307 * took[1]
                for row, count, size, each in zip(classes, (717, 307), (4000, 64000), took, strict=True):
                    self.assertTraffic(row, count, window, size)
                    self.assertLatency(row, [each] * count)
                self.assertLatency(point, [took[0]] * 717 + [took[1]] * 307)
                self.assertNear(point["gbit_per_s"], 8 * (717 * 4000 + 307 * 64000) / window, 1e-5)
                self.assertEqual([(row["part"], row["count"]) for row in read_rows(self.path("h.csv"))],
                                 [("0", "717"), ("1", "307"), ("", "717"), ("", "307")])

    def test_weights_hold_and_intervals_add_up(self):
        rows = self.clocked("bw --mix read:100:89+write:200:10+send:300:1 -D 3ms --warmup 1ms --interval 10ms").rows
        *intervals, read, write, send, point = rows
        for row, weight in (read, 89), (write, 10), (send, 1):
            self.assertAlmostEqual(100 * int(row["messages"]) / int(point["messages"]), weight, delta=0.1)
        payloads = [float(row["gbit_per_s"]) * float(row["seconds"]) for row in rows]
        self.assertNear(sum(payloads[:len(intervals)]), payloads[-1], 1e-5)
        self.assertNear(sum(payloads[-4:-1]), payloads[-1], 1e-5)

    def test_a_cliff_is_named_live_and_in_the_report(self):
        sweep = "bw -s 100 -n 200 --working-set 1M..16M --access random"
        stalls = self.stall_list([0] * 600 + [1000] * 400)
        done = self.clocked(sweep, STALL_LIST=stalls)
        answer = "falls off a cliff between --working-set 4M and 8M"
        self.assertIn(answer, done.out)
        self.assertIn(answer, self.run_it(f"report {done.csv} --html -").out)
        self.assertNotIn("cliff", self.clocked(sweep).out)
        self.assertNotIn("cliff", self.clocked(sweep, STALL_LIST=self.stall_list([0] * 400 + [1000] * 200)).out)
        self.assertIn("Cannot tell", self.clocked(sweep, STALL_LIST=self.stall_list([0] * 800 + [1000] * 200)).out)


class Strict(Workloads, SimulatedCase):
    def run_workload(self, arguments):
        done = self.measure(arguments)
        self.assertEqual([self.device_counts(done)[key] for key in ("violations", "leaked")], [0, 0])
        return done.rows

    def test_every_workload(self):
        self.assertWorks(EVERYWHERE + NOT_ON_IWARP)

    def test_gpu_memory_is_never_touched(self):
        self.env["LD_LIBRARY_PATH"] = f"{BUILD}/tests/gpu"
        self.assertWorks(EVERYWHERE, "--gpu 0 --server-gpu 0")

    def test_damaged_data_is_found(self):
        for arguments in ("--op io-read", "--op io-write", f"--mix {PLAIN_MIX}", f"--mix {IO_MIX}",
                          "--op write --access random --working-set 1M --sges 2", "--op send --reply-size 5000"):
            done = self.measure(f"bw {arguments} -t 1 -n 50 --warmup 0 --verify", 1, env={"SIMNIC_FAULT_FLIP": "2"})
            self.assertIn("corrupt data", done.err)

    def test_a_short_message_of_a_mix_is_found(self):
        done = self.measure("bw --mix send:100:1+send:200:1 -n 50", 1, env={"SIMNIC_FAULT_SHORT": "3"})
        self.assertRegex(done.err, "is short: (99 bytes where 100|199 bytes where 200) were agreed")

    def test_report_and_compare_know_the_classes(self):
        for name, mix in ("a", PLAIN_MIX), ("b", PLAIN_MIX.upper()):
            self.run_it(f"lat --mix {mix},{IO_MIX} -n 200 --csv {name}.csv --histogram h{name}.csv --prom a.prom")
        self.assertIn("7 points compared", self.run_it("compare a.csv b.csv --tolerance 1e9 --strict").out)
        done = self.run_it("report a.csv ha.csv --html -")
        self.assertEqual(done.err, "")
        self.assertSays(done.out, "Latency histogram", "io-write", re.escape(PLAIN_MIX))
        self.assertRegex(self.read("a.prom"), r'p99_seconds\{.*kind="class".*op="io-write"')


class OnMlx5(Workloads, RigCase):
    def run_workload(self, arguments):
        return self.pair(arguments)[0].rows

    def test_every_workload_through_the_provider(self):
        self.assertWorks(EVERYWHERE + NOT_ON_IWARP, "--verbs classic,extended")

    def test_every_workload_on_the_direct_path(self):
        self.env["MLX5RIG_CARD"] = "trap"
        self.assertWorks(EVERYWHERE + NOT_ON_IWARP, "--verbs direct")

    def wqes(self, arguments):
        """Of the client's RDMA writes and reads: the remote address, the rkey, and the data segments."""
        self.write("dump", "")
        port = free_port()
        server = self.server(f"--once --tcp -p {port} --bind 127.0.0.1")
        self.assertClean(self.measure(f"bw 127.0.0.1 --tcp -p {port} --warmup 0 -I 0 {arguments}",
                                      env={"MLX5RIG_DUMP": self.path("dump"), "MLX5RIG_CARD": "trap"}))
        server.wait(0)
        for what, _, _, remote, *data in (line.split() + [""] * 2 for line in self.read("dump").splitlines()):
            if what == "wqe":
                yield int(remote[:16], 16), remote[16:24], [segment for segment in data if segment]

    def test_random_access_visits_each_buffer_once_a_lap_under_its_own_key(self):
        for verbs in "classic", "extended", "direct":
            for shape in "-s 64", "-s 64 -l 1 -t 100", "--mix read:8:1+write:8:1":
                stride = 128 if "mix" in shape else 64
                wqes = list(self.wqes(f"{shape} -n 3000 --working-set {1500 * stride} --access random --mrs 6 "
                                      f"--verbs {verbs}"))
                first = min(address for address, _, _ in wqes)
                places = [(address - first) // stride for address, _, _ in wqes]
                self.assertEqual((sorted(places[:1500]), places[1500:]), (list(range(1500)), places[:1500]))
                self.assertLess(sum(b == a + 1 for a, b in zip(places, places[1:])), 30)
                self.assertEqual(list(collections.Counter(key for _, key, _ in wqes).values()), [500] * 6)
                self.assertEqual(len({int(data[0][16:], 16) - address for address, _, data in wqes}), 1)

    def test_qps_share_a_working_set_only_when_asked(self):
        for option, buffers in ("", 40), ("--shared-buffer", 10):
            wqes = self.wqes(f"-s 64 -n 100 -q 4 --working-set 640 {option}")
            self.assertEqual(len({address for address, _, _ in wqes}), buffers)

    def test_a_message_is_split_among_its_sges(self):
        for verbs in "classic", "extended", "direct":
            lengths = {tuple(int(segment[:8], 16) for segment in data)
                       for _, _, data in self.wqes(f"-s 1000 -n 300 --sges 3 --verbs {verbs}")}
            self.assertEqual(lengths, {(333, 333, 334)})


class Refusals(Case):
    def test_nonsense_is_named_before_anything_runs(self):
        for arguments, cause in (
                ("--mix read:4k:0+write:4k:1", "weight in 'read:4k:0' must be 1"),
                ("--mix read:4k:1 -c ud", "UD has no reads"),
                ("--mix read:4k", "OP:SIZE:WEIGHT"),
                ("--mix read:4k:70,write:4k:30", "Join classes with"),
                ("--mix raed:4k:1", "does not start with an operation"),
                ("--mix read:4k:1+READ:4096:2", "read:4k twice"),
                ("--mix read:4k:1+io-read:4k:1", "cannot join"),
                ("--mix read:4k:1+write:8:5000", "less than a thousandth"),
                ("--mix " + "+".join(f"read:{size}:1" for size in range(1, 10)), "up to 8 classes"),
                ("--mix read:4k:1 -s 8", "leave out --op and --size"),
                ("--op mix", "needs --mix"),
                ("--op io-read -c uc", "needs a reliable connection"),
                ("--op read --reply-size 8", "--reply-size needs --op send"),
                ("-s 2 --sges 3", "at least as many bytes"),
                ("--mrs 100k -q 8", "above the limit")):
            self.assertIn(cause, self.run_it(f"bw {arguments}", 2).err)

    def test_a_saved_mix_that_is_garbled_is_named(self):
        samples.write(self.path("a.csv"), [{**samples.row(), "mix": "read:4k"}], [*samples.HEADER, "mix"])
        self.assertIn("OP:SIZE:WEIGHT", self.run_it("report a.csv --html -", 2).err)
