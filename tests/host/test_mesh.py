"""rdmabench mesh under Open MPI, on the simulated device."""

import json

import launch
import product
import simclock
from test_job import QUICK


class Job(launch.Launching, product.SimulatedCase):
    def start_mesh(self, ranks, arguments, prelude=":"):
        # The launcher itself must not get the simulated device.
        preload = f"export LD_PRELOAD={product.BUILD}/tests/sim/libsimnic.so SIMNIC_LOG=simnic.log"
        self.env.pop("LD_PRELOAD", None)
        return super().start_mesh(ranks, arguments, f"{preload}; {prelude}",
                                  options="--mca odls_base_sigkill_timeout 0")


class Mesh(Job):
    def test_without_a_launcher_it_says_how_to_start(self):
        self.assertSays(self.run_it("mesh", 2).err, "--hosts", "srun, mpirun or torchrun")

    def test_what_cannot_be_applied_is_refused(self):
        for arguments, reason in {
            "node2": "bw or lat", "lat --test bw": "disagree", "--pattern star": "pairs ring incast all-to-all",
            "--receiver 1": "--pattern incast", "-D forever": "no endless run", "--port 1": "does not apply",
            "--device a,,b": "empty item", "--device a,b:0": "NAME:PORT",
            "--tolerance 100": "below 100", "--rounds 2": "--pattern sample",
        }.items():
            self.assertIn(reason, self.run_it(f"mesh {arguments}", 2).err)

    def test_wrong_usage_is_said_once(self):
        for arguments, reason in {
            "--siez 1": "there is no option --siez",
            "--pattern incast --receiver 3": "0 to 2",
            "--size 1$PMIX_RANK": "has other options than rank 0",
            "--gid-index $((PMIX_RANK * 200)) --tcp": "(rank 2): --gid-index",
        }.items():
            job = self.mesh(3, arguments, code=2)
            self.assertEqual((job.err.count("rdmabench: "), job.rows), (1, []), job)
            self.assertIn(reason, job.err)

    def test_an_odd_job_sweeps_and_repeats_into_every_file(self):
        job = self.mesh(3, f"lat {QUICK} --tolerance 1e9 --size 8,64 --repeat 2 --label x"
                           " --json m.json --histogram h.csv --prom m.prom")
        for point, size in ("1", "8"), ("2", "64"):
            for repeat in "12":
                rows = [row for row in job.rows if (row["point"], row["repeat"]) == (point, repeat)]
                self.assertEqual(launch.paths_of(rows), launch.every_path(3))
                self.assertEqual({(row["test"], row["size_bytes"], row["label"], row["messages"]) for row in rows},
                                 {("lat", size, "x", "20")})
        self.assertEqual(len(json.loads(self.read("m.json"))), 24)
        self.assertEqual(sum(int(row["count"]) for row in product.read_rows(self.path("h.csv"))), 24 * 20)
        self.assertEqual(self.read("m.prom").count("rdmabench_success{"), 12)
        self.assertEqual(job.out.count("6 of 6 paths measured"), 2, job)
        self.assertEqual(self.read("simnic.log").count("violations=0 leaked=0"), 3)
        self.run_it("report mesh.csv --html mesh.html")
        self.assertSays(self.read("mesh.html"), "sender", "receiver")

    def test_both_ways_at_once_needs_one_path_for_a_pair(self):
        job = self.mesh(4, f"{QUICK} --bidirectional")
        self.assertEqual(sorted(map(sorted, launch.paths_of(job.rows))),
                         [[a, b] for a, b in launch.every_path(4) if a < b])

    def test_a_path_is_named_by_who_sends(self):
        job = self.mesh(3, f"{QUICK} --pattern incast --receiver 1 --reverse")
        self.assertEqual(launch.paths_of(job.rows), [(1, 0), (1, 2)])

    def test_the_last_line_has_the_worst_miss(self):
        job = self.mesh(3, f"{QUICK} --pattern all-to-all --min-gbit 1000000", code=3)
        worst = min(job.rows, key=lambda row: float(row["gbit_per_s"]))
        self.assertEqual(job.out.splitlines()[-1], f"FAIL: {worst['rail']}: {worst['missed']}; 6 missed and 0 passed")

    def test_a_rank_without_its_device_fails_only_its_own_paths(self):
        job = self.mesh(4, f"{QUICK} --device absent,simnic0,simnic0,simnic0", code=1)
        self.assertEqual(launch.paths_of(job.rows), launch.every_path(4))
        for row in job.rows:
            self.assertEqual("/absent: there is no RDMA device 'absent'" in row["error"],
                             0 in launch.paths_of([row])[0], row)
        self.assertSays(job.out, r"suspect \S+/absent: of its 6 paths 6 failed")

    def test_a_count_that_would_outlast_the_barrier_is_cut_short(self):
        job = self.mesh(2, f"{QUICK} --pattern ring --iters 1e12 --barrier-timeout 4")
        self.assertEqual(["ended before --iters" in row["notes"] for row in job.rows], [True, True])

    def test_a_sample_takes_the_rounds_that_are_asked_for(self):
        job = self.mesh(6, f"{QUICK} --pattern sample --rounds 2", prelude="export SIMNIC_HOST=node$PMIX_RANK")
        self.assertEqual([sender for sender, _ in sorted(set(launch.paths_of(job.rows)))], sorted(2 * list(range(6))))
        self.assertIn("sample, in 2 rounds", job.out)

    def test_it_writes_the_rows_of_intervals_qps_and_classes(self):
        job = self.mesh(2, f"{QUICK.replace('--iters 20', '')} --duration 100ms --interval 20ms --pattern ring")
        self.assertEqual(sorted({(row["rail"][-1], row["kind"]) for row in job.rows}),
                         [(rank, kind) for rank in "01" for kind in ("interval", "point")])
        job = self.mesh(2, f"{QUICK} --qps 2 --per-qp")
        self.assertEqual(sorted(row["kind"] for row in job.rows), 2 * ["point"] + 4 * ["qp"])
        job = self.mesh(2, f"{QUICK.replace('--size 8', '')} --mix read:64:50+write:8:50")
        self.assertEqual(sorted(row["kind"] + row["op"] for row in job.rows),
                         sorted(2 * ["classread", "classwrite", "pointmix"]))


