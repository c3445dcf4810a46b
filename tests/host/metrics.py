"""Prometheus's text format, and the programs that scripts/test.d/prometheus unpacks."""

import collections
import os
import re
import shutil
import subprocess

from product import ROOT

Sample = collections.namedtuple("Sample", "name labels value")


def program(name):
    path = shutil.which(name, path=f"{ROOT}/build/prometheus:{os.environ['PATH']}")
    assert path, f"there is no {name}: run scripts/test.d/prometheus build/prometheus"
    return path


def parse(text):
    def labels(pairs):
        return {name: re.sub(r"\\(.)", lambda escape: {"n": "\n", "\\": "\\", '"': '"'}[escape[1]], value)
                for name, value in re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', pairs)}

    lines = [re.fullmatch(r"(\w+)\{(.*)\} (\S+)", line) for line in text.splitlines() if not line.startswith("# ")]
    return [Sample(line[1], labels(line[2]), float(line[3])) for line in lines]


def lint(text):
    done = subprocess.run([program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    return done.stdout + done.stderr + (f"exit {done.returncode}" if done.returncode else "")
