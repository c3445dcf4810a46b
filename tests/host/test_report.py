"""rdmabench report: which charts a file gets, what they show, and the page in a browser."""

import html
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import unittest

import samples
from samples import failed, row


def texts(pattern, markup):
    return [html.unescape(text) for text in re.findall(pattern, markup, re.S)]


class Chart:
    def __init__(self, markup):
        self.markup = markup
        self.title = texts(r"<b>(.*?)</b>", markup)[0]
        self.legend = texts(r'<i class="c\d"></i>(.*?)</span>', markup)
        self.tips = texts(r"<title>(.*?)</title>", markup)

    def tip(self, name):
        return next(tip.split("\n")[1:] for tip in self.tips if tip.split("\n")[0] == name)


class Case(samples.Case):
    def report(self, *files):
        paths = [self.file(f"{chr(ord('a') + i)}.csv", rows) for i, rows in enumerate(files)]
        done = self.rdmabench("report", *paths, "--html", "-")
        self.page, self.warnings = done.stdout, done.stderr
        self.assertNotRegex(self.page, r"(?<![a-z])(nan|inf)(?![a-z])")
        return [Chart(markup) for markup in re.findall(r"<figure.*?</figure>", self.page, re.S) if "<svg" in markup]

    def histograms(self, rows):
        return self.file("h.csv", rows, header=samples.HISTOGRAM_HEADER)


