"""Every name, command line and text that a script may rely on in the latest release is in the current one."""

import glob
import json
import re
import shlex

import metrics
import perftest
import product
import released

PERFTEST_LINES = [
    *(f"{name} -n 20" for name in perftest.NAMES),
    "ib_write_bw -n 20 -R --report_gbits -q 2 -l 4 -t 8",
    "ib_write_bw -n 20 -b --report-both",
    "ib_send_bw -n 5 -a -c UD -m 256 -e",
    "ib_read_bw -D 0.2 -f 0.02 --cpu_util",
    "ib_send_lat -D 0.2 -f 0.02",
    "ib_write_bw -n 20 --output=bandwidth",
    "ib_read_lat -n 20 --output=latency",
]


def shape(text):
    """Without addresses and figures. A figure keeps its number of decimals; its padding depends on its size."""
    text = re.sub(r"\b(LID|QPN|PSN|RKey|VAddr) \w+", r"\1 ~", text)
    text = re.sub(r" *\d+\.(\d+) *", lambda figure: f"<{len(figure[1])}>", text)
    return re.sub(r"(NUMA node *: )\d+", r"\1~", text)


def key_paths(value, above=""):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, above)}
    if isinstance(value, dict):
        return {path for key, item in value.items() for path in {f"{above}/{key}", *key_paths(item, f"{above}/{key}")}}
    return set()


class Case(released.Mixed, product.SimulatedCase):
    host = "127.0.0.1"
    env = {"SIMNIC_NAP": "1"}
    maxDiff = None

    def of_both(self, find):
        """What the function finds with the released program, and with the current one."""
        with self.using(self.released):
            old = find()
        self.assertTrue(old)
        return old, find()

    def assertKept(self, find):
        old, new = self.of_both(find)
        self.assertEqual(set(old) - set(new), set())
        return old


class Options(Case):
    def offered(self, command=""):
        return self.run_it(f"--completions {command}").out.split()

    def test_commands_options_and_words(self):
        for command in self.assertKept(self.offered):
            with self.subTest(command):
                self.assertKept(lambda: self.offered(command))
        for option in "--op", "--transport", "--verbs", "--arrivals":
            self.assertKept(lambda: self.offered(f"bw {option}"))

    def whole_help(self, command):
        return self.run_it([command, "--help" if self.program == self.released else "--help=all"]).out

    def test_each_letter_keeps_its_option(self):
        for command in self.assertKept(self.offered):
            with self.subTest(command):
                self.assertKept(lambda: re.findall(r"(?m)^ +(-\w), (--[\w-]+)", self.whole_help(command)))

    def test_perftests_options_that_were_taken(self):
        def taken():
            lines = map(str.split, self.run_it("ib_send_bw --list-options").out.splitlines())
            return [tuple(names) for fate, *names in lines if fate != "refused"]

        self.assertKept(taken)


class CommandLines(Case):
    def documented(self):
        """The arguments of each test in the examples of the release's README, docs and manual."""
        root = released.folder_of(released.LATEST)
        text = ""
        for path in f"{root}/README.md", *glob.glob(f"{root}/docs/*.md"), f"{root}/man/rdmabench.1":
            with open(path) as page:
                text += page.read()
        tests = "bw|lat|depth|rnr|load|paths|connect|register|--plan"
        lines = re.findall(rf"(?m)^(?:    )?(?:\$ )?rdmabench ((?:{tests}) [^|&;>\\\n]*)$", text)
        lines = {re.sub(r"--plan (\w+)(?= |$)", rf"--plan {root}/scripts/sweeps/\1.plan", line) for line in lines}
        return [shlex.split(line, comments=True) for line in sorted(lines)]

    def test_each_example_plans_the_same_points(self):
        accepted = 0
        for arguments in self.documented():
            with self.subTest(arguments):
                old, new = self.of_both(lambda: self.run_it([*arguments, "--dry-run"], None))
                if old.code == 0:
                    accepted += 1
                    self.assertEqual(new.code, 0, new)
                    self.assertEqual(*(re.findall(r"(?m)^ +\d+  .*", run.out) for run in (old, new)))
        self.assertGreater(accepted, 30)


class Outputs(Case):
    def written(self, option):
        return self.run_it(f"lat --iters 20 --transport ud --label L {option} -").out

    def test_csv_columns_are_a_prefix(self):
        for option in "--csv", "--histogram":
            old, new = self.of_both(lambda: self.written(option).splitlines()[0].split(","))
            self.assertEqual(new[:len(old)], old)

    def test_json_keys_and_their_types(self):
        old, new = self.of_both(lambda: json.loads(self.written("--json"))[0])
        self.assertEqual(list(new)[:len(old)], list(old))
        filled = [key for key, value in old.items() if value is not None and key != "notes"]
        self.assertEqual({key: type(new[key]) for key in filled}, {key: type(old[key]) for key in filled})

    def test_json_keys_of_devices(self):
        self.assertKept(lambda: key_paths(json.loads(self.run_it("devices --json").out)))

    def test_metric_names_types_labels_and_buckets(self):
        def names():
            text = self.written("--prom")
            series = [(sample.name, label, sample.labels.get("le"))
                      for sample in metrics.parse(text) for label in sample.labels]
            return series + re.findall(r"(?m)^# TYPE .*", text)

        self.assertKept(names)

    def test_metrics_that_need_a_devices_counters(self):
        """The simulated device gives only some. test_results_page holds the manual to the program."""
        def documented(root):
            with open(f"{root}/man/rdmabench-results.5") as page:
                return set(re.findall(r"(?m)^\.It Va (rdmabench_\w+) Pq (\w+)", page.read()))

        old = documented(released.folder_of(released.LATEST))
        self.assertGreaterEqual(len(old), 15)
        self.assertEqual(old - documented(product.ROOT), set())


class PerftestsText(Case):
    def test_both_ends_print_the_same_shape(self):
        for line in PERFTEST_LINES:
            def texts():
                ends = self.pair(line)
                text = shape("".join(end.out for end in ends))
                # The count of a timed run is a figure too.
                return re.sub(r"(?m)^( \d+ +)\d+ *", r"\1~", text) if " -D " in line else text

            with self.subTest(line):
                self.assertMultiLineEqual(*self.of_both(texts))

    def test_json_keys(self):
        for name in "ib_send_bw", "ib_read_lat":
            def keys():
                self.pair(f"{name} -n 20", client="--out_json")
                return key_paths(json.loads(self.read("perftest_out.json")))

            with self.subTest(name):
                self.assertKept(keys)
