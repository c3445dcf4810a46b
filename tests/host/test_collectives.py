"""mesh --collective on the simulated link and clock, against the arithmetic."""

import re
import signal

import launch
import simclock
from product import signal_at

DELAY_NS = 20_000


class Collectives(simclock.ClockedCase):
    """A byte takes 1 ns on each rank's link."""

    counts_cycles = False

    def collective(self, arguments, ranks, code=0, odd=None, **both):
        """`odd` has the settings in which rank 2 differs."""
        return self.clocked_mesh(arguments, [odd if rank == 2 else None for rank in range(ranks)], code, **both)

    def test_time_and_bus_bandwidth_are_those_of_the_link(self):
        for name, ranks, steps, paths in ("allreduce", 4, 6, 4), ("allgather", 3, 2, 3), ("alltoall", 4, 3, 12):
            job = self.collective(f"--collective {name} --transfer 384k --size 32k --iters 2", ranks)
            self.assertEqual(len(job.rows), paths, job)
            for row in job.rows:
                size = int(row["transfer_bytes"])
                time_ns = steps * (size / ranks + DELAY_NS)
                self.assertEqual([row["sweep"], row["op"], row["lat_samples"]], [name, "write-imm", "2"])
                self.assertEqual(int(row["messages"]) * 32768 * paths, 2 * steps * size)
                self.assertNear(row["lat_mean_ns"], time_ns, 0.01, what=str(row))
                self.assertNear(row["bus_gbit_per_s"], 8 * size / time_ns * steps / ranks, 0.01)
            self.assertSays(job.out, f"{name} of 384k takes ")
            self.assertNear(re.search(r"busbw (\S+) GB/s", job.out)[1], size / time_ns * steps / ranks, 0.01)
            self.assertNotIn("wait for", job.out)

    def test_quiet_leaves_the_answer(self):
        job = self.collective("--collective allgather --transfer 64k --iters 1 --quiet", 2)
        self.assertIn("bus bandwidth", job.out)
        self.assertNotRegex(job.out, "among|note")

    def test_all_go_at_the_pace_of_a_slow_rank_which_is_named(self):
        for name, steps in ("allreduce", 6), ("alltoall", 3):
            job = self.collective(f"--collective {name} --transfer 256k --iters 3", 4, 3, odd={"GBPS": 4})
            for row in job.rows:
                self.assertEqual(row["verdict"], "fail" if row["sender"] == "node2" else "", row)
                self.assertNear(row["lat_p50_ns"], steps * (2 * 65536 + DELAY_NS), 0.01, what=str(row))
            self.assertEqual(job.out.count("the others wait for node2/simnic0"), 1, job)

    def test_it_takes_qps_threads_repeats_and_sizes_that_do_not_divide(self):
        job = self.collective("--collective allgather --transfer 250001 --size 4k --qps 2 --threads 2 --op send"
                              " --iters 2 --repeat 2", 3)
        self.assertEqual(launch.paths_of(job.rows), sorted(2 * [(0, 1), (1, 2), (2, 0)]))
        for row in job.rows:
            self.assertEqual(int(row["transfer_bytes"]), 3 * 21 * 4096)
            self.assertIn("rounded up", row["notes"])
            self.assertNear(row["lat_mean_ns"], 2 * (21 * 4096 + DELAY_NS), 0.01)

    def test_a_rank_that_fails_ends_the_collective_without_a_figure(self):
        for name in "allreduce", "alltoall":
            job = self.collective(f"--collective {name} --transfer 256k --iters 4", 4, 1, odd={"FAULT_STATUS": 5})
            self.assertEqual({(row["status"], row["bus_gbit_per_s"], row["transfer_bytes"]) for row in job.rows},
                             {("failed", "", "262144")}, job)
            self.assertSays(job.err, "node2/2.*general error", "the collective has broken off")

    def test_the_next_point_goes_on_without_a_rank_that_was_killed(self):
        arguments = "--collective allreduce --transfer 6k..120k+6k --size 512 --iters 2 --events --tolerance 99.999"
        job, *_ = self.start_ranks(f"{arguments} --timeout 20s", [{}, {}, signal_at(100, signal.SIGKILL), {}])
        last = [row for row in job.wait(1).rows if (row["point"], row["status"]) == ("20", "ok")]
        self.assertEqual(launch.paths_of(last), [(0, 1), (1, 3), (3, 0)])
        self.assertEqual([row["status"] for row in job.rows if row["point"] == "1"], 4 * ["ok"])

    def test_what_it_cannot_keep_to_is_refused(self):
        for arguments, reason in {
            "": "needs --transfer", "lat --transfer 1M": "--transfer", "--transfer 1M --pattern ring": "own pattern",
            "--transfer 1M -D 1": "--duration does not apply", "--transfer 1M --op write": "must see its data arrive",
            "--transfer 1M --bidirectional": "--bidirectional does not", "--transfer 1M --rate 5": "--rate does not",
        }.items():
            self.assertIn(reason, self.run_it(f"mesh --collective allreduce {arguments}", 2).err)
