"""rdmabench compare: matching, verdicts, and files as people save them."""

import csv
import re
import unittest

import samples
from samples import HEADER, failed, repeats, row


class Case(samples.Case):
    def compare(self, old, new, *options, status=0):
        return self.rdmabench("compare", self.file("old.csv", old), self.file("new.csv", new), *options,
                              status=status)

    def cells(self, done, name="bw, write, size 64k"):
        lines = [re.split(r" {2,}|(?<=/s) | (?=[+-]\d)", line) for line in done.stdout.splitlines()]
        return next(cells[1:] for cells in lines if cells[0] == name)

    def verdict(self, old, new, *options, status=0):
        return self.cells(self.compare(old, new, *options, status=status))[-1]


class Verdicts(Case):
    def test_shows_rate_p50_and_p99(self):
        done = self.compare([row(90, 2000, 4000)], [row(72, 2040, 3000)], status=3)
        self.assertEqual(self.cells(done), ["90.0 Gbit/s", "72.0 Gbit/s", "-20.0%", "2.00 us", "2.04 us", "+2.0%",
                                            "4.00 us", "3.00 us", "-25.0%", "REGRESSION: bandwidth"])
        self.assertIn("1 regressed, 0 better", done.stdout)
        self.assertIn("the tolerance alone decides", done.stdout)
        self.assertEqual(done.stderr, "")

    def test_a_point_is_named_by_what_its_own_test_sweeps(self):
        rows = [row(), *(row(test="depth", depth=depth) for depth in (1, 2))]
        done = self.compare(rows, rows)
        for name in "bw, write, size 64k", "depth, write, size 64k, depth 2":
            self.assertEqual(self.cells(done, name)[-1], "same")

    def test_load_runs_with_different_peaks_get_advice(self):
        old, new = ([row(test="load"), row(test="load", offered_per_s=rate)] for rate in ("500.0", "510.0"))
        self.assertIn("the same --rate", self.compare(old, new).stdout)
        self.assertNotIn("--rate", self.compare(old, old).stdout)

    def test_tolerance(self):
        self.assertEqual(self.verdict([row(90)], [row(85.5)]), "same")
        self.assertEqual(self.verdict([row(90)], [row(85.4)], status=3), "REGRESSION: bandwidth")
        self.assertEqual(self.verdict([row(90)], [row(82)], "--tolerance", "10"), "same")
        self.assertEqual(self.verdict([row(90)], [row(99)]), "better: bandwidth")

    def test_a_longer_tail_is_a_regression(self):
        self.assertEqual(self.verdict([row(p99=3000)], [row(p99=4000)], status=3), "REGRESSION: p99")

    def test_repeats_tell_change_from_noise(self):
        self.assertEqual(self.verdict(repeats([80, 90, 100]), repeats([70, 80, 90])), "within noise: bandwidth")
        self.assertEqual(self.verdict(repeats([89, 90, 91]), repeats([79, 80, 81]), status=3),
                         "REGRESSION: bandwidth")

    def test_the_noise_bound_is_welchs(self):
        # Both have a deviation of 4, so the bound is 2.776 * 4 * sqrt(2/3) = 9.07.
        self.assertEqual(self.verdict(repeats([86, 90, 94]), repeats([77, 81, 85])), "within noise: bandwidth")
        self.compare(repeats([86, 90, 94]), repeats([76.8, 80.8, 84.8]), status=3)

    def test_one_repeated_side_gives_the_noise(self):
        self.assertEqual(self.verdict(repeats([80, 90, 100]), [row(78)]), "within noise: bandwidth")
        self.compare(repeats([89, 90, 91]), [row(78)], status=3)

    def test_a_failure_with_blank_settings_is_a_regression(self):
        old = [row(), row(size_bytes=128, point=2)]
        new = [failed(duration_s=""), row(size_bytes=128, point=2)]
        self.assertEqual(self.verdict(old, new, status=3), "REGRESSION: now failed: connection reset")
        self.assertEqual(self.verdict(new, old), "now ok, was failed")

    def test_one_failed_repeat_is_a_regression(self):
        self.compare(repeats([90, 90]), [row(), failed(repeat=2)], status=3)

    def test_nothing_measured_is_not_a_pass(self):
        self.assertIn("has figures", self.compare([failed()], [failed()], status=1).stderr)


