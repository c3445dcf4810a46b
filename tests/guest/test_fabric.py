"""Each way to start a run or a job, and each fault that a job outlives, on a routed fabric with real ssh."""

import os
import signal
import socket

import fabric
import launch
import network
import product
import yaml
from fabric import QUICK, STATE, ends_of, on
from network import sh

PATIENT = f"{QUICK} --timeout 20s"
ALL = "--hosts node[1-4]"
# Under emulation a path may well be slow, and an ACK so late that its packets are sent again, as if they were lost.
LENIENT = "--tolerance 99.999 --qp-timeout 20"


class Checks(fabric.Case):
    def assertOnlyTheseFailed(self, job, ports, paths):
        self.assertEqual(len(job.rows), paths, job)
        for row in job.rows:
            self.assertEqual(row["status"], "failed" if set(ends_of(row)) & set(ports) else "ok", f"{row}\n{job}")
            if row["status"] == "ok":
                self.assertEqual([row["device"], row["server_device"]], [f"rxe_{h}_{r}" for h, r in ends_of(row)])


class Starting(Checks):
    def test_two_hosts_from_one_command(self):
        [row] = self.measure(f"bw node3 --ssh {PATIENT}").rows
        self.assertEqual([row["status"], row["server"], row["device"][:6], row["server_device"][:6]],
                         ["ok", "node3", "rxe_1_", "rxe_3_"])
        self.assertEqual(fabric.leftovers(), [])
        self.assertIn("--ssh", self.run_it("bw node3 --timeout 0.3", 1).err)

    def test_a_ring_on_each_rail_of_every_host(self):
        job = self.measure(f"mesh {ALL} --pattern rail-ring {PATIENT} {LENIENT}")
        self.assertOnlyTheseFailed(job, [], 8)
        self.assertEqual(sorted(map(ends_of, job.rows)),
                         [((h, r), (h % 4 + 1, r)) for h in range(1, 5) for r in (1, 2)])
        self.assertEqual(fabric.leftovers(), [])

    def test_collectives_on_each_rail_with_every_byte_verified(self):
        for name, paths in [("allreduce", 6)] + product.FULL * [("alltoall", 12)]:
            arguments = (f"mesh --collective {name} --transfer 24k {PATIENT} --iters 2 --verify {LENIENT} --all-rails"
                         " --ranks 3 --coordinator node1")
            job, *_ = [self.start_test(f"{arguments} --rank {rank}", under=on(rank + 1)) for rank in range(3)]
            self.assertOnlyTheseFailed(job.wait(0), [], paths)
            for row in job.rows:
                self.assertEqual(2 * [str(2 * 2 * (4 if name == "allreduce" else 1))],
                                 [row["messages"], row["verified"]])
                self.assertAlmostEqual(float(row["bus_gbit_per_s"]) * float(row["lat_mean_ns"]) / 8 / 8192,
                                       4 if name == "allreduce" else 2, delta=0.01)

    def test_the_kubernetes_jobs_own_command_and_environment(self):
        with open(f"{product.ROOT}/packaging/kubernetes/mesh.yaml") as file:
            [pod] = [item["spec"]["template"]["spec"] for item in yaml.safe_load_all(file) if item["kind"] == "Job"]
        [container] = pod["containers"]
        env = {item["name"]: item["value"] for item in container["env"]}
        self.write("key", "what the Secret holds, at least 32 bytes")
        os.chmod(self.path("key"), 0o400)
        with open(f"{STATE}/hosts", "a") as hosts:
            print("10.99.0.1", env["MASTER_ADDR"], file=hosts)
        # The guest's /etc is read-only, so each pod gets its Secret through an overlay.
        secret = self.path(f"secret{container['volumeMounts'][0]['mountPath'].removeprefix('/etc')}")
        sh(f"mkdir -p {secret} && cp -p {self.path('key')} {secret} && cp {STATE}/hosts {self.path('secret')}")
        mount = f'mount -t overlay -o ro,lowerdir={self.path("secret")}:/etc pod /etc && exec "$@"'
        pods = [self.spawn([*on(index + 1), "unshare", "--mount", "sh", "-c", mount, "sh", network.PROGRAM,
                            *container["args"]], {**env, "JOB_COMPLETION_INDEX": str(index)})
                for index in range(int(env["WORLD_SIZE"]))]
        pods[0].csv = pods[0].paths[0]
        self.assertIn(pods[0].wait().code, (0, 3), pods[0])
        self.assertOnlyTheseFailed(pods[0], [], 24)
        self.assertEqual([pod.wait().code for pod in pods[1:]], [0, 0, 0])

    def under_mpirun(self, mpirun):
        """With a daemon on each host."""
        self.write("hostfile", "node1 slots=2\nnode3 slots=2\n")
        command = (f"{mpirun} --allow-run-as-root --bind-to none --hostfile hostfile"
                   f" {network.PROGRAM} mesh --pattern rail {PATIENT} {LENIENT} --csv mesh.csv")
        job = self.spawn([*on(1), *product.words(command)])
        job.csv = self.path("mesh.csv")
        self.assertOnlyTheseFailed(job.wait(0), [], 4)
        self.assertEqual(launch.paths_of(job.rows), [(0, 2), (1, 3), (2, 0), (3, 1)])

    def test_open_mpi_4_with_a_daemon_on_each_host(self):
        self.under_mpirun("mpirun")

    if product.FULL:
        def test_open_mpi_5_likewise(self):
            self.under_mpirun(f"{product.ROOT}/build/openmpi-5/bin/mpirun")


