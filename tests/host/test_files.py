"""What --csv, --json, --histogram and --prom write, on the simulated device."""

import collections
import csv
import html
import io
import json
import os
import re
import signal

import metrics
import product
import simclock
import samples

QUICK = "--iters 20 --size 64"
LABELS = ["=1+1", " @SUM(A1)", "'kept", "<script>alert(1)</script>", 'a "b", c; d',
          'back\\slash\\n\\"', "größe 测试 %s"]


class Case(product.SimulatedCase):
    def rows(self, name):
        return product.read_rows(self.path(name))

    def lines(self, name):
        return list(csv.reader(io.StringIO(self.read(name))))

    def files(self):
        return {name: self.read(name) for name in os.listdir(self.folder) if not name.startswith(".")}


class Appending(Case):
    def test_concurrent_runs_share_one_header(self):
        runs = [self.start("lat --op read --events --iters 5 --size 1..8 --repeat 5 --append "
                           "--csv a.csv --json a.json --histogram h.csv") for _ in range(4)]
        for run in runs:
            run.wait(0)
        rows = self.rows("a.csv")
        self.assertEqual(list(collections.Counter(row["run_id"] for row in rows).values()), [20] * 4)
        self.assertEqual({len(line) for line in self.lines("a.csv")}, {len(rows[0])})
        self.assertCountEqual([row["run_id"] for row in json.loads(self.read("a.json"))],
                              [row["run_id"] for row in rows])
        self.assertEqual(sum(int(bucket["count"]) for bucket in self.rows("h.csv")), 4 * 20 * 5)

    def test_without_append_the_file_is_replaced(self):
        self.run_it(f"bw {QUICK} --repeat 3 --csv a.csv --json a.json")
        self.run_it(f"lat {QUICK} --csv a.csv --json a.json")
        self.assertEqual([row["test"] for row in self.rows("a.csv") + json.loads(self.read("a.json"))], ["lat", "lat"])

    def test_an_older_file_gets_every_column(self):
        self.run_it(f"bw {QUICK} --csv a.csv")
        header, first = self.lines("a.csv")
        for last, start, end in ("knee", "", "\n"), ("msg_per_s", "\ufeff", "\r\n"):
            with self.subTest(last):
                width = header.index(last) + 1
                older = start + ",".join(header[:width]) + end + ",".join(first[:width]) + end
                self.write("a.csv", older)
                self.run_it(f"depth {QUICK} --depth 1,2 --repeat 1 --csv a.csv --append")
                self.assertEqual(self.lines("a.csv")[:2], [[start + header[0], *header[1:]], first[:width] + [""] * (len(header) - width)])
                self.assertEqual([len(line) for line in self.lines("a.csv")], [len(header)] * 4)
                self.assertEqual(self.read("a.csv").count(end), 4)
                self.assertEqual(self.run_it("report a.csv --html -").err, "")

    def test_any_other_file_is_refused_untouched(self):
        self.run_it(f"lat {QUICK} --csv a.csv --histogram h.csv --json a.json")
        rows, buckets, objects = self.read("a.csv"), self.read("h.csv"), self.read("a.json")
        others = {
            "--csv": [buckets, objects, "name,age\n", "schema\n", "schema,time\n1,2\n", "\n" + rows, "\0" * 20000,
                      rows.replace(",", ";"), rows.replace("\n", ",newer\n", 1),
                      rows.replace("point,repeat", "repeat,point")],
            "--histogram": [rows, "run_id,point\n"],
            "--json": [rows, "{}\n", '[\n{"name":1}\n]\n', objects[:-20]],
        }
        for option, contents in others.items():
            for content in contents:
                with self.subTest(option=option, content=content[:40]):
                    self.write("other", content)
                    done = self.run_it(f"lat {QUICK} {option} other --append", code=2)
                    self.assertIn("cannot append to other", done.err)
                    self.assertEqual((self.read("other"), done.out), (content, ""))

    def test_rows_under_saved_ones_with_decimal_commas_keep_their_values(self):
        row, = self.measure(f"lat {QUICK} --rnr-timer 320us").rows
        saved = {name: re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell) for name, cell in row.items()}
        samples.write(self.path("a.csv"), [saved], list(row))
        self.run_it(f"lat {QUICK} --rnr-timer 320us --csv a.csv --append")
        self.assertSays(self.run_it("report a.csv --html -").out, "rnr-timer <b>320us</b>", "2 rows, 2 runs")

    def test_a_half_written_line_harms_no_later_row(self):
        self.run_it(["bw", *QUICK.split(), "--repeat", 2, "--csv", "a.csv", "--label", 'one, "two"'])
        whole = self.read("a.csv")
        label = whole.rindex('"one, ""two"""')
        for cut in label - 30, *(label + inside for inside in (1, 4, 7, 8, 13, 14)), label + 200:
            with self.subTest(whole[label - 40:cut]):
                self.write("a.csv", whole[:cut])
                self.run_it(f"lat {QUICK} --csv a.csv --append --label later")
                header, first, torn, later = self.lines("a.csv")
                self.assertEqual((len(first), len(later), later[header.index("label")]),
                                 (len(header), len(header), "later"))
                done = self.run_it("report a.csv --html -")
                self.assertSays(done.err, "line 3: skipped a half-written row")
                self.assertSays(done.out, "2 rows, 2 runs", "Round-trip latency")


