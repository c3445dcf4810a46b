"""Whatever ends a run, finished rows are whole, and nothing is replaced until something has been measured."""

import json
import os
import signal
import subprocess

from perftest import Pairs
from product import SimulatedCase

ENDLESS = "bw -s 64 -D forever --interval 0.05"


class Ending(SimulatedCase):
    env = {"SIMNIC_NAP": "1"}

    def test_each_signal_leaves_whole_files(self):
        for number in signal.SIGHUP, signal.SIGTERM, signal.SIGINT:
            run = self.start_test(f"{ENDLESS} --json rows.json --prom link.prom --histogram buckets.csv")
            run.until(lambda: run.rows).signal(number)
            self.assertEqual(run.wait(130).rows[-1]["status"], "interrupted")
            self.assertEqual(len(json.loads(self.read("rows.json"))), len(run.rows))
            self.assertIn("rdmabench_bandwidth_bytes_per_second", self.read("link.prom"))
            self.assertGreater(len(self.read("buckets.csv").splitlines()), 1)

    def test_a_run_that_cannot_write_ends(self):
        self.assertIn("No space left", self.start(f"{ENDLESS} --csv /dev/full").wait(1, 15).err)
        for output in "", "--csv -":
            piped = self.spawn(["bash", "-o", "pipefail", "-c", f"{self.program} {ENDLESS} {output} | head -1"])
            self.assertNotEqual(piped.wait(limit=15).code, 0)

    def test_an_input_is_never_an_output(self):
        self.write("plan", "iters = 5\n")
        subprocess.run(["ln", self.path("plan"), self.path("same")], check=True)
        self.assertIn("is an input", self.run_it("--plan plan --csv same", 2).err)
        self.assertEqual(self.read("plan"), "iters = 5\n")

    def test_a_run_that_never_connects_keeps_what_another_appends(self):
        waiting = self.start("bw 127.0.0.1 --timeout 1 --csv shared.csv")
        waiting.until(lambda: os.path.exists(self.path("shared.csv")) and self.read("shared.csv"))
        self.run_it("bw -n 5 --csv shared.csv --append")
        waiting.wait(1)
        self.assertIn(",ok,", self.read("shared.csv"))


class Stopped(SimulatedCase):
    env = {"SIMNIC_NAP": "1"}

    def test_a_paused_client_blames_itself(self):
        for carrier in "--tcp", "":
            server = self.server(f"--once --bind 127.0.0.1 {carrier}")
            client = self.start_test(f"{ENDLESS} 127.0.0.1 {carrier} --timeout 0.5")
            client.until(lambda: client.rows).signal(signal.SIGSTOP)
            server.until_it_says("client at 127.0.0.1 has been silent").wait(1)
            client.signal(signal.SIGCONT)
            self.assertSays(client.wait(1).err, "this process was stopped for")
            self.assertNotIn("crashed", client.err)

    def test_a_dead_path_ends_an_endless_stream_of_datagrams(self):
        self.server("--once --bind 127.0.0.1")
        client = self.start_test(f"{ENDLESS} 127.0.0.1 -c ud --op send --timeout 0.5",
                                 env={"SIMNIC_FAULT_DROP_EVERY": "1"})
        self.assertSays(client.wait(1, 15).err, "no message arrived from the client at 127.0.0.1 for 500 ms")


class SharedCore(Pairs, SimulatedCase):
    host = "127.0.0.1"

    def test_a_busy_neighbour_does_not_reach_the_median(self):
        """The link's round trip is 10 us, and a time slice is at least 750 us."""
        env = {"SIMNIC_MODE": "timed", "SIMNIC_DELAY_US": "10"}
        neighbour = self.start_test(f"{ENDLESS} --cpus 0 --server-cpus 0", env=env)
        neighbour.until(lambda: neighbour.rows)
        row, = self.measure("lat --op read -n 2000 --cpus 0 --server-cpus 1", env=env).rows
        self.assertTrue(10_000 <= float(row["lat_p50_ns"]) < 375_000, row)
        self.assertIn("had to share cores", row["notes"])

    def test_perftests_names_say_so_too(self):
        note = "note: threads had to share cores"
        self.assertNotIn(note, self.pair("ib_write_lat -n 100")[0].err)
        neighbour = self.start_test(f"{ENDLESS} --cpus 0 --server-cpus 0")
        neighbour.until(lambda: neighbour.rows)
        self.assertIn(note, self.pair("ib_write_lat -n 100 --pin_cores=0")[0].err)