class Faults(Checks):
    def test_hosts_that_refuse_ssh_ask_for_a_password_or_hang(self):
        silent = socket.create_server(("10.99.0.4", 24))
        self.addCleanup(silent.close)
        with open(f"{STATE}/ssh_config", "a") as file:
            print("Host node5\n HostName 10.99.0.2\n Port 25\nHost node6\n HostName 10.99.0.3\n"
                  " PubkeyAuthentication no\nHost node7\n HostName 10.99.0.4\n Port 24\nHost *", file=file)
        job = self.measure(f"mesh --hosts node[1,3,5-7] --pattern rail {QUICK} --barrier-timeout 10", 1)
        self.assertSays(job.err, "node5 is left out: .*Connection refused", "node7 is left out: the login hangs",
                        r"node6 is left out: .*Permission denied \(.*password.*without a password")
        self.assertOnlyTheseFailed(job, [(host, rail) for host in (5, 6, 7) for rail in (1, 2)], 40)
        self.assertEqual(fabric.leftovers(), [])

    def test_a_port_that_is_down_keeps_its_rail_and_a_dead_one_is_given_up(self):
        self.harm("ip -n leaf1 link set p2_1 down", "ip -n leaf1 link set p2_1 up")
        self.harm("tc -n leaf2 qdisc add dev p4_2 root netem loss 100%", "tc -n leaf2 qdisc del dev p4_2 root")
        job = self.measure(f"mesh {ALL} --pattern rail {QUICK} --timeout 2s", 1)
        self.assertOnlyTheseFailed(job, [(2, 1), (4, 2)], 24)
        self.assertSays(job.err, "node2/rxe_2_1.*: the port is down", "node4/rxe_4_2 is left out: it was given up")
        self.assertSays(job.out, "suspect node2/rxe_2_1", "suspect node4/rxe_4_2")
        self.assertEqual(sum("given up" in row["error"] for row in job.rows), 2)
        self.assertNotIn("rdmabench server", job.out + job.err)

    def test_a_rank_that_is_stopped_is_named_and_the_rest_measured(self):
        arguments = f"mesh --pattern ring {QUICK} --size 1..6+1 --barrier-timeout 12 --ranks 3 --coordinator node1"
        job, *others = [self.start_test(f"{arguments} --rank {rank}", under=on(rank + 1)) for rank in range(3)]
        job.until(lambda: job.rows)
        others[0].signal(signal.SIGSTOP)
        self.assertIn("node2 (rank 1) is left out: it hangs", job.wait(1).err)
        self.assertEqual({row["status"] for row in job.rows if "node2" not in row["rail"]}, {"ok"})
        self.assertEqual(sorted(row["rail"] for row in job.rows if (row["point"], row["status"]) == ("6", "ok")),
                         ["node1/0>node3/2", "node3/2>node1/0"])
        others[0].signal(signal.SIGCONT)
        self.assertEqual([rank.wait().code for rank in others], [0, 0])

    def test_a_host_that_dies_is_named_and_a_killed_coordinator_leaves_nothing(self):
        job = self.start_test(f"mesh --hosts node[2-4] --pattern rail-ring {PATIENT} --size 1..2000+1")
        job.until(lambda: job.rows)
        os.kill(fabric.rank_on(3), signal.SIGKILL)
        job.until_it_says("node3 is left out: it has died")
        job.until(lambda: any(row["status"] == "ok" and ends_of(row) == ((2, 1), (4, 1)) for row in job.rows[:-1]))
        job.signal(signal.SIGKILL)
        self.until_nothing_is_left()
