"""A mesh as a job, on the simulated device: each way to start one, whom it admits, and the faults that it outlives."""

import json
import os
import re
import signal
import socket

import launch
import product
from perftest import free_port
from test_ssh import Logins

# So few messages give any rate, and no path is to be called slow.
QUICK = "--size 8 --iters 20 --warmup 0 --events --timeout 20s --tolerance 99.999"
ENDLESS = "--duration 50ms --warmup 0 --events --repeat 1000 --timeout 1s"


def hosts_of(row):
    return [end.partition("/")[0] for end in row["rail"].split(">")]


def assert_only_these_failed(case, job, faulty, paths):
    case.assertEqual(len(job.rows), paths, job)
    for row in job.rows:
        case.assertEqual(row["status"], "failed" if set(hosts_of(row)) & set(faulty) else "ok", row)


class ThroughSsh(Logins):
    def test_every_port_of_every_host_is_a_rank(self):
        self.hide_program()
        self.write("hosts", "# Rack 1\r\nnode[1-2] slots=8\r\nme@node3\r\n")
        self.write("node2", "export SIMNIC_HOST=another-name\n")
        job = self.through(f"mesh --hosts @hosts --pattern rail --tcp {QUICK} --label 'a b;$c'",
                           env={"SIMNIC_DUAL_PORT": "1", "SSH_CONNECTION": "127.0.0.1 1 127.0.0.1 22"})
        self.assertEqual(launch.paths_of(job.rows), [(a, b) for a, b in launch.every_path(6) if a % 2 == b % 2])
        self.assertEqual({(row["sender_rail"], row["device"], row["server_device"], row["label"]) for row in job.rows},
                         {("0", "simnic0", "simnic0", "a b;$c"), ("1", "simnic0:2", "simnic0:2", "a b;$c")})
        self.assertEqual({host for row in job.rows for host in hosts_of(row)}, {"node1", "node2", "node3"})
        self.assertEqual(sorted(self.read("logins").splitlines()), ["me@node3 sh", "node1 sh", "node2 sh"])

    def test_64_logins_go_on_at_once_within_the_usual_open_files(self):
        """No login ends before 64 have begun. Two descriptors for each host would not fit."""
        os.mkfifo(self.path("gate"))
        self.write("ssh", self.read("ssh").replace('exec "$@"', 'read -r _ <>gate; exec "$@"'))
        job = self.start_through(f"mesh --hosts node[1-70] --pattern ring {QUICK}", under="prlimit --nofile=200")
        job.until(lambda: os.path.exists(self.path("logins")) and len(self.read("logins").splitlines()) >= 64)
        with open(self.path("gate"), "w") as gate:
            print(70 * "\n", end="", file=gate, flush=True)
            self.assertIn("70 of 70 paths measured", job.wait(0).out)
        self.assertIn("raise the hard limit of ulimit -n to 198",
                      self.run_it("mesh --hosts node[1-70] --ssh-command ./ssh", 1, under="prlimit --nofile=100").err)

    def test_hosts_that_cannot_be_used_are_named_and_the_others_measured(self):
        self.write("refuses", "echo 'ssh: connect to host refuses port 22: Connection refused' >&2; exit 255\n")
        self.write("hangs", "exec sleep 1000\n")
        self.write("bare", "unset LD_PRELOAD; export RDMAV_DRIVERS=none SYSFS_PATH=$PWD\n")
        job = self.through(f"mesh --hosts a,refuses,b,hangs,bare,c {QUICK} --barrier-timeout 3", 1)
        assert_only_these_failed(self, job, ["refuses", "hangs", "bare"], 30)
        self.assertSays(job.err, "refuses is left out: cannot log in: .*Connection refused",
                        "hangs is left out: the login hangs",
                        "bare is left out: .*no RDMA")
        self.assertSays(job.out, "6 of 30 paths measured", "suspect refuses", "suspect hangs", "suspect bare")

    def test_a_ring_closes_around_a_host_that_is_lost(self):
        self.write("b", "exit 255\n")
        job = self.through(f"mesh --hosts a,b,c,d --pattern ring {QUICK}", 1)
        self.assertEqual(sorted("".join(hosts_of(row)) + row["status"] for row in job.rows),
                         ["abfailed", "acok", "bcfailed", "cdok", "daok"])
        self.assertSays(job.out, "suspect b.*: of its 2 paths 2 failed")

    def test_the_files_say_so_when_no_host_answers(self):
        job = self.measure("mesh --hosts a,b --ssh-command false", 1)
        assert_only_these_failed(self, job, ["a", "b"], 2)

    def test_nothing_is_left_after_ctrl_c_or_a_kill(self):
        self.hide_program()
        for number, code in (signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL):
            job = self.start_through(f"mesh --hosts a,b,c {ENDLESS} --timeout 20s --json m{code}.json")
            job.until(lambda: job.rows)
            job.signal(number)
            job.wait(code)
            if number == signal.SIGINT:
                self.assertEqual(self.leftovers(), [])
                self.assertEqual(len(json.loads(self.read("m130.json"))), len(job.rows))
            self.until_nothing_is_left()

    def test_a_login_that_hangs_ends_with_its_coordinator(self):
        self.write("b", "exec sleep 1000\n")
        for number in signal.SIGINT, signal.SIGKILL:
            job = self.start_through("mesh --hosts a,b")
            job.until(lambda: "b" in self.leftovers())
            job.signal(number)
            job.wait()
            self.until_nothing_is_left()