class Json(Case):
    def test_holds_the_same_rows_as_the_csv(self):
        self.run_it(f"bw {QUICK} --op write,read --transport rc,ud --repeat 2 --csv a.csv --json a.json")
        rows, objects = self.rows("a.csv"), json.loads(self.read("a.json"), parse_float=str, parse_int=str)
        self.assertEqual([[(key, value or "") for key, value in row.items()] for row in objects],
                         [list(row.items()) for row in rows])
        self.assertEqual({(row["op"], row["transport"], row["status"], row["messages"])
                          for row in json.loads(self.read("a.json"))},
                         {("write", "rc", "ok", 20), ("read", "rc", "ok", 20),
                          ("write", "ud", "unsupported", None), ("read", "ud", "unsupported", None)})

    def test_is_whole_after_a_kill(self):
        run = self.start_test("bw --size 64 --iters 20,30,10000000000000 --json a.json --prom a.prom")
        run.until(lambda: len(run.rows) == 2 and self.read("a.json").count("schema") == 2)
        run.signal(signal.SIGKILL)
        run.wait()
        self.assertEqual([row["messages"] for row in json.loads(self.read("a.json"))], [20, 30])
        self.assertNotIn("a.prom", self.files())
        self.run_it(f"lat {QUICK} --json a.json --append")
        self.assertEqual(len(json.loads(self.read("a.json"))), 3)

    def test_a_pipe_is_closed_after_ctrl_c(self):
        run = self.start("bw --size 64 --duration forever --interval 20ms --json -")
        run.until(lambda: "interval" in run.out).signal(signal.SIGINT)
        self.assertEqual(json.loads(run.wait(130).out)[-1]["status"], "interrupted")


class StandardOutput(Case):
    def test_holds_nothing_else(self):
        counts = {
            "--csv": lambda text: [int(row["messages"]) for row in csv.DictReader(io.StringIO(text))],
            "--json": lambda text: [row["messages"] for row in json.loads(text)],
            "--histogram": lambda text: [sum(int(row["count"]) for row in csv.DictReader(io.StringIO(text)))],
            "--prom": lambda text: [sample.value for sample in metrics.parse(text) if sample.name.endswith("_count")],
        }
        for option, count in counts.items():
            with self.subTest(option):
                done = self.run_it(f"lat {QUICK} {option} -")
                self.assertEqual(count(done.out), [20])
                self.assertIn("Round-trip latency", done.err)
                self.assertEqual(self.files(), {})

    def test_takes_one_output(self):
        self.assertIn("--csv and --json both name '-'", self.run_it("lat --csv - --json -", code=2).err)


class Knee(simclock.ClockedCase):
    def test_is_marked_in_a_file_and_in_a_pipe(self):
        readers = {"csv": lambda text: list(csv.DictReader(io.StringIO(text))), "json": json.loads}
        for piped, filed in ("csv", "json"), ("json", "csv"):
            with self.subTest(piped):
                env, server_env = self.environments(None, [None], {})
                server = self.server("--once", env=server_env)
                done = self.run_it("depth 127.0.0.1 --op write,read --size 20000 --depth 1..8 --iters 100 --warmup 0 "
                                   f"--{piped} - --{filed} {filed}", env=env)
                server.wait()
                told = list(zip(("write", "read"), re.findall(r"The knee is at --depth (\d+)", done.err), strict=True))
                for rows in readers[piped](done.out), readers[filed](self.read(filed)):
                    self.assertEqual(collections.Counter(int(row["knee"]) for row in rows), {0: 22, 1: 2})
                    self.assertEqual([(row["op"], str(row["depth"])) for row in rows if int(row["knee"])], told)


