"""Several hosts in one guest: a Soft-RoCE device for each, on a bridge."""

from network import load_modules, sh

COUNT = 4
DEVICES = ",".join(f"rxe_host{number}" for number in range(COUNT))
# One packet at a time: a delay can reorder several, and that would make a healthy path lossy.
TO_FIND_THE_SLOW = "lat --size 4k --iters 3 --warmup 0 --events --qp-timeout 20 --timeout 20s --tolerance 100"


def make():
    load_modules("veth", "sch_netem", "bridge")
    commands = ["ip link add switch mtu 9000 up type bridge"]
    for number in range(COUNT):
        netdev = f"host{number}"
        commands += [
            f"ip link add {netdev} mtu 9000 type veth peer name cable{number} mtu 9000",
            f"ip link set cable{number} master switch up",
            *(f"echo 1 >/proc/sys/net/ipv4/conf/{netdev}/{name}" for name in ("accept_local", "arp_ignore")),
            f"ip address add 10.200.0.{number + 1}/24 dev {netdev}",
            f"ip link set {netdev} up",
            f"rdma link add rxe_{netdev} type rxe netdev {netdev}",
        ]
    sh(" && ".join(commands))


def shape(case, number, netem):
    """What leaves one host, until the test ends. Changing the qdisc back would leave its rate in force."""
    sh(f"tc qdisc add dev host{number} root netem limit 10000 {netem}")
    case.addCleanup(sh, f"tc qdisc del dev host{number} root")


def slow_down(case, slow):
    """A rate spares the small messages that set a test up. The delay evens out the guest's own noise."""
    for number in range(COUNT):
        shape(case, number, "delay 5ms" + " rate 200kbit" * (number == slow))