class StartedRanks(product.SimulatedCase):
    def setUp(self):
        super().setUp()
        self.port = free_port()

    def rank(self, rank, arguments, **variables):
        env = {"SIMNIC_HOST": f"node{rank}", "SIMNIC_LOG": "/dev/null", **{k: str(v) for k, v in variables.items()}}
        return self.start_test(f"mesh {arguments}", env=env)

    def numbered(self, rank, ranks, arguments, **variables):
        return self.rank(rank, f"--rank {rank} --ranks {ranks} --coordinator localhost:{self.port} {arguments}",
                         **variables)

    def assertMeasured(self, ranks, size):
        self.assertEqual([rank.wait(0).out + rank.err for rank in ranks[1:]], (size - 1) * [""])
        self.assertEqual(launch.paths_of(ranks[0].wait(0).rows), launch.every_path(size))

    def test_each_launchers_variables_make_a_job(self):
        meeting = {"MASTER_ADDR": "localhost", "MASTER_PORT": self.port}
        for name, variables in {
            "RANK": {"WORLD_SIZE": 3, **meeting},
            "JOB_COMPLETION_INDEX": {"WORLD_SIZE": 3, **meeting},
            "SLURM_PROCID": {"SLURM_NTASKS": 3, "SLURM_STEP_NODELIST": "127.0.0.[1-3]", "SLURM_JOB_ID": self.port},
        }.items():
            ranks = [self.rank(rank, QUICK, **{name: rank}, **variables) for rank in (2, 1, 0)]
            self.assertMeasured(ranks[::-1], 3)

    def test_torchruns_own_port_is_left_to_it(self):
        with socket.create_server(("127.0.0.1", self.port)):
            variables = {"WORLD_SIZE": 2, "MASTER_ADDR": "localhost", "MASTER_PORT": self.port}
            [row] = self.rank(0, QUICK, RANK=0, **variables).wait(1).rows
            self.assertIn("Address already in use", row["error"])
            self.assertMeasured([self.rank(rank, QUICK, RANK=rank, TORCHELASTIC_USE_AGENT_STORE=True, **variables)
                                 for rank in (0, 1)], 2)

    def test_what_is_missing_is_named(self):
        for arguments, variables, reason in (
            ("--rank 1", {}, "give --ranks"), ("--ranks 2", {}, "give --rank,"),
            ("--rank 0 --ranks 2", {}, "give --coordinator"), ("--rank 2 --ranks 2", {}, "count from 0"),
            ("--rank 0 --ranks 2 --coordinator a:b", {}, "HOST:PORT"), ("", {"RANK": "x"}, "RANK is 'x'"),
            ("", {"SLURM_PROCID": 0, "SLURM_NTASKS": 2, "ENVIRONMENT": "BATCH"}, "put srun before"),
        ):
            self.assertIn(reason, self.rank(0, arguments, **variables).wait(2).err)

    def test_a_job_admits_only_its_own_ranks(self):
        for name in "ours", "theirs":
            self.write(name, 10 * name)
            os.chmod(self.path(name), 0o600)
        ours = f"{QUICK} --key-file ours"
        ranks = [self.numbered(rank, 3, ours) for rank in (0, 1)]
        for ranks_said, arguments, reason in ((3, f"{QUICK} --key-file theirs", "another --key-file"),
                                              (3, QUICK, "another --key-file"), (4, ours, "this job has 3 ranks")):
            self.assertIn(reason, self.numbered(2, ranks_said, arguments).wait(1).err)
        with socket.create_connection(("127.0.0.1", self.port)) as silent, \
                socket.create_connection(("127.0.0.1", self.port)) as browser:
            browser.sendall(b"GET / HTTP/1.0\r\n\r\n")
            self.assertMeasured([*ranks, self.numbered(2, 3, ours)], 3)
            self.assertLess(len(silent.recv(1000)), 40)

    def test_without_a_key_it_keeps_out_the_ranks_of_other_jobs(self):
        first = self.numbered(0, 2, QUICK, SLURM_JOB_ID=7)
        self.assertIn("belongs to another job", self.numbered(1, 2, QUICK, SLURM_JOB_ID=8).wait(1).err)
        self.assertMeasured([first, self.numbered(1, 2, QUICK, SLURM_JOB_ID=7)], 2)

    def test_a_rank_that_never_starts_is_named_with_its_host(self):
        slurm = {"SLURM_NTASKS": 4, "SLURM_STEP_NODELIST": "node[0-3]", "MASTER_ADDR": "localhost",
                 "MASTER_PORT": self.port}
        *others, job = [self.rank(rank, f"{QUICK} --barrier-timeout 3", SLURM_PROCID=rank, **slurm) for rank in (3, 1,
                                                                                                                 0)]
        self.assertIn("node2 (rank 2) is left out: it has not joined within 3 s", job.wait(1).err)
        assert_only_these_failed(self, job, ["node2"], 12)
        self.assertEqual([rank.wait().code for rank in others], [0, 0])

    def test_a_rank_that_is_killed_or_ended_is_named_and_the_rest_measured(self):
        """The signal comes in the first of its four paths."""
        arguments = "--duration 50ms --warmup 0 --events --size 8 --timeout 5s --bidirectional --tolerance 99.999"
        for number, cause in (signal.SIGKILL, "it has died"), (signal.SIGTERM, "a signal"):
            fate = product.signal_at(10, number)
            job, *others = [self.numbered(rank, 5, arguments, **(fate if rank == 2 else {})) for rank in range(5)]
            self.assertIn(f"node2 (rank 2) is left out: {cause}", job.wait(1).err)
            self.assertEqual([row["status"] for row in job.rows if "node2" not in row["rail"]], 6 * ["ok"], job)
            self.assertEqual(len(job.rows), 10)
            self.assertEqual(re.findall(r"suspect (\w+)", job.out), ["node2"], job)
            self.assertEqual([rank.wait().code for rank in others], [0, -9 if number == signal.SIGKILL else 0, 0, 0])

    def test_a_signal_to_one_rank_in_mid_run_does_not_pass_for_ctrl_c(self):
        arguments = "--pattern ring -D 0.5s --rate 1k --warmup 0 --events --timeout 20s"
        job = self.numbered(0, 2, arguments)
        self.numbered(1, 2, arguments, **product.signal_at(10, signal.SIGTERM))
        self.assertIn("node1 (rank 1) is left out: a signal has stopped it", job.wait(1).err)
        self.assertNotIn("interrupted", [row["status"] for row in job.rows])

    def test_the_ranks_end_when_rank_0_is_killed(self):
        job, *others = [self.numbered(rank, 3, ENDLESS) for rank in range(3)]
        job.until(lambda: job.rows)
        job.signal(signal.SIGKILL)
        self.assertEqual([rank.wait(1).err for rank in others],
                         ["rdmabench: rank 0 has died or hangs, so the job ends\n", ""])
        self.start(f"report {job.csv} --html page.html").wait()
        self.assertIn("0 of 6 planned points", self.read("page.html"))

    def test_an_interrupted_job_closes_its_files(self):
        job, other = [self.numbered(rank, 2, f"{ENDLESS} --timeout 20s --json m.json") for rank in range(2)]
        job.until(lambda: job.rows)
        job.signal(signal.SIGINT)
        self.assertIn("it was interrupted", job.wait(130).err)
        self.assertEqual(len(json.loads(self.read("m.json"))), len(job.rows))
        other.wait(0)
