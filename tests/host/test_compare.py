"""rdmabench compare: matching, verdicts, and files as people save them."""

import csv
import functools
import math
import os
import random
import re
import unittest

import samples
from samples import HEADER, failed, repeats, row


class Case(samples.Case):
    def compare(self, old, new, *options, status=0):
        """With the default tolerance given, so that runs without repeats are judged."""
        options = "--tolerance", "5", *options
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
        self.assertIn("the same --rate", self.compare(old, new, status=4).stdout)
        self.assertNotIn("--rate", self.compare(old, old).stdout)

    def test_tolerance(self):
        self.assertEqual(self.verdict([row(90)], [row(85.5)]), "same")
        self.assertEqual(self.verdict([row(90)], [row(85.4)], status=3), "REGRESSION: bandwidth")
        self.assertEqual(self.verdict([row(90)], [row(82)], "--tolerance", "10"), "same")
        self.assertEqual(self.verdict([row(90)], [row(99)]), "better: bandwidth")

    def test_a_longer_tail_is_a_regression(self):
        self.assertEqual(self.verdict([row(p99=3000)], [row(p99=4000)], status=3), "REGRESSION: p99")

    def test_repeats_tell_change_from_noise(self):
        self.assertEqual(self.verdict(repeats([80, 90, 100]), repeats([70, 80, 90]), status=4), "cannot tell: bandwidth")
        self.assertEqual(self.verdict(repeats([89, 90, 91]), repeats([79, 80, 81]), status=3),
                         "REGRESSION: bandwidth")

    def test_the_bound_is_that_of_a_t_test_on_logarithms(self):
        # One figure is tested twice, so each test is at 2.5%. With 4 degrees of freedom that takes t = 3.495.
        old = [90 * math.exp(step) for step in (-0.04, 0, 0.04)]
        for t, status in (3.47, 4), (3.52, 3):
            new = [gbit * math.exp(-t * 0.04 * math.sqrt(2 / 3)) for gbit in old]
            self.compare(repeats(old), repeats(new), "--figures", "bandwidth", status=status)

    def test_a_collapse_in_most_repeats_is_a_regression(self):
        old = repeats([388, 387, 389, 388, 386])
        done = self.compare(old, repeats([388, 100, 100, 387, 100]), status=3)
        self.assertEqual(self.cells(done)[:3], ["388 Gbit/s", "100 Gbit/s", "-74.2%"])
        self.compare(old[:3], repeats([388, 100, 100]), status=3)

    def test_a_collapse_in_one_repeat_is_told(self):
        old = repeats([388, 387, 389, 388, 386])
        self.assertEqual(self.verdict(old, repeats([388, 388, 100, 387, 389])), "same; slowest repeat 100 Gbit/s")
        self.assertEqual(self.verdict(old, old), "same")

    def test_one_repeated_side_gives_the_noise(self):
        self.assertEqual(self.verdict(repeats([80, 90, 100]), [row(78)], status=4), "cannot tell: bandwidth")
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


class Options(Case):
    def test_figures_chooses_what_is_judged(self):
        old, new = [row(p99=3000, lat_p999_ns=5000)], [row(p99=4000, lat_p999_ns=5000)]
        self.assertEqual(self.verdict(old, new, "--figures", "bandwidth,p99.9"), "same")
        self.assertEqual(self.verdict(old, new, "--figures", "lat_p99_ns", status=3), "REGRESSION: p99")
        self.assertEqual(self.verdict([row(retransmits=0)], [row(retransmits=9)], "--figures", "retransmits", status=3),
                         "REGRESSION: retransmits")

    def test_a_tolerance_for_one_figure_leaves_the_others(self):
        old = [row(90, p99=3000)]
        self.assertEqual(self.verdict(old, [row(90, p99=3500)], "--tolerance", "p99=20"), "same")
        self.assertEqual(self.verdict(old, [row(90, p99=3700)], "--tolerance", "p99=20", status=3), "REGRESSION: p99")
        self.assertEqual(self.verdict(old, [row(87, p99=3500)], "--tolerance", "2", "--tolerance", "p99=20%", status=3),
                         "REGRESSION: bandwidth")

    def test_strict_fails_a_point_that_the_new_file_lacks(self):
        both = [row(), row(size_bytes=64, point=2)]
        for new in both[:1], [row(), failed("stopped", "interrupted", size_bytes=64, point=2)]:
            self.assertIn("no figures for 1 point of the old", self.compare(both, new, status=4).stdout)
            self.compare(both, new, "--strict", status=3)
        self.compare(both[:1], both, "--strict", status=4)

    def test_refusals(self):
        for options, cause in (("--figures speed", "there is no figure 'speed'; the figures are bandwidth"),
                               ("--tolerance p99=", "takes a percentage"), ("--tolerance 2,5", "takes a percentage"),
                               ("--tolerance -1", "takes a percentage"), ("--tolerance max=5", "add it to --figures")):
            self.assertIn(cause, self.compare([row()], [row()], *options.split(), status=2).stderr)


