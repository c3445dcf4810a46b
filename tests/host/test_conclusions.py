"""Each conclusion on the simulated link, with its cause planted and without it."""

import itertools

import simclock

BLOCKS = "bw -s 64k -n 200 -t 16"


class Knee(simclock.ClockedCase):
    """A message of 4000 bytes takes 4 us on the link and 24 us in all, so six in flight fill it."""

    def test_the_knee_comes_with_rate_times_base_latency(self):
        run = self.clocked("depth -s 4000 -n 500 --depth 1..64")
        self.assertSays(run.out, "The knee is at --depth 8:", r"x 24\.0 us = 5\.9 messages in flight")
        self.assertEqual([row["depth"] for row in run.rows if row["knee"] == "1"], ["8"])

    def test_no_knee_is_found_while_the_rate_rises(self):
        run = self.clocked("depth -s 4000 -n 100 --depth 1..4")
        self.assertIn("No knee found: the rate was still rising at --depth 4", run.out)
        self.assertEqual({row["knee"] for row in run.rows}, {"0"})

    def test_no_knee_is_found_on_a_busy_host(self):
        run = self.clocked("depth -s 4000 -n 300 --depth 1..64", client={"PAUSE_EVERY": 170, "PAUSE_US": 1500})
        self.assertSays(run.out, "No knee found: the rates are too noisy", "the client's thread was descheduled")

    def test_the_knee_in_qps(self):
        run = self.clocked("depth -s 4000 -n 200 --qps 1..16 --depth 1")
        self.assertEqual(run.out.count("The knee"), 1, run)
        self.assertIn("The knee is at --qps 8:", run.out)

    def test_each_curve_has_its_own_knee(self):
        run = self.clocked("depth -s 4000,20000 -n 300 --depth 1..32 --repeat 1")
        self.assertEqual([(row["size_bytes"], row["depth"]) for row in run.rows if row["knee"] == "1"],
                         [("4000", "8"), ("20000", "2")])

    def test_a_full_line_is_the_limit_of_reads(self):
        run = self.clocked("depth --op read -s 4k -n 3000 --repeat 1", GBPS=100, DELAY_US=5)
        self.assertIn("line rate", run.out)
        self.assertNotIn("more --qps", run.out)

    def test_a_mix_is_reckoned_by_its_mean(self):
        run = self.clocked("depth --mix io-read:4k:70+io-read:128k:30 -n 500 --depth 1..16 --repeat 1", GBPS=10)
        self.assertSays(run.out, r"IOPS x .* = 2\.2 messages in flight")
        self.assertNotIn("the hosts", run.out)

    def test_a_pass_says_that_it_holds_at_the_knee(self):
        run = self.clocked("depth -s 4000 -n 500 --depth 1..64 --min-gbit 7")
        self.assertRegex(run.out, "PASS: .* at the knee")


class Rnr(simclock.ClockedCase):
    def test_no_timer_is_named_without_rnr(self):
        run = self.clocked("rnr -s 16k --rx-depth 1024,4096 -n 300", GBPS=1, DELAY_US=600)
        self.assertIn("No RNR was seen", run.out)
        self.assertNotIn("best timer", run.out)

    def test_the_best_timer_and_the_safe_depth_are_named(self):
        run = self.clocked("rnr -s 4000 --rx-depth 4,512 --rnr-timer 120us,10.24ms -n 100")
        self.assertSays(run.out, "The best timer is 120us", "RNR stops at --rx-depth 512", "no RNR counter")

    def test_timers_within_the_noise_are_alike(self):
        run = self.clocked("rnr -s 4000 --rx-depth 4,512 --rnr-timer 10us,20us,10.24ms --recv-delay 1ms -n 100")
        self.assertIn("The best timers are 10us and 20us, which are alike", run.out)

    def test_a_third_timer_changes_nothing_about_two(self):
        for timers in "10us,640us", "10us,640us,10.24ms":
            run = self.clocked(f"rnr --recv-delay 1ms --rnr-timer {timers} --rx-depth 4,512 -n 60 --repeat 2",
                               GBPS=1, DELAY_US=50, STEP_NS=20000)
            self.assertIn("The best timer is 10us", run.out)

    def test_an_srq_is_sized_as_a_whole(self):
        run = self.clocked("rnr --srq --qps 1,4,16 --depth 8 --recv-delay 1ms --rate 50k -s 64 -D 4ms "
                           "--rnr-timer 10.24ms,20.48ms --repeat 1", GBPS=1, DELAY_US=50, STEP_NS=20000)
        self.assertEqual(run.out.count("RNR stops at --srq-size 64."), 3, run)


class Transfers(simclock.ClockedCase):
    def test_the_fixed_cost_and_the_sizes_that_reach_the_peak(self):
        run = self.clocked("bw --transfer 4k..4m -s 64k -n 10")
        self.assertSays(run.out, "fixed cost of 20.0 us", "peak of 8.00 Gbit/s", r"50% .* 19\.5\d KiB",
                        r"90% .* 17[56]\.\d KiB")
        self.write("saved.csv", self.read(run.csv))
        self.run_it("report saved.csv --html page.html")
        self.assertSays(self.read("page.html"), "fixed cost of 20.0 us", "against transfer")

    def test_a_sweep_that_is_too_narrow(self):
        self.assertIn("Cannot tell the peak", self.clocked("bw --transfer 1k,2k -n 10").out)
        self.assertIn("Cannot tell the fixed cost", self.clocked("bw --transfer 1m,4m -n 10").out)


