"""On the simulated device, which is as strict as hardware and can inject faults.

Only counts are asserted, and such bounds on time as hold on a loaded machine.
"""

import itertools
import random

from product import SimulatedCase

OPERATIONS = {
    "rc": ("send", "send-imm", "write", "write-imm", "read", "fetch-add", "cmp-swap"),
    "uc": ("send", "send-imm", "write", "write-imm"),
    "ud": ("send", "send-imm"),
}
TAKE_RECEIVES = ("send", "send-imm", "write-imm")
FETCHES = ("read", "fetch-add", "cmp-swap")
INTERFACES = ("classic", "extended")
EVERYTHING = f"--op {','.join(OPERATIONS['rc'])} --transport rc,uc,ud --verbs classic,extended -s 8"


class Pair(SimulatedCase):
    def pair(self, arguments, code=0, client=None, server=None, **both):
        """Runs a client against a server of its own. Neither may break a rule or leak, even in a failure."""

        def settings(own):
            return {f"SIMNIC_{name}": str(value) for name, value in {**both, **(own or {})}.items()}

        served = self.server("--once", env=settings(server))
        measured = self.measure(f"{arguments} 127.0.0.1 --warmup 0 --timeout 30", code, env=settings(client))
        for end in measured, served.wait(code):
            counts = self.device_counts(end)
            self.assertEqual((counts["violations"], counts["leaked"]), (0, 0), str(end))
        return measured, served


class Verbs(Pair):
    def check_all(self, test, mode, wanted=lambda transport, op: True, times=1):
        client, _ = self.pair(f"{test} {EVERYTHING} -n 21 {mode}")
        done = [row for row in client.rows if row["status"] == "ok"]
        self.assertEqual(
            sorted((row["transport"], row["op"], row["verbs"]) for row in done),
            sorted((transport, op, verbs) for transport, ops in OPERATIONS.items() for op in ops for verbs in INTERFACES
                   if wanted(transport, op)))
        for row in done:
            self.assertEqual(int(row["messages"]) + int(row["lost"] or 0), 21 * times, row)

    def test_every_operation_streams(self):
        for mode, times in ("", 1), ("--reverse -q 2", 2), ("--bidirectional --verify", 2), ("--events --threads 2", 2):
            with self.subTest(mode):
                self.check_all("bw", mode, times=times)

    def test_every_operation_makes_round_trips(self):
        self.check_all("lat", "")
        self.check_all("lat", "--reverse --verify -q 2", times=2)
        self.check_all("lat", "--events", lambda transport, op: op != "write")
        self.check_all("lat", "--bidirectional", lambda transport, op: op in FETCHES, times=2)

    def test_shared_receive_queues(self):
        for test in "bw", "lat":
            self.check_all(test, "--srq -q 3", lambda transport, op: op in TAKE_RECEIVES, times=3)

    def test_open_loop(self):
        self.check_all("bw", "--rate 50k --arrivals poisson")

    def test_each_thread_has_a_domain_by_default(self):
        client, server = self.pair("bw -s 8 -n 1000 --threads 3 -q 2 --bidirectional")
        classic = self.pair("bw -s 8 -n 1000 --threads 3 -q 2 --bidirectional --verbs classic")
        self.assertEqual(client.rows[0]["verbs"], "extended")
        for extended, plain in zip(map(self.device_counts, (client, server)), map(self.device_counts, classic)):
            self.assertEqual(extended["thread_domains"] - plain["thread_domains"], 3)
            self.assertEqual((extended["extended_wrs"], plain["extended_wrs"]), (6000, 0))


class Queues(Pair):
    def test_odd_depths_batches_and_counts_are_exact(self):
        draw = random.Random(5)
        for _ in range(12):
            batch, factor, qps = draw.choice((1, 1, 3, 7)), draw.choice((1, 2, 5)), draw.randint(1, 3)
            batch, every = draw.choice(((batch, batch * factor), (batch * factor, batch)))
            depth = max(batch, every) + batch * draw.randint(0, 6)
            counts = [1, depth + 1, draw.randint(depth + 2, 400)]
            arguments = (f"bw --op write,send,read --verbs classic,extended -s 8 -t {depth} -l {batch} -Q {every} -q {qps} "
                         f"-n {','.join(map(str, counts))}")
            with self.subTest(arguments):
                client, _ = self.pair(arguments, MODE="null")
                self.assertEqual([int(row["messages"]) for row in client.rows], [int(row["iters"]) * qps for row in client.rows])
                self.assertEqual(self.device_counts(client)["extended_wrs"], 3 * qps * sum(counts))

    def test_round_trips_with_few_receives(self):
        client, _ = self.pair("lat --op send,write-imm --verbs classic,extended -t 1,3 -r 3,4,13 -n 50")
        self.assertEqual({row["messages"] for row in client.rows}, {"50"})

    def test_doorbells_and_signals_follow_the_options(self):
        for verbs, (batch, every) in itertools.product(INTERFACES, ((1, 1), (1, 64), (16, 16), (4, 32), (32, 8))):
            with self.subTest(verbs=verbs, batch=batch, every=every):
                client, _ = self.pair(f"bw -s 8 -n 64000 --verbs {verbs} -l {batch} -Q {every}", MODE="null")
                counts = self.device_counts(client)
                control = counts["wrs"] - 64000  # each of those is posted singly and signalled
                self.assertEqual((counts["doorbells"] - control, counts["signalled"] - control), (64000 / batch, 64000 / every))
                self.assertEqual(int(client.rows[0]["lat_samples"]), 64000 / every)

    def test_a_timed_run_counts_what_was_posted(self):
        for arguments in "bw -s 8", "bw -s 8 -l 1 -Q 24 -t 50 -q 3", "lat --op read", "lat --op send":
            with self.subTest(arguments):
                client, _ = self.pair(f"{arguments} -D 0.03", MODE="null")
                row = client.rows[0]
                in_flight = self.device_counts(client)["extended_wrs"] - int(row["messages"])
                self.assertTrue(0 <= in_flight <= (int(row["depth"]) + int(row["signal_every"])) * int(row["qps"]), row)


