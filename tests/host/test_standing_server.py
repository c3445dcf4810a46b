"""A server outlives its clients and its log's reader, and --once reports the run. On the simulated device."""

import contextlib
import fcntl
import os
import select
import signal

import product
from wire import CAPS, GREETING, HEARTBEAT, PLAN, frame, header, read_frame
import wire

HOST = "127.0.0.1"
QUICK = "-s 64 -n 20 --warmup 0 --timeout 30"


class Case(wire.MadeUpPeers, product.SimulatedCase):
    env = {"SIMNIC_NAP": "1", "SIMNIC_NAP_AFTER": "0"}

    def setUp(self):
        super().setUp()
        self.port = wire.free_port()
        self.tcp = f"--tcp -p {self.port}"

    def still_serves(self):
        self.measure(f"bw {HOST} {self.tcp} {QUICK}")


class MadeUpClients(Case):
    def test_an_empty_plan_ends_the_connection(self):
        greeting, caps, _ = self.opening()
        server = self.server(f"{self.tcp} --max-clients 1 --timeout 30")
        connection = self.connect()
        connection.sendall(greeting + caps + frame(PLAN))
        self.assertIn("a plan names no test", self.refusal(connection))
        server.until_it_says("a plan names no test")
        self.still_serves()

    def test_unfinished_handshakes_hold_little_memory(self):
        server = self.server(f"{self.tcp} --timeout 60")
        size = 4 << 20
        for _ in range(67):
            with contextlib.suppress(ConnectionError):
                self.connect().sendall(header(GREETING, size) + bytes(size - 1))
        with open(f"/proc/{server.pid}/status") as file:
            peak_kib = int(next(line for line in file if line.startswith("VmHWM")).split()[1])
        # A sanitizer's own memory is in this figure. The frames together are 268 MiB.
        self.assertLess(peak_kib, 150 * 1024)
        server.until_it_says("before the first plan is larger than 32 KiB")
        self.measure(f"bw {HOST} {self.tcp} -s 8 -n 1 -t 1 --qps 1100 --warmup 0 --timeout 30")

    def test_sigterm_ends_it_while_a_client_only_sends_heartbeats(self):
        greeting, caps, plan = self.opening("connect -n 5")
        server = self.server(f"{self.tcp} --timeout 30")
        connection = self.connect()
        connection.sendall(greeting + caps + plan)
        self.keep_alive(connection)
        with connection.makefile("rb") as stream:
            while read_frame(stream)[0] in (HEARTBEAT, GREETING, CAPS):
                pass
        server.signal(signal.SIGTERM)
        server.wait(0, 5)
        self.assertNotIn("still busy", server.err)


class Ending(Case):
    def waits_in(self, process, task):
        with contextlib.suppress(OSError), open(f"/proc/{process.pid}/task/{task}/wchan") as file:
            return file.read()
        return ""

    def test_sigterm_ends_it_while_a_thread_is_held(self):
        """The server's first WRs are its probes, which another thread posts."""
        server = self.server(self.tcp, env={"SIMNIC_PAUSE_EVERY": "20", "SIMNIC_PAUSE_US": "60000000"})
        client = self.start_test(f"bw {HOST} {self.tcp} --reverse -D forever --interval 50ms --warmup 0 --timeout 60")
        # The worker is the only thread that sleeps with no descriptor to wait for.
        server.until(lambda: any("nanosleep" in self.waits_in(server, task)
                                 for task in os.listdir(f"/proc/{server.pid}/task")))
        server.signal(signal.SIGTERM)
        server.wait(0, 5)
        self.assertIn("1 connection still busy", server.err)
        client.wait(1, 20)

    def serves_and_has_logged(self, server):
        """A client may exit before its thread on the server has written the last line."""
        self.still_serves()
        server.until(lambda: len(os.listdir(f"/proc/{server.pid}/task")) <= 2, 10)

    def test_a_log_that_nobody_reads_loses_lines_and_says_so(self):
        os.mkfifo(self.path("log"))
        pipe = os.open(self.path("log"), os.O_RDWR)
        self.addCleanup(os.close, pipe)
        size = fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        server = self.start(f"server {self.tcp} --max-clients 1", env={"SIMNIC_LOG": os.devnull},
                            under=["sh", "-c", 'exec "$@" >log 2>&1', "sh"])
        server.until(lambda: select.select([pipe], [], [], 0)[0])
        self.assertIn(b"listening", os.read(pipe, size))
        os.write(pipe, bytes(size))
        for _ in range(3):
            self.serves_and_has_logged(server)
        self.assertEqual(os.read(pipe, size), bytes(size))
        self.serves_and_has_logged(server)
        self.assertSays(os.read(pipe, size).decode(), "not being read, and lost 6 lines\n.*connected")
        os.write(pipe, bytes(size))
        server.signal(signal.SIGTERM)
        server.wait(0, 5)


class Once(Case):
    def test_it_exits_0_exactly_when_the_run_succeeded(self):
        all_lost = {"SIMNIC_FAULT_DROP_EVERY": "1"}
        for arguments, env, client_code, fault in (
                ("lat --background 64k", {}, 0, None),
                ("lat --background 64k --reverse --op read", {}, 0, None),
                ("bw --all-rails", {}, 0, None),
                ("bw --depth 4,1000000", {}, 0, None),
                ("bw --min-gbit 100000", {}, 3, None),
                ("bw --op send -c ud", all_lost, 1, "no message arrived"),
                ("bw --depth 1000000", {}, 1, "left without running the test"),
                ("bw --cpus 9999", {}, 1, "left after a failure: .*9999"),
                ("bw --working-set 4k,1000G", {}, 1, "left after a failure: this point needs"),
                ("bw --server-device other0", {}, 1, "not other0")):
            with self.subTest(arguments):
                server = self.server("--once --timeout 30")
                self.addCleanup(server.end)
                self.measure(f"{arguments} {HOST} {QUICK}", client_code, env=env)
                server.wait(1 if fault else 0, 20)
                faults = [line for line in server.err.splitlines() if not line.startswith("simnic")]
                self.assertEqual(len(faults), 1 if fault else 0, server)
                self.assertSays("".join(faults), fault or "^$")
