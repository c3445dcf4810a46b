"""The guest's devices, and wires that can lose, delay and break."""

import itertools
import os
import shutil
import subprocess

import product

RXE, RXE_V6, OTHER_RXE = "192.0.2.1", "2001:db8:1::1", "198.51.100.1"
SIW, SIW_V6 = "203.0.113.1", "2001:db8:3::1"
BOTH = {"rxe0": RXE, "siw0": SIW}

# Programs start slowly from the shared folder.
PROGRAM = shutil.copy(product.RDMABENCH, "/run/rdmabench")

_numbers = itertools.count(1)
_at_boot = {kind: set(os.listdir(f"/sys/class/{kind}")) for kind in ("infiniband", "net")}


def sh(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def load_modules(*names):
    sh(f"modprobe -d {os.environ['GUEST_MODULES']} -a {' '.join(names)}")


def new_cgroup(case, limits):
    """A prefix that runs a command in a new cgroup, below one that has those files set."""
    group = f"/sys/fs/cgroup/limited{next(_numbers)}"
    sh(f"mkdir -p {group}/inner")
    for name, value in limits.items():
        sh(f"echo {value} >{group}/{name}")
    case.addCleanup(sh, f"rmdir {group}/inner {group}")
    return ["sh", "-c", f'echo $$ >{group}/inner/cgroup.procs && exec "$@"', "sh"]


class GuestCase(product.Case):
    program = PROGRAM

    @classmethod
    def tearDownClass(cls):
        """Classes share a guest, so each takes away the devices that it added. A veth goes with its peer."""
        for kind, tool in ("infiniband", "rdma"), ("net", "ip"):
            while added := set(os.listdir(f"/sys/class/{kind}")) - _at_boot[kind]:
                sh(f"{tool} link delete {min(added)}")


class Wire:
    """A Soft-RoCE device on each end of a veth pair, since traffic inside one device passes no qdisc."""

    def __init__(self):
        number = next(_numbers)
        self.near, self.far = f"10.{number}.0.1", f"10.{number}.0.2"
        self.netdev, self.far_netdev = f"near{number}", f"far{number}"
        self.device, self.far_device = f"rxe_{self.netdev}", f"rxe_{self.far_netdev}"
        self.path = f"{self.far} --bind {self.near}"
        self.beside = f"localhost --tcp -d {self.device} --server-device {self.far_device}"
        load_modules("veth", "sch_netem")
        sh(f"ip link add {self.netdev} mtu 9000 type veth peer name {self.far_netdev} mtu 9000")
        for netdev, address in (self.netdev, self.near), (self.far_netdev, self.far):
            sh(f"echo 1 >/proc/sys/net/ipv4/conf/{netdev}/accept_local && ip address add {address}/24 dev {netdev} &&"
               f"ip link set {netdev} up && tc qdisc add dev {netdev} root netem limit 10000 &&"
               f"rdma link add rxe_{netdev} type rxe netdev {netdev}")
            # Two receiving CPUs would reorder packets, and that causes real loss and retransmissions.
            sh(f"echo 1 | tee /sys/class/net/{netdev}/queues/rx-*/rps_cpus")
        for netdev, address, peer in (self.netdev, self.far, self.far_netdev), (self.far_netdev, self.near, self.netdev):
            sh(f"ip neighbour replace {address} dev {netdev} lladdr $(cat /sys/class/net/{peer}/address)")

    def shape(self, netem=""):
        """What leaves the near end."""
        sh(f"tc qdisc change dev {self.netdev} root netem limit 10000 {netem}")

    def drop_every(self, case, count):
        """One in that many of the packets that leave the near end, until the test ends. netem's loss has no seed."""
        load_modules("sch_ingress", "cls_matchall", "act_gact")
        sh(f"tc qdisc add dev {self.far_netdev} ingress &&"
           f"tc filter add dev {self.far_netdev} ingress matchall action pass random determ drop {count}")
        case.addCleanup(sh, f"tc qdisc del dev {self.far_netdev} ingress")
