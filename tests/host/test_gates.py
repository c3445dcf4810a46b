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
        self.assertEqual(last_line(run),
                         "PASS: 1 point met min-gbit 7.9; both ends were on one port, so no cable was crossed")
        self.assertRegex(self.read("r.prom"), r"\nrdmabench_thresholds_met{.*} 1\n")

    def test_without_a_threshold_there_is_no_verdict(self):
        run = self.clocked(f"{STREAM} --prom r.prom")
        self.assertEqual(run.rows[0]["verdict"], "")
        self.assertNotRegex(run.out + self.read("r.prom"), "PASS|FAIL|thresholds_met")

    def test_each_threshold_holds_from_both_sides(self):
        """A read of 1000 bytes takes 21 us."""
        for option, passes, misses in (("--min-gbit", 0.38, 0.382), ("--min-rate", 47600, 47650),
                                       ("--max-p50", "21.1us", "20.9us"), ("--max-p99", "21.1us", "20.9us")):
            self.clocked(f"lat --op read -s 1000 -n 100 {option} {passes}")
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
    def both_ways(self, arguments, code=0, **link):
        """It ends with the code, and fails with --strict. Returns the two last lines."""
        lenient = last_line(self.clocked(arguments, code=code, **link))
        strict = last_line(self.clocked(f"{arguments} --strict", code=3, **link))
        self.assertEqual((lenient[:5], strict[:5]), ({0: "PASS:", 3: "FAIL:", 4: "CANNO"}[code], "FAIL:"))
        return lenient, strict

    def test_ports_of_unequal_rates(self):
        arguments, link = "bw -s 64k -n 200 --min-gbit 90%", {"GBPS": 49, "DELAY_US": 2}
        _, strict = self.both_ways(arguments, server={"TWO_LANES": 1}, **link)
        self.assertIn("the client's port runs at 100 Gbit/s and the server's at 50", strict)
        self.assertIn("the server's at 50", self.clocked(arguments, server={"TWO_LANES": 1}, **link).out)
        self.clocked(f"{arguments} --strict", TWO_LANES=1, **link)

    def test_a_collapsed_repeat_is_shown(self):
        stalls = self.stall_list(200 * [0] + 100 * [316_000] + 500 * [0])
        arguments = "bw -s 4000 -n 100 --repeat 8"
        self.assertSays(self.clocked(arguments, STALL_LIST=stalls).out, r"repeat 3: the worst repeat gave 0\.0999")
        self.assertNotIn("worst repeat", self.clocked(arguments).out)
        for line in self.both_ways(f"{arguments} --min-gbit 7", STALL_LIST=stalls):
            self.assertIn("in 1 of 8 repeats, the worst being repeat 3", line)

    def test_a_point_that_was_not_measured(self):
        lenient, strict = self.both_ways("bw -c rc,ud -s 4000 -n 100 --min-gbit 1", 4)
        self.assertIn("transport ud: not measured: UD carries only send", lenient)
        self.assertIn("not measured (unsupported)", strict)

    def test_lost_messages(self):
        lossy = {"client": {"FAULT_DROP_EVERY": 10}}
        arguments = "bw -c ud --op send -s 1000 -n 100"
        for line in self.both_ways(f"{arguments} --min-gbit 1", 3, **lossy):
            self.assertIn("10 lost messages (of 100 sent)", line)
        self.clocked(f"{arguments} --min-gbit 1")
        self.clocked(f"{arguments} --max-errors 10 --strict", **lossy)
        self.assertIn("10 lost messages (of 100 sent), above",
                      last_line(self.clocked(f"{arguments} --max-errors 9", code=3, **lossy)))

    def test_one_slow_direction(self):
        _, strict = self.both_ways("bw -s 4000 -t 16 -D 20ms -b --min-gbit 10", server={"GBPS": 3})
        self.assertRegex(strict, r"reverse: 2\.9\d* Gbit/s is below its share of --min-gbit 10")

    def test_the_notes_of_every_repeat_are_shown(self):
        run = self.clocked("bw -c ud --op send -s 1000 -n 100 --repeat 3", client={"FAULT_DROP_EVERY": 160})
        self.assertEqual([row["lost"] for row in run.rows], ["0", "1", "0"])
        self.assertIn("repeat 2: 1 of 100 messages were lost", run.out)

    def test_errors_that_nothing_counts(self):
        for arguments, cause in (("-c uc --max-errors 0", "nothing counts the loss of UC writes"),
                                 ("-c uc --min-gbit 0.1", "UC writes are counted as sent"),
                                 ("--max-errors 0", "the device does not count retransmissions")):
            for line in self.both_ways(f"{STREAM} {arguments}", 4, COPY_BELOW=10000):
                self.assertIn(cause, line)

    def test_an_interval_without_traffic(self):
        stalls = self.stall_list(10_000 * [0] + [25_000_000] + 100_000 * [0])
        arguments = "bw -s 4000 -t 16 -D 200ms --interval 10ms --min-gbit 6"
        _, strict = self.both_ways(arguments, STALL_LIST=stalls)
        self.assertRegex(strict, r"in the interval that ended at 20.*, 0 Gbit/s is below")
        self.clocked(f"{arguments} --strict")

    def test_a_sweep_without_thresholds_must_be_healthy_too_in_a_gate(self):
        self.write("p", "iters = 100\nsize = 1000\n[a]\ntransport = ud\nop = send\n[b]\nmin-gbit = 1\n")
        self.assertIn("FAIL: a: 10 lost", last_line(self.clocked("bw --plan p", {"FAULT_DROP_EVERY": 10}, code=3)))
        self.assertIn("PASS: 1 point", last_line(self.clocked("bw --plan p")))


