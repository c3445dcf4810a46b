"""The example batch script under a one-node Slurm, from the packages that scripts/test unpacks."""

import os
import signal

import hosts
import launch
import network
import product
from network import sh

PACKAGES = os.path.join(product.BUILD, "..", "slurm")
STATE = "/run/slurm"
QUICK = "lat --iters 5 --warmup 0 --events --timeout 20s --tolerance 10000"
CONFIGURATION = f"""
ClusterName=test
SlurmctldHost=guest(127.0.0.1)
SlurmUser=root
StateSaveLocation={STATE}
SlurmdSpoolDir={STATE}/spool
SlurmctldPidFile={STATE}/slurmctld.pid
SlurmdPidFile={STATE}/slurmd.pid
TmpFS=/run
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MessageTimeout=60
ReturnToService=2
SlurmdParameters=config_overrides
NodeName=guest NodeAddr=127.0.0.1 CPUs={hosts.COUNT}
PartitionName=all Nodes=guest Default=YES
"""


def install():
    """Over the guest's /usr, which lasts as long as the guest does."""
    network.load_modules("overlay")
    sh(f"mkdir -p {STATE}/spool {STATE}/links/sbin {STATE}/links/bin /run/munge")
    for folder in "sbin", "bin":
        for name in os.listdir(f"{PACKAGES}/usr/{folder}"):
            if name.endswith("-wlm"):
                os.symlink(name, f"{STATE}/links/{folder}/{name.removesuffix('-wlm')}")
    sh(f"mount -t overlay -o ro,lowerdir={STATE}/links:{os.path.realpath(PACKAGES)}/usr:/usr overlay /usr")
    sh(f"mungekey --create --keyfile {STATE}/munge.key")
    with open(f"{STATE}/slurm.conf", "w") as file:
        file.write(CONFIGURATION)
    # No cgroup is used, but slurmd loads a plugin for them, and the other one needs systemd.
    with open(f"{STATE}/cgroup.conf", "w") as file:
        file.write("CgroupPlugin=cgroup/v1\n")


class Slurm(network.GuestCase):
    env = {"SLURM_CONF": f"{STATE}/slurm.conf", "RDMABENCH": network.PROGRAM}

    @classmethod
    def setUpClass(cls):
        hosts.make()
        install()

    def setUp(self):
        super().setUp()
        self.spawn(f"munged --foreground --force --key-file {STATE}/munge.key --seed-file {STATE}/munge.seed"
                   f" --pid-file {STATE}/munge.pid").until(lambda: os.path.exists("/run/munge/munge.socket.2"))
        self.spawn("slurmctld -D -c").until_it_says("Running as primary")
        self.spawn("slurmd -D").until(lambda: self.spawn("sinfo -h -o %T").wait().out.strip() == "idle", 120)

    def submit(self, arguments):
        job = self.spawn(f"sbatch --parsable --wait --ntasks-per-node {hosts.COUNT} {product.ROOT}/scripts/mesh.sbatch"
                         f" {arguments} --device {hosts.DEVICES}")
        job.until(lambda: any(name.endswith(".log") for name in os.listdir(self.folder)))
        [log] = [name for name in os.listdir(self.folder) if name.endswith(".log")]
        self.name = log.removesuffix(".log")
        job.csv = self.path(f"{self.name}.csv")
        return job

    def test_the_batch_script_singles_out_a_slow_rank(self):
        hosts.slow_down(self, 2)
        job = self.submit(hosts.TO_FIND_THE_SLOW).wait()
        log = self.read(f"{self.name}.log")
        self.assertEqual(job.code, 3, log)
        self.assertSays(log, "12 of 12 paths measured", r"suspect guest/rxe_host2: of its 6 paths 6 are slow")
        self.assertEqual(launch.paths_of(job.rows), launch.every_path(hosts.COUNT))
        self.assertIn("guest/rxe_host2", self.read(f"{self.name}.html"))

    def test_srun_with_pmix_does_too(self):
        job = self.spawn(f"srun --mpi=pmix --ntasks {hosts.COUNT} {network.PROGRAM} mesh {QUICK} --device {hosts.DEVICES}")
        self.assertIn("12 of 12 paths measured", job.wait(0).out)

    def test_a_rank_that_dies_is_named_and_the_rest_measured(self):
        job = self.submit(f"{QUICK} --repeat 10")
        job.until(lambda: job.rows)
        tasks = [line.split() for line in self.spawn("scontrol listpids").wait(0).out.splitlines()]
        [victim] = [words[0] for words in tasks if words[2:3] == ["0"] and words[4] == "3"]
        os.kill(int(victim), signal.SIGKILL)
        self.assertNotEqual(job.wait().code, 0)
        self.assertIn("guest (rank 3) is left out: it has died", self.read(f"{self.name}.log"))
        self.assertEqual([row["status"] for row in job.rows if "/3" not in row["rail"]], 60 * ["ok"])