class Simulations(Case):
    """Seeded runs of 70 points with 5 repeats. The noise is 2% in the rate, 3% in p50 and 10% in p99."""

    RUNS = 1000 if os.environ.get("FULL") else 100

    def run_of(self, draw, change=lambda point, repeat: 1):
        return [row(90 * change(point, repeat) * math.exp(0.02 * draw(point)), 2000 * math.exp(0.03 * draw(point)),
                    4000 * math.exp(0.1 * draw(point)), size_bytes=64 * point, point=point, repeat=repeat)
                for point in range(1, 71) for repeat in range(1, 6)]

    def share(self, pattern, noise=lambda generator, point: generator.gauss(0, 1), **change):
        """The share of the comparisons whose output has the pattern."""
        found = 0
        for seed in range(self.RUNS):
            draw = functools.partial(noise, random.Random(seed))
            paths = self.file("old.csv", self.run_of(draw)), self.file("new.csv", self.run_of(draw, **change))
            done = self.rdmabench("compare", *paths, status=None)
            self.assertIn(done.returncode, (3,) if "REGRESSION" in done.stdout else (0, 4), done.stderr)
            found += bool(re.search(pattern, done.stdout))
        return found / self.RUNS

    def test_identical_runs_pass(self):
        self.assertLess(self.share("REGRESSION"), 1 / 20)

    def test_identical_runs_pass_with_outliers_and_unequal_noise(self):
        def noise(generator, point):
            return generator.gauss(0, 2 ** (point % 3 - 1)) * (5 if generator.random() < 0.03 else 1)

        self.assertLess(self.share("REGRESSION", noise), 1 / 20)

    def test_a_tenth_of_the_bandwidth_lost_at_one_point_is_caught(self):
        share = self.share("size 448 .*REGRESSION: bandwidth", change=lambda point, _: 0.9 if point == 7 else 1)
        self.assertGreaterEqual(share, 19 / 20)

    def test_a_collapse_in_three_repeats_of_one_point_is_caught(self):
        share = self.share("size 448 .*REGRESSION: bandwidth",
                           change=lambda point, repeat: 0.26 if point == 7 and repeat % 2 else 1)
        self.assertGreaterEqual(share, 19 / 20)


