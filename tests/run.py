#!/usr/bin/python3
"""tests/run.py [--jobs N] FOLDER [NAME... | -MODULE...]

Runs the unittest cases in FOLDER: the named modules, classes and methods, or every test_*.py but those with a minus.
A module's name may hold a *. With --jobs, N classes run at a time, each in a network namespace of its own.
Prints `ok NAME` or `not ok NAME` as each ends. A test that is skipped or expected to fail has failed.
"""

import ctypes
import fcntl
import fnmatch
import itertools
import os
import pathlib
import socket
import struct
import sys
import time
import unittest

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
SOME_FAILED = 3


def cpu_seconds() -> float:
    """With those of the commands that have ended."""
    return sum(os.times()[:4])


class Lines(unittest.TestResult):
    """One line for each test, however many of its subtests fail, and one for each broken fixture."""

    def __init__(self) -> None:
        super().__init__()
        self.passed = 0
        self.failed = 0
        self.started = 0.0
        self.cpu_before = 0.0

    def take_problems(self) -> list[str]:
        problems = [f"{test}\n{trace}" for test, trace in self.errors + self.failures + self.expectedFailures]
        problems += [f"{test} was skipped: {reason}" for test, reason in self.skipped]
        problems += [f"{test} was expected to fail" for test in self.unexpectedSuccesses]
        for kept in self.errors, self.failures, self.expectedFailures, self.skipped, self.unexpectedSuccesses:
            kept.clear()
        return problems

    def report(self, name: str, problems: list[str]) -> None:
        self.passed += not problems
        self.failed += bool(problems)
        details = "".join(f"    {line}\n" for problem in problems for line in problem.splitlines())
        # In one piece, since other processes write there too.
        print(f"{'not ok' if problems else 'ok'} {name}\n{details}", end="", flush=True)

    def report_fixtures(self) -> None:
        for problem in self.take_problems():
            self.report(problem.splitlines()[0], [problem])

    def startTest(self, test: unittest.TestCase) -> None:
        self.report_fixtures()
        self.started = time.monotonic()
        self.cpu_before = cpu_seconds()

    def stopTest(self, test: unittest.TestCase) -> None:
        cost = f"{time.monotonic() - self.started:.1f} s, {cpu_seconds() - self.cpu_before:.1f} s of CPU"
        self.report(f"{test.id()} ({cost})", self.take_problems())


def load(name: str, result: Lines) -> unittest.TestSuite:
    try:
        suite = unittest.defaultTestLoader.loadTestsFromName(name)
    except Exception as error:
        result.report(name, [f"cannot be loaded: {type(error).__name__}: {error}"])
        return unittest.TestSuite()
    if not suite.countTestCases():
        result.report(name, ["holds no test"])
    return suite


def tests_in(suite: unittest.TestSuite) -> list[unittest.TestCase]:
    return [test for item in suite for test in (tests_in(item) if isinstance(item, unittest.TestSuite) else [item])]


def run_here(tests: list[unittest.TestCase]) -> bool:
    result = Lines()
    unittest.TestSuite(tests).run(result)
    result.report_fixtures()
    return bool(result.passed) and not result.failed


def enter_own_network() -> None:
    """Ports, and the cores that a running rdmabench has claimed, belong to a network namespace."""
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | (CLONE_NEWUSER if user else 0)):
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    if user:
        for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
            pathlib.Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def run_in_parallel(tests: list[unittest.TestCase], jobs: int) -> bool:
    waiting = [list(group) for _, group in itertools.groupby(tests, type)]
    running = {}
    all_passed = bool(waiting)
    while waiting or running:
        if waiting and len(running) < jobs:
            group = waiting.pop(0)
            child = os.fork()
            if not child:
                enter_own_network()
                sys.exit(0 if run_here(group) else SOME_FAILED)
            running[child] = group[0].id().rpartition(".")[0]
            continue
        child, status = os.wait()
        name = running.pop(child)
        all_passed = all_passed and status == 0
        code = os.waitstatus_to_exitcode(status)
        if code not in (0, SOME_FAILED):
            Lines().report(name, [f"broke off with status {code}"])
    return all_passed


def main(arguments: list[str]) -> int:
    jobs = 0
    if len(arguments) > 1 and arguments[0] == "--jobs" and arguments[1].isdigit():
        jobs, arguments = int(arguments[1]), arguments[2:]
    if not arguments or not os.path.isdir(arguments[0]):
        print(__doc__, file=sys.stderr)
        return 2
    folder, *words = arguments
    names = [word for word in words if not word.startswith("-")]
    sys.dont_write_bytecode = True
    sys.path[:0] = os.path.abspath(folder), os.path.join(os.path.dirname(os.path.abspath(__file__)), "common")
    modules = [file[:-3] for file in os.listdir(folder) if file.startswith("test_") and file.endswith(".py")]
    left_out = [module for word in words if word.startswith("-") for module in fnmatch.filter(modules, word[1:])]
    modules = [module for module in modules if module not in left_out]
    names = [match for name in names for match in sorted(fnmatch.filter(modules, name)) or [name]]
    loading = Lines()
    tests = tests_in(unittest.TestSuite(load(name, loading) for name in names or sorted(modules)))
    all_passed = run_in_parallel(tests, jobs) if jobs else run_here(tests)
    return 0 if all_passed and not loading.failed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
