"""The files of the released commits, in tests/fixtures: they open, compare and take more rows."""

import collections
import json
import re
import shutil

import product
import released
import samples

OUTPUTS = "--csv rows.csv --json rows.json --histogram histogram.csv"

# A fresh run has figures of its own, and only the matching of points is tested.
ANY_CHANGE = "--tolerance 1000000000"

# What a run of the plan decides, whatever the machine. The inline size is tuned from release to release.
DECIDED = ("point repeat kind label status sweep test op transport direction mtu_bytes size_bytes depth rx_depth "
           "read_depth qps threads batch signal_every verbs srq events verify hugepages working_set_bytes "
           "tos sl qp_timeout rnr_timer_us rnr_retry recv_delay_us offered_per_s arrivals background_bytes iters "
           "duration_s warmup_s messages device link mix step mrs part per_qp verdict").split()


def samples_by_run(rows, column):
    counts = collections.Counter()
    for row in rows:
        counts[row["run_id"], row["point"], row["repeat"]] += int(row[column] or 0)
    return counts


class Fixtures(released.Mixed):
    """For a product.SimulatedCase that names a commit, and says what its files hold."""

    env = {"SIMNIC_NAP": "1"}
    maxDiff = None

    def setUp(self):
        super().setUp()
        self.fixtures = f"{product.ROOT}/tests/fixtures/{self.commit}"
        shutil.copytree(self.fixtures, self.folder, dirs_exist_ok=True)
        self.old = self.rows("rows.csv")

    def rows(self, name):
        return product.read_rows(self.path(name))

    def decided(self, rows):
        return [{name: row[name] for name in DECIDED if name in self.old[0]} for row in rows]

    def in_old_columns(self, rows):
        return [{name: row[name] or "" for name in self.old[0]} for row in rows]

    def assertAllMatch(self, old, new):
        done = self.run_it(f"compare {old} {new} {ANY_CHANGE}", self.compare_status)
        self.assertSays(done.out, f"{self.points} points compared.* 0 regressed")
        self.assertNotRegex(done.out, "(?i)only in|missing")

    def append(self):
        """The rows that it added."""
        self.run_it(f"--plan sweep.plan {OUTPUTS} --append")
        return self.rows("rows.csv")[len(self.old):]

    def test_report_shows_every_section_and_the_histogram(self):
        done = self.run_it("report rows.csv histogram.csv --html -")
        self.assertEqual(done.err, "")
        self.assertEqual(re.findall(r"<h2>([^:<]*):", done.out), list(dict.fromkeys(row["sweep"] for row in self.old)))
        self.assertSays(done.out, "rows, 1 run", "Latency histogram", "node1", self.on_the_page)

    def test_the_plan_gives_the_rows_that_it_gave(self):
        self.assertEqual(self.decided(self.measure("--plan sweep.plan").rows), self.decided(self.old))

    def test_a_halved_rate_is_a_regression(self):
        row = next(row for row in self.old if row["test"] == "lat")
        row["msg_per_s"] = f"{float(row['msg_per_s']) / 2:.6f}"
        samples.write(self.path("slower.csv"), self.old, list(self.old[0]))
        self.assertSays(self.run_it("compare rows.csv slower.csv --tolerance 5", 3).out,
                        rf"lat, {row['op']}.* -50\.0%.*REGRESSION", "1 regressed")

    def test_every_point_matches_itself_and_a_fresh_run(self):
        self.run_it("--plan sweep.plan --csv fresh.csv")
        for files in ("rows.csv", "rows.csv"), ("rows.csv", "fresh.csv"), ("fresh.csv", "rows.csv"):
            self.assertAllMatch(*files)

    def test_appending_migrates_the_csv_whole(self):
        new = self.append()
        columns = list(self.measure("lat --iters 5").rows[0])
        self.assertEqual(self.in_old_columns(self.rows("rows.csv")[:len(self.old)]), self.old)
        self.assertEqual(self.decided(new), self.decided(self.old))
        for row in self.rows("rows.csv"):
            self.assertEqual(list(row), columns)
            self.assertNotIn(None, row.values())

    def test_appending_keeps_every_object_of_the_json(self):
        new = self.append()
        objects = json.loads(self.read("rows.json"), parse_float=str, parse_int=str)
        self.assertEqual(self.in_old_columns(objects), self.old + self.in_old_columns(new))

    def test_appending_keeps_every_bucket_of_the_histogram(self):
        before = self.rows("histogram.csv")
        new = self.append()
        buckets = self.rows("histogram.csv")
        self.assertEqual([{name: bucket[name] for name in before[0]} for bucket in buckets[:len(before)]], before)
        self.assertEqual(samples_by_run(buckets, "count"), samples_by_run(self.old + new, "lat_samples"))

    def test_a_file_that_was_appended_to_holds_both_runs(self):
        self.append()
        done = self.run_it("report rows.csv histogram.csv --html -")
        self.assertEqual(done.err, "")
        self.assertIn("rows, 2 runs", done.out)


class FirstRelease(Fixtures, product.SimulatedCase):
    commit, points, on_the_page = "8e15a03", 16, 'class="knee"'
    compare_status = 4  # It holds an unsupported point.


class SecondRelease(Fixtures, product.SimulatedCase):
    commit, points, on_the_page = "01cc769", 17, "PASS"
    compare_status = 0

    def test_a_mesh_opens_with_its_ranks(self):
        done = self.run_it("report mesh.csv --html -")
        self.assertEqual(done.err, "")
        self.assertSays(done.out, "node1/0", "node2/1", "node3/2")
        self.assertSays(self.run_it(f"compare mesh.csv mesh.csv {ANY_CHANGE}").out, "6 points compared.* 0 regressed")
