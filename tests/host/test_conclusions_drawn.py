"""On seeded links, each conclusion is the one that arithmetic gives, or it is "cannot tell"."""

import math
import random
import re
import sys

import simclock
from product import FULL

LINKS = 100 if FULL else 4
UNDECIDED = "Cannot tell|No knee found"
PREFIXES = {"": 1, "k": 1e3, "M": 1e6}


class Link:
    """Every other link is noisy: one message in a few holds it for up to three times as long."""

    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.gbps = self.draw.choice([1, 10, 25, 40, 100])
        self.size = self.draw.choice([4096, 8192, 16384, 65536])
        self.wire_ns = self.size * 8 / self.gbps
        self.delay_ns = round(self.wire_ns * 2 ** self.draw.uniform(0, 5))
        self.is_noisy = seed % 2
        self.stalls = [round(self.draw.uniform(0, 2) * self.wire_ns) if self.is_noisy and self.draw.random() < 0.2
                       else 0 for _ in range(97)]
        self.each_ns = self.wire_ns + sum(self.stalls) / len(self.stalls)

    def __str__(self):
        return f"{self.gbps} Gbit/s, {self.delay_ns} ns, {self.size} bytes, noisy {self.is_noisy}"


class Drawn(simclock.ClockedCase):
    def run_on(self, link, arguments, **more):
        return self.clocked(f"{arguments} -s {link.size}", GBPS=link.gbps, DELAY_US=link.delay_ns / 1000,
                            STALL_LIST=self.stall_list(link.stalls), **more)

    def on_each_link(self, check):
        """`check` returns false if the program could not tell."""
        undecided = [0, 0]
        for seed in range(LINKS):
            link = Link(seed)
            with self.subTest(link=str(link)):
                undecided[link.is_noisy] += not check(link)
        print(f"{self.id()}: undecided on {undecided[0]} quiet and {undecided[1]} noisy of {LINKS} links",
              file=sys.stderr)
        self.assertLess(undecided[0], 0.1 * LINKS / 2)


class Knee(Drawn):
    def check(self, link):
        run = self.run_on(link, "depth --depth 1..256 -n 4000 --repeat 1")
        if re.search(UNDECIDED, run.out):
            return False
        knee = int(re.search(r"The knee is at --depth (\d+)", run.out)[1])
        filling = (link.each_ns + link.delay_ns) / link.each_ns
        # Stalls come in bursts, which a queue up to twice as deep rides out.
        self.assertTrue(0.93 * filling <= knee and knee / 2 < filling * (2 if link.is_noisy else 0.97), run)
        return True

    def test_the_knee_is_the_first_depth_that_fills_the_link(self):
        self.on_each_link(self.check)


class Peak(Drawn):
    def check(self, link):
        run = self.run_on(link, f"load --op read --depth 16 -q 8 -D {round(1500 * link.each_ns)}ns",
                          STEP_NS=round(link.wire_ns / 2))
        number, prefix = re.search(r"The peak is ([\d.]+)([kM]?) msg/s", run.out).groups()
        self.assertNear(float(number) * PREFIXES[prefix], 1e9 / link.each_ns, 0.04, what=run)
        return not re.search(UNDECIDED, run.out)

    def test_the_peak_is_the_links_rate(self):
        self.on_each_link(self.check)


class Receives(Drawn):
    def check(self, link):
        gap_ns = round(4 * link.each_ns)
        held = 2 ** link.draw.randrange(3, 6) * link.draw.uniform(1.2, 1.7)
        # The simulated device takes a receive as the message leaves, so the link's delay holds it too.
        recv_delay_ns = round(held * gap_ns - link.delay_ns)
        needed = 2 ** math.ceil(math.log2(held))
        timer_us = next(us for us in (10 * 2 ** n for n in range(1, 17)) if us * 1000 > 2 * link.delay_ns + 8 * gap_ns)
        run = self.run_on(link, f"rnr --rx-depth {needed // 4}..{needed * 2} --rnr-timer {timer_us}us,{2 * timer_us}us "
                          f"-n {3 * needed} --rate {1e9 / gap_ns:.0f} --recv-delay {recv_delay_ns}ns --repeat 1",
                          STEP_NS=gap_ns // 4)
        found = re.search(r"RNR stops at --rx-depth (\d+)", run.out)
        if found:
            self.assertEqual(int(found[1]), needed, run)
        else:
            self.assertRegex(run.out, UNDECIDED)
        return found

    def test_the_receives_are_those_held_at_once(self):
        self.on_each_link(self.check)


class Limit(Drawn):
    def check(self, link):
        link.gbps = min(link.gbps, 40)
        filling = 1 + link.delay_ns / (link.size * 8 / link.gbps + link.each_ns - link.wire_ns)
        depth = link.draw.choice([max(1, math.floor(filling / 2)), math.ceil(filling * 3)])
        notes = self.run_on(link, f"bw --depth {depth} --batch 1 --signal-every 1 -n 2000").rows[0]["notes"]
        found = re.search("the likely limit is (the depth|the device or the path|[^,;]*)", notes)
        if found:
            self.assertEqual(found[1], "the depth" if depth < filling else "the device or the path", notes)
        return found

    def test_the_limit_is_the_depth_or_the_path(self):
        self.on_each_link(self.check)
