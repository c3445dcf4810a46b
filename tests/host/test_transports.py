"""XRC and DC on the real libmlx5, and SRD and UD on the real libefa, each above the rig's card."""

import launch
from mlx5rig import NEWEST_RDMA_CORE, PROGRAMS, RigCase, rig_counts
from perftest import Pairs, facts, rows
from product import SimulatedCase, full_only

QUICK = "-n 200 --warmup 0"
EVERY_OP = "send,send-imm,write,write-imm,read,fetch-add,cmp-swap"


class Case(Pairs, RigCase):
    host = "127.0.0.1"
    pair = RigCase.pair

    def assertVerified(self, arguments, count, messages=200, **how):
        """Every row is ok, and each of its messages was checked."""
        client, server = self.pair(f"{arguments} --verify {QUICK}", **how)
        self.assertEqual(len(client.rows), count, client)
        for row in client.rows:
            self.assertEqual((row["status"], int(row["messages"]), int(row["unverified"])), ("ok", messages, 0), row)
        return client, server

    def assertRefused(self, arguments, reason, **how):
        client, _ = self.pair(f"{arguments} {QUICK}", code=1, **how)
        self.assertEqual([row["status"] for row in client.rows], ["unsupported"], client)
        self.assertIn(reason, client.rows[0]["error"])
        return client.rows[0]

    def assertFindsAFlippedByte(self, arguments):
        client, _ = self.pair(f"{arguments} -s 777 --verify {QUICK}", code=1, env={"MLX5RIG_FLIP": "777"})
        self.assertIn("--verify found corrupt data", client.rows[0]["error"])

    def assertPerftestRuns(self, command, size, count=100):
        ends = Pairs.pair(self, f"{command} -n {count}")
        self.assertEqual([row[:2] for row in rows(ends[0].out)], [[size, count]], ends[0])
        self.assertEqual(facts(ends[0].out)["Connection type"], command.split()[2])
        for end in ends:
            self.assertClean(end)


class XrcAndDc(Case):
    def test_every_operation_is_verified_on_infiniband_and_roce(self):
        for roce in "0", "1":
            self.env["MLX5RIG_ROCE"] = roce
            self.assertVerified(f"bw -c xrc,dc --op {EVERY_OP} -s 8", 14)
        self.assertVerified("lat -c xrc,dc --op send,write,write-imm,read -s 64", 8)
        self.assertVerified(f"bw -c xrc --verbs classic --op {EVERY_OP} -s 8", 7)

    def test_several_qps_and_threads_in_both_directions(self):
        self.assertVerified("bw -c xrc,dc --op send,write,read -s 5000 --qps 3 --threads 2 -b --events", 6, 2400)
        self.assertVerified("bw -c xrc,dc --op send,write-imm -s 5000 --qps 3 --reverse", 4, 600)

    def test_storage_commands_and_mixes(self):
        self.assertVerified("bw -c xrc,dc --op io-read,io-write -t 8", 4)
        client, _ = self.pair(f"bw -c xrc,dc --mix read:4k:7+send:64:3 --verify {QUICK}")
        self.assertEqual({row["status"] for row in client.rows}, {"ok"})

    def test_the_fast_loops_send_what_they_count(self):
        for options in "-s 8 --inline 0,8 --batch 1,8", "-s 100 --sges 1,2 --signal-every 1,4":
            client, server = self.pair(f"bw -c xrc,dc --op write {options} {QUICK}")
            self.assertEqual([row["messages"] for row in client.rows], ["200"] * 8)
            self.assertEqual(rig_counts(client)["wqes"] - rig_counts(server)["receives"], 8 * 200)

    def test_a_flipped_byte_is_found(self):
        for transport in "xrc", "dc":
            for op in "send", "write", "read":
                self.assertFindsAFlippedByte(f"bw -c {transport} --op {op}")

    def test_rnr_is_counted_and_a_retry_limit_ends_it(self):
        for transport in "xrc", "dc":
            slow = f"rnr -c {transport} -r 1 --recv-delay 1ms --rnr-timer 10us -t 8 -n 20 --warmup 0"
            self.assertGreater(int(self.pair(slow)[0].rows[0]["rnr_naks"]), 0)
            self.assertEqual(self.pair(f"{slow} --rnr-retry 0")[0].rows[0]["status"], "rnr-exceeded")

    def test_what_they_lack_is_refused(self):
        for arguments, reason in {
            "bw -c dc --verbs classic": "DC needs --verbs extended",
            "bw -c dc --flow-label 5": "--flow-label needs connected QPs",
        }.items():
            self.assertIn(reason, self.run_it(f"{arguments} 127.0.0.1", None).err)
        self.assertRefused("bw -c srd", "mlx5_0 has no SRD transport")

    def test_under_perftests_names(self):
        for transport in "XRC", "DC":
            self.assertPerftestRuns(f"ib_send_bw -c {transport}", 65536)
            self.assertPerftestRuns(f"ib_write_lat -c {transport}", 2)
            self.assertPerftestRuns(f"ib_atomic_bw -c {transport}", 8)


