"""Thresholds: the verdict in every output, the last line, and the exit status."""

import json

import simclock

# On the simulated link of 8 Gbit/s, this reaches 7.96 Gbit/s. The port reports a line rate of 100.
STREAM = "bw -s 4000 -n 1000"


def last_line(process):
    return process.out.splitlines()[-1]


class Verdicts(simclock.ClockedCase):
    def test_a_miss_reaches_every_output(self):
        run = self.clocked(f"{STREAM} --min-gbit 90% --json r.json --prom r.prom", code=3)
        row, = run.rows
        self.assertEqual((row["status"], row["verdict"], row["thresholds"]), ("ok", "fail", "min-gbit 90%"))
        self.assertRegex(row["missed"], r"^7\.96\d* Gbit/s is below --min-gbit 90% of 100 Gbit/s$")
        self.assertEqual(last_line(run), f"FAIL: {row['missed']}")
        self.assertEqual([(r["verdict"], r["missed"]) for r in json.loads(self.read("r.json"))],
                         [("fail", row["missed"])])
        self.assertRegex(self.read("r.prom"), r"\nrdmabench_thresholds_met{.*} 0\n")

    def test_a_pass_reaches_every_output(self):
        run = self.clocked(f"{STREAM} --min-gbit 7.9 --prom r.prom")
        self.assertEqual([(row["verdict"], row["missed"]) for row in run.rows], [("pass", "")])
        self.assertEqual(last_line(run), "PASS: 1 point met min-gbit 7.9")
        self.assertRegex(self.read("r.prom"), r"\nrdmabench_thresholds_met{.*} 1\n")

    def test_without_a_threshold_there_is_no_verdict(self):
        run = self.clocked(f"{STREAM} --prom r.prom")
        self.assertEqual(run.rows[0]["verdict"], "")
        self.assertNotRegex(run.out + self.read("r.prom"), "PASS|FAIL|thresholds_met")

    def test_each_threshold_holds_from_both_sides(self):
        """A read of 1000 bytes takes 21 us."""
        for option, passes, misses in (("--min-gbit", 0.38, 0.382), ("--min-rate", 47600, 47650),
                                       ("--max-p50", "21.1us", "20.9us"), ("--max-p99", "21.1us", "20.9us")):
            self.clocked(f"lat --op read -s 1000 -n 50 {option} {passes}")
            self.assertIn(option, last_line(self.clocked(f"lat --op read -s 1000 -n 50 {option} {misses}", code=3)))

    def test_the_worst_miss_comes_first_and_every_miss_is_on_record(self):
        run = self.clocked("bw -s 64k,64,4k -t 4 -n 100 --min-gbit 90%", code=3)
        self.assertRegex(last_line(run), r"^FAIL: size 64: .*; 3 missed and 0 passed$")
        self.assertEqual([line.split(": ")[2] for line in run.err.splitlines() if "missed:" in line],
                         ["size 64", "size 4k", "size 64k"])
        self.assertEqual([row["verdict"] for row in run.rows], 3 * ["fail"])

    def test_each_rail_is_judged(self):
        run = self.clocked_rails("lat -n 20 --max-p50 100us", {"127.0.0.1": None, "::1": {"DELAY_US": 500}}, code=3)
        self.assertEqual([row["verdict"] for row in run.rows], ["pass", "fail", ""])
        self.assertRegex(last_line(run), "^FAIL: ::1: a p50 of 520 us .*1 missed and 1 passed")

    def test_depth_is_judged_at_its_knee(self):
        for limit, code, verdict in ("7", 0, "pass"), ("9", 3, "fail"):
            run = self.clocked(f"depth -s 4000 -n 500 --depth 1..32 --repeat 1 --min-gbit {limit}", code=code)
            self.assertEqual([(row["depth"], row["knee"], row["verdict"]) for row in run.rows if row["verdict"]],
                             [("8", "1", verdict)])