class Charts(Case):
    def test_settings_that_follow_the_size_split_no_curve(self):
        bandwidth, rate = self.report(samples.size_sweep())
        self.assertEqual((bandwidth.title, rate.title), ("Bandwidth against size", "Message rate against size"))
        self.assertEqual(bandwidth.legend, ["write", "read"])
        self.assertEqual(len(bandwidth.tips), 2 * 23)
        self.assertEqual(bandwidth.tip("write, 512 bytes")[0], "48.5 Gbit/s")
        self.assertEqual(rate.tip("write, 512 bytes")[0], "11.8M msg/s")

    def test_a_swept_batch_does_split(self):
        rows = [row(size_bytes=size, batch=batch, signal_every=batch) for size in (8, 64, 512) for batch in (1, 32)]
        self.assertEqual(self.report(rows)[0].legend, ["batch 1", "batch 32"])

    def test_marks_sit_where_their_values_say(self):
        chart = self.report([row(gbit, size_bytes=size) for gbit, size in ((10, 64), (20, 256), (50, 1024))])[0]
        x, y = zip(*(map(float, place) for place in re.findall(r'"dot" cx="(.*?)" cy="(.*?)"', chart.markup)))
        self.assertAlmostEqual(x[1] - x[0], x[2] - x[1], delta=0.2)
        self.assertAlmostEqual(3 * (y[0] - y[1]), y[1] - y[2], delta=0.4)
        self.assertGreater(y[0], y[2])

    def test_spread_and_failure(self):
        rows = samples.repeats([70, 91, 90], size_bytes=8) + [row(size_bytes=64), failed(size_bytes=512)]
        chart = self.report(rows)[0]
        self.assertEqual(chart.tip("8 bytes"), ["90.0 Gbit/s", "3 values, 70.0 Gbit/s to 91.0 Gbit/s"])
        self.assertEqual(chart.tip("512 bytes"), ["failed: connection reset"])
        self.assertEqual(chart.markup.count('class="curve'), 1)

    def test_files_and_labels_overlay(self):
        self.assertEqual(self.report(samples.size_sweep(["write"]), samples.size_sweep(["write"]))[0].legend,
                         ["a.csv", "b.csv"])
        both = [samples.size_sweep(["write"], label=label, run_id=label) for label in ("before", "after")]
        self.assertEqual(self.report(both[0] + both[1])[0].legend, ["before", "after"])

    def test_many_series_get_charts_of_their_own(self):
        charts = self.report([row(size_bytes=1 << power, op=op, qps=qps) for power in range(8)
                              for op in ("send", "write", "read") for qps in (1, 2, 4, 8)])
        self.assertEqual([chart.legend for chart in charts], [["qps 1", "qps 2", "qps 4", "qps 8"]] * 6)

    def test_knee(self):
        chart = self.report(samples.depth_sweep())[0]
        self.assertEqual([tip.split("\n")[:2] for tip in chart.tips if "knee" in tip],
                         [["size 4k, depth 32", "96.0 Gbit/s (knee)"], ["size 64k, depth 4", "96.0 Gbit/s (knee)"]])

    def test_rnr_map(self):
        rate, _, naks = self.report(samples.rnr_sweep())
        self.assertEqual(len(rate.tips), 20)
        self.assertEqual(rate.tip("rx-depth 16, rnr-timer 80us"), ["200k msg/s"])
        self.assertEqual(naks.tip("rx-depth 16, rnr-timer 80us"), ["12500"])
        self.assertEqual(rate.tip("rx-depth 1, rnr-timer 10us"), ["rnr-exceeded: the receiver stayed not ready"])

    def test_load_curves_with_rates_of_their_own(self):
        chart = self.report(samples.load_sweep())[0]
        self.assertEqual((chart.title, chart.legend), ("Median latency against offered load", ["size 64", "size 4k"]))
        self.assertEqual(chart.tip("size 64, 900k msg/s"), ["20.0 us"])
        self.assertEqual(chart.tip("unpaced peak"), ["1.00M msg/s"])
        self.assertIn("size 64, unpaced<", self.page)

    def test_percentiles_and_histogram_join_on_run_point_and_repeat(self):
        def bucket(low, count, **cells):
            return dict(dict(run_id="run-a", point=1, repeat=1, low_ns=low, high_ns=low + 20, count=count), **cells)

        buckets = [bucket(990, 950), bucket(4990, 45, repeat=2), bucket(8990, 5), bucket(10, 9999, point=2),
                   bucket(10, 9999, run_id="other"), bucket(10, 9999, repeat=3)]
        percentiles, histogram = self.report(self.histograms(buckets), samples.repeats([1, 1], test="lat"))
        self.assertEqual([percentiles.tip(p)[0] for p in ("p50", "p95", "p99", "p99.9")],
                         ["1.00 us", "1.00 us", "5.00 us", "9.00 us"])
        self.assertAlmostEqual(sum(float(tip.split("\n")[1][:-1]) for tip in histogram.tips), 100, delta=0.2)
        self.assertIn('no results for the histograms of run "other"', self.warnings)
        self.assertIn("point 1 holds only 1000 of its 2000 samples", self.warnings)

    def test_percentiles_without_a_histogram(self):
        self.assertEqual(self.report([row(test="lat", p99=7000)])[0].tip("p99.9"), ["14.0 us"])

    def test_history(self):
        chart = self.report(samples.history([5, 1, 3]))[0]
        self.assertEqual(chart.tips, [f"2026-03-0{day} 02:00 UTC\n8{day}.0 Gbit/s" for day in (1, 3, 5)])

    def test_intervals(self):
        chart = self.report([row(gbit, kind="interval", seconds="0.5") for gbit in (90, 30, 60)] + [row(60)])[0]
        self.assertEqual(chart.tips, ["0.5 s\n90.0 Gbit/s", "1 s\n30.0 Gbit/s", "1.5 s\n60.0 Gbit/s"])

    def test_rails(self):
        chart = self.report([row(40, rail="10.0.0.1"), row(50, rail="10.0.1.1"), row(90, kind="total")])[0]
        self.assertEqual(chart.tips, ["10.0.0.1\n40.0 Gbit/s", "10.0.1.1\n50.0 Gbit/s", "total\n90.0 Gbit/s"])

    def test_mesh(self):
        chart, = self.report(samples.mesh(12, slow=10))
        self.assertEqual(len(chart.tips), 12 * 11)
        self.assertEqual(chart.tip("node10/10>node2/2"), ["20.0 Gbit/s"])
        self.assertEqual(texts(r">(node\d+/\d+)</text>", chart.markup)[:12], [f"node{n}/{n}" for n in range(12)])

    def test_a_large_mesh_keeps_its_worst_paths(self):
        paths = [(a, (a + step) % 4096) for a in range(4096) for step in range(1, 4096, 512)]
        chart, = self.report(samples.mesh(4096, slow=3001, paths=paths))
        self.assertEqual(sum("node3001/3001>" in tip and "\n20.0 Gbit/s" in tip for tip in chart.tips), 8)
        self.assertLess(len(self.page), 1 << 20)

    def test_a_long_run_keeps_its_dip(self):
        chart, = self.report([row(5 if i == 12345 else 90, kind="interval") for i in range(20000)])
        self.assertEqual(sum("5.00 Gbit/s to 90.0 Gbit/s" in tip for tip in chart.tips), 1)
        self.assertLess(len(self.page), 100000)

    def test_settings_setup_and_notes(self):
        self.report([row(device="rxe0", sweep="nightly", notes="Cores are shared. | No huge pages."),
                     row(device="rxe0", size_bytes=8, sweep="nightly", notes="No huge pages.")])
        for text in ("nightly: Bandwidth", "software device", "rxe0", "roce", "node1", "6.1.0-28-amd64", "0.1.0",
                     "mtu <b>4k</b>", "size <b>8, 64k</b>", "duration <b>1s</b>"):
            self.assertIn(text, self.page)
        self.assertEqual(texts(r'"note">(.*?)<', self.page),
                         ["size 64k: No huge pages. (and 1 more like it)", "size 64k: Cores are shared."])

    def test_notes_that_differ_in_their_numbers_are_one(self):
        self.report([row(size_bytes=size, notes=f"{size} RNR NAKs") for size in range(1, 41)])
        self.assertEqual(texts(r'"note">(.*?)<', self.page), ["size 40: 40 RNR NAKs (and 39 more like it)"])


