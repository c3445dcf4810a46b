"""A report opens with the answer, and it is the answer that the live run gave."""

import random
import re

import samples
import simclock
import test_report
from samples import failed, row
from test_report import texts


def answers(page):
    """Each is its heading and its lines. All stand before the first chart."""
    top = page.partition("<section>")[0]
    return [texts(r"<h3>(.*?)</h3>", box) + "\n".join(texts(r"<p[^>]*>(.*?)</p>", box)).splitlines()
            for box in re.findall(r'<div class="sheet answer.*?</div>', top, re.S)]


class Live(simclock.ClockedCase):
    def page_of(self, done):
        return self.run_it(["report", done.csv, "--html", "-"]).out

    def test_each_conclusion_is_that_of_the_live_run(self):
        for arguments, lead in (("depth -s 4k -t 1..32 -n 300 --repeat 2", "The knee is at --depth 8"),
                                ("rnr -r 1,64 --rnr-timer 10us,10.24ms -t 8 -n 60", "RNR"),
                                ("load --op read -s 1k --rate 10k,20k -n 200", "Up to a load of 20")):
            with self.subTest(arguments):
                done = self.clocked(arguments)
                [_, *lines], = answers(self.page_of(done))
                self.assertIn(lead, " ".join(lines))
                self.assertIn("\n".join(lines), done.out)

    def test_the_verdict_leads_with_the_worst_miss(self):
        done = self.clocked("bw -s 64,512,64k -t 4 -n 200 --min-gbit 7", code=3)
        [_, lead, other], = answers(self.page_of(done))
        self.assertEqual(lead, done.out.splitlines()[-1])
        self.assertSays(f"{lead}\n{other}", r"^FAIL: size 64: .* below --min-gbit 7; 2 missed and 1 passed\nsize 512")
        self.assertEqual(answers(self.page_of(self.clocked("bw -n 200 --min-gbit 7")))[0][1],
                         "PASS: 1 point met min-gbit 7; both ends were on one port, so no cable was crossed")
        self.assertEqual(answers(self.page_of(self.clocked("bw -n 200"))), [])


class Saved(test_report.Case):
    def test_the_worst_of_a_fleet_come_first(self):
        hosts = [row(97 if n == 41 else 388 + n / 32, server=f"node{n}", run_id=f"r{n}", line_gbit_per_s=400)
                 for n in range(64)]
        hosts[7] = failed(server="node7", run_id="r7")
        for files, name in ([hosts], "server node{}"), ([[host] for host in hosts], "{}.csv"):
            paths = [self.file(f"{n}.csv", rows) for n, rows in enumerate(files)]
            page = self.rdmabench("report", *paths, "--html", "-").stdout
            [_, lead, first, second], = answers(page)
            self.assertIn("2 of 64 results are far behind", lead)
            self.assertEqual(first, name.format(7) + ": failed: connection reset")
            self.assertEqual(second, name.format(41) + ": 97.0 Gbit/s, where the median is 389 Gbit/s")
            self.assertIn("the worst 32 of 64", page)
            self.assertEqual(texts(r"<title>(.*?)\n", page.partition("<figure")[2])[0], name.format(41))
            self.assertIn(">line rate<", page)

    def test_a_healthy_fleet_is_not_accused(self):
        self.report([row(380 + n, server=f"node{n}", run_id=f"r{n}") for n in range(9)])
        self.assertEqual(answers(self.page)[0][1], "All 9 results are alike")

    def test_a_mesh_leads_with_its_finding_and_is_ordered_by_host(self):
        ranks = [(f"node{rank % 4 * 3}/{rank}", rank // 4) for rank in range(8)]
        for slow_rail, finding in (1, "suspect rail 1"), (None, "Of 56 paths, 0 are slow"):
            chart, *_ = self.report([row(45 if rail == slow_rail else 95, rail=f"{a}>{b}", sweep="pairs")
                                     for a, rail in ranks for b, _ in ranks if a != b])
            self.assertIn(finding, answers(self.page)[0][1])
            self.assertEqual(texts(r">(node[^<>]*)</text>", chart.markup)[:4],
                             ["node0/0", "node0/4", "node3/1", "node3/5"])

    def test_two_runs_lead_with_what_differs(self):
        old = samples.repeats([390, 389, 391], firmware="22.39")
        self.report(old, samples.repeats([200, 201, 199], firmware="22.41", run_id="b"))
        [heading, *lines], = answers(self.page)
        self.assertIn("from a.csv to b.csv", heading)
        self.assertRegex("\n".join(lines), r"(?s)1 regressed.*REGRESSION.*-48.7%.*firmware.*22.39.*22.41")
        self.report(old, old)
        self.assertIn("0 regressed", answers(self.page)[0][1])

    def test_counters_are_charted_and_defaults_are_not_listed(self):
        self.assertNotIn("Retransmissions against size",
                         [chart.title for chart in self.report(samples.size_sweep(retransmits=0))])
        self.assertNotIn("<span>srq", self.page)
        self.assertIn("Retransmissions against size",
                      [chart.title for chart in self.report(samples.size_sweep(retransmits=5, srq=1))])
        self.assertIn("<span>srq", self.page)


class Paths(test_report.Case):
    def finding(self, seed, noise, slow=(), dead=(), server="node2"):
        """The rows that a run would leave if it retested every label."""
        rng = random.Random(seed)
        rows = []
        for label in range(1, 65):
            cells = dict(test="paths", direction="both", flow_label=label, point=label, server=server)
            for repeat in range(1, 5):
                forward, reverse = (190 * max(0.05, 1 - abs(rng.gauss(0, noise))) for _ in range(2))
                reverse /= 2 if label in slow else 1
                rows.append(failed(repeat=repeat, **cells) if label in dead else
                            row(forward + reverse, forward_gbit_per_s=forward, reverse_gbit_per_s=reverse,
                                repeat=repeat, **cells))
        path = self.file("paths.csv", rows,
                         header=samples.HEADER + ["flow_label", "forward_gbit_per_s", "reverse_gbit_per_s"])
        return "\n".join(answers(self.rdmabench("report", path, "--html", "-").stdout)[0])

    def test_exactly_the_planted_ports_are_named(self):
        for seed in range(10):
            rng = random.Random(seed)
            dead, *slow = rng.sample(range(1, 65), 2 + 3 * seed)
            text = self.finding(seed, 0.05, slow, [dead])
            self.assertEqual(re.findall(r"Dead: UDP source port (\d+)", text), [str(49152 + dead)])
            self.assertEqual(re.findall(r"Slow: UDP source port (\d+) [^,]*, at most \S+ Gbit/s reverse in", text),
                             [str(49152 + label) for label in sorted(slow)])
            self.assertIn(f"rdmabench bw node2 --flow-label {dead} ", text)

    def test_noise_alone_names_none(self):
        for seed in range(10):
            self.assertIn("All 64 flow labels are alike", self.finding(seed, 0.03 + 0.02 * seed))

    def test_a_host_name_cannot_add_a_command(self):
        self.assertIn("rdmabench bw HOST --flow-label 3", self.finding(0, 0.01, [3], server="a;reboot"))