class Efa(Case):
    env = {"MLX5RIG_EFA": "3"}

    def test_streams_are_verified_although_they_arrive_out_of_order(self):
        client, _ = self.assertVerified("bw --op send,send-imm,read -s 64,8928", 6)
        self.assertEqual({(row["link"], row["transport"], row["signal_every"]) for row in client.rows},
                         {("efa", "srd", "1")})
        self.assertGreater(rig_counts(client)["overtook"], 600)
        self.assertVerified("bw --op read -s 100k -t 16", 1)
        self.assertVerified("bw --op send,read -s 4k -t 12 --working-set 200k --qps 3 --threads 2 -b", 2, 2400)

    def test_round_trips(self):
        self.assertVerified("lat --op send,send-imm,read -s 64", 3)
        self.assertVerified("lat -c ud --op send,send-imm -s 64", 2)

    def test_transfers(self):
        client, _ = self.pair("bw --op send,read --transfer 40k -s 4k -q 3 -t 2 -n 5 --verify --warmup 0")
        self.assertEqual([(row["verified"], row["lat_samples"]) for row in client.rows], [("50", "5")] * 2)

    def test_ud_streams(self):
        self.assertVerified("bw -c ud --op send,send-imm --verbs all -s 64,4k", 8)

    def test_a_slow_receiver_loses_nothing(self):
        client, _ = self.assertVerified("bw --op send -s 64 -r 2 --recv-delay 100us", 1)
        self.assertGreater(rig_counts(client)["rnr"], 0)

    def test_a_flipped_byte_is_found(self):
        for arguments in "--op send", "--op read", "--op send -c ud":
            self.assertFindsAFlippedByte(f"bw {arguments}")

    def test_debians_libefa_has_no_write(self):
        self.assertRefused("bw --op write", "has no RDMA write, which came with rdma-core 46")

    def test_a_card_that_only_sends(self):
        self.env["MLX5RIG_EFA"] = "1"
        self.assertEqual(self.assertRefused("bw --op read", "has no RDMA read")["transport"], "srd")
        row, = self.pair(f"bw {QUICK}")[0].rows
        self.assertEqual((row["status"], row["op"], row["size_bytes"]), ("ok", "send", "8928"))

    def test_what_it_lacks_is_refused(self):
        for arguments, reason in {
            "bw -c rc": "efa_0 has no RC transport",
            "bw --op send -s 9000": "above the limit of 8928",
            "bw --op send --signal-every 8": "completes each WR by itself",
            "bw --tos 32": "takes no --tos",
            "bw --op send --srq": "efa_0 has no shared receive queue",
            "bw --op send --events": "completion queue for --events",
            "lat -t 2": "keeps no order",
            "lat -t 2 -c ud": "keeps no order",
            "bw --op read --sges 2": "--sges 2 is above the limit of 1",
        }.items():
            with self.subTest(arguments):
                self.assertRefused(arguments, reason)

    def test_a_closed_security_group_is_named(self):
        for test in "bw", "lat -c ud --timeout 0.5":
            client, _ = self.pair(f"{test} {QUICK}", code=1, env={"MLX5RIG_EFA_CUT_OFF": "1"})
            self.assertIn("security group", client.rows[0]["error"])

    def test_check_and_devices_ask_for_no_ip_address(self):
        self.assertNotRegex(self.run_it("devices").out, "rdma_cm")
        self.server("--bind 127.0.0.1")
        self.assertSays(self.run_it("check 127.0.0.1").out, "pass +address +efa_0: EFA needs no IP", "pass +UD send")

    def test_under_perftests_names(self):
        self.assertPerftestRuns("ib_send_bw -c SRD -x 0 -Q 1 -s 8K", 8192)
        self.assertPerftestRuns("ib_read_lat -c SRD", 2)
        self.assertPerftestRuns("ib_send_bw -c UD", 4096)
        client, _ = Pairs.pair(self, "ib_send_bw -c SRD -a -n 20")
        self.assertEqual([row[0] for row in rows(client.out)], [2 ** n for n in range(1, 14)])


