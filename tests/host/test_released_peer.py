"""The released program as the current one's server and as its client, on the simulated device."""

import itertools
import signal

import perftest
import product
import released

COUNTED = "--iters 20 --warmup 0"

# Arguments, how many rows have figures, and the messages in each.
RUNS = [
    ("bw --op all --transport all --verbs all --size 8 --verify=0,1", 52, 20),
    ("lat --op all --transport all --size 8 --verify", 13, 20),
    ("bw --op send,write,read --size 5000 --reverse --verify", 3, 20),
    ("bw --op send,write,read --size 5000 --bidirectional --verify", 3, 40),
    ("bw --op send,write-imm --srq --events --qps 2 --threads 2 --size 64", 2, 80),
    ("bw --op send,read --size 4k --mtu 1k --sl 2 --qp-timeout 16 --depth 12 --batch 3 --signal-every 6 "
     "--rx-depth 50 --read-depth 4 --inline 0 --working-set 64k", 2, 20),
    ("lat --background 4k", 1, 20),
    ("depth --size 64 --depth 1..4 --repeat 2", 6, 20),
    ("rnr --rx-depth 2 --rnr-timer 10us,640us --rnr-retry 7", 2, 20),
    ("load --size 64 --rate 20k --arrivals even,poisson", 2, 20),
]

# What the two ends agree on.
AGREED = ("status server_device mtu_bytes test op transport direction size_bytes depth rx_depth read_depth qps threads "
          "batch signal_every inline_bytes verbs srq events verify working_set_bytes sl qp_timeout rnr_timer_us "
          "rnr_retry recv_delay_us offered_per_s arrivals background_bytes messages lost").split()


class Case(released.Mixed, product.SimulatedCase):
    host = "127.0.0.1"
    env = {"SIMNIC_NAP": "1", "SIMNIC_NAP_AFTER": "0"}


class OverRdmaCm(Case):
    over_tcp = False

    def serve(self, program, options=""):
        """The server, and what a client needs to reach it."""
        carrier = self.carrier(self.over_tcp)
        with self.using(program):
            return self.server(f"{carrier} {options} --timeout 30"), f"{self.host} {carrier} --timeout 30"

    def assertClean(self, end):
        counts = self.device_counts(end)
        self.assertEqual((counts["violations"], counts["leaked"]), (0, 0), str(end))

    def run_all(self, client, server):
        standing, reach = self.serve(server)
        agreed = []
        for arguments, measured, messages in RUNS:
            with self.using(client):
                done = self.measure(f"{arguments} {reach} {COUNTED}")
            self.assertClean(done)
            self.assertEqual([int(row["messages"]) for row in done.rows if row["status"] != "unsupported"],
                             [messages] * measured, str(done))
            agreed += [{name: row[name] for name in AGREED} for row in done.rows]
        standing.end()
        self.assertClean(standing.wait(0))
        return agreed

    def test_every_test_and_operation_agrees_as_between_two_released_ends(self):
        expected = self.run_all(self.released, self.released)
        for client, server in self.mixed():
            with self.subTest(client=client):
                self.assertEqual(self.run_all(client, server), expected)

    def test_intervals_arrive_and_ctrl_c_reaches_the_server(self):
        for client, server in self.mixed():
            standing, reach = self.serve(server)
            with self.subTest(client=client), self.using(client):
                run = self.start_test(f"bw {reach} --reverse --size 64 --duration forever --interval 20ms")
                run.until(lambda: len(run.rows) > 2).signal(signal.SIGINT)
                *intervals, point = run.wait(130).rows
                self.assertEqual(({row["kind"] for row in intervals}, point["status"]), ({"interval"}, "interrupted"))
                self.assertGreater(int(point["messages"]), 0)
                standing.until_it_says("interrupted")
            standing.end()

    def test_a_servers_refusal_arrives_and_the_sweep_goes_on(self):
        for client, server in self.mixed():
            standing, reach = self.serve(server, "--max-memory 6M")
            with self.subTest(client=client), self.using(client):
                refused, served = self.measure(f"bw {reach} --size 8M,64 {COUNTED}", code=1).rows
                self.assertEqual((refused["status"], served["status"]), ("failed", "ok"))
                self.assertIn("--max-memory", refused["error"])
            standing.end()

    def test_check_and_the_list_of_rails(self):
        for client, server in self.mixed():
            standing, reach = self.serve(server)
            with self.subTest(client=client), self.using(client):
                self.assertSays(self.run_it(f"check {reach}", None).out,
                                *(f"pass +{subject} " for subject in ("connect", "send", "write", "read", "cmp-swap")))
                rows = self.measure(f"bw {reach} --all-rails --size 64 {COUNTED}").rows
                self.assertEqual({(row["status"], row["server_device"]) for row in rows}, {("ok", "simnic0")})
            standing.end()


class OverTcp(OverRdmaCm):
    over_tcp = True


class UnderPerftestsNames(Case):
    def test_every_name_over_both_carriers(self):
        for name, carrier, (client, server) in itertools.product(perftest.NAMES, ("", "-R"), self.mixed()):
            with self.subTest(name=name, carrier=carrier, client=client):
                ends = self.perftest_pair(f"{name} {carrier} -s 8 -n 20", client, server)
                only_the_client_has_a_table = name in ("ib_read_lat", "ib_atomic_lat")
                self.assertGoodRun(ends[:1] if only_the_client_has_a_table else ends, (8, 20))

    def test_a_standing_server_serves_them(self):
        for client, server in self.mixed():
            port = perftest.free_port()
            with self.using(server):
                self.server(f"--tcp -p {port}")
            for name in "ib_write_bw", "ib_send_lat":
                with self.subTest(name=name, client=client), self.using(client):
                    self.assertGoodRun([self.run_it(f"{name} -n 20 -s 64 -p {port} {self.host}")], (64, 20))
