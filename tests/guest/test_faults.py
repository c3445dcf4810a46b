"""Each fault is named on both ends, loses no finished row, and leaves a standing server fit for the next client."""

import json
import os
import re
import signal

from network import BOTH, OTHER_RXE, RXE, SIW, GuestCase, Wire, sh
from product import BUILD, read_rows

ROGUE = f"{BUILD}/tests/rogue/rogue"
QUICK = "-s 64 -n 20 --warmup 0"
SHORT_THEN_LONG = "-s 64 -t 4 -D 0.05,60,0.05 --interval 0.2"
ANOTHER_VERSION = r"version (\d+) and this host uses version (?!\1)\d+; upgrade"

# The promise is 5 s. This only tells an end from a hang, on a machine that may be busy.
NO_HANG = 15


def points(process):
    return [row["status"] for row in process.rows if row["kind"] == "point"]


def knocks():
    """Grows with each try to connect: the TCP connections that were refused, and the packets of rxe0's CM."""
    with open("/proc/net/snmp") as snmp, open("/sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts") as packets:
        tcp = dict(zip(*(line.split() for line in snmp if line.startswith("Tcp:"))))
        return int(tcp["AttemptFails"]) + int(packets.read())


class FaultCase(GuestCase):
    def in_second_point(self, arguments):
        client = self.start_test(f"{arguments} {SHORT_THEN_LONG}")
        return client.until(lambda: any(row["point"] == "2" for row in client.rows))

    def refused(self, arguments, *expected, code=1, **how):
        client = self.start_test(arguments, **how).wait(code, NO_HANG)
        self.assertSays(client.err, *expected)
        self.assertLessEqual(len(client.err.splitlines()), 2, client)
        return client

    def lose_server(self, arguments, number, message, carrier=""):
        server = self.server(carrier)
        client = self.in_second_point(f"{arguments} {carrier}")
        server.signal(number)
        client.wait(1, NO_HANG)
        server.end()
        self.assertSays(client.err, message)
        self.assertEqual(points(client)[:2], ["ok", "failed"], client)
        return server

    def until_idle(self, server):
        """A client keeps its place until its thread ends, which is after the log's line. A sanitizer has a thread too."""
        server.until(lambda: len(os.listdir(f"/proc/{server.pid}/task")) <= 2, NO_HANG)

    def still_serves(self, host):
        self.measure(f"bw {host} {QUICK}")


class Connecting(FaultCase):
    def test_nobody_listens(self):
        for host in RXE, SIW:
            self.refused(f"bw {host} --timeout 0.5", f"no rdmabench server listens at {host} port 18615")
        self.refused("bw localhost --tcp --timeout 0.5", "no server listens at .* port 18615 over TCP")

    def test_the_port_is_taken(self):
        for carrier in "", "--tcp":
            first = self.server(carrier)
            self.assertSays(self.run_it(f"server {carrier}", 1).err, "port 18615.*in use.*--port")
            first.end()

    def test_the_address_is_on_no_rdma_device(self):
        advice = f"not on an RDMA device.*{RXE} \\(rxe0\\).*{SIW} \\(siw0\\)"
        self.refused("bw 127.0.0.1 --timeout 0.5", "no server tells its RDMA addresses on TCP port 28615", advice)
        self.refused(f"bw {RXE} --bind 127.0.0.1", advice)
        self.assertSays(self.run_it("server --bind 127.0.0.1", 1).err, advice)

    def test_the_client_starts_first(self):
        for host, carrier in (RXE, ""), (SIW, ""), (RXE, "--tcp"):
            before = knocks()
            client = self.start_test(f"bw {host} {carrier} --timeout 30 {QUICK}").until(lambda: knocks() > before + 4)
            server = self.start(f"server --once {carrier}")
            client.wait(0)
            server.wait(0, NO_HANG)

    def test_the_device_is_not_the_addresses(self):
        self.server()
        self.refused(f"bw {RXE} -d rxe1", f"--device names rxe1, but {RXE} is reached through rxe0")
        self.refused(f"bw {OTHER_RXE} --server-device rxe0", f"{OTHER_RXE} is on rxe1, not rxe0")
        self.refused(f"bw {RXE} -d mlx5_0", "no RDMA device 'mlx5_0'.*rxe0")

    def test_a_run_that_never_began_costs_no_earlier_results(self):
        self.run_it(f"bw -d rxe0 {QUICK} --csv old.csv")
        earlier = self.read("old.csv")
        self.run_it(f"bw {RXE} --timeout 0.3 --csv old.csv --prom link.prom", 1)
        self.assertEqual(self.read("old.csv.previous"), earlier)
        self.assertEqual([row["status"] for row in read_rows(self.path("old.csv"))], ["failed"])
        self.assertSays(self.read("link.prom"), r"rdmabench_success\{.*\} 0")


