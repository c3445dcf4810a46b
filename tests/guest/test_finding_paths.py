"""A server with no options is reached by a management address, over routed rails, and from a container."""

import re
import socket

from network import OTHER_RXE, RXE, SIW, GuestCase, load_modules, sh
from shim import shimmed

QUICK = "-s 64 -n 20 --warmup 0"
MANAGEMENT = "127.0.0.1"


def devices_of(done):
    return [(row["device"], row["server_device"]) for row in done.rows if row["kind"] == "point"]


class Management(GuestCase):
    def test_the_client_picks_a_pair_and_says_which(self):
        server = self.server()
        for options, device, address in ("-d rxe1", "rxe1", OTHER_RXE), ("--server-device siw0", "siw0", SIW):
            done = self.measure(f"bw {MANAGEMENT} {options} {QUICK}")
            self.assertEqual(devices_of(done), [(device, device)])
            self.assertIn(f"{MANAGEMENT} is measured from {address} ({device}) to {address} ({device})", done.err)
        self.assertIn("is measured from", self.measure(f"lat localhost {QUICK} --background 64").err)
        self.assertEqual(len(devices_of(self.measure(f"bw {MANAGEMENT} --all-rails {QUICK}"))), 3)
        self.assertEqual(server.err, "")

    def test_an_rdma_address_is_measured_as_given(self):
        self.server()
        done = self.measure(f"bw {OTHER_RXE} {QUICK}")
        self.assertEqual((devices_of(done), done.err), ([("rxe1", "rxe1")], ""))

    def test_the_client_follows_the_servers_carrier(self):
        for host in RXE, SIW, MANAGEMENT:
            for ours, theirs, carrier in ("", "--tcp", "TCP"), ("--tcp", "", "rdma_cm"):
                server = self.server(f"--once {theirs}")
                self.assertIn(f"listens over {carrier}", self.measure(f"bw {host} {ours} {QUICK}").err)
                self.assertEqual(server.wait(0).err, "")

    def test_the_list_obeys_bind_allow_and_device(self):
        server = self.server(f"--allow {RXE}")
        self.assertIn("not in the server's --allow list", self.measure(f"bw {MANAGEMENT} {QUICK}", 1).err)
        server.end()
        server = self.server(f"--bind {RXE}")
        self.assertRaises(ConnectionRefusedError, socket.create_connection, (MANAGEMENT, 28615))
        server.end()
        self.server("--device rxe1")
        self.assertEqual(devices_of(self.measure(f"bw {MANAGEMENT} {QUICK}")), [("rxe1", "rxe1")])
        self.assertIn("no RDMA port here has a route", self.measure(f"bw {MANAGEMENT} -d rxe0 {QUICK}", 1).err)

    def test_a_server_works_without_the_port_for_its_list(self):
        with socket.create_server(("", 28615)):
            self.assertIn("28615 is not free", self.server().out)
            self.measure(f"bw {RXE} {QUICK}")


class RoutedRails(GuestCase):
    """Two rails, each with a subnet for the client's port and another for the server's, and a router between."""

    @classmethod
    def setUpClass(cls):
        load_modules("veth")
        sh("mkdir -p /run/netns && ip netns add router && ip netns exec router sysctl -qw net.ipv4.ip_forward=1")
        for rail in 1, 2:
            for end, own in ("c", 1), ("s", 2):
                netdev, net = f"{end}{rail}", f"172.{20 + rail}.{own}"
                sh(f"ip link add {netdev} type veth peer name {netdev} netns router &&"
                   f"ip -n router address add {net}.254/24 dev {netdev} && ip -n router link set {netdev} up &&"
                   f"sysctl -qw net.ipv4.conf.{netdev}.accept_local=1 &&"
                   f"ip address add {net}.1/24 dev {netdev} && ip link set {netdev} up &&"
                   f"ip route add 172.{20 + rail}.0.0/16 via {net}.254 dev {netdev} metric {own} &&"
                   f"rdma link add rxe_{netdev} type rxe netdev {netdev}")

    def test_a_device_reaches_its_routed_peer(self):
        self.server()
        for host, options in ("172.22.2.1", ""), (MANAGEMENT, "--server-device rxe_s2"):
            done = self.measure(f"bw {host} -d rxe_c2 {options} {QUICK} --verify")
            self.assertEqual(devices_of(done), [("rxe_c2", "rxe_s2")])

    def test_all_rails_pairs_ports_by_their_routes(self):
        """Each end sees only its own devices, as on two hosts."""
        self.server(under=only("rxe_s1", "rxe_s2"))
        done = self.measure(f"bw {MANAGEMENT} --all-rails {QUICK}", under=only("rxe_c1", "rxe_c2"))
        self.assertEqual(devices_of(done), [("rxe_c1", "rxe_s1"), ("rxe_c2", "rxe_s2")])


