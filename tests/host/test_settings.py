"""Every setting has an option, and a column that holds the value in force."""

import re

from product import SimulatedCase


class Settings(SimulatedCase):
    env = {"SIMNIC_NAP": "1"}

    def row(self, arguments):
        return self.measure(f"{arguments} --size 64 --iters 64").rows[0]

    def assertCells(self, row, **expected):
        self.assertEqual({name: row[name] for name in expected}, expected)

    def test_columns_hold_the_defaults_that_were_in_force(self):
        self.assertCells(self.row("bw --op send"), relaxed_ordering="1", retry_count="7", pkey_index="0",
                         recv_batch="32", poll_batch="32", comp_vector="", gap_us="", burst="", multicast="0",
                         odp="0", keep_samples="0", cool_down_s="")
        self.assertCells(self.row("bw --verify"), relaxed_ordering="0", recv_batch="")
        self.assertCells(self.row("bw --op send --transport ud"), retry_count="")

    def test_columns_hold_what_was_asked_for(self):
        row = self.row("bw --op send --relaxed-ordering=0 --retry-count 3 --recv-batch 4 --poll-batch 5 --events "
                       "--comp-vector 0 --cool-down 10ms --rate 100k --burst 8")
        self.assertCells(row, relaxed_ordering="0", retry_count="3", recv_batch="4", poll_batch="5", comp_vector="0",
                         cool_down_s="0.010000000", burst="8")

    def test_a_gap_lies_between_the_round_trips(self):
        row = self.row("lat --op read --gap 1ms --warmup 0")
        self.assertEqual(row["gap_us"], "1000.000")
        self.assertGreaterEqual(float(row["seconds"]), 0.063)

    def test_kept_samples_are_printed_and_are_those_of_the_row(self):
        done = self.measure("lat --op read --iters 50 --keep-samples")
        samples = [float(ns) for ns in re.findall(r"^sample (\S+) ns$", done.out, re.M)]
        self.assertEqual(len(samples), 50)
        self.assertAlmostEqual(max(samples), float(done.rows[0]["lat_max_ns"]), delta=0.2)

    def test_an_option_that_was_not_applied_is_named(self):
        self.assertIn("--recv-batch does not apply", self.row("bw --recv-batch 4")["notes"])
        self.assertIn("--recv-batch was not", self.row("bw --op send --recv-delay 1us --recv-batch 4")["notes"])
        self.assertNotIn("--recv-batch", self.row("bw --op send --recv-batch 4")["notes"])

    def test_settings_that_contradict_are_refused(self):
        for arguments, message in {
            "bw --burst 4": "--burst needs --rate",
            "bw --burst 4 --rate 1k --arrivals poisson": "--burst or --arrivals",
            "lat --gap 1ms --rate 1k": "--gap is for a closed loop",
            "bw --verify --relaxed-ordering": "cannot use --relaxed-ordering",
            "lat --op write --relaxed-ordering": "cannot use --relaxed-ordering",
        }.items():
            with self.subTest(arguments):
                self.assertIn(message, self.run_it(arguments, 2).err)

    def test_help_shows_the_commands_own_defaults(self):
        for command, defaults in {
            "bw": {"op": "write", "size": "64k", "depth": "128", "repeat": "1", "duration": "1s"},
            "lat": {"op": "send", "size": "8", "depth": "1"},
            "depth": {"depth": "1..1024", "batch": "1", "repeat": "3"},
            "rnr": {"rx-depth": "1,4,16,64,256,1024,4096", "duration": "0.5s", "warmup": "0"},
            "mesh": {"op": "write for bw, send for lat"},
        }.items():
            text = self.run_it(f"{command} --help=all").out
            shown = dict(re.findall(r"^ +(?:-., )?--(\S+) .*\(default: (.*)\)$", text, re.M))
            self.assertEqual({name: shown[name] for name in defaults}, defaults, command)