class Histograms(Case):
    def test_counts_add_up_to_the_samples(self):
        for test in "lat --op send,read", "bw --signal-every 4", "bw --bidirectional --qps 2":
            with self.subTest(test):
                rows = self.measure(f"{test} --size 8,64 --iters 200 --repeat 2 --histogram h.csv").rows
                buckets = collections.defaultdict(list)
                for bucket in self.rows("h.csv"):
                    buckets[bucket["run_id"], bucket["point"], bucket["repeat"]].append(bucket)
                self.assertEqual(len(buckets), len(rows))
                for row in rows:
                    own = buckets[row["run_id"], row["point"], row["repeat"]]
                    self.assertEqual(sum(int(bucket["count"]) for bucket in own), int(row["lat_samples"]))
                    for bucket, figure in (own[0], "lat_min_ns"), (own[-1], "lat_max_ns"):
                        self.assertLessEqual(float(bucket["low_ns"]) - 0.1, float(row[figure]))
                        self.assertLessEqual(float(row[figure]), float(bucket["high_ns"]) + 0.1)


class Labels(Case):
    def test_stay_text_everywhere(self):
        for label in LABELS:
            with self.subTest(label):
                self.run_it([*f"lat {QUICK} --csv a.csv --json a.json --prom a.prom --label".split(), label])
                self.assertEqual(self.rows("a.csv")[0]["label"], "'" * (label.strip()[0] in "=@'") + label)
                self.assertEqual(json.loads(self.read("a.json"))[0]["label"], label)
                self.assertEqual({sample.labels["label"] for sample in metrics.parse(self.read("a.prom"))}, {label})
                page = self.run_it("report a.csv --html -").out
                self.assertEqual(html.unescape(re.search("<th>label</th><td>([^<]*)</td>", page)[1]), label)

    def test_a_line_end_is_refused(self):
        self.assertIn("one line", self.run_it(["lat", "--label", "a\nb"], code=2).err)


class Metrics(Case):
    def test_promtool_accepts_them(self):
        self.write("all.plan", "".join(f"[{name}]\n{line} --iters 20\n" for name, line in (
            ("sizes", "bw --size 0,64 --op write,send --transport rc,ud"), ("twice", "bw --size 64,64"),
            ("round trip", "lat"))))
        self.run_it(["bw", "--plan", "all.plan", "--label", " ".join(LABELS), "--prom", "a.prom"])
        self.assertEqual(metrics.lint(self.read("a.prom")), "")
        series = [(sample.name, *sample.labels.items()) for sample in metrics.parse(self.read("a.prom"))]
        self.assertEqual(len(set(series)), len(series))

    def test_are_the_rows_figures_in_base_units(self):
        row, = self.measure("lat --iters 300 --prom a.prom").rows
        samples = metrics.parse(self.read("a.prom"))
        values = {sample.name.removeprefix("rdmabench_"): sample.value for sample in samples}
        for name, column, factor in (("bandwidth_bytes_per_second", "gbit_per_s", 1e9 / 8),
                                     ("messages_per_second", "msg_per_s", 1),
                                     ("latency_p50_seconds", "lat_p50_ns", 1e-9),
                                     ("latency_p99_seconds", "lat_p99_ns", 1e-9),
                                     ("latency_seconds_sum", "lat_mean_ns", 300e-9),
                                     ("latency_seconds_count", "lat_samples", 1)):
            self.assertAlmostEqual(values[name] / (float(row[column]) * factor), 1, delta=1e-3, msg=name)
        buckets = [(float(sample.labels["le"]), sample.value) for sample in samples if "le" in sample.labels]
        self.assertEqual([count for _, count in sorted(buckets)], sorted(count for _, count in buckets))
        for bound, count in buckets:
            if abs(bound / values["latency_p50_seconds"] - 1) > 0.02:
                self.assertEqual(count >= 150, bound > values["latency_p50_seconds"], bound)

    def test_are_renamed_into_place_and_show_a_failure(self):
        self.run_it(f"bw {QUICK} --prom a.prom")
        with open(self.path("a.prom")) as scrape:
            self.run_it("bw 127.0.0.1 --timeout 0.1 --prom a.prom", code=1)
            self.assertIn("rdmabench_bandwidth", scrape.read())
        success, when, failed, _ = metrics.parse(self.read("a.prom"))
        self.assertEqual((success.name, success.value, when.name, failed.name, failed.value),
                         ("rdmabench_success", 0, "rdmabench_last_run_timestamp_seconds", "rdmabench_failed", 1))
        self.assertEqual(list(self.files()), ["a.prom"])


