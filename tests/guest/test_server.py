"""A standing server: its limits, and what is left after many clients."""

import os
import random
import re
import signal
import socket
import time

from network import RXE, SIW, new_cgroup, sh
from product import FULL
from test_faults import NO_HANG, QUICK, ROGUE
import test_faults

ENDLESS = "-s 64 -t 1 -e -D 0 --interval 0.1"


class ServerCase(test_faults.FaultCase):
    def hold(self, arguments):
        client = self.start_test(f"bw {ENDLESS} {arguments}")
        return client.until(lambda: client.rows)


class Serving(ServerCase):
    def test_several_clients_at_once_each_in_its_own_domain(self):
        server = self.server()
        clients = [self.hold(host) for host in (RXE, RXE, SIW)]
        threads = os.listdir(f"/proc/{server.pid}/task")
        qps = re.findall(r"link (\S+) .* pdn (\d+) pid (\d+)", sh("rdma resource show qp"))
        self.assertEqual(len({(link, domain) for link, domain, thread in qps if thread in threads}), 6, qps)
        for client in clients:
            client.signal(signal.SIGINT)
            client.wait(130)

    def test_a_full_server_gives_its_reason(self):
        for host, carrier in (RXE, ""), (SIW, ""), (RXE, "--tcp"):
            server = self.server(f"--max-clients 1 {carrier}")
            holder = self.hold(f"{host} {carrier}")
            self.refused(f"bw {host} {carrier}", "refused: the server is full, with --max-clients 1")
            holder.end()
            server.until_it_says("interrupted")
            self.until_idle(server)
            self.still_serves(f"{host} {carrier}")
            server.end()

    def test_the_memory_limit_is_for_all_clients_together(self):
        self.server("--max-memory 6M")
        for host in RXE, SIW:
            client = self.measure(f"bw {host} -s 8M,64 -n 1 --warmup 0", code=1)
            self.assertSays(client.err, r"needs 8\.\d+ MiB, and --max-memory allows 6 MiB")
            self.assertEqual([row["status"] for row in client.rows], ["failed", "ok"])
        self.hold(f"{RXE} --working-set 4M")
        self.refused(f"bw {SIW} -s 4M", "other clients hold 4")

    def test_only_allowed_subnets_are_served_and_repeats_are_counted(self):
        server = self.server("--allow 198.51.100.0/24,2001:db8::/32")
        for host in RXE, SIW, RXE, RXE:
            self.refused(f"bw {host}", f"refused: {host} is not in the server's --allow list")
        self.still_serves("198.51.100.1")
        self.still_serves("2001:db8:3::1")
        server.end()
        self.assertSays(server.err, f"{RXE} is not in .*more time")
        self.assertEqual(len(server.out.splitlines()), 5, server)

    def test_a_silent_caller_holds_no_place(self):
        server = self.server("--max-clients 1")
        for host in RXE, SIW:
            self.spawn([ROGUE, "client", host, "silent"]).until_it_says("connected")
            self.still_serves(host)
            server.until_it_says(f"client at {host} has been silent", NO_HANG)

    def test_a_client_without_a_plan_is_put_out(self):
        self.server("--max-clients 1")
        self.assertSays(self.spawn([ROGUE, "client", RXE, "idle"]).wait(0, 30).out, "nothing but heartbeats for 10s")
        self.still_serves(RXE)

    def test_once_is_not_spent_on_a_port_probe(self):
        server = self.server("--once --tcp")
        socket.create_connection(("localhost", 18615)).close()
        server.until_it_says("lost the client")
        self.still_serves(f"{RXE} --tcp")
        server.wait(0, NO_HANG)


class InACgroup(ServerCase):
    """Not for builds with a sanitizer, whose own memory would use up the limit."""

    def test_what_would_not_fit_the_cgroup_is_refused(self):
        limited = new_cgroup(self, {"memory.max": "100M"})
        message = "server's cgroup has room for .* within its memory limit of 100 MiB"
        server = self.server(under=limited)
        client = self.measure(f"bw {RXE} --working-set 128M,80M {QUICK}", code=1)
        self.assertSays(client.err, "needs 128.* " + message)
        self.assertEqual([row["status"] for row in client.rows], ["failed", "ok"])
        holder = self.hold(f"{RXE} --working-set 56M")
        self.refused(f"bw {RXE} --working-set 56M {QUICK}", message)
        holder.end()
        server.end()
        self.assertEqual(server.code, 0, server)
        self.refused(f"bw -d rxe0 --working-set 128M {QUICK}", "client's cgroup has room", under=limited)
        self.refused(f"bw -d rxe0 --working-set 56M {QUICK}", message, under=limited)


class Endurance(test_faults.FaultCase):
    def state(self, server):
        server.until(lambda: len(os.listdir(f"/proc/{server.pid}/task")) == 1)
        return len(os.listdir(f"/proc/{server.pid}/fd")), sh("rdma resource show")

    def status(self, server, name):
        with open(f"/proc/{server.pid}/status") as file:
            return int(next(line for line in file if line.startswith(name + ":")).split()[1])

    def visit(self, chance, count):
        tests = ["bw --op send", "bw --op read -q 2", "lat --op write", "lat -e", "bw -b --threads 2"]
        for number in range(count):
            started = time.monotonic()
            is_killed = number % 3 == 2
            # A client that dies before siw has accepted it can take the kernel's listener with it.
            host = RXE if is_killed else chance.choice([RXE, SIW])
            client = self.start(f"{chance.choice(tests)} {host} {QUICK} --repeat 2")
            if is_killed:
                time.sleep(chance.uniform(0.2, 1) * usual)
                client.signal(signal.SIGKILL)
                client.wait()
            else:
                client.wait(0)
                usual = time.monotonic() - started

    def test_many_clients_some_killed_leave_nothing_behind(self):
        chance = random.Random(1)
        server = self.server()
        for host in RXE, SIW:
            self.still_serves(host)
        self.visit(chance, 9)
        self.still_serves(RXE)  # The request of the last client, which was killed, may still be on its way.
        before, memory = self.state(server), self.status(server, "RssAnon")
        self.visit(chance, 1000 if FULL else 30)
        server.until(lambda: self.state(server) == before, NO_HANG)
        print(f"# anonymous memory: {memory} KiB before, {self.status(server, 'RssAnon')} KiB after")
        self.assertLess(self.status(server, "RssAnon"), memory + 1024)

    def test_an_idle_server_sleeps(self):
        server = self.server()
        self.still_serves(RXE)
        self.state(server)
        before = self.status(server, "voluntary_ctxt_switches") + self.status(server, "nonvoluntary_ctxt_switches")
        time.sleep(2)
        self.assertLess(self.status(server, "voluntary_ctxt_switches") + self.status(server, "nonvoluntary_ctxt_switches") - before, 20)