class Matching(Case):
    def test_lists_points_that_one_file_has(self):
        done = self.compare([row(), row(size_bytes=64)], [row(op="read"), row()])
        self.assertIn("Only in the old file:\n  bw, write, size 64\n", done.stdout)
        self.assertIn("Only in the new file:\n  bw, read, size 64k\n", done.stdout)

    def test_no_match_names_the_difference(self):
        self.assertIn("differ in mtu_bytes", self.compare([row()], [row(mtu_bytes=1024)], status=1).stderr)

    def test_length_is_a_key_only_where_swept(self):
        self.assertEqual(self.verdict([row()], [row(duration_s="5.0")]), "same")
        done = self.compare([row(90), row(50, duration_s="5.0", point=2)], [row(50, duration_s="5.0")])
        self.assertEqual(self.cells(done, "bw, write, size 64k, duration 5s")[-1], "same")

    def test_uses_the_latest_run_by_time(self):
        done = self.compare(samples.history([3, 9, 5]), [row(89)])
        self.assertEqual(self.cells(done)[0], "89.0 Gbit/s")
        self.assertIn("3 runs; using the latest run of each point", done.stdout)

    def test_ignores_intervals_and_keeps_rails_apart(self):
        old = [row(40, rail="10.0.0.1"), row(50, rail="10.0.1.1"), row(90, kind="total")]
        done = self.compare(old, [row(1, kind="interval", rail="10.0.0.1")] + old[::-1])
        self.assertIn("3 points compared at a tolerance of 5%: 0 regressed, 0 better, 0 within noise, 3 same",
                      done.stdout)

    def test_older_and_newer_headers(self):
        older = self.file("older.csv", [row()], header=HEADER[:HEADER.index("knee") + 1])
        newer = self.file("newer.csv", [row(numa=1, later="x")], header=HEADER + ["later"])
        self.assertEqual(self.verdict(older, newer), "same")

    def test_many_rows(self):
        old = [row(size_bytes=size, repeat=repeat) for size in range(1, 20001) for repeat in (1, 2)]
        new = old[:-2] + repeats([45, 45], size_bytes=20000)
        done = self.compare(old, new, status=3)
        self.assertIn("1 regressed, 0 better, 0 within noise, 19999 same", done.stdout)
        self.assertLess(len(done.stdout.splitlines()), 12)


