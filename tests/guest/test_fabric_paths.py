"""paths names the link that is harmed on a routed fabric, and what the fabric does to the IP header."""

import re

import fabric
from network import load_modules, sh
from product import FULL, full_only

CLIENT, SERVER = "10.1.1.2", "10.1.3.2"
RUNS, FLOWS = (20, 16) if FULL else (1, 12)
# The router behind a dead link is known only if the labels have reached all the others.
FOR_DEAD = "--timeout 0.7" + " --flows 24" * FULL
NAMES_A_LINK = r"\blinks?\b[:,]|which link"

# Node 1 is on leaf 1, and node 3 on leaf 2. A router answers from the address of the link by which a probe came in.
LEAF1, SPINE2, LEAF2 = r"(10.1.1.1|10.101.2.1)", r"10.10[12].2.2", r"(10.1.3.1|10.102.2.1)"
FORWARD = {("leaf1", "up2"): (LEAF1, SPINE2), ("spine2", "down2"): (SPINE2, LEAF2)}
REVERSE = {("spine2", "down1"): (SPINE2, LEAF1), ("leaf2", "up2"): (LEAF2, SPINE2)}
ADDRESSES = {"up2": {"leaf1": "10.101.2.1 and 10.101.2.2", "leaf2": "10.102.2.2 and 10.102.2.1"},
             "down1": {"spine2": "10.101.2.1 and 10.101.2.2"}, "down2": {"spine2": "10.102.2.2 and 10.102.2.1"}}


def finding_for(kind, link, is_symmetric):
    """No probe crosses a dead link, so its routers may be known by their other addresses."""
    ends = FORWARD.get(link) or REVERSE[link]
    one_way = f"from {ends[0]} to {ends[1]}, {'forward' if link in FORWARD else 'reverse'}"
    both = " and ".join(ends if link in FORWARD else ends[::-1]) if kind == "Dead" else ADDRESSES[link[1]][link[0]]
    return rf"{kind} link: ({one_way}{f'|between {both}, in one direction or both' * is_symmetric})\."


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
        return self.measure(f"paths {SERVER} --bind {CLIENT} --flows {FLOWS} -s 256 -t 4 --events {options}", code)

    def hash_for(self, run):
        """Each run has other routes. In every second one the leaves hash alike, so a label returns the way it went."""
        seeding = "ip netns exec leaf{} sh -c 'echo {} >/proc/sys/net/ipv4/fib_multipath_hash_seed'"
        for leaf, seed in (1, 1 + run), (2, 1 + run + 100 * (run % 2)):
            self.harm(seeding.format(leaf, seed), seeding.format(leaf, 1))
        return run % 2 == 0

    def assertNames(self, kind, what, link, options=""):
        """In 19 of 20 runs, for each direction. Both of a spine's links take their turn."""
        for links in (FORWARD, REVERSE) if FULL else ([link],):
            wrong = []
            for run in range(RUNS):
                link = list(links)[run // 2 % len(links)]
                finding = finding_for(kind, link, self.hash_for(run))
                self.netem(*link, what)
                done = self.paths(None, options)
                self.heal(*link)
                self.assertNotIn("crashed", done.out + done.err)
                if done.code != 3 or not re.search(finding, done.out) or len(re.findall(NAMES_A_LINK, done.out)) != 1:
                    wrong.append(run)
                    print(f"# run {run}, {link}: {done}", flush=True)
            print(f"# {kind}, {list(links)}: named exactly in {RUNS - len(wrong)} of {RUNS} runs", flush=True)
            with self.subTest(links):
                self.assertLessEqual(len(wrong), RUNS // 20)

    def even_out(self):
        """With a delay that all labels share, their rates are the fabric's and not those of the guest's two CPUs."""
        self.netem("leaf2", "p3_1", "delay 4ms")

    def test_a_dead_link(self):
        self.even_out()
        self.assertNames("Dead", "loss 100%", ("leaf1", "up2"), FOR_DEAD)

    @full_only
    def test_a_link_that_is_dead_both_ways(self):
        """Unless the leaves hash alike, each direction has its own labels, and so its own line."""
        self.even_out()
        links, named = (("leaf1", "up2"), ("spine2", "down1")), 0
        for link in links:
            self.netem(*link, "loss 100%")
        for run in range(RUNS):
            is_symmetric = self.hash_for(run)
            done = self.paths(3, FOR_DEAD)
            found = len(re.findall("|".join(finding_for("Dead", link, is_symmetric) for link in links), done.out))
            is_exact = found == len(re.findall(NAMES_A_LINK, done.out)) == (1 if is_symmetric else 2)
            named += is_exact
            if not is_exact:
                print(f"# run {run}: {done}", flush=True)
        print(f"# Dead both ways: named exactly in {named} of {RUNS} runs")
        self.assertGreaterEqual(named, RUNS - 1)

    def test_a_slow_link(self):
        self.even_out()
        self.assertNames("Slow", "delay 40ms", ("spine2", "down1"))

    def test_a_lossy_link(self):
        self.assertNames("Lossy", "loss 2%", ("spine2", "down2"), "-D 0.3")

    def test_a_healthy_fabric_has_routes_and_no_finding(self):
        self.even_out()
        for run in range(RUNS):
            self.hash_for(run)
            done = self.paths(0, "--dscp 26")
            forward, reverse = (len({row[hops] for row in done.rows}) for hops in ("hops", "reverse_hops"))
            self.assertSays(done.out, f"All {FLOWS} flow labels are alike",
                            f"{forward} distinct paths forward and {reverse} in reverse")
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
            done = self.measure(f"bw {SERVER} --bind {CLIENT} --flow-label {label} --timeout 3 {fabric.QUICK}")
            detours += "the control connection takes TCP" in done.err
            self.heal("leaf1", f"up{spine}")
        self.assertGreaterEqual(detours, 1)

    def test_a_control_qp_that_connects_and_delivers_nothing_is_left(self):
        """Of RC, only flow label 1 passes. At this --timeout, the time for the first delivery is all of it."""
        load_modules("sch_ingress", "cls_u32", "act_gact")
        tc = "ip netns exec leaf1 tc"
        match = f"{tc} filter add dev p1_1 ingress protocol ip prio 1 u32 match ip dport 4791 0xffff match"
        self.harm(f"{tc} qdisc add dev p1_1 ingress && {match} ip sport 49153 0xffff action pass && "
                  f"{match} u8 0 0xe0 at 28 action drop", f"{tc} qdisc del dev p1_1 ingress")
        done = self.measure(f"bw {SERVER} --bind {CLIENT} --flow-label 1 --timeout 1 {fabric.QUICK}")
        self.assertIn("the control connection takes TCP", done.err)
