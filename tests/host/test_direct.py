"""Every operation on the real libmlx5, and --verbs direct beside it."""

import itertools
import re

from mlx5rig import RigCase, rig_counts
from perftest import free_port
from product import FULL, SimulatedCase

OPERATIONS = {"rc": "send,send-imm,write,write-imm,read", "uc": "send,send-imm,write,write-imm", "ud": "send,send-imm"}
ALL_VERBS = "--verbs classic,extended,direct --warmup 0"
SEND_OPCODES = 0x0a, 0x0b
ATOMIC_OPCODES = 0x11, 0x12


class Operations(RigCase):
    card = "trap"

    def assertAllRun(self, arguments, points, **how):
        client, _ = self.pair(f"{arguments} {ALL_VERBS}", **how)
        self.assertEqual([row["error"] for row in client.rows], 3 * points * [""], client)
        self.assertEqual({row["verbs"] for row in client.rows}, {"classic", "extended", "direct"})
        for row in client.rows:
            senders = int(row["qps"]) * int(row["threads"]) * (2 if row["direction"] == "both" else 1)
            self.assertEqual(int(row["messages"]), int(row["iters"]) * senders, row)
            if row["verify"] == "1" and row["transport"] == "rc":
                self.assertEqual(row["verified"], row["messages"], row)
        return client

    def test_streams(self):
        for transport, ops in OPERATIONS.items():
            with self.subTest(transport):
                self.assertAllRun(f"bw -c {transport} --op {ops} -s 24,200,1000 --verify=0,1 -t 16 -n 70",
                                  6 * len(ops.split(",")))

    def test_round_trips(self):
        for transport, ops in OPERATIONS.items():
            with self.subTest(transport):
                self.assertAllRun(f"lat -c {transport} --op {ops} -s 24,300 --verify=0,1 -n 40",
                                  4 * len(ops.split(",")))

    def test_xrc_and_dc(self):
        for arguments, points in ((f"bw --op {OPERATIONS['rc']} -s 24,200 -t 8 -q 2 -n 70", 10),
                                  ("bw --op fetch-add,cmp-swap,io-read,io-write -s 8 -t 8 -n 70", 4),
                                  ("lat --op send,write,read -s 64 -n 40", 3)):
            client, _ = self.pair(f"{arguments} -c xrc,dc --verbs direct --verify=0,1 --warmup 0")
            self.assertEqual([row["error"] for row in client.rows], 4 * points * [""], client)
            self.assertEqual({row["unverified"] for row in client.rows}, {"", "0"})

    def test_atomics(self):
        for test in "bw", "lat":
            self.assertAllRun(f"{test} --op fetch-add,cmp-swap --verify=0,1 -n 300", 4)

    def test_an_srq_with_several_qps_and_threads_both_ways(self):
        self.assertAllRun("bw --op send,write-imm --srq=0,1 -q 3 --threads 2 -b -s 48 -r 20 -t 8 --verify=0,1 -n 100",
                          8)

    def test_events_pacing_and_empty_messages(self):
        self.assertAllRun("lat --op send,read --events -n 50", 2)
        self.assertAllRun("bw --op send,write --rate 20k -s 0,64 -q 2 -n 50", 4)

    def test_roce_with_long_cqes(self):
        self.assertAllRun("bw -c rc,ud --op send -s 20,60 --verify -n 100", 4,
                          env={"MLX5RIG_ROCE": "1", "MLX5_CQE_SIZE": "128"})

    def test_an_error_cqe_is_told_in_the_same_words(self):
        client, _ = self.pair("bw --op send -s 8 -r 1 --recv-delay 50ms --rnr-retry 1 --rnr-timer 10us "
                              "-n 10 " + ALL_VERBS)
        self.assertEqual([(row["status"], row["error"]) for row in client.rows],
                         3 * [("rnr-exceeded", "no receive was posted after 1 retries, 10us apart")])


class Defaults(RigCase):
    def test_a_message_goes_inline_while_blueflame_takes_it(self):
        for arguments, largest in ("--op write", 220), ("--op send", 236), ("--op send -c ud", 188):
            client, _ = self.pair(f"lat {arguments} -s {largest},{largest + 1} -n 10")
            self.assertEqual([int(row["inline_bytes"]) for row in client.rows], [largest, 0])

    def test_a_batched_message_goes_inline_while_that_adds_no_block(self):
        for arguments, largest in ("--op write", 28), ("--op send", 44), ("--op send -c ud", 60):
            client, _ = self.pair(f"bw {arguments} -s {largest},{largest + 1} -n 10 --warmup 0")
            self.assertEqual([int(row["inline_bytes"]) for row in client.rows], [largest, 0])

    def test_a_queue_too_deep_for_inline_data_runs_without(self):
        client, _ = self.pair("bw -s 64 -l 1 --depth 1024,32768 -n 100 --warmup 0")
        self.assertEqual([(row["status"], row["inline_bytes"]) for row in client.rows], [("ok", "64"), ("ok", "0")])


