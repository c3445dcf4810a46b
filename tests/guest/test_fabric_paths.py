"""paths names the link that is harmed on a routed fabric, and what the fabric does to the IP header."""

import re

import fabric
from network import load_modules, sh
from product import FULL

CLIENT, SERVER = "10.1.1.2", "10.1.3.2"
RUNS = 20 if FULL else 1

# A router answers from the address of the link by which a probe came in. Node 1 is on leaf 1, and node 3 on leaf 2.
LEAF1, SPINE2, LEAF2 = r"(10.1.1.1|10.101.2.1)", r"10.10[12].2.2", r"(10.1.3.1|10.102.2.1)"
NEAR_LINK, FAR_LINK = (f"between {a} and {b}, in one direction or both" for a, b in ((LEAF1, SPINE2), (SPINE2, LEAF2)))
LINKS = {("leaf1", "up2"): f"from {LEAF1} to {SPINE2}, forward|{NEAR_LINK}",
         ("spine2", "down2"): f"from {SPINE2} to {LEAF2}, forward|{FAR_LINK}",
         ("leaf2", "up2"): f"from {LEAF2} to {SPINE2}, reverse|{FAR_LINK}",
         ("spine2", "down1"): f"from {SPINE2} to {LEAF1}, reverse|{NEAR_LINK}"}


class Case(fabric.Case):
    def setUp(self):
        super().setUp()
        # Two receiving CPUs would reorder packets, and that causes real retransmissions.
        sh("echo 1 | tee /sys/class/net/e[13]_1/queues/rx-*/rps_cpus")
        sh(" ".join([*fabric.on(3), "cp", fabric.network.PROGRAM, "/var/tmp/rdmabench"]))
        self.standing = self.server(f"--bind {SERVER}", under=fabric.on(3))

    def netem(self, switch, netdev, what):
        tc = f"ip netns exec {switch} tc qdisc"
        self.harm(f"{tc} replace dev {netdev} root netem {what}", f"{tc} del dev {netdev} root 2>&1 || true")

    def heal(self, switch, netdev):
        sh(f"ip netns exec {switch} tc qdisc del dev {netdev} root")


class BadLinks(Case):
    def paths(self, code, options=""):
        return self.measure(f"paths {SERVER} --bind {CLIENT} --flows 12 -s 256 -t 4 --events {options}", code)

    def assertNames(self, kind, what, links, options=""):
        """In 19 of 20 runs."""
        for link in LINKS if FULL else links:
            self.netem(*link, what)
            finding = rf"{kind} link: ({LINKS[link]})\."
            runs = [self.paths(3, options) for _ in range(RUNS)]
            wrong = [done for done in runs if not re.search(finding, done.out)
                     or len(re.findall(r"\blinks?\b[:,]|which link", done.out)) != 1]
            print(f"# {kind} {link}: named exactly in {RUNS - len(wrong)} of {RUNS} runs")
            self.assertLessEqual(len(wrong), RUNS // 20, wrong and wrong[0])
            self.assertNotIn("crashed", "".join(done.out + done.err for done in runs))
            self.heal(*link)

    def even_out(self):
        """With a delay that all labels share, their rates are the fabric's and not those of the guest's two CPUs."""
        self.netem("leaf2", "p3_1", "delay 4ms")

    def test_a_dead_link(self):
        self.even_out()
        self.assertNames("Dead", "loss 100%", [("leaf1", "up2")], "--timeout 0.7")

    def test_a_slow_link(self):
        self.even_out()
        self.assertNames("Slow", "delay 40ms", [("spine2", "down1")])

    def test_a_lossy_link(self):
        self.assertNames("Lossy", "loss 2%", [("spine2", "down2")], "-D 0.3")

    def test_a_healthy_fabric_has_routes_and_no_finding(self):
        self.even_out()
        for _ in range(RUNS):
            done = self.paths(0, "--dscp 26")
            self.assertSays(done.out, "All 12 flow labels are alike", "4 distinct paths forward and 4 in reverse")
            self.assertNotRegex(done.out, "link|DSCP|ECN")
            for row in done.rows:
                self.assertRegex(row["hops"], r"^10.1.1.1 10.101.(\d).2 10.102.\1.1$")
                self.assertRegex(row["reverse_hops"], r"^10.1.3.1 10.102.(\d).2 10.101.\1.1$")
                self.assertEqual((row["arrived_dscp"], row["reverse_arrived_dscp"]), ("26", "26"))

    def test_a_rewritten_dscp_and_cleared_ecn_bits(self):
        self.even_out()
        load_modules("sch_ingress", "cls_u32", "act_pedit", "act_csum")
        tc = "ip netns exec leaf1 tc"
        self.harm(f"{tc} qdisc add dev p1_1 ingress && {tc} filter add dev p1_1 ingress protocol ip u32 match u32 0 0 "
                  "action pedit munge ip tos set 0x28 pipe action csum ip", f"{tc} qdisc del dev p1_1 ingress")
        done = self.paths(3, "--dscp 26 --flows 2")
        self.assertEqual(re.findall(r"DSCP \d+ arrives as \d+, \w+(?=: a switch)|ECN bits are cleared, \w+", done.out),
                         ["ECN bits are cleared, forward", "DSCP 26 arrives as 10, forward"])
        self.assertEqual((done.rows[0]["arrived_dscp"], done.rows[0]["reverse_arrived_dscp"]), ("10", "26"))


class ControlConnection(Case):
    def test_it_gets_through_whichever_uplink_is_dead(self):
        """rdma_cm's own packets cross one of the four. A healthy flow label is one that avoids the dead spine."""
        rows = self.measure(f"paths {SERVER} --bind {CLIENT} --flows 12 -s 256 -n 4 --warmup 0 --events", None).rows
        detours = 0
        for spine in range(1, 5):
            label = next(row["flow_label"] for row in rows if f".{spine}.2 " not in row["hops"] + row["reverse_hops"])
            self.netem("leaf1", f"up{spine}", "loss 100%")
            done = self.measure(f"bw {SERVER} --bind {CLIENT} --flow-label {label} --timeout 1 {fabric.QUICK}")
            detours += "the control connection takes TCP" in done.err
            self.heal("leaf1", f"up{spine}")
        self.assertGreaterEqual(detours, 1)