class Kinds(simclock.ClockedCase):
    def test_the_peak_of_a_load_test_has_no_verdict_on_its_latency(self):
        run = self.clocked("load --op read -s 1k -n 100 --max-p99 10ms")
        self.assertEqual([row["verdict"] for row in run.rows], ["", *10 * ["pass"]])
        self.assertIn("PASS: 10 points", last_line(run))

    def test_p999(self):
        stalls = {"STALL_EVERY": 500, "STALL_US": 100}
        self.clocked("lat --op read -s 1000 -n 2000 --max-p99 22us --max-p999 125us", **stalls)
        self.assertIn("a p99.9 of 121 us is above --max-p999 115us",
                      last_line(self.clocked("lat --op read -s 1000 -n 2000 --max-p999 115us", code=3, **stalls)))

    def test_a_near_miss_has_enough_digits(self):
        self.assertRegex(last_line(self.clocked("lat --op read -s 1000 -n 50 --max-p99 20.99us", code=3)),
                         r"a p99 of 21(\.0\d*)? us is above --max-p99 20.99us")

    def test_a_class_of_a_mix_has_its_own(self):
        """The small read takes 21 us, and the large one 84 us."""
        mix = "lat --mix read:1000:50+read:64000:50 -n 400"
        run = self.clocked(f"{mix} --max-p99 read:1000=22us,read:64000=90us")
        self.assertEqual([(row["kind"], row["verdict"]) for row in run.rows], [*2 * [("class", "pass")], ("point", "")])
        self.assertIn("read:64000: a p99 of 84", last_line(self.clocked(f"{mix} --max-p99 read=22us", code=3)))
        self.assertIn("lacks", self.run_it(f"{mix} --max-p99 write=1ms", 2).err)

    def test_precision_ends_the_repeats_or_says_that_it_was_not_reached(self):
        run = self.clocked(f"{STREAM} --precision 1 --min-gbit 1")
        self.assertEqual([row["planned_repeats"] for row in run.rows], ["30", "30", "3"])
        stalls = self.stall_list(1000 * [0] + 1000 * [400])
        self.assertEqual(len(self.clocked(f"{STREAM} --precision 1 --repeat 6", STALL_LIST=stalls).rows), 6)
        noisy = self.clocked(f"{STREAM} --precision 5", STALL_LIST=stalls)
        self.assertEqual((len(noisy.rows), noisy.rows[-1]["warnings"]), (7, ""))
        self.assertRegex(self.clocked(f"{STREAM} --precision 1 --repeat 6", STALL_LIST=stalls).out,
                         r"known only to 5\.\d%, not to the 1% of --precision")

    def test_quiet_hides_no_loss(self):
        arguments = "bw -c ud --op send -s 1k -n 100 --quiet"
        self.assertIn("50 of 100 messages were lost", self.clocked(arguments, FAULT_DROP_EVERY=2).out)
        self.assertNotIn("note", self.clocked(arguments).out)

    def test_quiet_leaves_the_answer_and_the_verdict(self):
        self.assertRegex(self.clocked(f"{STREAM} --quiet --min-gbit 1").out,
                         r"\A +size +Gbit/s.*\n +4000 .*\nPASS.*\n\Z")
        self.assertRegex(self.clocked("depth -s 4k -t 1..32 -n 300 --quiet").out, r"\AThe knee is at --depth 8")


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