def without_what_varies(lines, transport):
    """QP numbers and keys depend on which process asked first, so each is replaced by its order of appearance."""
    names = {}

    def rename(data, start, end):
        data[start:end] = names.setdefault(bytes(data[start:end]), len(names)).to_bytes(end - start, "big")

    for what, qp, *segments in map(str.split, lines):
        data = bytearray.fromhex("".join(segments))
        assert data[4:7].hex() == qp
        data[4:7] = bytes(3)
        if what == "doorbell":
            yield what, data.hex()
            continue
        if data[1:3] == bytes(2):
            names.clear()
        at, end = 16, (data[7] & 0x3f) * 16
        if transport == "xrc":
            rename(data, 16, 20)
            at += 16
        elif transport in ("ud", "dc"):
            rename(data, 25, 28)
            at += 48
        if data[3] not in SEND_OPCODES:
            rename(data, at + 8, at + 12)
            at += 32 if data[3] in ATOMIC_OPCODES else 16
        if at < end and data[at] & 0x80:
            end = at + 4 + int.from_bytes(data[at + 1:at + 4], "big")  # the padding after inline data is undefined
        elif at < end:
            rename(data, at + 4, at + 8)
        yield what, data[:end].hex()


class SameBytes(RigCase):
    """Without address randomisation, the addresses of the buffers repeat."""

    card = "trap"

    def dump(self, arguments, verbs):
        self.new_card()
        name = self.path(f"{verbs}.dump")
        self.write(name, "")
        port = free_port()
        server = self.server(f"--once --tcp --bind 127.0.0.1 -p {port}", under="setarch -R")
        client = self.measure(f"{arguments} --verbs {verbs} --warmup 0 --tcp -p {port} 127.0.0.1",
                              env={"MLX5RIG_DUMP": name}, under="setarch -R")
        self.assertClean(server.wait(0))
        self.assertClean(client)
        return list(without_what_varies(self.read(name).splitlines(), client.rows[0]["transport"])), rig_counts(client)

    def assertSame(self, arguments):
        with self.subTest(arguments):
            (theirs, counts), (ours, _) = self.dump(arguments, "extended"), self.dump(arguments, "direct")
            self.assertEqual(len(theirs), counts["wqes"] + counts["doorbells"] + counts["blueflames"])
            for index, (one, other) in enumerate(itertools.zip_longest(theirs, ours)):
                self.assertEqual(other, one, f"line {index}")
        return counts

    def test_each_operation_transport_and_inline_size_across_a_wrap_of_the_ring(self):
        for transport, ops in (OPERATIONS if FULL else {"rc": OPERATIONS["rc"], "ud": "send"}).items():
            # A point on UC or UD takes far longer, and steps of 5 still meet every place in a segment and a block.
            every_size = ",".join(map(str, range(1, 400, 1 if transport == "rc" else 5)))
            sizes = every_size if FULL else "0,13,189,220,237,380"
            sent = re.sub(",read", "", ops)
            self.assertSame(f"bw -c {transport} --op {sent} -s {sizes} -I 0,380 -t 2 -l 1,2 -Q 2 -n 20")
        self.assertSame("bw --op read,fetch-add,cmp-swap -s 8 -t 4 -l 1,2 -Q 2 --verify=0,1 -n 36")
        self.assertSame("lat --op write,read -s 8,200 -n 300")

    def test_xrc_dc_and_storage_commands(self):
        self.assertSame("bw -c xrc --op send,write,read -s 8,100 -I 0,100 -t 4 -l 1,2 -Q 2 -n 20")
        self.assertSame("bw -c dc --op send,write,read -s 8,100 -I 0,100 -t 4 -l 1,2 -Q 2 -n 20")
        self.assertSame("bw --op io-read -t 1 -n 300")

    def test_across_a_wrap_of_the_counter(self):
        runs = "-s 8 -I 0 -l 32 -n 66000", "-s 150 -I 150 -t 6 -l 3 -n 22200", "-s 200 -I 200 -l 1 -n 17000"
        for arguments in runs if FULL else runs[:2]:
            self.assertGreater(self.assertSame(f"bw {arguments}")["blocks"], 1 << 16)


class OtherDevices(SimulatedCase):
    def test_the_row_is_unsupported(self):
        extended, direct = self.measure("bw --verbs extended,direct -n 10").rows
        self.assertEqual((extended["status"], direct["status"]), ("ok", "unsupported"))
        self.assertIn("simnic0 has no queues for --verbs direct; that takes an mlx5 device", direct["error"])
