"""tune on the simulated link and on the real provider. tests/unit/tune.c has the search on modelled hosts."""

import random
import re

import mlx5rig
import simclock
from product import FULL, SimulatedCase


def best_of(run):
    return [row for row in run.rows if row["sweep"] == "best"]


class OnLinks(simclock.ClockedCase):
    def test_it_comes_within_3_percent_of_an_exhaustive_sweep(self):
        for seed in range(20) if FULL else [1]:
            draw = random.Random(seed)
            link = {"GBPS": draw.choice([1, 10, 25, 100]), "DELAY_US": draw.choice([2, 5, 20, 100])}
            size = draw.choice([4096, 16384, 65536])
            base_us = link["DELAY_US"] + size * 8 / link["GBPS"] / 1000
            # Above 1% of the samples come from the first burst in a short run, so the bound is on the median.
            bound = f"--max-p50 {round(base_us * draw.choice([1.2, 2, 5]) * 1000)}ns" if seed % 2 else ""
            workload = f"-s {size} -n 2000 --threads 1 {bound}"
            with self.subTest(workload=workload, **link):
                tuned = self.clocked(f"tune {workload}", **link)
                swept = self.clocked(f"bw {workload} --depth 1..1024 --qps 1,2,4 --batch 1 --signal-every 1",
                                     code=3 if bound else 0, **link)
                highest = max(float(row["gbit_per_s"]) for row in swept.rows if row["verdict"] != "fail")
                self.assertLessEqual(len({row["point"] for row in tuned.rows}), 60)
                self.assertGreater(float(best_of(tuned)[0]["gbit_per_s"]), 0.97 * highest)

    def test_the_printed_command_reproduces_the_best(self):
        tuned = self.clocked("tune -s 4000 -n 500 --op read")
        command, = re.findall(r"rdmabench bw 127.0.0.1 (.*)", tuned.out)
        again, = self.clocked(f"bw {command}").rows
        self.assertNear(again["gbit_per_s"], float(best_of(tuned)[0]["gbit_per_s"]), 1e-3)
        self.assertSays(tuned.out, "--op read", r"What raised the rate: --depth \(x5\.9", "No gain came from --threads")

    def test_a_threshold_bounds_the_search(self):
        run = self.clocked("tune -s 4000 -n 1000 --max-p99 30us")
        self.assertEqual({int(row["depth"]) * int(row["qps"]) for row in best_of(run)}, {4})
        self.assertRegex(run.out, r"\nPASS: 1 point met max-p99 30us.*\n$")

    def test_the_threshold_of_a_class_bounds_it_too(self):
        run = self.clocked("tune --mix io-read:4k:70+io-write:64k:30 -n 200 --threads 1 --max-p99 io-read=200us")
        self.assertIn("PASS", run.out)

    def test_a_threshold_that_nothing_meets_fails(self):
        run = self.clocked("tune -s 4000 -n 200 --max-p99 10us", code=3)
        self.assertSays(run.out, "No setting met the thresholds", "FAIL")

    def test_a_given_setting_stays(self):
        run = self.clocked("tune -s 4000 -n 500 --depth 2 --threads 1")
        self.assertEqual({row["depth"] for row in run.rows}, {"2"})
        self.assertEqual(best_of(run)[0]["qps"], "4")


class Usage(SimulatedCase):
    def test_it_takes_one_workload(self):
        self.assertIn("--size takes one value", self.run_it("tune -s 4k,8k", code=2).err)


class OnTheProvider(mlx5rig.RigCase):
    card = "trap"
    arguments = "tune -s 64 -n 20 --warmup 0 --depth 4 --qps 1 --threads 1 --batch 1 --signal-every 1 --inline 0"

    def test_direct_is_tried_only_after_it_passed_verify(self):
        direct = [row for row in self.measure(self.arguments).rows if row["verbs"] == "direct"]
        self.assertEqual([row["verify"] for row in direct[:2]], ["1", "0"])
        self.assertGreater(int(direct[0]["verified"]), 0)