class Verdicts(Case):
    MET = dict(verdict="pass", thresholds="min-gbit 1")

    def file(self, name, rows):
        return super().file(name, rows, header=samples.HEADER + list(self.MET))

    def test_an_interrupted_run_does_not_pass(self):
        self.report([row(size_bytes=8, **self.MET), row(size_bytes=64, **self.MET)])
        self.assertIn("PASS: 2 points met min-gbit 1", self.page)
        self.report([row(size_bytes=8, **self.MET), row(size_bytes=64, status="interrupted", **self.MET)])
        self.assertIn("FAIL: the run was interrupted", self.page)
        self.assertNotIn("PASS", self.page)

    def test_one_threshold_is_not_named_for_points_that_had_others(self):
        self.report([row(size_bytes=8, verdict="fail", thresholds="min-gbit 99"), row(size_bytes=64, **self.MET)])
        self.assertIn("1 missed and 1 passed", self.page)
        self.report([row(size_bytes=8, verdict="pass", thresholds="min-gbit 9"), row(size_bytes=64, **self.MET)])
        self.assertIn("PASS: 2 points met the thresholds", self.page)

    def test_timers_are_not_called_alike_under_great_noise(self):
        for rates, answer in ((1000, 1010, 1020), "No timer is best"), ((1000, 3000, 5000), "Cannot tell which timer"):
            self.report([row(rate=rate, point=point, repeat=repeat, test="rnr", op="send", rx_depth=4, rnr_naks=50,
                             rnr_timer_us=timer)
                         for point, timer in enumerate(("10.000", "80.000"), 1)
                         for repeat, rate in enumerate(rates, 1)])
            self.assertIn(answer, self.page)


