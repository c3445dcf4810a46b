"""One multicast stream to several servers, on Soft-RoCE."""

import hosts
from network import GuestCase, load_modules, sh

BW = ("bw localhost,localhost --tcp --server-device rxe_host1,rxe_host2 -c ud --op send --multicast --size 256 "
      "--events --timeout 20s")


def packets_sent(device):
    return int(sh(f"cat /sys/class/infiniband/{device}/ports/1/hw_counters/sent_pkts"))


class SeveralServers(GuestCase):
    @classmethod
    def setUpClass(cls):
        hosts.make()
        sh("ip link set switch type bridge mcast_snooping 0")

    def setUp(self):
        super().setUp()
        self.server("--tcp")

    def counts(self, done):
        return [(int(row["messages"]), int(row["lost"])) for row in done.rows if row["kind"] != "interval"]

    def test_each_message_is_sent_once_and_each_server_counts_its_own(self):
        load_modules("sch_ingress", "cls_u32", "act_gact")
        self.addCleanup(sh, "tc qdisc del dev host2 ingress")
        sh("tc qdisc add dev host2 ingress && tc filter add dev host2 ingress protocol ip u32 "
           "match ip dst 239.192.0.0/14 match ip dport 4791 0xffff action pass random determ drop 10")
        before = packets_sent("rxe_host0")
        done = self.measure(f"{BW} -d rxe_host0 --iters 200 --warmup 0 --verify")
        sent = packets_sent("rxe_host0") - before
        self.assertEqual(self.counts(done), [(200, 0), (180, 20), (180, 20)], done)
        self.assertEqual(done.rows[-1]["kind"], "total")
        self.assertTrue(200 <= sent < 300, f"{sent} packets, with the probes of the client's address")

    def test_a_timed_stream_with_a_warm_up_and_intervals(self):
        done = self.measure(f"{BW} -d rxe_host0 --rate 100 --duration 1s --interval 400ms")
        self.assertEqual(len({received + lost for received, lost in self.counts(done)}), 1, done)
        intervals = [row for row in done.rows if row["kind"] == "interval" and row["messages"]]
        self.assertEqual(len({row["rail"] for row in intervals}), 2, done)

    def test_a_server_behind_another_port_is_refused(self):
        done = self.run_it(f"{BW} -d rxe_host0,rxe_host3 --iters 20", None)
        self.assertIn("leaves from rxe_host0", done.out + done.err)
