"""accept and check --hosts on the routed fabric: what is planted is named, and nothing else."""

import fabric
import product
from fabric import on

ALL = "--hosts node[1-4] --timeout 20s"
HEADER = "host,device,part,cause,evidence\n"


class Case(fabric.Case):
    def suspects(self):
        rows = product.read_rows(self.path("suspects.csv"))
        return sorted((row["host"], row["device"], row["cause"]) for row in rows)

    def assertHealthy(self):
        job = self.measure(f"accept {ALL} --suspects suspects.csv", None)
        self.assertEqual([row["missed"] for row in job.rows if row["verdict"] == "fail"], [], job)
        self.assertEqual((self.read("suspects.csv"), job.code), (HEADER, 0), job)
        self.assertEqual(job.out.splitlines()[-1], "PASS: no suspect among 8 ports on 4 hosts")
        return job

    def assertNamesUplink(self, options, loss, kind="Lossy", code=3):
        self.harm(f"tc -n leaf1 qdisc add dev up2 root netem loss {loss}", "tc -n leaf1 qdisc del dev up2 root")
        job = self.measure(f"accept {options} --suspects suspects.csv", code)
        link, = (row for row in product.read_rows(self.path("suspects.csv")) if row["part"] == "link")
        self.assertRegex(link["evidence"], rf"{kind} link: .*10\.10[12]\.2\.2")
        self.assertEqual({host for host, _, _ in self.suspects()}, {""}, job)
        self.assertIn("fail", [row["verdict"] for row in job.rows])


class Accepting(Case):
    def test_a_healthy_fabric_passes_with_no_options(self):
        rows = self.assertHealthy().rows
        for test in "bw", "lat":
            self.assertEqual(len({fabric.ends_of(row) for row in rows if row["test"] == test}), 24)

    def test_four_faults_together_are_exactly_what_is_listed(self):
        self.harm("ip -n leaf2 link set p4_2 down", "ip -n leaf2 link set p4_2 up")
        self.harm("ip link set e1_1 mtu 1500", "ip link set e1_1 mtu 9000")
        for leaf, cable, netem in (1, "2_2", "rate 4mbit"), (2, "3_1", "loss 2%"):
            for tc, netdev in ("tc", f"e{cable}"), (f"tc -n leaf{leaf}", f"p{cable}"):
                self.harm(f"{tc} qdisc add dev {netdev} root netem {netem}", f"{tc} qdisc del dev {netdev} root")
        job = self.start(f"accept {ALL} --suspects suspects.csv --html page.html").wait(1, limit=300)
        self.assertEqual(self.suspects(), [("node1", "rxe_1_1", "odd MTU"), ("node2", "rxe_2_2", "slow"),
                                           ("node3", "rxe_3_1", "packet loss"), ("node4", "rxe_4_2", "port down")], job)
        self.assertEqual(job.out.splitlines()[-2:], [
            "To drain them: scontrol update NodeName=node1,node2,node3,node4 State=DRAIN Reason=rdmabench",
            "FAIL: 4 suspects among 8 ports on 4 hosts"])
        self.assertSays(self.read("page.html"), "FAIL", "rxe_1_1.*odd MTU")

    def test_check_names_the_odd_host_and_the_silent_one(self):
        self.harm("ip link set e3_2 mtu 1500", "ip link set e3_2 mtu 9000")
        job = self.run_it("check --hosts node[1-4],node9 --suspects suspects.csv", 1)
        self.assertEqual(self.suspects(), [("node3", "rxe_3_2", "odd MTU"), ("node9", "", "no answer")], job)
        self.assertSays(job.out, "fail +MTU +node3 rxe_3_2: the MTU is 1024, where 3 of 4 hosts have 4096")

    def test_under_a_launcher_one_rank_takes_every_port_of_its_host(self):
        job = "accept --ranks 2 --coordinator node1:18700 --timeout 20s"
        ranks = [self.start(f"{job} --rank {rank}", under=on(1 + rank)) for rank in (0, 1)]
        self.assertEqual(ranks[0].wait(0).out.splitlines()[-1], "PASS: no suspect among 4 ports on 2 hosts")


@product.full_only
class LongRuns(Case):
    def test_ten_healthy_runs_list_nothing(self):
        for _ in range(10):
            self.assertHealthy()

    def test_two_percent_of_loss_on_one_uplink_of_four_is_named(self):
        self.write("leaves.txt", "node1 leaf1\nnode2 leaf1\nnode3 leaf2\nnode4 leaf2\n")
        self.assertNamesUplink(f"{ALL} --groups leaves.txt", "2%")

    def test_a_lossy_uplink_between_two_ports_is_named_and_neither_host(self):
        self.assertNamesUplink("--hosts node[1,3] --timeout 6s", "5%")

    def test_a_dead_uplink_drains_no_host(self):
        self.write("leaves.txt", "node1 leaf1\nnode2 leaf1\nnode3 leaf2\nnode4 leaf2\n")
        self.assertNamesUplink("--hosts node[1-4] --timeout 3s --groups leaves.txt", "100%", "Dead", 1)