class Output(Case):
    def setUp(self):
        super().setUp()
        self.input = self.file("in.txt", samples.size_sweep())
        self.output = self.folder / "out.html"
        self.output.write_text("<title>rdmabench report</title>earlier")

    def test_replaces_the_page(self):
        self.rdmabench("report", self.input, "--html", self.output)
        self.assertIn("Bandwidth against size", self.output.read_text())
        self.assertEqual(sorted(os.listdir(self.folder)), ["in.txt", "out.html"])

    def test_never_overwrites_results(self):
        (self.folder / "link.html").symlink_to(self.input)
        for output in (self.input, self.folder / "link.html", self.file("other.csv", [row()]),
                       self.file("other.json", [row()])):
            self.rdmabench("report", self.input, "--html", output, status=2)
            self.assertEqual(output.read_text()[:7], "schema,")

    def test_a_failure_leaves_the_earlier_page(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        done = self.rdmabench("report", self.input, "--html", self.output, status=1, preexec_fn=limit_file_size)
        self.assertIn("out.html: File too large", done.stderr)
        self.assertEqual(sorted(os.listdir(self.folder)), ["in.txt", "out.html"])
        for bad, cause in ((self.file("empty.csv", []), "no results"),
                           (self.histograms(samples.histogram(900)), "histograms alone")):
            self.assertIn(cause, self.rdmabench("report", bad, "--html", self.output, status=2).stderr)
        self.assertEqual(self.output.read_text(), "<title>rdmabench report</title>earlier")


class Browser(Case):
    HOSTILE = "</title></svg><script>window.ran=1</script><img src=x>\"'&amp;"
    PROBE = """<script>
    const dot = document.querySelector('.dot');
    dot.scrollIntoView({block: 'center'});
    const box = dot.getBoundingClientRect();
    document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)
        .dispatchEvent(new PointerEvent('pointermove', {bubbles: true}));
    const found = {
        ran: !!window.ran, images: document.images.length, tip: tip.hidden ? null : tip.textContent,
        legend: document.querySelector('.legend').innerText, background: getComputedStyle(document.body).backgroundColor,
        overflows: document.documentElement.scrollWidth > innerWidth,
        widths: [...document.querySelectorAll('svg')].map(svg => svg.getBoundingClientRect().width)};
    document.body.textContent = 'FOUND' + JSON.stringify(found);
    </script>"""

    def look(self, *flags):
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        self.assertIsNotNone(chromium, "these tests need chromium on PATH")
        page = self.folder / "page.html"
        page.write_text(self.page.replace("</body>", self.PROBE + "</body>"), encoding="utf-8")
        done = subprocess.run(
            [chromium, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update", "--window-size=1280,1000",
             f"--user-data-dir={self.folder / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0), *flags,
             "--dump-dom", page.as_uri()], capture_output=True, encoding="utf-8", timeout=300, check=True)
        return json.loads(texts(r"FOUND(\{.*\})", done.stdout)[0])

    def test_page_in_light_and_dark(self):
        text = dict.fromkeys(("label", "sweep", "notes", "client", "error", "rail"), self.HOSTILE)
        rows = [row(gbit, size_bytes=size, label="'=1+1" + self.HOSTILE) for gbit, size in ((7, 8), (9, 64), (9, 512))]
        self.report(rows + [row(label="plain", size_bytes=512), failed(**text)] + samples.rnr_sweep())
        self.assertNotRegex(self.page, r"https?:|url\(|<link|<img")
        light, dark = self.look(), self.look("--blink-settings=preferredColorScheme=0")
        self.assertEqual((light["ran"], light["images"], light["overflows"]), (False, 0, False))
        self.assertEqual(light["tip"], f"=1+1{self.HOSTILE}, 8 bytes\n7.00 Gbit/s")
        self.assertIn("=1+1" + self.HOSTILE, light["legend"])
        self.assertEqual([width > 400 for width in light["widths"]], [True] * 5)
        self.assertEqual((light["background"], dark["background"]), ("rgb(245, 246, 248)", "rgb(15, 18, 23)"))


if __name__ == "__main__":
    unittest.main()