class Input(Case):
    ROWS = repeats([90.5, 91.5], p50=1234.5, notes='One, "two"; three.') + [row(3, size_bytes=1048576, point=2)]

    def assert_reads_as_clean(self, path):
        clean = self.compare(self.ROWS, self.ROWS).stdout.split("\n", 2)[2]
        done = self.compare(self.ROWS, path)
        self.assertEqual((done.stdout.split("\n", 2)[2], done.stderr), (clean, ""))

    def respelled(self, respell):
        return [{name: respell(str(cell)) if re.fullmatch(r"\d+(\.\d+)?", str(cell)) else cell
                 for name, cell in cells.items()} for cells in self.ROWS]

    def edited(self, edit):
        path = self.file("edited.csv", self.ROWS)
        path.write_text(edit(path.read_text()))
        return path

    def refusal(self, new):
        return self.compare(self.ROWS, new, status=2).stderr

    def test_dialects(self):
        for options in (dict(encoding="utf-8-sig", lineterminator="\r\n"), dict(lineterminator="\r"),
                        dict(delimiter="\t"), dict(quoting=csv.QUOTE_ALL), dict(header=["mine"] + HEADER[::-1])):
            with self.subTest(options):
                self.assert_reads_as_clean(self.file("saved.csv", self.ROWS, **options))

    def test_numbers(self):
        swap = str.maketrans(",.", ".,")
        for delimiter, respell in ((";", lambda n: n.replace(".", ",")),
                                   (";", lambda n: f"{float(n):.9E}".replace(".", ",")),
                                   (";", lambda n: f"{float(n):,.12g}".translate(swap)),
                                   (",", lambda n: f"{float(n):,.12g}"),
                                   ("\t", lambda n: f"{float(n):,}".replace(",", "\u00a0"))):
            with self.subTest(respell("65536.5")):
                self.assert_reads_as_clean(self.file("saved.csv", self.respelled(respell), delimiter=delimiter))

    def test_layouts(self):
        for edit in (lambda text: 'Nightly "link" check,,\n\n' + text, str.upper, str.rstrip,
                     lambda text: text.replace("\n", "\n\n,,,,\n"),
                     lambda text: text.replace("size_bytes", " Size Bytes "),
                     lambda text: text.split("\n")[0] + "\n" + text):
            self.assert_reads_as_clean(self.edited(edit))

    def test_dates(self):
        for earlier, later in (("31/01/2026 23:00", "01/02/2026 01:00"), ("1/31/26 11:00 PM", "2/1/26 1:00 AM"),
                               ("31.01.2026 23:00", "01.02.2026 01:00"), ("46053.5", "46054.25"),
                               ("2026-02-01T03:00:00+09:00", "2026-01-31 19:00:00.5")):
            with self.subTest(later):
                self.assertEqual(self.verdict([row()], [row(time=later), row(9, time=earlier, run_id="b")]), "same")

    def test_ambiguous_values_are_named(self):
        self.assertIn('line 2: time is "01/02/2026", where day or month could come first',
                      self.refusal([row(time="01/02/2026"), row(time="02/01/2026", run_id="b")]))
        doubtful = self.file("d.csv", [failed(duration_s=1, offered_per_s="1,500")], delimiter=";")
        self.assertIn('line 2: offered_per_s is "1,500"', self.refusal(doubtful))
        rounded = self.compare(self.ROWS, self.ROWS[:2] + [{**self.ROWS[2], "size_bytes": "1.05E+06"}])
        self.assertIn('line 4: size_bytes is "1.05E+06", which a spreadsheet may have rounded', rounded.stderr)

    def test_a_row_torn_anywhere_is_skipped(self):
        header, *lines = self.file("whole.csv", self.ROWS).read_text().splitlines(keepends=True)
        slow = self.file("slow.csv", [row(1, label='a, "b"', repeat=3)]).read_text().splitlines()[1]
        torn = [slow[:cut] + '"' * (slow[:cut].count('"') % 2) + "\n" for cut in range(1, len(slow))]
        done = self.compare(self.ROWS, self.edited(lambda _: "".join([header, lines[0], *torn, *lines[1:], '1,"x'])))
        self.assertEqual(self.cells(done)[:3], ["91.0 Gbit/s", "91.0 Gbit/s", "+0.0%"])
        self.assertIn("edited.csv: line 3: skipped a half-written row", done.stderr)
        self.assertIn(f"skipped {len(torn) + 1} rows in all", done.stderr)

    def test_refusals(self):
        for new, cause in (
                ([row(schema=2, op="flush")], "line 2: schema 2 is from a newer rdmabench"),
                ([row(), row(gbit_per_s="fast")], 'line 3: gbit_per_s is "fast"'),
                ([row(op="wirte")], 'op is "wirte", which is none of send'),
                ([row(depth="1.5")], 'depth is "1.5", which is not a whole number'),
                (self.file("a.csv", [row()], header=[n for n in HEADER if n != "depth"]), "no column depth"),
                (self.file("b.csv", [row()], header=HEADER + ["op"]), "column op twice"),
                (self.file("c.csv", [{"a": 1}], header=["a", "b"]), "c.csv: no rdmabench header"),
                (self.file("d.csv", samples.histogram(900), header=samples.HISTOGRAM_HEADER), "holds histograms"),
                (self.edited(lambda text: text + '"' + "x" * 300000), "line 5: a row of over"),
                (self.folder / "absent.csv", "absent.csv: No such file"),
                (self.folder, "Is a directory")):
            with self.subTest(cause):
                self.assertIn(cause, self.refusal(new))

    def test_text_cannot_drive_the_terminal(self):
        self.assertEqual(self.verdict([row()], [failed("'=1+1\x1b[2J")], status=3),
                         "REGRESSION: now failed: =1+1?[2J")

    def test_a_failed_write(self):
        path = self.file("a.csv", self.ROWS)
        with open("/dev/full", "w") as full:
            self.assertIn("No space left", self.rdmabench("compare", path, path, stdout=full, status=1).stderr)


if __name__ == "__main__":
    unittest.main()
