"""Holds rdmabench-results(5) to what the program writes."""

import json
import re

import metrics
import product
import samples
from product import ROOT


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

    def test_keys(self):
        rows = text_of("src/config/settings.def").split("\nSETTING(")[1:]
        keys = [name for row in rows if "is_run_length" not in row for name in re.findall(r'VALUE_\w+, "(\w+)"', row)]
        keys += re.findall(r'"(\w+)", (?:\w+, )?ROLE_KEY', text_of("src/results/columns.c"))
        self.assertCountEqual([name for name, (_, key) in entries("CSV").items() if key], keys)

    def test_words_are_those_that_the_reader_takes(self):
        row = product.read_rows(self.path("a.csv"))[0]
        words = documented_words()
        self.assertIn(row["link"], words.pop("link"))
        self.assertEqual(len(words), 10)
        for column, listed in words.items():
            samples.write(self.path("b.csv"), [{**row, column: "?"}], list(row))
            self.assertIn(f"none of {', '.join(listed)}\n", self.run_it("report b.csv --html -", code=2).err)

    def test_metrics(self):
        # No one device has every counter, so the full list comes from the source.
        tables = "".join(map(text_of, ("src/results/io/prometheus.c", "src/results/figures.c", "src/stats/counters.def")))
        names = re.findall(r'(?:\.metric|family\)\{\.name) = "(\w+)"', tables)
        documented = {name: kind for name, (kind, _) in entries("METRICS").items()}
        self.assertCountEqual(list(documented), [f"rdmabench_{name}" for name in names])
        written = re.findall(r"^# TYPE (\w+) (\w+)$", self.read("a.prom"), re.M)
        self.assertEqual([(name, documented[name]) for name, _ in written], written)

    def test_labels(self):
        labels = {name for name, (_, key) in list(entries("CSV").items())[:84] if key}
        labels |= set(re.search(r"^\.Va (.*) \.$", section("METRICS"), re.M)[1].split(" , "))
        series = [sample.labels for sample in metrics.parse(self.read("a.prom")) if sample.name == "rdmabench_success"]
        rows = product.read_rows(self.path("a.csv"))
        self.assertEqual(series, [{name: row[name] for name in labels if row[name]} for row in rows])
