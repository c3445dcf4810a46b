"""What is too little, too old or too unclear for a pass, and how a job that went wrong ends."""

import os
import signal
import socket

import product
import samples
import simclock
from test_job import QUICK, free_port
from test_ssh import Logins


def last_line(text):
    return text.splitlines()[-1]


class FewSamples(simclock.ClockedCase):
    """A read of 1000 bytes takes 21 us."""

    def test_a_percentile_needs_enough_samples_to_pass_but_not_to_fail(self):
        reads = "lat --op read -s 1000"
        self.assertEqual(last_line(self.clocked(f"{reads} -n 50 --max-p999 22us", code=4).out),
                         "CANNOT TELL: --max-p999 needs 1000 latency samples in each repeat, and there were 50; "
                         "raise --duration or --iters")
        self.clocked(f"{reads} -n 50 --max-p999 20us", code=3)
        self.clocked(f"{reads} -n 1000 --max-p999 22us")

    def test_a_rare_class_of_a_mix_needs_its_own(self):
        mix = "lat --mix read:1000:90+read:2000:10 -n 200"
        self.clocked(f"{mix} --max-p99 read:1000=30us")
        self.assertIn("read:2000: --max-p99 needs 100",
                      last_line(self.clocked(f"{mix} --max-p99 read:2000=30us", code=4).out))


class SavedRuns(samples.Case):
    def test_compare_judges_loss_beside_rnr(self):
        def saved(name, retransmits):
            return self.file(name, [samples.row(rate=1000, size_bytes=64, rnr_naks=100, retransmits=retransmits)])

        for retransmits, status in (0, 0), (150, 4), (500, 3):
            self.rdmabench("compare", saved("old.csv", 0), saved("new.csv", retransmits), "--tolerance", "5",
                           status=status)

    def test_a_blank_that_a_release_left_matches_only_the_default(self):
        def saved(name, data_direct):
            return self.file(name, [samples.row(version="0.2.0", test="register", data_direct=data_direct)],
                             header=[*samples.HEADER, "data_direct"])

        for data_direct, status in (0, 0), (1, 1):
            self.rdmabench("compare", saved("old.csv", ""), saved("new.csv", data_direct), "--tolerance", "5",
                           status=status)


class KilledBeforeItsFirstRow(product.SimulatedCase):
    env = {"SIMNIC_NAP": "1"}
    files = "h.csv", "h.json", "buckets.csv"
    run_line = "bw -s 8 --warmup 0 --csv h.csv --json h.json --histogram buckets.csv --append"
    warning = "h.csv: a later run began to append to it and has written no row"

    def marked(self):
        return [name for name in self.files if os.path.exists(self.path(f"{name}.started"))]

    def report(self, *names):
        done = self.run_it(["report", *names, "--html", "-"])
        return done.out.partition('Verdict</h3><p class="lead">')[2].partition("</div>")[0], done.err

    def test_every_file_is_marked_until_the_next_row(self):
        killed = self.start(f"{self.run_line} -D 1000")
        killed.until(lambda: len(self.marked()) == len(self.files)).signal(signal.SIGKILL)
        killed.wait()
        self.run_it(f"{self.run_line} -n 20")
        self.assertEqual(self.marked(), [])

    def test_the_page_does_not_take_the_earlier_run_for_the_latest(self):
        for options, code, before, after in (("", 0, "", "CANNOT TELL"), ("--min-rate 1", 0, "PASS", "CANNOT TELL"),
                                             ("--min-gbit 100000", 3, "FAIL", "FAIL")):
            self.run_it(f"{self.run_line} -n 20 {options}", code)
            verdict, errors = self.report("h.csv")
            self.assertEqual((verdict.partition(":")[0], errors), (before, ""))
            self.write("h.csv.started", "")
            verdict, errors = self.report("h.csv")
            self.assertEqual(verdict.partition(":")[0], after)
            self.assertNotIn("PASS", verdict)
            self.assertIn(self.warning, verdict)
            self.assertIn(self.warning, errors)

    def test_compare_tells_of_either_file(self):
        self.run_it(f"{self.run_line} -n 20")
        self.write("copy.csv", self.read("h.csv"))
        self.write("h.csv.started", "")
        for files, code in ("h.csv copy.csv", 0), ("copy.csv h.csv", 4):
            self.assertIn(self.warning, self.run_it(f"compare {files} --tolerance 5", code).err)


class WrongUsageInAJob(product.SimulatedCase):
    def test_every_rank_exits_2_and_only_rank_0_says_why(self):
        self.write("notes.txt", "not results\n")
        for own, others, cause in (("--rounds 2", "", "--rounds needs"), ("", "--rounds 2", "--rounds needs"),
                                   ("--csv notes.txt", "", "notes.txt"), ("--repeat 2", "", "other options")):
            job = f"--ranks 3 --coordinator localhost:{free_port()} {QUICK}"
            # A rank with a wrong command line has little patience, so it starts last.
            ranks = {rank: self.start(f"mesh --rank {rank} {job} {others if rank else own}",
                                      env={"SIMNIC_HOST": f"node{rank}", "SIMNIC_LOG": "/dev/null"})
                     for rank in ((0, 1, 2) if others else (2, 1, 0))}
            self.assertIn(cause, ranks.pop(0).wait(2).err)
            self.assertEqual([(rank.wait().code, rank.out + rank.err) for rank in ranks.values()], 2 * [(2, "")])

    def test_a_rank_that_its_launcher_stops_does_not_say_it_again(self):
        with socket.create_server(("127.0.0.1", 0)) as rank_0:
            rank = self.start(f"mesh --rank 1 --ranks 2 --coordinator 127.0.0.1:{rank_0.getsockname()[1]} --rounds 2")
            with rank_0.accept()[0]:
                rank.signal(signal.SIGTERM)
                self.assertEqual(rank.wait(2).err, "")


class JobThatCannotBegin(product.SimulatedCase):
    def test_it_ends_with_fail(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            job = self.run_it(f"mesh --rank 0 --ranks 2 --coordinator localhost:{taken.getsockname()[1]}", 1)
        self.assertEqual((job.out, job.err.count("Address already in use")), ("FAIL: nothing was measured\n", 1))


class DeadHost(Logins):
    def test_its_cause_is_printed_once_and_the_mesh_ends_with_fail(self):
        self.write("b", "echo 'No route to host' >&2; exit 255\n")
        # Without --tolerance there is no threshold. The one path that works has no other to be slower than.
        job = self.through("mesh --hosts a,b,c --bidirectional -s 8 -n 20 --warmup 0 --events --timeout 20s", 1)
        self.assertEqual((job.out + job.err).count("No route to host"), 1, job)
        self.assertEqual(last_line(job.out), "FAIL: 2 of 3 paths could not be measured")
        self.assertIn('"lead">FAIL: 2 of 3 paths could not', self.run_it(f"report {job.csv} --html -").out)

    def test_with_a_threshold_only_the_last_line_has_it_again(self):
        self.write("b", "echo 'No route to host' >&2; exit 255\n")
        job = self.through(f"mesh --hosts a,b,c {QUICK}", 1)
        self.assertEqual((job.out + job.err).count("No route to host"), 2, job)
        self.assertRegex(last_line(job.out), "^FAIL: .*No route to host.*; 4 missed and 2 passed")