class Strangers(FaultCase):
    def test_rping_and_perftest_call(self):
        server = self.server()
        for host in RXE, SIW:
            for stranger in f"rping -c -C 1 -a {host} -p 18615", f"ib_write_bw -R -p 18615 {host}":
                self.spawn(stranger).wait(limit=30)
            server.until_it_says(f"{host}: refused: it is not rdmabench")
            self.still_serves(host)

    def test_perftest_calls_over_tcp(self):
        server = self.server("--tcp")
        self.spawn(f"ib_write_bw -d rxe0 -p 18615 {RXE}").wait(limit=30)
        server.until_it_says("is not rdmabench")

    def test_rping_and_perftest_answer(self):
        for port, stranger, arguments in ((1, f"rping -s -a {RXE} -p", RXE), (2, f"rping -s -a {SIW} -p", SIW),
                                          (3, "ib_write_bw -R -p", RXE), (4, "ib_write_bw -d rxe0 -p", f"{RXE} --tcp")):
            self.spawn(f"{stranger} 2000{port}")
            self.assertSays(self.start_test(f"bw {arguments} -p 2000{port} --timeout 10").wait(1, 30).err, "not rdmabench")

    def test_another_version(self):
        for host in RXE, SIW:
            rogue = self.spawn([ROGUE, "server", host, "version"]).until_it_says("listening")
            self.refused(f"bw {host}", ANOTHER_VERSION)
            rogue.end()
        server = self.server()
        for host in RXE, SIW:
            self.assertSays(self.spawn([ROGUE, "client", host, "version"]).wait(0).out, ANOTHER_VERSION)
        server.until(lambda: re.search(ANOTHER_VERSION, server.err))


BAD_MESSAGES = {
    "control-empty": "control message is empty",
    "control-short": "control message is too short",
    "control-oversized": "control message is oversized",
    "control-garbled": "control message is garbled",
    "stream": "protocol error",
    "data-empty": "data message .* is empty",
    "data-short": "data message .* is short: 63 bytes where 64",
    "data-oversized": "data message .*is oversized",
    "data-garbled": "wrong",
}


class BadMessages(FaultCase):
    def test_a_client_names_the_fault_and_goes_on(self):
        for host in RXE, SIW:
            for fault, message in BAD_MESSAGES.items():
                with self.subTest(host=host, fault=fault):
                    rogue = self.spawn([ROGUE, "server", host, fault]).until_it_says("listening")
                    self.addCleanup(rogue.end)
                    client = self.start_test(f"bw {host} --op send --reverse --verify {QUICK} --repeat 2").wait(1, 2 * NO_HANG)
                    rogue.end()
                    self.assertSays(client.err, message)
                    self.assertEqual(points(client), ["failed", "ok"], client)

    def test_an_error_completion_is_told_in_words(self):
        self.spawn([ROGUE, "server", RXE, "rights"]).until_it_says("listening")
        self.refused(f"bw {RXE} --op read -s 4k --working-set 8k -n 20",
                     rf"'remote access error' on QP 0x[0-9a-f]+ \(UDP source port \d+\) to the server at {RXE}"
                     ".*key or address is wrong")

    def test_a_server_names_the_fault_and_recovers(self):
        for host in RXE, SIW:
            server = self.server()
            for fault, message in {**BAD_MESSAGES, "open-plan": "plan leaves settings open"}.items():
                with self.subTest(host=host, fault=fault):
                    before = len(server.err)
                    self.spawn([ROGUE, "client", host, fault]).wait(0, NO_HANG)
                    server.until(lambda: re.search(message, server.err[before:]), NO_HANG)
            self.still_serves(host)
            server.end()


