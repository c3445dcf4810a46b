"""The hosts of the script `fabric`: four with two rails each, on two leaves. Only node1 has the program."""

import functools
import glob
import os

import network
import product
from network import sh

HOSTS, RAILS = 4, 2
STATE = "/run/fabric"

# Sleeping threads leave the guest's two CPUs to the devices.
QUICK = "--size 4k --depth 4 --iters 20 --warmup 0 --events"


def on(host):
    """A prefix that runs a command with that host's name, devices and /var/tmp, in the test's folder."""
    with open(f"{STATE}/sshd{host}.pid") as file:
        return ["nsenter", "--target", file.read().strip(), "--mount", "--uts", "--wd=."]


@functools.cache
def make():
    """It lasts as long as the guest does."""
    sh(f"{os.path.dirname(os.path.abspath(__file__))}/fabric {HOSTS} {RAILS}")
    sh(" ".join([*on(1), "cp", network.PROGRAM, "/var/tmp/rdmabench"]))


def leftovers():
    """The names of the processes and files that a run may leave on the hosts."""
    found = glob.glob("/dev/shm/rdmabench.*") + glob.glob("/run/rdmabench.*")
    for host in range(1, HOSTS + 1):
        found += glob.glob(f"/proc/{on(host)[2]}/root/var/tmp/rdmabench.*")
    return found + [name for _, name in processes() if name in ("rdmabench", "ssh")]


def processes():
    for path in glob.glob("/proc/[0-9]*/stat"):
        try:
            with open(path) as file:
                number, _, rest = file.read().partition(" (")
        except OSError:
            continue
        name, _, state = rest.rpartition(") ")
        if not state.startswith("Z"):
            yield int(number), name


def rank_on(host):
    """The process that a job has on that host."""
    wanted = os.readlink(f"/proc/{on(host)[2]}/ns/uts")
    [found] = [pid for pid, name in processes() if name == "rdmabench" and os.readlink(f"/proc/{pid}/ns/uts") == wanted]
    return found


def ends_of(row):
    """Each as a host's number and a rail's, which count from 1."""
    hosts = [int(end.partition("/")[0].removeprefix("node")) for end in row["rail"].split(">")]
    return (hosts[0], int(row["sender_rail"]) + 1), (hosts[1], int(row["receiver_rail"]) + 1)


class Case(product.Case):
    """Commands run on node1."""

    program = "/var/tmp/rdmabench"

    @classmethod
    def setUpClass(cls):
        make()

    def start(self, arguments, env=None, under=""):
        """Under a prefix of on(), it is the program of a launcher, which every host has."""
        program = network.PROGRAM if under else self.program
        return self.spawn([*(under or on(1)), program, *product.words(arguments)], env)

    def harm(self, command, undo):
        sh(command)
        self.addCleanup(sh, undo)

    def until_nothing_is_left(self):
        self.spawn("sleep 1000").until(lambda: not leftovers(), 30)