@full_only
class NewestEfa(Case):
    """RDMA write, which Debian's libefa lacks."""

    env = {"MLX5RIG_EFA": "3", "LD_LIBRARY_PATH": NEWEST_RDMA_CORE}

    def test_writes_are_verified(self):
        self.assertVerified("bw --op write-imm -s 100k -t 16", 1)
        self.assertVerified("lat --op write,write-imm -s 64", 2)
        self.assertFindsAFlippedByte("bw --op write-imm")

    def test_plain_writes_move_their_bytes(self):
        client, _ = self.pair(f"bw -s 100k {QUICK}")
        self.assertEqual((client.rows[0]["messages"], rig_counts(client)["bytes"]), ("200", 200 * 102400))

    def test_the_default_operation_suits_the_test(self):
        for arguments, op in ("bw", "write"), ("bw --verify", "write-imm"), ("lat", "send"), ("load", "read"):
            client, _ = self.pair(f"{arguments} {QUICK}")
            self.assertEqual({(row["op"], row["status"]) for row in client.rows}, {(op, "ok")})
        self.assertEqual(client.rows[0]["depth"], "128")

    def test_check_and_perftests_names_write(self):
        self.assertPerftestRuns("ib_write_bw -c SRD", 65536)
        self.server("--bind 127.0.0.1")
        self.assertSays(self.run_it("check 127.0.0.1").out, "pass +write-imm")


class Mesh(launch.Launching, RigCase):
    def run_mesh(self, arguments, settings=""):
        self.env.pop("LD_PRELOAD", None)
        job = self.mesh(3,
                        "bw --pattern all-to-all --op send -s 1k --verify -n 50 --warmup 0 --timeout 20s "
                        f"--tolerance 99.999 {arguments}",
                        prelude=f"export LD_PRELOAD={PROGRAMS}/libmlx5rig.so {settings}")
        self.assertNotIn("mlx5rig: violation", job.err)
        return [row for row in job.rows if row["kind"] == "point"]

    def test_xrc_and_dc(self):
        points = self.run_mesh("-c xrc,dc --qps 2 --events")
        for transport in "xrc", "dc":
            self.assertEqual(launch.paths_of(row for row in points if (row["transport"], row["status"]) == (transport,
                                                                                                            "ok")),
                             launch.every_path(3))

    def test_srd(self):
        points = self.run_mesh("", "MLX5RIG_EFA=2")
        self.assertEqual([(row["transport"], row["status"]) for row in points], [("srd", "ok")] * 6)


class Elsewhere(SimulatedCase):
    def test_a_device_without_them_says_so(self):
        for row in self.measure(f"bw -c xrc,dc,srd {QUICK}", code=1).rows:
            self.assertIn(f"simnic0 has no {row['transport'].upper()} transport", row["error"])
