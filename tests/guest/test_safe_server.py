"""Which addresses a server takes, and which GIDs the ends choose. The guest has no network card."""

import ctypes
import os
import socket

from network import RXE, SIW, GuestCase, Wire, load_modules, sh

QUICK = "-s 64 -n 20 --warmup 0"
PUBLIC, PRIVATE, ON_LINK = "198.18.9.1", "172.30.9.1", "198.18.1.2"
OWN = "198.18.1.1"
CLONE_NEWNET = 0x40000000


def socket_outside():
    """A socket stays in the network namespace in which it was made."""
    with open("/proc/thread-self/ns/net") as own, open("/run/netns/outside") as outside:
        assert ctypes.CDLL(None).setns(outside.fileno(), CLONE_NEWNET) == 0
        made = socket.socket()
        assert ctypes.CDLL(None).setns(own.fileno(), CLONE_NEWNET) == 0
    return made


class Strangers(GuestCase):
    """They come from another network namespace, through a router or from the link."""

    @classmethod
    def setUpClass(cls):
        load_modules("veth")
        sh("mkdir -p /run/netns && ip netns add outside &&"
           "ip link add door up type veth peer name door netns outside &&"
           f"ip address add {OWN}/24 dev door && ip -n outside link set door up &&"
           f"ip route add {PUBLIC} via {ON_LINK} && ip route add {PRIVATE} via {ON_LINK}")
        for address in f"{ON_LINK}/24", PUBLIC, PRIVATE:
            sh(f"ip -n outside address add {address} dev door")

    def answer(self, source, port=28615):
        with socket_outside() as connection:
            connection.settimeout(20)
            connection.bind((source, 0))
            connection.connect((OWN, port))
            return connection.recv(9999).decode(errors="replace")

    def test_a_public_address_is_refused_unless_it_is_allowed(self):
        server = self.server("--tcp")
        for port in 18615, 28615:
            self.assertSays(self.answer(PUBLIC, port), f"{PUBLIC} is a public address.*--allow any")
        for source in PRIVATE, ON_LINK:
            self.assertIn(RXE, self.answer(source))
        server.end()
        for allowed in "any", PUBLIC:
            server = self.server(f"--allow {allowed}")
            self.assertIn(RXE, self.answer(PUBLIC))
            server.end()

    def test_with_a_key_only_its_holder_hears_the_addresses(self):
        self.write("key", "a secret of sufficient length")
        os.chmod(self.path("key"), 0o600)
        server = self.server("--key-file key")
        self.assertRegex(self.answer(PUBLIC), r"^(RDMB\0{4})+$")
        self.assertIn("is measured from", self.measure(f"bw 127.0.0.1 --key-file key {QUICK}").err)
        self.measure(f"bw {SIW} --key-file key {QUICK}")
        self.assertEqual(server.err, "")
        self.assertIn("the server has a key and the client has none", self.measure(f"bw 127.0.0.1 {QUICK}", 1).err)


class Gids(GuestCase):
    def test_gids_of_different_kinds_are_named_on_both_ends(self):
        server = self.server("--tcp --once -d rxe0")
        client = self.measure(f"bw {RXE} --tcp -d rxe0 -x 0 {QUICK}", 1)
        for end in client, server.wait(1):
            self.assertSays(end.err, rf"client's fe80:\S+ \(index 0\) is link-local.*server's ::ffff:{RXE} .* is IPv4")

    def test_the_ends_find_the_network_that_both_ports_have(self):
        wire = Wire()
        sh(f"ip address add fd00:9::2/64 dev {wire.far_netdev} nodad")
        self.server("--tcp")
        # The server's own choice is the address that it was reached at, and the client's port has only IPv4.
        self.measure(f"bw fd00:9::2 --tcp -d {wire.device} --server-device {wire.far_device} {QUICK} --verify")
