"""The rig itself: its own cases, and programs that are proven on real cards."""

import os
import subprocess

from mlx5rig import PROGRAMS, RigCase
from product import FULL, ROOT


class OwnCases(RigCase):
    def test_the_card_in_each_mode(self):
        for card, roce in ("prompt", "0"), ("thread", "1"), ("trap", "0"):
            with self.subTest(card=card):
                self.spawn([f"{PROGRAMS}/selftest"], {"MLX5RIG_CARD": card, "MLX5RIG_ROCE": roce}).wait(0)

    def test_each_wrong_doorbell_is_a_violation(self):
        self.spawn([f"{PROGRAMS}/doorbells"], {"MLX5RIG_CARD": "trap"}).wait(0)


class OtherPrograms(RigCase):
    def run_pair(self, settings, *commands):
        env = {**os.environ, "MLX5RIG_LIB": self.env["LD_PRELOAD"], "MLX5RIG_NAP": "1",
               **dict(word.split("=") for word in settings.split())}
        with self.subTest(commands[0]):
            done = subprocess.run([f"{ROOT}/tests/mlx5rig/pair", *commands], env=env, capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def test_the_examples_of_rdma_core(self):
        for example in "rc", "uc", "ud", "srq":
            self.run_pair("", f"ibv_{example}_pingpong -c -n 50 -p {{PORT}}")
        self.run_pair("MLX5RIG_CARD=trap", "ibv_rc_pingpong -c -n 50 -N -e -p {PORT}")
        self.run_pair("MLX5_CQE_SIZE=128", "ibv_rc_pingpong -c -n 50 -s 60 -p {PORT}")
        self.run_pair("MLX5RIG_ROCE=1", "rping -s -a 127.0.0.1 -C 20 -V", "rping -c -a 127.0.0.1 -C 20 -V")

    def test_perftest_on_xrc_and_dc(self):
        for transport, link in ("XRC", ""), ("DC", "MLX5RIG_ROCE=1"):
            for name in "send_bw", "write_bw", "read_lat", "atomic_bw":
                self.run_pair(link, f"ib_{name} -F -c {transport} -n 100 -p {{PORT}}")

    def test_perftest_on_efa(self):
        for test in "send_bw -c SRD -s 8000", "read_bw -c SRD", "send_lat -c SRD", "send_bw -c UD -s 1024 -Q 1":
            self.run_pair("MLX5RIG_EFA=2", f"ib_{test} -F -x 0 -n 100 -p {{PORT}}")

    def test_perftest(self):
        """Each run spends a second timing the CPU."""
        self.run_pair("MLX5RIG_CARD=trap", "ib_send_bw -F -n 256 -s 200 -I 200 -q 16 -p {PORT}")
        for name in ("write", "send", "read", "atomic") if FULL else ():
            self.run_pair("", f"ib_{name}_bw -F -n 200 -R -p {{PORT}}")
            self.run_pair("", f"ib_{name}_lat -F -n 200 -p {{PORT}}")
