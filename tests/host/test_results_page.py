"""Holds rdmabench-results(5) to what the program writes."""

import json
import re

import metrics
import product
import samples
from mlx5rig import RigCase
from product import ROOT
from shim import shimmed


def text_of(path):
    with open(f"{ROOT}/{path}") as file:
        return file.read()


def section(name):
    return re.search(rf"^\.Sh {name}\n(.*?)^\.Sh ", text_of("man/rdmabench-results.5"), re.S | re.M)[1]


def entries(name):
    """Each entry's type, and whether it is a key."""
    found = re.findall(r"^\.It Va (\w+) Pq (\w+)( , key)?$", section(name), re.M)
    return {entry: (kind, bool(key)) for entry, kind, key in found}


def documented_words():
    found = re.findall(r"^\.It Va (\w+) .*\nOne of\n\.Cm (.*) \.$", section("CSV"), re.M)
    return {name: words.split(" , ") for name, words in found}


class Page(product.SimulatedCase):
    FORMS = {"integer": r"\d+", "decimal": r"\d+\.\d+", "switch": "[01]", "text": ".+"}

    # These may differ between two files whose points match, but rows of one file that differ in them are not repeats.
    APART_IN_ONE_FILE = ("client server device server_device gpu server_gpu mmap server_mmap "
                         "iters duration_s warmup_s cool_down_s per_qp sender_rank").split()

    def setUp(self):
        super().setUp()
        self.write("a.plan", "[paced]\nlat --rate 50k --numa 0\n[reads]\ndepth --op read --depth 1,2 --repeat 1\n")
        self.run_it("bw --plan a.plan --size 8 --iters 20 --label L "
                    "--csv a.csv --json a.json --histogram h.csv --prom a.prom")

    def check_file(self, name, documented):
        for row in product.read_rows(self.path(name)):
            self.assertEqual(list(row), list(documented))
            for column, (kind, _) in documented.items():
                self.assertRegex(row[column], f"^({self.FORMS[kind]})?$", column)

    def test_columns_of_the_csv_and_the_histogram(self):
        self.check_file("a.csv", entries("CSV"))
        self.check_file("h.csv", entries("HISTOGRAM"))

    def test_json(self):
        types = {"integer": int, "decimal": float, "switch": int, "text": str}
        for row in json.loads(self.read("a.json")):
            self.assertEqual(list(row), list(entries("CSV")))
            for column, (kind, _) in entries("CSV").items():
                self.assertIn(type(row[column]), (types[kind], type(None)), column)

    def another_value(self, column, kind, value):
        words = documented_words().get(column)
        if column == "kind":
            return "total"
        if words:
            return next(word for word in words if word != value)
        if kind == "text":
            return {"mix": "read:8:1+write:8:1", "verdict": "pass"}.get(column, f"{value}x")
        return str(1 - int(value or 0)) if kind == "switch" else str(int(float(value or 1)) + 1)

    def test_keys_are_the_columns_that_make_another_point(self):
        row = product.read_rows(self.path("a.csv"))[0]
        documented = {name: entry for name, entry in entries("CSV").items() if name != "schema"}
        keys = []
        for column, (kind, _) in documented.items():
            other = {**row, "repeat": 2, column: self.another_value(column, kind, row[column])}
            samples.write(self.path("b.csv"), [row, other], list(row))
            done = self.run_it("compare b.csv b.csv --tolerance 5", None)
            if re.search(r"(\d+) points? compared", done.out + done.err)[1] == "2":
                keys.append(column)
        self.assertCountEqual(keys, [name for name, (_, key) in documented.items() if key] + self.APART_IN_ONE_FILE)

    def test_words_are_those_that_the_reader_takes(self):
        row = product.read_rows(self.path("a.csv"))[0]
        words = documented_words()
        self.assertIn(row["link"], words.pop("link"))
        self.assertEqual(len(words), 11)
        for column, listed in words.items():
            samples.write(self.path("b.csv"), [{**row, column: "?"}], list(row))
            self.assertIn(f"none of {', '.join(listed)}\n", self.run_it("report b.csv --html -", code=2).err)

    def test_labels(self):
        labels = {name for name, (_, key) in list(entries("CSV").items())[:84] if key}
        labels |= set(re.search(r"^\.Va (.*) \.$", section("METRICS"), re.M)[1].split(" , "))
        series = [sample.labels for sample in metrics.parse(self.read("a.prom")) if sample.name == "rdmabench_success"]
        rows = product.read_rows(self.path("a.csv"))
        self.assertEqual(series, [{name: row[name] for name in labels if row[name]} for row in rows])


class Metrics(RigCase):
    """The rig's card has the counters of an mlx5, and the shim gives its netdev those of pauses."""

    env = {"MLX5RIG_ROCE": "1"}

    def test_the_page_lists_those_that_are_written_with_their_types(self):
        written = set()
        for arguments in "bw --qps 2 --min-rate 1", "bw -b", "lat --transport ud", "connect":
            self.pair(f"{arguments} --iters 64 --prom a.prom", env=shimmed(self, PAUSES=1))
            written |= set(re.findall(r"^# TYPE (\w+) (\w+)$", self.read("a.prom"), re.M))
        self.assertEqual(written, {(name, kind) for name, (kind, _) in entries("METRICS").items()})
