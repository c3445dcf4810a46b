"""Each QP's own figures, and the length of a paced run, on a known link."""

from simclock import ClockedCase


class PerQp(ClockedCase):
    def test_the_qps_add_up_to_the_point(self):
        for arguments in ("bw -D 2ms", "bw -n 77 -t 8 -l 2 -Q 4", "bw -D 2ms -l 1 -Q 1", "bw -D 2ms -l 1 -Q 16 -b",
                          "bw -D 2ms --verify",
                          "bw --op send -c ud -n 100", "bw -c uc -n 50", "bw --reverse -D 2ms --threads 2",
                          "lat -D 2ms",
                          "lat --op read -n 30", "bw --rate 100k -D 2ms"):
            with self.subTest(arguments):
                *qps, point = self.clocked(f"{arguments} -s 1000 -q 3 --per-qp", MODE="timed", COPY_BELOW=2000).rows
                self.assertEqual([int(row["qp_index"]) for row in qps], list(range(3 * int(point["threads"]))))
                self.assertEqual(sum(int(row["messages"]) for row in qps), int(point["messages"]))
                rates = [float(row["gbit_per_s"]) for row in qps]
                if not point["iters"]:
                    self.assertNear(point["gbit_per_s"], sum(rates), 1e-6)
                self.assertNear(point["qp_min_gbit_per_s"], min(rates), 1e-6)
                self.assertNear(point["qp_fairness"], sum(rates) ** 2 / len(rates) / sum(r * r for r in rates), 1e-4)
                self.assertNotIn("under half", point["notes"])

    def test_qps_that_share_a_link_get_a_third_each(self):
        row, = self.clocked("bw -s 1000 -q 3 -t 16 -l 1 -Q 1 -n 2000").rows
        self.assertNear(row["qp_min_gbit_per_s"], 8 / 3, 0.005)
        self.assertNear(row["qp_fairness"], 1, 1e-3)

    def test_one_qp_has_neither_figure(self):
        row, = self.clocked("bw -s 1000 -n 100").rows
        self.assertEqual((row["qp_min_gbit_per_s"], row["qp_fairness"]), ("", ""))


class Duration(ClockedCase):
    def test_it_is_kept_at_any_rate_and_qp_count(self):
        for arguments, messages in (("lat --rate 10 -q 100", 10), ("lat --rate 0.01", 1),
                                    ("bw --rate 0.01 --arrivals poisson", 1),
                                    ("bw --rate 7 -q 3 --threads 2", 7)):
            with self.subTest(arguments):
                done = self.clocked(f"{arguments} -s 8 -D 1 --warmup 0.1", STEP_NS=1_000_000)
                self.assertNear(done.rows[0]["seconds"], 1, 0.1)
                self.assertNear(done.rows[0]["messages"], messages, 0, 1)
