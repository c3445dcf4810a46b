"""check names what is wrong with a path or a subnet, on Soft-RoCE."""

import re

from network import RXE, GuestCase, Wire, load_modules, sh
from shim import shimmed

FIRST_PORT = 49152


class Paths(GuestCase):
    @classmethod
    def setUpClass(cls):
        cls.wire = Wire()

    def setUp(self):
        super().setUp()
        self.server("--tcp")

    def drop(self, match, action="drop"):
        load_modules("sch_ingress", "cls_u32", "act_gact", "act_pedit", "act_csum")
        tc = f"dev {self.wire.far_netdev}"
        self.addCleanup(sh, f"tc qdisc del {tc} ingress")
        sh(f"tc qdisc add {tc} ingress && tc filter add {tc} ingress protocol ip u32 match {match} action {action}")

    def failures(self, arguments="", code=1):
        return re.findall(r"^fail +(.*?);", self.run_it(f"check {self.wire.beside} {arguments}", code).out, re.M)

    def test_one_dead_ecmp_path_in_eight_is_named_and_nothing_else(self):
        self.drop(f"ip sport {FIRST_PORT + 3} 0xc007")
        self.assertEqual(self.failures(),
                         ["ECMP         nothing gets through on 2 of 16 source ports: flow label 3, 11"])

    def test_a_dropped_dscp_is_named(self):
        self.drop(f"ip dsfield {26 * 4} 0xfc")
        self.assertEqual(self.failures("--dscp 26"),
                         ["data path    nothing with DSCP 26 gets through, and unmarked packets do"])
        self.assertEqual(self.failures("--dscp 24", 0), [])

    def test_a_rewritten_dscp_is_named(self):
        self.drop(f"ip dsfield {26 * 4} 0xfc", "pedit munge ip tos set 2 pipe action csum ip")
        self.assertEqual(self.failures("--dscp 26"),
                         ["marking      packets to the server leave with DSCP 26 and arrive with 0"])


class Hosts(GuestCase):
    def test_ports_that_share_a_subnet_need_the_arp_settings(self):
        self.assertNotIn(" ARP", self.run_it("check").out)
        wire = Wire()
        self.assertSays(self.run_it(f"check -d {wire.device},{wire.far_device} --strict", 1).out,
                        f"fail +ARP +{wire.device}: {wire.netdev} shares the subnet.*{wire.far_netdev}.*arp_ignore=1")
        for netdev in wire.netdev, wire.far_netdev:
            sh(f"echo 1 >/proc/sys/net/ipv4/conf/{netdev}/arp_ignore")
        self.assertSays(self.run_it("check").out, f"pass +ARP +{wire.far_device} and 1 more")

    def test_multicast_keeps_the_sl_and_the_hop_limit(self):
        self.server()
        done = self.measure(f"lat {RXE} -c ud --multicast --sl 3 --hop-limit 9 -n 5", env=shimmed(self, LOG_PATHS=1))
        self.assertSays(done.err, "shim: ah sl=3 tos=0 hop_limit=9")