class Trouble(Case):
    OPTIONS = "--csv", "--json", "--histogram", "--prom"

    def test_a_missing_folder_is_refused_before_the_run_and_costs_no_file(self):
        for lost in self.OPTIONS:
            with self.subTest(lost):
                first, second, third = (option for option in self.OPTIONS if option != lost)
                for name in self.files():
                    os.remove(self.path(name))
                self.run_it(f"lat {QUICK} {first} one {third} two")
                before = self.files()
                done = self.run_it(f"lat {first} one {second} new {third} two {lost} missing/file", code=2)
                self.assertIn("cannot write missing/file: its folder does not exist", done.err)
                self.assertEqual((done.out, self.files()), ("", before))

    def test_one_file_for_two_outputs_is_refused(self):
        self.assertIn("both name", self.run_it("lat --csv a --prom ./a", code=2).err)
        self.assertEqual(self.files(), {})

    def test_a_full_disk_is_named(self):
        for option in self.OPTIONS:
            with self.subTest(option):
                done = self.run_it(f"lat {QUICK} {option} /dev/full", code=1)
                self.assertIn("cannot write /dev/full: No space left", done.err)
                done = self.run_it(f"lat {QUICK} {option} -", code=1, under="""sh -c 'exec "$@" >/dev/full' -""")
                self.assertIn("cannot write to standard output: No space left", done.err)

    def test_a_row_that_does_not_fit_is_taken_back(self):
        # The simulated device needs a large file itself, so a hole takes the results up to a limit above that.
        limit = 16 << 30
        self.run_it(f"lat {QUICK} --csv a.csv --json a.json")
        for option, name in ("--csv", "a.csv"), ("--json", "a.json"):
            with self.subTest(option), open(self.path(name), "r+b", buffering=0) as file:
                end = file.read()[-100:]
                os.pwrite(file.fileno(), end, limit - 200)
                done = self.run_it(f"lat {QUICK} {option} {name} --append", code=1, under=f"prlimit --fsize={limit}")
                self.assertIn(f"cannot write {name}: File too large", done.err)
                self.assertEqual(os.pread(file.fileno(), 1000, limit - 200), end)


class Thresholds(Case):
    def test_a_miss_exits_3_and_keeps_the_row(self):
        for arguments, cause in (("bw --min-gbit 100000", "Gbit/s"), ("bw --size 1 --min-gbit 99%", "99% of 100"),
                                 ("lat --max-p99 1ns", "p99"), ("depth --depth 1,2 --min-gbit 100000", "Gbit/s")):
            with self.subTest(arguments):
                done = self.measure(f"{arguments} --iters 20", code=3)
                self.assertSays(done.err, f"missed: .*{cause}")
                self.assertEqual({row["status"] for row in done.rows}, {"ok"})

    def test_a_pass_exits_0(self):
        self.assertNotIn("missed", self.measure("bw --iters 100 --signal-every 1 --min-gbit 0.0001 --max-p99 100s").err)


class Review(simclock.ClockedCase):
    def test_real_results_go_through_report_and_compare(self):
        for arguments in ("bw --op write,send --size 8..64", "lat --histogram h.csv", "depth --size 64 --depth 1..4",
                          "rnr --rx-depth 64,128 --rnr-timer 10us,20us", "load --size 64 --rate 20k,40k,60k"):
            env, server_env = self.environments(None, [None], {})
            server = self.server("--once", env=server_env)
            self.run_it(f"{arguments} 127.0.0.1 --iters 30 --warmup 0 --csv a.csv --append", env=env)
            server.wait(0)
        done = self.run_it("report a.csv h.csv --html -")
        self.assertEqual(done.err, "")
        self.assertSays(done.out, "Bandwidth against size", "Latency histogram", "[Kk]nee", 'class="cell"',
                        "p99 latency against offered load")
        self.assertSays(self.run_it("compare a.csv a.csv --tolerance 5").out, "19 points compared.* 19 same")