class Peers(FaultCase):
    def test_the_server_is_killed(self):
        for host in RXE, SIW:
            for test in "bw", "lat --op write":
                self.lose_server(f"{test} {host}", signal.SIGKILL, f"lost the server at {host}.*killed")
        self.lose_server(f"bw {RXE} --op send -c ud", signal.SIGKILL, "lost the server", "--tcp")

    def test_the_server_is_stopped(self):
        for host in RXE, SIW:
            self.lose_server(f"bw {host}", signal.SIGSTOP, f"server at {host} has been silent for 3s.*stopped")

    def test_the_client_is_killed_or_stopped(self):
        server = self.server("--max-clients 1")
        for host in RXE, SIW:
            for number, message in (signal.SIGKILL, f"lost the client at {host}"), (signal.SIGSTOP, f"client at {host} has been silent"):
                client = self.in_second_point(f"lat {host}")
                client.signal(number)
                server.until_it_says(message, NO_HANG)
                self.assertEqual(points(client), ["ok"])
                client.signal(signal.SIGKILL)
                self.until_idle(server)
                self.still_serves(host)
                self.until_idle(server)


class Signals(FaultCase):
    def test_the_server_is_told_to_end(self):
        for host in RXE, SIW:
            self.assertEqual(self.lose_server(f"lat {host}", signal.SIGTERM, "on the server: it was told to shut down").code, 0)

    def test_ctrl_c(self):
        server = self.server()
        for host in RXE, SIW, "":
            client = self.in_second_point(f"bw {host} --json rows.json")
            client.signal(signal.SIGINT)
            client.wait(130, NO_HANG)
            self.assertEqual(points(client), ["ok", "interrupted"])
            self.assertGreater(int(client.rows[-1]["messages"]), 0)
            self.assertEqual(len(json.loads(self.read("rows.json"))), len(client.rows))
            if host:
                server.until_it_says(f"{host}: interrupted")


class Limits(FaultCase):
    def test_the_memlock_limit_on_either_end(self):
        sh(f"chmod 777 {self.folder} && chmod 666 /dev/infiniband/*")
        user = "prlimit --memlock=65536 setpriv --reuid 65534 --regid 65534 --clear-groups"
        message = r"8\.\d+ MiB are wanted and the memlock limit is 64 KiB.*ulimit -l"
        for host in RXE, SIW:
            server = self.server()
            self.refused(f"bw {host} -s 8M", message, under=user)
            server.until_it_says("memlock limit")
            server.end()
            server = self.server(under=user)
            self.refused(f"bw {host} -s 8M", "on the server: .*" + message)
            server.until_it_says("memlock limit")
            server.end()
        self.assertSays(self.run_it("check", 1, under=user).out, "fail +memlock +64 KiB.*ulimit -l")

    def test_a_depth_above_the_devices(self):
        self.refused("bw -d rxe0 -t 40000", "--depth 40000 is above the limit of 32767 on the client's rxe0")
        self.refused("bw -d siw0 -t 40000", "--depth 40000 is above the limit of 32768")

    def test_no_huge_pages(self):
        for device in BOTH:
            self.refused(f"bw -d {device} --hugepages -s 8M", r"needs up to \d+ free pages of 2 MiB.*nr_hugepages")

    def test_a_missing_folder_and_a_full_disk(self):
        self.assertSays(self.run_it("bw --csv missing/out.csv", 2).err, "missing/out.csv: its folder does not exist")
        os.mkdir(self.path("small"))
        sh(f"mount -t tmpfs -o size=4k small {self.path('small')}")
        self.addCleanup(sh, f"umount {self.path('small')}")
        self.assertSays(self.run_it(f"bw {QUICK} --repeat 20 --csv small/out.csv", 1).err, "small/out.csv: No space left")
        lines = self.read("small/out.csv").split("\n")
        self.assertTrue(len(lines) > 3 and lines[-1] == "" and lines[-2].startswith("1,"), lines)


