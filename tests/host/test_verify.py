"""With --verify, a damaged message is caught, or is counted as unverified."""

import itertools

import product
import simclock

OPERATIONS = {
    "rc": ("send", "send-imm", "write", "write-imm", "read", "fetch-add", "cmp-swap"),
    "uc": ("send", "send-imm", "write", "write-imm"),
    "ud": ("send", "send-imm"),
}
FAULTS = ("FLIP", "STALE", "CUT")
EVERYTHING = "--op all --transport all"


class Case(product.SimulatedCase):
    env = {"SIMNIC_NAP": "1", "SIMNIC_NAP_AFTER": "0"}

    def verified(self, arguments, client=None, server=None, code=0):
        """The rows that could run."""
        served = self.server("--once", env=server)
        measured = self.measure(f"{arguments} 127.0.0.1 --verify --timeout 30", code, env=client)
        served.wait()
        self.faults = sum(self.device_counts(end)["faults"] for end in (measured, served))
        rows = [row for row in measured.rows if row["status"] != "unsupported"]
        for row in rows:
            if row["messages"]:
                self.assertEqual(int(row["verified"]) + int(row["unverified"]), int(row["messages"]), row)
                self.assertEqual("not verified" in row["notes"], row["unverified"] != "0", row)
        return rows


class Counts(Case):
    def test_whole_messages_are_verified(self):
        for mode in "bw", "bw --reverse -q 2", "bw --bidirectional --threads 2", "lat", "lat --reverse":
            rows = self.verified(f"{mode} {EVERYTHING} -s 100 -n 30 --working-set 128k --warmup 0")
            rows += self.verified(f"{mode} --op fetch-add,cmp-swap -n 30 --warmup 1ms")
            self.assertGreaterEqual(len(rows), 12)
            for row in rows:
                self.assertEqual(row["unverified"], "0", row)

    def test_the_warm_up_is_not_counted(self):
        for row in self.verified("bw --op send,write,read -s 100 -n 30"):
            self.assertEqual((row["verified"], row["unverified"]), ("30", "0"))

    def test_there_are_no_counts_without_verify(self):
        row, = self.measure("bw -s 100 -n 30").rows
        self.assertEqual((row["verified"], row["unverified"]), ("", ""))

    def test_a_byte_that_equals_the_old_one_proves_nothing(self):
        row, = self.verified("bw --op send -s 1 -n 1024 --warmup 0")
        self.assertEqual(row["unverified"], "4")
        row, = self.verified("bw --op write -s 1 -t 256 -n 1024 --warmup 0")
        self.assertEqual(row["unverified"], str(1024 - 255))

    def test_overwritten_uc_writes_are_unverified(self):
        """The receiver cannot run while the sender posts a whole batch, on the one CPU that they share."""
        for flip in 0, 50:
            row, = self.verified("bw -c uc --op write-imm -s 1k -n 400 -t 1 --warmup 0 --cpus 0 --server-cpus 0 "
                                 "--working-set 4k",
                                 {"SIMNIC_FAULT_FLIP": str(flip)}, code=None if flip else 0)
            if row["status"] != "ok":
                self.assertIn("corrupt data", row["error"])
            elif flip:
                self.assertGreater(int(row["unverified"]), 0)

    def test_uc_writes_get_a_working_set_in_which_they_can_be_verified(self):
        for op, dropped in itertools.product(("write", "write-imm"), (0, 2)):
            row, = self.verified(f"bw -c uc --op {op} -s 4k -n 401 --warmup 0 --cpus 0 --server-cpus 0",
                                 {"SIMNIC_FAULT_DROP_EVERY": str(dropped)}, code=None)
            self.assertEqual(int(row["verified"]), 201 if dropped else 401, row)


class WarmUp(simclock.ClockedCase):
    # A copy takes no simulated time, so each WR gets a pause.
    link = {"MODE": "copy", "PAUSE_EVERY": 1, "PAUSE_US": 1, "STEP_NS": 100_000}
    counts_cycles = False

    def test_what_it_wrote_proves_no_uc_write(self):
        """Every second write is lost, and the last must arrive. After warm-ups of equal length, it does in one run."""
        rows = [self.clocked(f"bw -c uc -s 4k -n {count} --warmup 1ms --verify", code=None, FAULT_DROP_EVERY=2).rows[0]
                for count in (100, 101)]
        row, = (row for row in rows if row["status"] == "ok")
        self.assertEqual((int(row["verified"]), int(row["unverified"])), (int(row["messages"]) - 50, 50), row)


class Damage(Case):
    def check(self, test, transport, op, fault, size, reverse):
        """The 41st payload is damaged. By then every buffer has been used before."""
        size = 8 if op in ("fetch-add", "cmp-swap") else size
        one_uc_write = (test, transport, op) == ("lat", "uc", "write")
        queues = "-t 1" if one_uc_write else "-t 4 -r 16"
        pace = "--rate 2k" if test == "bw" and transport != "rc" else ""
        damaged = {"server" if reverse else "client": {f"SIMNIC_FAULT_{fault}": "41"}}
        with self.subTest(test=test, transport=transport, op=op, fault=fault, size=size, reverse=reverse):
            # Under load, messages are lost for want of a receive, and then there may be no 41st.
            for count in 60, 600, 6000:
                row, = self.verified(f"{test} -c {transport} --op {op} -s {size} {queues} {pace} -n {count} --warmup 0 "
                                     f"{'--reverse' if reverse and test == 'bw' else ''}", code=None, **damaged)
                if self.faults:
                    break
            self.assertEqual(self.faults, 1)
            if row["status"] == "ok":
                self.assertTrue(op in ("write", "write-imm") and transport == "uc" or size < 8, row)
                self.assertGreater(int(row["unverified"]) + int(row["lost"] or 0), 0, row)
            else:
                self.assertIn("--verify found", row["error"])

    def test_every_operation_transport_and_direction(self):
        """For round trips, the reverse is damage to the answer."""
        kinds = [(test, transport, op) for test in ("bw", "lat") for transport, ops in OPERATIONS.items() for op in ops]
        variants = list(itertools.product((100, 4), (False, True)))
        for number, (kind, fault) in enumerate(itertools.product(kinds, FAULTS)):
            for size, reverse in variants if product.FULL else [variants[number % len(variants)]]:
                is_fetch = kind[2] in ("read", "fetch-add", "cmp-swap")
                # The second half of a very short message is zeros, whichever message it is.
                self.check(*kind, fault, 100 if fault == "CUT" else size,
                           reverse and not (is_fetch and kind[0] == "lat"))

    def test_every_message_of_a_storage_command(self):
        """Each end's first payloads are damaged in turn: commands, data and replies."""
        for op, fault, nth in itertools.product(("io-read", "io-write"), FAULTS, (1, 2, 3, 41)):
            for side in "client", "server":
                with self.subTest(op=op, fault=fault, nth=nth, side=side):
                    row, = self.verified(f"bw --op {op} -s 100 -t 2 -r 4 -n 60 --warmup 0", code=1,
                                         **{side: {f"SIMNIC_FAULT_{fault}": str(nth)}})
                    self.assertRegex(row["error"], "--verify found|protocol error: a (reply|command)")


class Check(Case):
    def test_corrupt_data_fails_the_check_while_it_looks_for_the_mtu(self):
        for env, code, said in ({}, 0, " 0 failed"), ({"SIMNIC_FAULT_FLIP": "3"}, 1,
                                                      "fail +path MTU +at an MTU of 256: .*corrupt"):
            served = self.server()
            self.assertSays(self.run_it("check 127.0.0.1", code, env=env).out, said)
            served.end()