class Places(Case):
    def fleet(self, column, gbits):
        """One run for each value of the column, appended to one file."""
        return [row(gbit, run_id=value, time=f"2026-03-14T09:3{i}:00Z", **{column: value})
                for i, (value, gbit) in enumerate(gbits.items())]

    def test_a_slow_and_a_failed_server_of_a_fleet(self):
        old = self.fleet("server", {"node2": 388, "node3": 388, "node4": 388})
        new = [failed(server="node3", run_id="x", device="", server_device=""),
               *self.fleet("server", {"node2": 97, "node4": 388})]
        done = self.compare(old, new, status=3)
        self.assertEqual([self.cells(done, f"bw, write, size 64k, server node{n}")[-1] for n in (2, 3, 4)],
                         ["REGRESSION: bandwidth", "REGRESSION: now failed: connection reset", "same"])
        self.assertIn("3 same", self.compare(old, old[::-1]).stdout)

    def test_every_part_of_the_place_tells_points_apart(self):
        for column in "client", "device", "server_device", "gpu", "server_gpu", "mmap", "server_mmap":
            with self.subTest(column):
                done = self.compare(self.fleet(column, {"a": 90, "b": 50}), self.fleet(column, {"a": 50, "b": 50}),
                                    status=3)
                self.assertRegex(done.stdout, f"{column.replace('_', '-')} a .*REGRESSION(.|\n)*1 regressed.* 1 same")

    def test_two_single_hosts_match_and_are_named(self):
        self.assertIn("server node2 -> node9", self.compare([row()], [row(server="node9")]).stdout)

    def test_one_reference_host_stands_for_a_whole_fleet(self):
        done = self.compare([row(server="golden")], self.fleet("server", {"a": 45, "b": 90}), status=3)
        self.assertRegex(done.stdout, "server a .*REGRESSION(.|\n)*2 points compared")

    def test_mesh_paths_match_by_host_and_port_when_ranks_change(self):
        def mesh(ports, slow):
            return [row(45 if (a, device) == slow else 90 - ord(a) % 3 * 10, rail=f"{a}/{i}>{b}/{j}", client=a,
                        server=b, device=device, server_device=server_device)
                    for i, (a, device) in enumerate(ports) for j, (b, server_device) in enumerate(ports) if a != b]

        ports = [(host, device) for host in "abc" for device in ("mlx5_0", "mlx5_1")]
        self.assertIn("24 same", self.compare(mesh(ports, None), mesh(ports[::-1], None)).stdout)
        done = self.compare(mesh(ports, None), mesh(ports[::-1], ("a", "mlx5_1")), status=3)
        self.assertEqual(re.findall(r", (\w)/\d>.*, (mlx5_\d)>.*REGRESSION", done.stdout), [("a", "mlx5_1")] * 4)


class OtherChanges(Case):
    def test_a_changed_automatic_setting_is_matched_and_named(self):
        for column, name in ("batch", "batch"), ("read_depth", "read-depth"), ("inline_bytes", "inline"):
            old, new = ([row(gbit, **{column: value}), row(size_bytes=8)] for gbit, value in ((90, 16), (45, 1)))
            self.assertEqual(self.verdict(old, new, status=3), f"REGRESSION: bandwidth; {name} 16 -> 1")

    def test_a_swept_automatic_setting_still_tells_points_apart(self):
        done = self.compare([row(90, batch=32), row(30, batch=1, point=2)], [row(30, batch=1)], status=4)
        self.assertRegex(done.stdout, "batch 1 .*same\n\nOnly in the old file:\n.*batch 32")

    def test_software_and_counters(self):
        old = [row(firmware="28.39.1002", retransmits=0, link_errors=10, line_gbit_per_s=400)]
        new = [row(firmware="28.41.1000", kernel="6.8.0", retransmits=90000, link_errors=13, line_gbit_per_s=200)]
        self.assertIn("Also changed:\n  kernel 6.1.0-28-amd64 -> 6.8.0\n  firmware 28.39.1002 -> 28.41.1000\n"
                      "  line-rate 400 Gbit/s -> 200 Gbit/s\n  retransmits 0 -> 90000\n\n", self.compare(old, new, status=4).stdout)
        self.assertNotIn("Also changed", self.compare(new, new, status=4).stdout)

    def test_a_firmware_that_a_spreadsheet_took_for_a_number_is_the_same(self):
        for saved, differs in ("2,4", False), ("2.40E+00", False), ("2.4", True), ("2,41", True):
            done = self.compare([row(firmware="2.40")], [row(firmware=saved)])
            self.assertEqual("Also changed" in done.stdout, differs, saved)


class Matching(Case):
    def test_lists_points_that_one_file_has(self):
        done = self.compare([row(), row(size_bytes=64)], [row(op="read"), row()], status=4)
        self.assertIn("Only in the old file:\n  bw, write, size 64\n", done.stdout)
        self.assertIn("Only in the new file:\n  bw, read, size 64k\n", done.stdout)

    def test_no_match_names_the_difference(self):
        self.assertIn("differ in qps", self.compare([row()], [row(qps=2)], status=1).stderr)

    def test_length_is_a_key_only_where_swept(self):
        self.assertEqual(self.verdict([row()], [row(duration_s="5.0")]), "same")
        done = self.compare([row(90), row(50, duration_s="5.0", point=2)], [row(50, duration_s="5.0")], status=4)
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
        rounded = self.compare(self.ROWS, self.ROWS[:2] + [{**self.ROWS[2], "size_bytes": "1.05E+06"}], status=4)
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
