#!/usr/bin/python3
"""tests/run.py [--jobs N] FOLDER [NAME... | -MODULE...]

Runs the unittest cases in FOLDER: the named modules, classes and methods, or every test_*.py but those with a minus.
A module's name may hold a *. With --jobs, N classes run at a time, each in a process of its own.
Prints `ok NAME` or `not ok NAME` as each ends. A test that is skipped or expected to fail has failed.
"""

import fnmatch
import itertools
import os
import sys
import time
import unittest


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


def run_in_parallel(tests: list[unittest.TestCase], jobs: int) -> bool:
    waiting = [list(group) for _, group in itertools.groupby(tests, type)]
    running = {}
    all_passed = bool(waiting)
    while waiting or running:
        if waiting and len(running) < jobs:
            group = waiting.pop(0)
            child = os.fork()
            if not child:
                sys.exit(0 if run_here(group) else 1)
            running[child] = group[0].id().rpartition(".")[0]
            continue
        child, status = os.wait()
        name = running.pop(child)
        all_passed = all_passed and status == 0
        if os.WIFSIGNALED(status):
            Lines().report(name, [f"was ended by signal {os.WTERMSIG(status)}"])
    return all_passed


def main(arguments: list[str]) -> int:
    jobs = 1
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
    all_passed = run_in_parallel(tests, jobs) if jobs > 1 else run_here(tests)
    return 0 if all_passed and not loading.failed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
