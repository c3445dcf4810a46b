"""Runs rdmabench as a user would, for the tests on the host and in the guest."""

import csv
import itertools
import os
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import unittest

RDMABENCH = os.environ["RDMABENCH"]
BUILD = os.environ["BUILD"]
ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
FULL = bool(os.environ.get("FULL"))
SANITIZER_REPORT = 66

_serial = itertools.count()


def full_only(test):
    """For a test or a class that only scripts/test --full runs."""
    return test if FULL else None


def words(command):
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]


def read_rows(path):
    with open(path, newline="") as file:
        # Read first, since a running program may write the header after the reader has found none.
        return list(csv.DictReader(file.readlines()))


def signal_at(wr, number):
    """An environment in which a process on the simulated device gets that signal as it posts that WR."""
    return {"SIMNIC_SIGNAL": str(int(number)), "SIMNIC_SIGNAL_AT": str(wr)}


class Process:
    """A command whose output goes to files, so that it can be read while it runs."""

    def __init__(self, command, folder, env=None):
        self.command = words(command)
        self.paths = [os.path.join(folder, f".{next(_serial)}.{stream}") for stream in ("out", "err")]
        with open(self.paths[0], "wb") as out, open(self.paths[1], "wb") as err:
            self.child = subprocess.Popen(self.command, cwd=folder, env={**os.environ, **(env or {})},
                                          stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        self.pid = self.child.pid
        self.csv = None

    def _read(self, stream):
        with open(self.paths[stream], errors="replace") as file:
            return file.read()

    out = property(lambda self: self._read(0))
    err = property(lambda self: self._read(1))
    code = property(lambda self: self.child.poll())

    @property
    def rows(self):
        """While it runs, a read may overtake a write, so a row with too few or too many cells is left out."""
        is_running = self.code is None
        rows = read_rows(self.csv) if os.path.exists(self.csv) else []
        return [row for row in rows if not is_running or None not in (*row, *row.values())]

    def __str__(self):
        return f"{shlex.join(self.command)}\nexit {self.code}\n{self.out[-3000:]}{self.err[-6000:]}"

    def signal(self, number):
        self.child.send_signal(number)

    def _ends_within(self, limit):
        """Popen.wait with a limit polls, and so returns up to 50 ms late."""
        if self.code is None:
            with open(os.pidfd_open(self.pid), "rb", buffering=0) as handle:
                select.select([handle], [], [], limit)
        return self.code is not None

    def wait(self, code=None, limit=120):
        assert self._ends_within(limit), f"still running after {limit} s: {self}"
        assert self.code != SANITIZER_REPORT and code in (None, self.code), f"expected exit {code}: {self}"
        return self

    def until(self, condition, limit=60):
        deadline = time.monotonic() + limit
        pause = 0.005
        while True:
            ended = self.code is not None
            if condition():
                return self
            assert not ended and time.monotonic() < deadline, f"waited in vain: {self}"
            time.sleep(pause)
            pause = min(2 * pause, 0.05)

    def until_it_says(self, text, limit=60):
        return self.until(lambda: text in self.out + self.err, limit)

    def end(self):
        if self.code is None:
            self.signal(signal.SIGCONT)
            self.child.terminate()
            if not self._ends_within(20):
                self.child.kill()
                raise AssertionError(f"SIGTERM did not end it: {self}")
        assert self.code != SANITIZER_REPORT, str(self)


class Case(unittest.TestCase):
    """Each test has a folder of its own, and whatever it starts is ended after it."""

    env = {}
    program = RDMABENCH

    def setUp(self):
        self.folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, self.folder)

    def path(self, name):
        return os.path.join(self.folder, name)

    def write(self, name, content):
        with open(self.path(name), "wb") as file:
            file.write(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        with open(self.path(name), newline="") as file:
            return file.read()

    def spawn(self, command, env=None):
        process = Process(command, self.folder, {**self.env, **(env or {})})
        self.addCleanup(process.end)
        return process

    def start(self, arguments, env=None, under=""):
        return self.spawn([*words(under), self.program, *words(arguments)], env)

    def run_it(self, arguments, code=0, **how):
        return self.start(arguments, **how).wait(code)

    def start_test(self, arguments, **how):
        """The process's rows are those of its CSV."""
        path = self.path(f"rows{next(_serial)}.csv")
        process = self.start([*words(arguments), "--csv", path], **how)
        process.csv = path
        return process

    def measure(self, arguments, code=0, **how):
        process = self.start_test(arguments, **how).wait(code, limit=300)
        for row in process.rows:
            self.check_figures(row)
        return process

    def server(self, arguments="", **how):
        return self.start(["server", *words(arguments)], **how).until_it_says("listening")

    def check_figures(self, row):
        """What holds for every row."""
        self.assertEqual(row["status"] == "ok", row["error"] == "", row)
        if row["status"] in ("failed", "unsupported"):
            self.assertEqual(row["messages"] + row["gbit_per_s"] + row["lat_p50_ns"], "", row)
        if row["messages"]:
            rate = int(row["messages"]) / float(row["seconds"])
            self.assertAlmostEqual(float(row["msg_per_s"]), rate, delta=rate * 1e-6 + 1e-6)
        if row["messages"] and row["size_bytes"] and not row["op"].endswith("mix"):
            size = max(int(row["size_bytes"]), int(row.get("reply_size_bytes") or 0))
            self.assertAlmostEqual(float(row["gbit_per_s"]), rate * size * 8e-9, delta=rate * 1e-9 + 1e-8)
        if row["lat_samples"]:
            ordered = [float(row[f"lat_{name}_ns"]) for name in ("min", "p50", "p90", "p99", "p999", "p9999", "max")]
            self.assertEqual(ordered, sorted(ordered), row)
            self.assertTrue(0 < ordered[0] <= float(row["lat_mean_ns"]) <= ordered[-1], row)

    def assertSays(self, text, *expected):
        for pattern in expected:
            self.assertRegex(text, pattern)


class SimulatedCase(Case):
    """On the simulated device, at 127.0.0.1."""

    def setUp(self):
        super().setUp()
        self.env = {**self.env, "LD_PRELOAD": f"{BUILD}/tests/sim/libsimnic.so", "SIMNIC_NET": os.path.basename(self.folder)}

    def device_counts(self, process):
        lines = [line for line in process.err.splitlines() if line.startswith("simnic: ") and "violations=" in line]
        return {key: float(value) for key, value in (word.split("=") for word in lines[-1].split()[1:])}