def container(prepare, flags=""):
    """A prefix that runs a command in a mount namespace of its own, after those shell commands."""
    return ["unshare", "--mount", *flags.split(), "sh", "-c", f'{prepare} && exec "$@"', "sh"]


def with_nodes(*patterns):
    copies = "".join(f" && cp -a /run/nodes/{pattern} /dev/infiniband" for pattern in patterns)
    return ("mkdir -p /run/nodes && mount --bind /dev/infiniband /run/nodes && "
            f"mount -t tmpfs none /dev/infiniband{copies}")


def only(*devices):
    nodes = [sh(f"grep -lx {device} /sys/class/infiniband_verbs/*/ibdev").split("/")[4] for device in devices]
    return container(with_nodes("rdma_cm", *nodes))


class Containers(GuestCase):
    def test_each_missing_piece_is_named_with_what_adds_it(self):
        providers = "mount -t tmpfs none /etc/libibverbs.d"
        for under, message in ((container(with_nodes()), "no device node.*--device /dev/infiniband"),
                               (container(with_nodes("uverbs*")), "--device /dev/infiniband/rdma_cm"),
                               (container(providers), "provider is not installed.*ibverbs-providers"),
                               (container("ip link set lo up", "--net"), "--network host")):
            for command in "devices", "check", f"bw {RXE} --timeout 0.3":
                with self.subTest(message=message, command=command):
                    done = self.start(command, under=under).wait()
                    self.assertSays(done.out + done.err, message)
        healthy = self.run_it("devices").out + self.run_it("check").out
        self.assertNotRegex(healthy, "container|provider|namespace")

    def test_a_container_with_every_piece_measures(self):
        self.server()
        sh(f"chmod 777 {self.folder} && chmod 666 /dev/infiniband/*")
        user = "prlimit --memlock={} setpriv --reuid 65534 --regid 65534 --clear-groups"
        inside = container(with_nodes("rdma_cm", "uverbs*"), "--pid --fork --uts --ipc")
        self.measure(f"bw {MANAGEMENT} {QUICK}", under=inside + user.format("unlimited").split())
        self.assertIn("--ulimit memlock=-1",
                      self.measure(f"bw {MANAGEMENT} -s 8M", 1, under=inside + user.format(65536).split()).err)


class Priorities(GuestCase):
    def test_the_tos_selects_the_vlan_priority_for_each_value(self):
        load_modules("8021q", "dummy")
        sh("ip link add trunk up type dummy && rdma link add rxe_trunk type rxe netdev trunk &&"
           "ip link add vlan5 link trunk up type vlan id 5 egress-qos-map 2:3 6:5 && "
           "ip address add 10.5.0.1/24 dev vlan5")
        log = shimmed(self, LOG_PATHS=1)
        server = self.server(env=log)
        client = self.measure(f"bw 10.5.0.1 --tos 0,106,16 {QUICK}", env=log)
        for process in client, server:
            self.assertEqual(re.findall(r"sl=(\d) tos=([1-9]\d*)", process.err), [("3", "106"), ("5", "16")])

    def test_pause_counters_come_from_the_netdev(self):
        self.server()
        row, = self.measure(f"bw {RXE} {QUICK}", env=shimmed(self, PAUSES=1)).rows
        self.assertEqual([row[f"prio{n}_pause_{what}"] for n,
                          what in ((3, "frames"), (3, "us"), (0, "frames"), (1, "frames"))],
                         ["7", "250", "0", ""])
        self.assertIn("7 pause frames in priority 3, for 250 us", row["notes"])
        self.assertNotIn("pause", self.measure(f"bw {RXE} {QUICK}").rows[0]["notes"])