class Load(simclock.ClockedCase):
    def test_the_last_round_trip_is_no_shortfall(self):
        run = self.clocked("load --op read -s 4k --rate 500,1000", GBPS=100, DELAY_US=20000, STEP_NS=20000)
        self.assertIn("Up to a load of 1.00k/s", run.out)
        self.assertNotRegex(run.out, "did not keep up|only .* of the offered")

    def test_a_load_that_the_path_cannot_carry(self):
        run = self.clocked("load --op read -s 4000 --rate 100k,400k -D 10ms")
        self.assertSays(run.out, "Up to a load of 100k/s", r"At 400k/s, only 6\d\.\d% of the offered rate")

    def test_a_threshold_takes_the_place_of_the_bound(self):
        run = self.clocked("load --op io-read --arrivals poisson --max-p99 1.22ms -D 30ms", code=3,
                           GBPS=1, DELAY_US=500, STEP_NS=20000)
        steps = [row for row in run.rows if row["offered_per_s"]]
        highest = list(itertools.takewhile(lambda row: float(row["lat_p99_ns"]) <= 1.22e6, steps))[-1]
        self.assertIn(f"meets max-p99 1.22ms is {10 * (steps.index(highest) + 1)}%: "
                      f"{float(highest['msg_per_s']) / 1000:.1f}k IOPS", run.out)
        self.assertNotIn("keeps up", run.out)

    def test_the_threshold_of_a_class_counts(self):
        run = self.clocked("load --mix io-read:4k:50+io-read:64k:50 --max-p99 io-read:4k=1us -D 5ms --rate 1k,2k",
                           code=3)
        self.assertIn("No load meets", run.out)

    def test_its_own_depth_is_not_called_the_paths_peak(self):
        link = {"GBPS": 1, "DELAY_US": 500, "STEP_NS": 20000}
        self.assertIn("is that of --depth 8, and not the path's",
                      self.clocked("load --op io-read --depth 8 -D 10ms", **link).out)
        self.assertNotIn("not the path's", self.clocked("load --op io-read --depth 64 -D 10ms", **link).out)


class Units(simclock.ClockedCase):
    def test_each_test_counts_in_its_own_unit(self):
        for arguments, unit in (("bw --op io-read --warmup 0", "IOPS"), ("connect", "conn/s"),
                                ("register -s 4k,8k,16k", "reg/s")):
            run = self.measure(f"{arguments} -n 20", env={"SIMNIC_REGISTER_US": "100"})
            self.run_it(f"report {run.csv} --html page.html")
            shown = run.out + self.read("page.html") + self.run_it(f"compare {run.csv} {run.csv}", code=None).out
            self.assertIn(unit, shown)
            self.assertNotRegex(shown, r"msg/s|(?<![\d.])0 (IOPS|conn/s|reg/s)")

    def test_the_page_of_commands_draws_iops_and_p99(self):
        run = self.clocked("depth --op io-read -n 100 --depth 1..8 --repeat 1")
        self.run_it(f"report {run.csv} --html page.html")
        self.assertSays(self.read("page.html"), "Command rate against", "IOPS", "p99.* against")


class LikelyLimit(simclock.ClockedCase):
    def notes(self, arguments, **link):
        row, = self.clocked(arguments, **link).rows
        return row["notes"]

    def test_a_full_link_gets_no_note(self):
        self.assertEqual(self.notes(BLOCKS, GBPS=100, DELAY_US=2), "")

    def test_the_path(self):
        self.assertIn("the likely limit is the device or the path", self.notes(BLOCKS))

    def test_the_depth(self):
        self.assertIn("the likely limit is the depth", self.notes("bw -s 4k -n 200 -t 2", GBPS=100))

    def test_a_descheduled_thread(self):
        row, = self.clocked("bw -s 64k -n 200 -t 2", GBPS=100, DELAY_US=2,
                            client={"PAUSE_EVERY": 50, "PAUSE_US": 1000}).rows
        self.assertNear(row["client_descheduled_pct"], 100 * 4e-3 / float(row["seconds"]), plus=0.06)
        self.assertIn("the likely limit is the host: the client's thread was descheduled for", row["notes"])
        self.assertIn(f"uses CPU {row['client_cpus']}, choose another with --cpus", row["notes"])
        self.assertEqual(self.clocked(BLOCKS).rows[0]["client_descheduled_pct"], "0.0")

    def test_a_slow_receiver(self):
        arguments = "bw --op send -s 64k -n 200 -t 16 --rx-depth 16"
        self.assertIn("limit is the slow receiver", self.notes(f"{arguments} --recv-delay 1ms", GBPS=100))
        self.assertNotIn("receiver", self.notes(arguments))

    def test_the_wait_for_the_last_completion(self):
        self.assertIn("the wait for the last completion is", self.notes("bw -s 64k -n 100", GBPS=100, DELAY_US=20000))

    def test_no_line_rate_is_expected_of_small_messages_or_short_runs(self):
        for arguments in "bw -s 8 -n 2000", "bw -s 64k -n 50":
            self.assertNotRegex(self.notes(arguments), "line rate|--depth")

    def test_a_cpu_that_always_finds_work(self):
        row, = self.measure("bw -s 4k -n 100k", env={"SIMNIC_MODE": "null", "SIMNIC_GBPS": "0"}).rows
        self.assertEqual(row["client_empty_poll_pct"], "0.0")
        self.assertGreater(float(self.clocked(BLOCKS).rows[0]["client_empty_poll_pct"]), 20)


class Totals(simclock.ClockedCase):
    def test_rails_on_one_port_carry_no_more_than_the_port(self):
        client, server = self.environments(None, [None], {})
        serving = self.server("--once", env=server)
        total = self.measure("bw -s 4000 -n 500 --warmup 0 127.0.0.1,127.0.0.1", env=client).rows[-1]
        serving.wait()
        self.assertNear(total["gbit_per_s"], 7.98, plus=0.02)