class Strict(simclock.ClockedCase):
    def both_ways(self, arguments, **link):
        """It passes, and fails with --strict. Returns the two last lines."""
        lenient = last_line(self.clocked(arguments, **link))
        strict = last_line(self.clocked(f"{arguments} --strict", code=3, **link))
        self.assertEqual((lenient[:5], strict[:5]), ("PASS:", "FAIL:"))
        return lenient, strict

    def test_a_collapsed_repeat_is_shown(self):
        stalls = self.stall_list(200 * [0] + 100 * [316_000] + 500 * [0])
        arguments = "bw -s 4000 -n 100 --repeat 8"
        self.assertSays(self.clocked(arguments, STALL_LIST=stalls).out, r"repeat 3: the worst repeat gave 0\.0999")
        self.assertNotIn("worst repeat", self.clocked(arguments).out)
        for line in self.both_ways(f"{arguments} --min-gbit 7", STALL_LIST=stalls):
            self.assertIn("in 1 of 8 repeats, the worst being repeat 3", line)

    def test_a_point_that_was_not_measured(self):
        lenient, strict = self.both_ways("bw -c rc,ud -s 4000 -n 100 --min-gbit 1")
        self.assertIn("1 point not measured (transport ud: UD carries only send", lenient)
        self.assertIn("not measured (unsupported)", strict)

    def test_lost_messages(self):
        lossy = {"client": {"FAULT_DROP_EVERY": 10}}
        arguments = "bw -c ud --op send -s 1000 -n 100"
        lenient, strict = self.both_ways(f"{arguments} --min-gbit 1", **lossy)
        self.assertIn("lost messages (10 of 100 lost)", lenient)
        self.assertIn("10 of 100 messages were lost", strict)
        self.clocked(f"{arguments} --max-errors 10 --strict", **lossy)
        self.assertIn("10 lost messages, above",
                      last_line(self.clocked(f"{arguments} --max-errors 9", code=3, **lossy)))

    def test_one_slow_direction(self):
        _, strict = self.both_ways("bw -s 4000 -t 16 -D 20ms -b --min-gbit 10", server={"GBPS": 3})
        self.assertRegex(strict, r"reverse: 2\.9\d* Gbit/s is below its share of --min-gbit 10")

    def test_the_notes_of_every_repeat_are_shown(self):
        run = self.clocked("bw -c ud --op send -s 1000 -n 100 --repeat 3", client={"FAULT_DROP_EVERY": 160})
        self.assertEqual([row["lost"] for row in run.rows], ["0", "1", "0"])
        self.assertIn("repeat 2: 1 of 100 messages were lost", run.out)

    def test_errors_that_nothing_counts(self):
        lenient, strict = self.both_ways(f"{STREAM} -c uc --max-errors 0", COPY_BELOW=10000)
        for line in lenient, strict:
            self.assertIn("nothing counts errors", line)


class AmbiguousValues(simclock.ClockedCase):
    def warning(self, arguments):
        return self.run_it(f"bw --dry-run {arguments}").err

    def test_the_other_reading_is_named(self):
        self.assertIn("--max-p99 20 means 20 seconds; for microseconds, write 20us", self.warning("--max-p99 20"))
        self.assertIn("write 5us", self.warning("--op send --recv-delay 5"))
        self.write("p", "size = 65,536\nduration = 1,5\n")
        run = self.run_it("bw --dry-run --plan p")
        self.assertSays(run.err, "p: line 1: --size 65,536 is a list of 2 values; for one value, write 65536",
                        "p: line 2: --duration 1,5 is a list of two times; for one time, write 1.5")
        self.assertIn("4 points", run.out)

    def test_plain_values_get_no_warning(self):
        for arguments in "--max-p99 20us -D 5", "-s 64,128,256 -t 1,128", "-D 1s,5s", "-D 1,2,4", "-n 100,200,300":
            self.assertEqual(self.warning(arguments), "")