class SlowLinks(simclock.ClockedCase):
    """A rank with SLOW sends at a quarter of the others' rate."""

    counts_cycles = False
    STREAM = "--size 256k --depth 4 --iters 12 --events"
    SLOW = {"GBPS": 2}

    def test_a_slow_rail_is_named_and_a_healthy_cluster_is_not_accused(self):
        job = self.clocked_mesh(f"{self.STREAM} --pattern rail --tolerance 20", 4 * [None, self.SLOW], 3, per_host=2)
        self.assertEqual(launch.paths_of(job.rows), [(a, b) for a, b in launch.every_path(8) if a % 2 == b % 2])
        self.assertEqual({(row["sender_rail"], row["receiver_rail"]) for row in job.rows}, {("0", "0"), ("1", "1")})
        self.assertEqual(job.out.count("suspect"), 1, job)
        self.assertSays(job.out, r"suspect rail 1 .*on every host: of its 12 paths 12 are slow")
        self.assertEqual({(row["sender_rail"], row["verdict"]) for row in job.rows}, {("0", "pass"), ("1", "fail")})
        self.assertNotIn("suspect", self.clocked_mesh(f"{self.STREAM} --pattern rail", 8 * [None], per_host=2).out)

    def test_a_slow_path_fails_the_job_without_any_option(self):
        job = self.clocked_mesh(self.STREAM, [None, None, self.SLOW], 3)
        self.assertEqual([row["sender"] for row in job.rows if row["verdict"] == "fail"], ["node2", "node2"])


class Cluster(Job):
    """Four hosts of two ranks."""

    def cluster(self, arguments, code=0):
        return self.mesh(8, f"{QUICK} {arguments}", code, prelude="export SIMNIC_HOST=node$((PMIX_RANK / 2))")

    def test_a_bisection_cuts_between_groups_over_tcp(self):
        self.write("leaves", "Host;Leaf\r\nnode0;a\r\n\r\nNODE1.example;b\r\nnode2;a\r\nnode3;b\r\nnode9;c\r\n")
        job = self.cluster("--pattern bisection --groups leaves --tcp")
        groups = sorted(row["sender_group"] + row["receiver_group"] for row in job.rows)
        self.assertEqual(groups, 4 * ["ab"] + 4 * ["ba"])
        self.assertIn("between the halves", job.out)

    def test_a_host_without_a_group_is_refused(self):
        self.write("leaves", "node[0,2] a\n")
        self.assertIn("no line starts with the host node1", self.cluster("--groups leaves", code=2).err)
