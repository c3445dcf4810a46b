"""connect and register, on the simulated device."""

import signal

from product import SimulatedCase, read_rows
from simclock import ClockedCase

STEPS = ["resolve", "route", "create", "establish", "tear-down"]


class Figures(ClockedCase):
    def test_each_step_of_a_connection_has_its_own_time(self):
        client, server = self.environments({"ROUTE_US": 30, "CREATE_QP_US": 50}, [{"CREATE_QP_US": 70}], {})
        serving = self.server("--once --bind 127.0.0.1", env=server)
        *steps, point = self.measure("connect 127.0.0.1 -n 20 --histogram h.csv", env=client).rows
        serving.wait(0)
        self.assertEqual([(row["kind"], row["step"], row["messages"]) for row in steps],
                         [("step", step, "20") for step in STEPS])
        for row, took in zip(steps, (0, 30_000, 50_000, 70_000, 0)):
            self.assertLatency(row, [took] * 20)
        self.assertLatency(point, [150_000] * 20)
        self.assertNear(point["msg_per_s"], 1e9 / 150_000)
        self.assertEqual([row["part"] for row in read_rows(self.path("h.csv"))], [*"01234", ""])

    def test_registration_and_deregistration_are_timed_apart(self):
        env, = self.environments({"REGISTER_US": 90, "DEREGISTER_US": 10}, [], {})
        register, deregister, point = self.measure("register -s 1M -D 1ms", env=env).rows
        self.assertTraffic(point, 10, 1_000_000, 1 << 20)
        for row, took in (point, 90_000), (register, 90_000), (deregister, 10_000):
            self.assertLatency(row, [took] * 10)

    def test_compare_singles_out_the_step_that_got_slower(self):
        for name, route_us in ("a.csv", 30), ("b.csv", 60):
            client, server = self.environments({"ROUTE_US": route_us}, [None], {"CREATE_QP_US": 50})
            serving = self.server("--once --bind 127.0.0.1", env=server)
            self.run_it(f"connect 127.0.0.1 -n 20 --csv {name}", env=client)
            serving.wait(0)
        lines = self.run_it("compare a.csv b.csv --figures rate,p50 --tolerance 5", 3).out.splitlines()
        self.assertEqual([step for step in STEPS if any(step in line and "REGRESSION" in line for line in lines)],
                         ["route"])

    def check_figures(self, row):
        """A step may take no simulated time."""


class Connect(SimulatedCase):
    def test_the_servers_limit_rejects_and_the_rejects_are_counted(self):
        self.server("--max-clients 3")
        few, many = (row for row in self.measure("connect 127.0.0.1 -n 200 -t 1,8").rows if row["kind"] == "point")
        self.assertEqual((few["messages"], few["rejects"], few["notes"]), ("200", "0", ""))
        self.assertEqual(int(many["messages"]) + int(many["rejects"]), 200)
        self.assertIn(f"{many['rejects']} rejected: the server is full, with --max-clients 3", many["notes"])
        self.measure("connect 127.0.0.1 -n 200 -t 8 --max-errors 0", 3)
        self.assertRegex(self.measure("connect 127.0.0.1 -n 200 -t 8 --min-rate 1", 3).out,
                         r"FAIL: .*rejected connections .*--max-clients")
        self.measure("connect 127.0.0.1 -n 200 -t 1 --min-rate 1")

    def test_a_request_that_overtakes_the_end_of_earlier_ones_is_not_rejected(self):
        """The server has room for the control connection and for the depth, and for no connection that has ended."""
        for depth in 1, 4:
            server = self.server(f"--max-clients {1 + depth} --once")
            *_, point = self.measure(f"connect 127.0.0.1 -n 1500 -t {depth}").rows
            self.assertEqual((point["messages"], point["rejects"]), ("1500", "0"), point["notes"])
            counts = self.device_counts(server.wait(0))
            self.assertEqual((counts["violations"], counts["leaked"]), (0, 0))

    def test_a_run_of_only_rejects_fails(self):
        self.server("--max-clients 1")
        self.assertIn("all 5 connections were rejected: the server is full",
                      self.measure("connect 127.0.0.1 -n 5", 1).err)

    def test_an_interrupted_run_keeps_its_figures_and_leaks_nothing(self):
        server = self.server("--once")
        client = self.start_test("connect 127.0.0.1 -t 4 -D 0.05,3600")
        client.until(lambda: len(client.rows) == 6)
        client.signal(signal.SIGINT)
        self.assertEqual(client.wait(130).rows[5]["status"], "ok")
        for process in client, server.wait():
            self.assertEqual([self.device_counts(process)[key] for key in ("violations", "leaked")], [0, 0])

    def test_a_killed_server_is_named(self):
        server = self.server()
        client = self.start_test("connect 127.0.0.1 -t 4 -D 0.05,3600 --timeout 1")
        client.until(lambda: len(client.rows) == 6)
        server.signal(signal.SIGKILL)
        self.assertIn("127.0.0.1", client.wait(1).err)


class Files(SimulatedCase):
    def test_report_and_compare_know_the_steps(self):
        for name in "ab":
            for arguments in "connect -t 1..4", "register -s 4k..16k":
                self.run_it(f"{arguments} -n 20 --csv {name}.csv --histogram h{name}.csv --append")
        self.assertIn("27 points compared", self.run_it("compare a.csv b.csv --tolerance 1e9 --strict").out)
        done = self.run_it("report a.csv ha.csv --html -")
        self.assertEqual(done.err, "")
        self.assertSays(done.out, "Connections", "Memory registration", "tear-down", "deregister")

    def test_a_setting_that_does_not_apply_is_refused(self):
        self.write("a.plan", "[a]\ntest = connect\nsize = 4k\n")
        for arguments in "connect --size 4k", "register --qps 2", "register node2", "--plan a.plan":
            self.assertRegex(self.run_it(arguments, 2).err, "size|qps|node2")