class Faults(Pair):
    def check_failure(self, arguments, *patterns, **faults):
        """The first of two points fails, both ends say why, and the second is measured."""
        client, server = self.pair(f"{arguments} -n 20,21", 1, **faults)
        self.assertEqual([(row["status"], row["messages"]) for row in client.rows], [("failed", ""), ("ok", "21")])
        for text in client.rows[0]["error"], client.out + client.err, server.out + server.err:
            self.assertSays(text, *patterns)

    def test_verify_finds_a_flipped_byte(self):
        for transport, ops in OPERATIONS.items():
            for test, op in itertools.product(("bw", "lat"), ops):
                if op not in ("fetch-add", "cmp-swap"):
                    with self.subTest(test=test, transport=transport, op=op):
                        self.check_failure(f"{test} --op {op} -c {transport} -s 100 --verify", "corrupt data: byte 50 ",
                                           client={"FAULT_FLIP": 7})

    def test_verify_finds_a_wrong_atomic_result(self):
        for op in "fetch-add", "cmp-swap":
            with self.subTest(op):
                self.check_failure(f"bw --op {op} --verify", f"wrong result: {op} number 6 ", client={"FAULT_FLIP": 7})

    def test_a_flipped_byte_passes_without_verify(self):
        client, _ = self.pair("bw -s 100 -n 20", client={"FAULT_FLIP": 7})
        self.assertEqual(self.device_counts(client)["faults"], 1)

    def test_short_and_empty_receives_are_named(self):
        faults = ("FAULT_SHORT", "short: 99 bytes where 100"), ("FAULT_EMPTY", "empty: 0 bytes where 100")
        tests = ("bw --op send", "server"), ("bw --op write-imm", "server"), ("bw --op send -c ud", "server"), ("lat", "client")
        for (fault, pattern), (test, end), verbs in itertools.product(faults, tests, INTERFACES):
            with self.subTest(test=test, fault=fault, verbs=verbs):
                self.check_failure(f"{test} -s 100 --verbs {verbs}", pattern, **{end: {fault: 5}})

    def test_an_error_completion_is_named(self):
        tests = ("bw", "client"), ("lat --op read", "client"), ("bw --op send", "server"), ("lat", "server")
        for (test, end), verbs in itertools.product(tests, INTERFACES):
            with self.subTest(test=test, verbs=verbs):
                self.check_failure(f"{test} --verbs {verbs}", "'general error' on QP 0x", **{end: {"FAULT_STATUS": 5}})

    def test_drops_are_counted(self):
        for arguments in "bw --op send -c ud", "bw --op write-imm -c uc --verify", "lat --op send -c ud -t 4":
            with self.subTest(arguments):
                client, server = self.pair(f"{arguments} -s 64 -n 105", client={"FAULT_DROP_EVERY": 10})
                lost, messages = int(client.rows[0]["lost"]), int(client.rows[0]["messages"])
                self.assertEqual((self.device_counts(client)["dropped"], lost + messages), (10, 105))
                # A round trip is also lost if its answer comes late.
                self.assertTrue(lost == 10 or lost > 10 and arguments.startswith("lat"), client.rows)


class Truth(Pair):
    def test_nothing_is_faster_than_the_link(self):
        link = {"MODE": "timed", "DELAY_US": 20, "GBPS": 10}
        for row in self.pair("lat --op read,fetch-add,send --verbs classic,extended -n 100", **link)[0].rows:
            self.assertGreater(float(row["lat_min_ns"]), 19900 * (2 if row["op"] == "send" else 1), row)
        for row in self.pair("bw --op write,read,send -s 4k,64k -q 1,3 -n 100", **link)[0].rows:
            self.assertLess(float(row["gbit_per_s"]), 10.01, row)

    def test_one_stall_is_the_maximum(self):
        client, _ = self.pair("lat --op read -n 100000", MODE="timed", DELAY_US=0, STALL_EVERY=70000, STALL_US=50000)
        row = client.rows[0]
        self.assertEqual((self.device_counts(client)["stalls"], row["lat_samples"]), (1, "100000"))
        self.assertGreater(float(row["lat_max_ns"]), 49.9e6)
        self.assertGreater(float(row["lat_stdev_ns"]), 150e3)

    def test_a_stall_counts_against_all_that_is_due_behind_it(self):
        client, _ = self.pair("lat --op read -t 1 --rate 10k -n 1000", MODE="timed", STALL_EVERY=600, STALL_US=50000)
        self.assertGreater(float(client.rows[0]["lat_p90_ns"]), 35e6)
        self.assertLess(float(client.rows[0]["msg_per_s"]), 10001)
