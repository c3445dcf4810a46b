"""The files of the released commit, in tests/fixtures/8e15a03: they open, compare and take more rows."""

import collections
import json
import re
import shutil

import product
import released
import samples

FIXTURES = f"{product.ROOT}/tests/fixtures/8e15a03"
SECTIONS = ["sizes", "ping", "unreliable", "queues", "slow receiver", "paced"]
OUTPUTS = "--csv rows.csv --json rows.json --histogram histogram.csv"

# A fresh run has figures of its own, and only the matching of points is tested.
ANY_CHANGE = "--tolerance 1000000000"

# What a run of the plan decides, whatever the machine.
DECIDED = ("point repeat kind label status sweep test op transport direction mtu_bytes size_bytes depth rx_depth "
           "read_depth qps threads batch signal_every inline_bytes verbs srq events verify hugepages working_set_bytes "
           "tos sl qp_timeout rnr_timer_us rnr_retry recv_delay_us offered_per_s arrivals background_bytes iters "
           "duration_s warmup_s messages device link").split()


def decided(rows):
    return [{name: row[name] for name in DECIDED} for row in rows]


class Case(released.Mixed, product.SimulatedCase):
    def setUp(self):
        super().setUp()
        shutil.copytree(FIXTURES, self.folder, dirs_exist_ok=True)
        self.old = self.rows("rows.csv")

    def rows(self, name):
        return product.read_rows(self.path(name))

    def assertAllMatch(self, old, new):
        done = self.run_it(f"compare {old} {new} {ANY_CHANGE}")
        self.assertSays(done.out, "16 points compared.* 0 regressed.* 15 same, 1 not measured")
        self.assertNotRegex(done.out, "(?i)only in")


class Opening(Case):
    def test_report_shows_every_section_and_the_histogram(self):
        done = self.run_it("report rows.csv histogram.csv --html -")
        self.assertEqual(done.err, "")
        self.assertEqual(re.findall(r"<h2>([^:<]*):", done.out), SECTIONS)
        self.assertSays(done.out, "22 rows, 1 run", "Bandwidth against size", "Latency histogram", 'class="knee"',
                        "node1")

    def test_the_plan_gives_the_rows_that_it_gave(self):
        self.assertEqual(decided(self.measure("--plan sweep.plan").rows), decided(self.old))


class Comparing(Case):
    def test_with_itself(self):
        self.assertSays(self.run_it("compare rows.csv rows.csv").out, "16 points compared.* 15 same, 1 not measured")

    def test_a_halved_rate_is_a_regression(self):
        for row in self.old:
            if row["sweep"] == "ping":
                row["msg_per_s"] = f"{float(row['msg_per_s']) / 2:.6f}"
        samples.write(self.path("slower.csv"), self.old, list(self.old[0]))
        self.assertSays(self.run_it("compare rows.csv slower.csv", 3).out, r"lat, read.* -50\.0%.*REGRESSION",
                        "1 regressed")

    def test_every_point_matches_a_fresh_run(self):
        self.run_it("--plan sweep.plan --csv fresh.csv")
        self.assertAllMatch("rows.csv", "fresh.csv")
        self.assertAllMatch("fresh.csv", "rows.csv")
        with self.using(self.released):
            self.assertAllMatch("rows.csv", "fresh.csv")


class Appending(Case):
    """A file keeps its header, so rows added to it have the released columns and no later ones."""

    def setUp(self):
        super().setUp()
        self.before = {name: self.read(name) for name in ("rows.csv", "rows.json", "histogram.csv")}
        self.run_it(f"--plan sweep.plan {OUTPUTS} --append")
        self.new = self.rows("rows.csv")[len(self.old):]

    def test_csv(self):
        self.assertTrue(self.read("rows.csv").startswith(self.before["rows.csv"]))
        self.assertEqual(decided(self.new), decided(self.old))
        for row in self.new:
            self.assertEqual(list(row), list(self.old[0]))
            self.assertNotIn(None, row.values())
            self.check_figures(row)
        self.assertEqual([row["knee"] != "" for row in self.new], [row["knee"] != "" for row in self.old])

    def test_json(self):
        self.assertTrue(self.read("rows.json").startswith(self.before["rows.json"].removesuffix("\n]\n")))
        objects = json.loads(self.read("rows.json"), parse_float=str, parse_int=str)
        self.assertEqual([{name: entry[name] or "" for name in self.old[0]} for entry in objects], self.old + self.new)

    def test_histogram(self):
        self.assertTrue(self.read("histogram.csv").startswith(self.before["histogram.csv"]))
        counts = collections.Counter()
        for bucket in self.rows("histogram.csv"):
            counts[bucket["run_id"], bucket["point"], bucket["repeat"]] += int(bucket["count"])
        self.assertEqual(counts, {(row["run_id"], row["point"], row["repeat"]): int(row["lat_samples"])
                                  for row in self.old + self.new if row["lat_samples"]})

    def test_both_versions_read_the_result(self):
        # Hosts that vary within a file are different points, so the added run takes the fixture's place.
        place = {name: self.old[0][name] for name in ("client", "server", "device", "server_device")}
        samples.write(self.path("one-host.csv"), self.old + [{**row, **place} for row in self.new], list(self.old[0]))
        for program in self.program, self.released:
            with self.subTest(program), self.using(program):
                done = self.run_it("report rows.csv histogram.csv --html -")
                self.assertEqual(done.err, "")
                self.assertIn("44 rows, 2 runs", done.out)
                self.assertAllMatch(f"{FIXTURES}/rows.csv", "one-host.csv")
