"""What the exit status of compare is worth, in seeded simulations at 3% noise; and its JSON."""

import collections
import json
import math
import os
import random

import samples
from samples import repeats, row

TRIALS = 1000 if os.environ.get("FULL") else 100


class Case(samples.Case):
    def compare(self, old, new, *options, status=None):
        paths = (self.file(name, rows, header=samples.HEADER + ["rejects"])
                 for name, rows in (("old.csv", old), ("new.csv", new)))
        return self.rdmabench("compare", *paths, *options, status=status)


class Simulations(Case):
    def shares(self, repeat_count, points, factor=1.0, trials=TRIALS):
        """Of each exit status. The factor is on the bandwidth of one point."""
        statuses = collections.Counter()
        for seed in range(trials):
            generator = random.Random(f"{seed} {repeat_count} {points} {factor}")

            def run(factor):
                return [row(*(value * math.exp(generator.gauss(0, 0.03))
                              for value in (90 * (factor if point == 1 else 1), 2000, 4000)),
                            size_bytes=64 * point, point=point, repeat=repeat)
                        for point in range(1, points + 1) for repeat in range(1, repeat_count + 1)]

            statuses[self.compare(run(1), run(factor)).returncode] += 1 / trials
        return statuses

    def test_identical_runs_are_no_regression_and_with_five_repeats_pass(self):
        for repeat_count, points in (1, 3), (2, 3), (3, 3), (5, 1), (5, 9), (5, 23):
            with self.subTest(repeats=repeat_count, points=points):
                shares = self.shares(repeat_count, points)
                self.assertLess(shares[3], 0.05, shares)
                self.assertTrue(repeat_count < 5 or shares[0] > 0.9, shares)

    def test_a_loss_of_a_tenth_is_no_pass(self):
        for repeat_count in 1, 3, 5:
            with self.subTest(repeat_count):
                self.assertLess(self.shares(repeat_count, 1, 0.9, 3 * TRIALS // min(repeat_count, 2))[0], 0.05)

    def test_a_halving_never_passes(self):
        for repeat_count in 1, 2, 5:
            self.assertEqual(self.shares(repeat_count, 3, 0.5, TRIALS // 5)[0], 0)


class Statuses(Case):
    STEADY = repeats([90, 90.2, 89.8])

    def test_one_repeat_decides_only_a_gross_change_or_by_a_given_tolerance(self):
        self.assertIn("CANNOT TELL: one repeat", self.compare([row(90)], [row(70)], status=4).stdout)
        self.compare([row(90)], [row(59)], status=3)
        self.compare([row(90)], [row(70)], "--tolerance", "25", status=0)

    def test_it_says_what_it_could_have_seen(self):
        self.assertRegex(self.compare(self.STEADY, self.STEADY, status=0).stdout,
                         r"would have shown at every point is 5%\.\nPASS")
        noisy = repeats([60, 90, 120])
        self.assertRegex(self.compare(noisy, repeats([30, 45, 60]), status=4).stdout, r"every point is [67]\d%")

    def test_a_fault_of_the_new_run_is_no_pass(self):
        for fault in dict(lost=1), dict(link_errors=1), dict(rejects=1), dict(retransmits=90000):
            faulty = [self.STEADY[0], {**self.STEADY[1], **fault}, self.STEADY[2]]
            self.compare(self.STEADY, faulty, status=3)
            self.compare(faulty, faulty, status=4)
            self.compare(faulty, self.STEADY, status=0)

    def test_json(self):
        halved = repeats([45, 45.1, 44.9], time="2026-03-15T09:30:00Z")
        done = self.compare(self.STEADY, halved, "--json", "-", status=3)
        result = json.loads(done.stdout)
        self.assertEqual([result[key] for key in ("verdict", "exit_status", "old_time", "new_time")],
                         ["fail", 3, "2026-03-14T09:30:00Z", "2026-03-15T09:30:00Z"])
        self.assertEqual(result["text"], done.stderr.splitlines()[-1])
        self.assertEqual(result["points"][0]["gbit_per_s"], dict(old=90, new=45, change_pct=-50, verdict="regression"))


class Meshes(Case):
    def mesh(self, seed, slow=None, firmware=None):
        jitter = samples.noisy(seed, 0.02)
        return [row(jitter(90) * (0.88 if slow in (a, b) else 1), rail=f"node{a}/{a}>node{b}/{b}", client=f"node{a}",
                    server=f"node{b}", firmware="28.41" if a == firmware else "28.39")
                for a in range(6) for b in range(6) if a != b]

    def test_the_host_that_changed_is_named_once(self):
        text = self.compare(self.mesh(1), self.mesh(2, slow=3, firmware=3), status=3).stdout
        self.assertRegex(text, r"REGRESSION: node3 is worse on 10 of its 10 paths, by 1[12]\.\d% on average")
        self.assertEqual(text.count("REGRESSION"), 1)
        self.assertIn("Also changed:\n  firmware 28.39 -> 28.41 on node3\n\n", text)

    def test_no_host_is_named_without_a_cause(self):
        for seed in range(20):
            self.assertNotIn("REGRESSION", self.compare(self.mesh(seed), self.mesh(seed + 100)).stdout)
