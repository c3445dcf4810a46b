"""rdmabench mesh under Open MPI, with a rank on each of four Soft-RoCE hosts."""

import signal

import hosts
import launch
import network

# Sleeping threads leave the guest's two CPUs to the devices.
QUICK = "--size 4k --depth 4 --iters 40 --warmup 0 --events"
# Under emulation a path may well be slow, and an ACK so late that its packets are sent again, as if they were lost.
PATIENT = f"{QUICK} --timeout 20s --tolerance 99.999 --qp-timeout 20"


def measured(rows):
    """Without the verdict, which a row gets only when the other paths are known."""
    return [{**row, "verdict": None, "missed": None, "threshold_ratio": None} for row in rows]


class Mesh(launch.Launching, network.GuestCase):
    @classmethod
    def setUpClass(cls):
        hosts.make()

    def start_mesh(self, ranks, arguments):
        return super().start_mesh(ranks, f"{arguments} --device {hosts.DEVICES}", under="unshare --uts",
                                  prelude="echo node$PMIX_RANK >/proc/sys/kernel/hostname")

    def assertAllMeasured(self, job, paths):
        self.assertEqual(launch.paths_of(job.rows), paths)
        for row in job.rows:
            [(sender, receiver)] = launch.paths_of([row])
            self.assertEqual([row[name] for name in ("rail", "status", "messages", "device", "server_device")],
                             [f"node{sender}/{sender}>node{receiver}/{receiver}", "ok", "40", f"rxe_host{sender}",
                              f"rxe_host{receiver}"])

    def test_pairs_single_out_a_slow_host(self):
        hosts.slow_down(self, 2)
        job = self.mesh(4, hosts.TO_FIND_THE_SLOW, code=3)
        self.assertEqual(launch.paths_of(job.rows), launch.every_path(4))
        self.assertSays(job.out, "4 ranks on 4 hosts: pairs, in 3 rounds", "software device",
                        r"12 of 12 paths measured.*\n  suspect node2/rxe_host2: of its 6 paths 6 are slow")

    def test_ring(self):
        self.assertAllMeasured(self.mesh(4, f"{PATIENT} --pattern ring"), [(0, 1), (1, 2), (2, 3), (3, 0)])

    def test_incast_gives_shares_fairness_and_counters(self):
        hosts.shape(self, 3, "rate 1mbit")
        job = self.mesh(4, f"{PATIENT} --pattern incast")
        self.assertAllMeasured(job, [(1, 0), (2, 0), (3, 0)])
        rates = {f"{row['sender']}/{row['device']}": float(row["msg_per_s"]) for row in job.rows}
        lines = [line.split() for line in job.out.splitlines() if line.startswith("  node")]
        self.assertEqual([words[0] for words in lines], sorted(rates, key=rates.get))
        for sender, _, _, share, _, _, _, retransmits, _ in lines:
            self.assertAlmostEqual(float(share[:-1]), 100 * rates[sender] / sum(rates.values()), delta=0.1)
            self.assertRegex(retransmits, r"^\d+$")
        fairness = sum(rates.values()) ** 2 / (3 * sum(rate ** 2 for rate in rates.values()))
        self.assertIn(f"fairness is {fairness:.3f}", job.out)

    def test_all_to_all_goes_on_without_paths_that_cannot_connect(self):
        hosts.shape(self, 1, "loss 100%")
        job = self.mesh(4, f"{QUICK} --pattern all-to-all --timeout 5s", code=1)
        self.assertEqual(launch.paths_of(job.rows), launch.every_path(4))
        for row in job.rows:
            self.assertEqual(row["status"], "failed" if "node1" in row["rail"] else "ok", row)
        self.assertSays(job.out, r"suspect node1/rxe_host1: of its 6 paths 6 failed")

    def test_when_mpirun_ends_the_job_for_a_dead_rank_it_has_saved_its_rows(self):
        job = self.start_mesh(4, f"{PATIENT} --repeat 1000")
        job.until(lambda: len(job.rows) > 2)
        finished = job.rows[:2]
        self.signal_rank(3, signal.SIGKILL)
        self.assertNotEqual(job.wait().code, 0)
        self.assertEqual(measured(job.rows[:2]), measured(finished))
        self.assertEqual([row["status"] for row in finished], ["ok", "ok"])
        for row in job.rows:
            self.check_figures(row)


class Rails(launch.Launching, network.GuestCase):
    """Two hosts with two ranks each."""

    @classmethod
    def setUpClass(cls):
        hosts.make()

    def start_mesh(self, ranks, arguments):
        return super().start_mesh(ranks, f"{arguments} --device {hosts.DEVICES}", under="unshare --uts",
                                  prelude="echo node$((PMIX_RANK / 2)) >/proc/sys/kernel/hostname")

    def test_a_slow_rail_is_named(self):
        for number in range(hosts.COUNT):
            hosts.shape(self, number, "delay 5ms" + " rate 200kbit" * (number % 2))
        self.assertSays(self.mesh(4, f"{hosts.TO_FIND_THE_SLOW} --iters 2", code=3).out, "suspect rail 1")

    def test_it_runs_over_tcp(self):
        job = self.mesh(4, f"{PATIENT} --pattern rail --tcp")
        self.assertEqual(launch.paths_of(job.rows), [(0, 2), (1, 3), (2, 0), (3, 1)])
        self.assertEqual({row["status"] for row in job.rows}, {"ok"})
