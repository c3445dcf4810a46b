"""No file is lost, and a run's file tells of that run."""

import itertools
import json
import os
import signal

import product
import simclock

QUICK = "--iters 20 --size 64"
NO_SERVER = "127.0.0.1 --timeout 0.1"
OUTPUTS = "--csv", "--json", "--histogram", "--prom"


class Case(product.SimulatedCase):
    env = {"SIMNIC_NAP": "1"}

    def rows(self, name):
        return product.read_rows(self.path(name))

    def files(self):
        return {name: self.read(name) for name in os.listdir(self.folder) if not name.startswith(".")}

    def verdict_of(self, *names):
        page = self.run_it(["report", *names, "--html", "-"]).out
        return page.partition('Verdict</h3><p class="lead">')[2].partition("<")[0]

    def stopped_after_a_row(self, arguments, number):
        """The signal comes in the second point."""
        return self.run_it(f"{arguments} --iters 20 --warmup 0", 130 if number == signal.SIGINT else -number,
                           env=product.signal_at(30, number))


class OtherContent(Case):
    def test_no_output_replaces_what_another_kind_wrote(self):
        self.run_it(f"lat {QUICK} --csv 0 --json 1 --histogram 2 --prom 3")
        self.run_it("report 0 --html 4")
        self.run_it("compare 0 0 --tolerance 5 --json 5")
        self.run_it("devices --json 6")
        self.write("7", "My notes on run_id\n")
        self.write("8", b"\x00\x01\x02")
        self.write("9.csv", "host,rack\nnode1,7\n")
        self.write("input", self.read("0"))
        before = self.files()
        writers = [*(f"lat {NO_SERVER} {option}" for option in OUTPUTS), "report input --html",
                   "compare input input --json", "devices --json"]
        for (own, writer), name in itertools.product(enumerate(writers), sorted(before)):
            if name not in (str(own), "input"):
                with self.subTest(writer=writer, name=name):
                    self.assertIn(f"{name} holds ", self.run_it(f"{writer} {name}", 2).err)
        self.assertEqual(self.files(), before)

    def test_each_replaces_its_own_kind_and_an_empty_file(self):
        for name in "0123":
            self.write(name, "")
        for _ in range(2):
            self.run_it(f"lat {QUICK} --csv 0 --json 1 --histogram 2 --prom 3")
        self.assertEqual((sorted(self.files()), len(self.rows("0"))), (list("0123"), 1))

    def test_a_wrong_command_line_touches_nothing(self):
        self.run_it(f"lat {QUICK} --csv a.csv")
        self.write("notes", "mine")
        before = self.files()
        for wrong in "--json notes", "--prom notes", "--size x", "--json a.csv", "--histogram absent/h":
            self.run_it(f"lat {QUICK} --csv a.csv --json new.json {wrong}", 2)
            self.assertEqual(self.files(), before, wrong)

    def test_another_file_under_the_name_of_the_copy_is_safe_too(self):
        self.run_it(f"lat {QUICK} --csv a.csv")
        self.write("a.csv.previous", "mine")
        self.assertIn("a.csv.previous holds something else", self.run_it(f"lat {QUICK} --csv a.csv", 2).err)


class Previous(Case):
    FILES = "--csv a.csv --json a.json --histogram h.csv"

    def test_a_run_that_is_cut_short_keeps_the_whole_one(self):
        for number in signal.SIGINT, signal.SIGKILL:
            with self.subTest(number):
                self.run_it(f"bw --iters 20 --size 1..256 {self.FILES}")
                whole = {name: self.read(name) for name in ("a.csv", "a.json", "h.csv")}
                self.stopped_after_a_row(f"bw --size 1..256 {self.FILES}", number)
                self.assertEqual({name: self.read(f"{name}.previous") for name in whole}, whole)
                self.assertEqual({row["planned"] for row in self.rows("a.csv")}, {"9"})

    def test_two_failed_nights_say_so_and_keep_the_last_good_one(self):
        self.run_it(f"bw {QUICK} --repeat 2 {self.FILES}")
        good = self.read("a.csv"), self.read("a.json"), self.read("h.csv")
        self.write("baseline.csv", good[0])
        for failure in NO_SERVER, "--device absent", "--depth 100000":
            done = self.run_it(f"bw {QUICK} {self.FILES} --prom a.prom {failure}", 1)
            self.assertEqual(tuple(self.read(f"{name}.previous") for name in ("a.csv", "a.json", "h.csv")), good)
            for rows in self.rows("a.csv"), json.loads(self.read("a.json")):
                self.assertEqual([row["status"] == "ok" for row in rows], [False])
                self.assertIn(rows[0]["error"].lstrip("'"), done.err)
            self.assertRegex(self.read("a.prom"), r"\nrdmabench_exit_status{.*} 1\n")
            self.assertIn(self.run_it("compare baseline.csv a.csv --tolerance 5", None).code, (1, 3))

    def test_part_of_a_run_does_not_replace_the_copy_of_a_whole_one(self):
        self.run_it(f"bw {QUICK} --csv a.csv")
        whole = self.read("a.csv")
        for _ in range(2):
            self.stopped_after_a_row("bw --size 1..256 --csv a.csv", signal.SIGKILL)
        self.assertEqual(self.read("a.csv.previous"), whole)

    def test_a_whole_run_leaves_no_copy_even_if_it_misses(self):
        self.run_it(f"bw {QUICK} {self.FILES}")
        self.run_it(f"bw {QUICK} {self.FILES} --min-gbit 1e6", 3)
        self.assertEqual(sorted(self.files()), ["a.csv", "a.json", "h.csv"])