class Loss(FaultCase):
    """The control link goes over TCP on the loopback where it must outlive the wire."""

    @classmethod
    def setUpClass(cls):
        cls.wire = Wire()

    def setUp(self):
        super().setUp()
        self.addCleanup(self.wire.shape)

    def test_lost_messages_are_counted(self):
        self.server()
        self.wire.drop_every(self, 20)
        for test, count in ("bw", 600), ("lat", 250):
            for row in self.measure(f"{test} {self.wire.path} --op send -c uc,ud -s 64 -r 1024 -n {count} --warmup 0 --timeout 20").rows:
                self.assertEqual(int(row["messages"]) + int(row["lost"]), count, row)
                self.assertAlmostEqual(int(row["lost"]), count / 20, delta=count / 60, msg=row)

    def test_retransmissions_are_noted(self):
        self.server("--tcp")
        self.wire.drop_every(self, 20)
        row, = self.measure(f"bw {self.wire.beside} -s 64 -t 8 -n 300 --verify --warmup 0").rows
        self.assertGreater(int(row["retransmits"]), 0)
        self.assertEqual(row["lost"], "0")
        self.assertIn("retransmission", row["notes"])

    def test_no_delivery_is_claimed_when_all_is_lost(self):
        self.server("--tcp")
        self.wire.shape("loss 100%")
        self.refused(f"bw {self.wire.beside} -c uc {QUICK}", "last UC write never arrived")
        for test in "bw", "lat":
            client = self.refused(f"{test} {self.wire.beside} --op send -c ud -s 64 -n 5 --warmup 0", "no message arrived")
            self.assertEqual([(row["lost"], row["gbit_per_s"]) for row in client.rows], [("5", "")])

    def test_many_qps_that_fail_alike_get_one_line_and_a_count(self):
        server = self.server("--tcp")
        self.wire.shape("loss 100%")
        self.refused(f"bw {self.wire.beside} -q 100 --threads 2 -t 1 --timeout 0.5 {QUICK} --repeat 3", "nothing has come back from the server",
                     "and 2 more like it")
        server.until_it_says("drops this test's packets")

    def test_the_wire_goes_dead(self):
        server = self.server()
        client = self.in_second_point(f"bw {self.wire.path}")
        self.wire.shape("loss 100%")
        client.wait(1, NO_HANG)
        self.assertSays(client.err, "link is down")
        self.assertEqual(points(client)[:2], ["ok", "failed"])
        server.until_it_says("link is down", NO_HANG)

    def test_a_pause_shows_in_the_intervals(self):
        self.server("--timeout 20")
        client = self.start_test(f"bw {self.wire.path} -s 64 -t 4 -D 0 --interval 0.2 --qp-timeout 18 --timeout 20")
        client.until(lambda: len(client.rows) > 1)
        self.wire.shape("delay 1s")
        # An interval may be empty by chance too, but only the pause gives such a latency.
        client.until(lambda: any(float(row["lat_max_ns"] or 0) > 1e9 for row in client.rows))
        client.until(lambda: any(row["messages"] == "0" for row in client.rows))
        self.wire.shape()
        client.signal(signal.SIGINT)
        self.assertSays(client.wait(130).out, "worst interval ended at .*: 0 Gbit/s")
        self.assertGreater(float(client.rows[-1]["lat_max_ns"]), 1e9)
