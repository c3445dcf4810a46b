#!/usr/bin/python3
"""tests/run.py FOLDER [NAME... | -MODULE...]

Runs the unittest cases in FOLDER: the named modules, classes and methods, or every test_*.py but those with a minus.
A module's name may hold a *.
Prints `ok NAME` or `not ok NAME` as each ends. A test that is skipped or expected to fail has failed.
"""

import fnmatch
import os
import sys
import time
import unittest


class Lines(unittest.TestResult):
    """One line for each test, however many of its subtests fail, and one for each broken fixture."""

    def __init__(self) -> None:
        super().__init__()
        self.passed = 0
        self.failed = 0
        self.started = 0.0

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
        details = [f"    {line}" for problem in problems for line in problem.splitlines()]
        print(f"{'not ok' if problems else 'ok'} {name}", *details, sep="\n", flush=True)

    def report_fixtures(self) -> None:
        for problem in self.take_problems():
            self.report(problem.splitlines()[0], [problem])

    def startTest(self, test: unittest.TestCase) -> None:
        self.report_fixtures()
        self.started = time.monotonic()

    def stopTest(self, test: unittest.TestCase) -> None:
        self.report(f"{test.id()} ({time.monotonic() - self.started:.1f} s)", self.take_problems())


def load(name: str, result: Lines) -> unittest.TestSuite:
    try:
        suite = unittest.defaultTestLoader.loadTestsFromName(name)
    except Exception as error:
        result.report(name, [f"cannot be loaded: {type(error).__name__}: {error}"])
        return unittest.TestSuite()
    if not suite.countTestCases():
        result.report(name, ["holds no test"])
    return suite


def main(arguments: list[str]) -> int:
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
    result = Lines()
    unittest.TestSuite(load(name, result) for name in names or sorted(modules)).run(result)
    result.report_fixtures()
    return 0 if result.passed and not result.failed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
