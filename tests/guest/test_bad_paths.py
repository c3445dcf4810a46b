"""tc filters slow some UDP source ports and drop others, as one bad link among equal-cost paths would."""

import re
import socket
import struct

from network import SIW, GuestCase, Wire, load_modules, new_cgroup, sh

FIRST_PORT = 49152
ETH_P_IP = 0x0800


class WireCase(GuestCase):
    """The control connection goes over TCP on the loopback, so no filter can hit it."""

    @classmethod
    def setUpClass(cls):
        cls.wire = Wire()

    def setUp(self):
        super().setUp()
        self.standing = self.server("--tcp")


class EqualCostPaths(WireCase):
    def plant(self, slow=(), dead=()):
        """By flow label. A healthy path has a delay too, which evens out the guest's own noise."""
        load_modules("sch_prio", "cls_u32")
        tc = f"dev {self.wire.netdev}"
        commands = [f"tc qdisc replace {tc} root handle 1: prio priomap {16 * '0 '}",
                    *(f"tc qdisc add {tc} parent 1:{band} netem {netem}"
                      for band, netem in ((1, "delay 4ms"), (2, "delay 32ms"), (3, "loss 100%"))),
                    *(f"tc filter add {tc} parent 1: protocol ip "
                      f"u32 match ip sport {FIRST_PORT + label} 0xffff flowid 1:{band}"
                      for band, labels in ((2, slow), (3, dead)) for label in labels)]
        sh(f"tc qdisc del {tc} root; " + " && ".join(commands))

    def paths(self, code):
        return self.measure(f"paths {self.wire.beside} --flows 12 -s 256 -t 2 --timeout 1 --events", code)

    def test_exactly_the_slow_and_dead_ports_are_named(self):
        self.plant(slow=(3, 8), dead=(5,))
        done = self.paths(3)
        self.assertEqual(re.findall(r"^(Slow|Dead): UDP source port (\d+)", done.out, re.M),
                         [("Dead", "49157"), ("Slow", "49155"), ("Slow", "49160")], done)
        command = re.search(r"again: rdmabench (.*)", done.out)[1]
        self.assertIn("UDP source port 49157", self.measure(f"{command} --timeout 0.5", 1).err)

    def test_a_healthy_fabric_is_called_alike(self):
        self.plant()
        self.assertIn("All 12 flow labels are alike", self.paths(0).out)

    def test_iwarp_cannot_be_steered(self):
        self.assertIn("cannot steer traffic on iWARP", self.measure(f"paths {SIW} --tcp", 1).err)

    def test_slow_qps_are_named_with_their_ports(self):
        arguments = f"bw {self.wire.beside} -q 8 --flow-label 1 -s 256 -t 1 -D 0.5 --per-qp --events"
        self.plant(slow=(2, 7))
        *qps, point = self.measure(f"{arguments} --strict --min-rate 400", 3).rows
        self.assertEqual(re.findall(r"source port (\d+)", point["notes"]), ["49154", "49159"])
        self.assertEqual(sum(int(row["messages"]) for row in qps), int(point["messages"]))
        self.assertTrue(0.7 < float(point["qp_fairness"]) < 0.9 and "the slowest QP" in point["missed"], point)
        self.plant()
        self.assertNotIn("under half", self.measure(arguments).rows[-1]["notes"])

    def test_dead_qps_are_named_with_their_ports(self):
        self.plant(dead=(2, 7))
        done = self.measure(f"bw {self.wire.beside} -q 8 --flow-label 1 -s 256 -t 1 --timeout 1", 1)
        self.assertSays(done.err, r"on 2 of 8 QPs: QP \S+ \(UDP source port 49154\), "
                                  r"QP \S+ \(UDP source port 49159\); the others")

    def test_the_port_of_a_qp_without_a_label_is_the_one_on_the_wire(self):
        self.plant()
        with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as tap:
            tap.bind((self.wire.far_netdev, ETH_P_IP))
            row, = self.measure(f"bw {self.wire.beside} -s 256 -n 1 --warmup 0").rows
            self.assertEqual(struct.unpack_from("!HH", tap.recv(2000), 20), (int(row["udp_sport"]), 4791))


class Checking(WireCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.wire.shape)

    def test_the_largest_mtu_that_passes_is_found(self):
        self.assertSays(self.run_it(f"check {self.wire.beside}").out, "pass +path MTU .*4096 passes",
                        "pass +loss +no retransmission")
        load_modules("sch_ingress", "cls_u32", "act_gact")
        tc = f"dev {self.wire.far_netdev}"
        self.addCleanup(sh, f"tc qdisc del {tc} ingress")
        sh(f"tc qdisc add {tc} ingress && for bit in 0x0800 0x1000; do "
           f"tc filter add {tc} ingress protocol ip u32 match u16 $bit $bit at 2 action drop; done")
        done = self.run_it(f"check {self.wire.beside} --timeout 1", 1)
        self.assertEqual(re.findall(r"^fail +(.*?),", done.out, re.M), ["path MTU     1024 passes and 2048 does not"],
                         done)

    def test_loss_is_reported_as_retransmissions(self):
        self.wire.drop_every(self, 100)
        self.assertSays(self.run_it(f"check {self.wire.beside}", 1).out, r"fail +loss +\d+ retransmissions")
        self.assertSays(self.run_it(f"bw {self.wire.beside} -s 16k -t 4 -n 300 --warmup 0 --min-rate 1", 3).out,
                        "FAIL: the path loses packets")

    def test_devices_that_cannot_reach_each_other_are_named_by_their_gids(self):
        for command in "check", "bw":
            done = self.run_it(f"{command} localhost --tcp -d rxe0 --server-device rxe1 --timeout 0.5", 1)
            self.assertSays(done.out + done.err, "GID ::ffff:192.0.2.1 on rxe0", "GID ::ffff:198.51.100.1 on rxe1")

    def test_a_dead_path_is_named_soon_under_many_large_messages(self):
        """At the slowest rate that is allowed for, one round of these messages would take 27 s."""
        self.wire.shape("loss 100%")
        client = self.start_test(f"bw {self.wire.beside} -s 4M -q 64 -t 1 --timeout 1").wait(1, 40)
        self.assertLess(float(re.search(r"nothing has come back .*? for ([\d.]+) s", client.err)[1]), 2)


class Hosts(GuestCase):
    def notes(self, arguments, **how):
        return self.measure(f"{arguments} -d rxe0 --cpus 0 --server-cpus 1 -s 64", **how).rows[0]["notes"]

    def test_a_thread_that_loses_its_cpu_is_named(self):
        """Another CPU is advised only on hardware, and test_conclusions holds that."""
        self.spawn(["taskset", "-c", "0", "sh", "-c", "echo busy; while :; do :; done"]).until_it_says("busy")
        self.assertSays(self.notes("lat --op read -D 0.5"),
                        r"client's thread was descheduled for \d+% of the time, in which the kernel does a software")

    def test_a_cpu_quota_is_named(self):
        self.assertNotIn("quota", self.notes("bw -D 0.3"))
        self.assertSays(self.notes("bw -D 0.5", under=new_cgroup(self, {"cpu.max": 20000})),
                        "CPU quota throttled it")

    def test_siw_creates_queues_at_every_offset(self):
        self.server()
        rows = self.measure(f"bw {SIW} -s 4095 -q 16,40 -t 16,64,128 -n 4 --warmup 0").rows
        self.assertEqual({row["status"] for row in rows}, {"ok"})
        self.measure(f"bw {SIW} --op send -s 64 -q 8 -n 4 --warmup 0")