class Killed(Case):
    def test_a_row_that_was_shown_is_saved_and_is_no_pass(self):
        for test in "depth --depth 1..1024", "bw --depth 1..1024":
            run = self.stopped_after_a_row(f"{test} -s 64 --repeat 1 --min-rate 1 --csv a.csv --json a.json",
                                           signal.SIGKILL)
            self.assertRegex(run.out, r"msg/s.*\n +64 +1 ")
            self.assertEqual(len(json.loads(self.read("a.json"))), 1)
            self.assertRegex(self.verdict_of("a.csv"), "^FAIL: the run was cut short after 1 of 11 planned points")

    def test_without_a_threshold_the_page_tells_of_it_too(self):
        self.stopped_after_a_row("bw --size 8,64 --csv a.csv", signal.SIGKILL)
        self.assertIn("1 of 2 planned points", self.verdict_of("a.csv"))


class History(Case):
    def test_the_latest_run_is_judged_for_what_it_lacks(self):
        sweep = "bw --size 8,64,512 --csv history.csv --append"
        self.run_it(f"{sweep} --iters 20 --warmup 0")
        self.write("first.csv", self.read("history.csv"))
        self.assertIn("PASS", self.run_it("compare first.csv history.csv --tolerance 5").out)
        self.stopped_after_a_row(sweep, signal.SIGKILL)
        lenient = "compare first.csv history.csv --tolerance 1e9 --figures p50"
        self.assertSays(self.run_it(lenient, 4).out, r"old: first.csv, from 20\d\d-", r"new: history.csv, from 20",
                        r"CANNOT TELL: the new run has no figures for 2 points .*1 of 3 planned")
        self.run_it(f"{lenient} --strict", 3)

    def test_a_run_that_is_killed_before_its_first_row_is_no_pass(self):
        run, compare = "bw -s 8 --warmup 0 --csv history.csv --append", "compare first.csv history.csv --tolerance 1e9"
        self.run_it(f"{run} --iters 20")
        self.write("first.csv", self.read("history.csv"))
        killed = self.start(f"{run} -D 100")
        killed.until(lambda: os.path.exists(self.path("history.csv.started"))).signal(signal.SIGKILL)
        killed.wait()
        self.assertIn("has written no row", self.run_it(compare, 4).out)
        self.run_it(f"{run} --iters 20")
        self.run_it(f"{compare} --figures p50")

    def test_forgetting_append_loses_no_history(self):
        for _ in "ab":
            self.run_it(f"bw {QUICK} --csv history.csv --append")
        history = self.read("history.csv")
        self.assertIn("kept in history.csv.previous", self.run_it(f"bw {QUICK} --csv history.csv").err)
        self.assertEqual(self.read("history.csv.previous"), history)

    def test_a_later_run_supersedes_one_that_did_not_reach_its_server(self):
        gate = f"bw {QUICK} {NO_SERVER} --min-rate 1 --csv history.csv --append"
        for is_up in True, False, True, True:
            server = self.server("--once --bind 127.0.0.1") if is_up else None
            self.run_it(gate.replace("0.1 --min", "3 --min") if server else gate, 0 if server else 1)
            self.assertEqual(self.verdict_of("history.csv")[:4], "PASS" if server and server.wait() else "FAIL")


class Revised(simclock.ClockedCase):
    def test_late_verdicts_reach_only_their_own_rows(self):
        self.clocked("lat -n 100 --max-p99 1s --json shared.json")
        earlier = json.loads(self.read("shared.json"))
        run = self.clocked("depth -s 4k,8k -t 1..32 -n 300 --repeat 1 --min-gbit 7 --json shared.json --append")
        saved = json.loads(self.read("shared.json"))
        self.assertEqual(saved[:1], earlier)
        for rows in run.rows, saved[1:]:
            self.assertEqual([(int(row["knee"]), row["verdict"], row["missed"] or "") for row in rows
                              if int(row["knee"]) or row["verdict"]], 2 * [(1, "pass", "")])
        self.assertIn("PASS: 2 points at the knee met min-gbit 7", run.out)


class Metrics(Case):
    def test_an_endless_run_writes_them_at_each_interval(self):
        run = self.start("bw -D forever --interval 0.05 --prom a.prom")
        first = run.until(lambda: "a.prom" in self.files()) and self.read("a.prom")
        self.assertRegex(first, r'\nrdmabench_bandwidth_bytes_per_second{.*kind="point".*} [1-9]')
        run.until(lambda: self.read("a.prom") != first)


class Repeated(Case):
    def test_a_value_that_is_not_used_is_named(self):
        self.assertIn("--size is given twice, so '64' is not used", self.run_it("bw -s 64 -s 4k --dry-run").err)
        self.write("p", "size = 8\n[a]\nsize = 64\ndepth = 2\nsize = 4k\n[b]\nsize = 1\n")
        self.assertEqual(self.run_it("--plan p --dry-run -s 16").err,
                         "rdmabench: p: line 3: size is set again on line 5, so '64' is not used; "
                         "a list with commas runs both\n")

    def test_a_label_keeps_its_number_sign(self):
        self.write("p", "label = build #42  # why\niters = 5\n")
        self.assertEqual(self.measure("--plan p").rows[0]["label"], "build #42")
