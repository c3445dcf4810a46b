"""The measured figures, as CSV and as the table in the docs."""

import csv
import dataclasses
import math
import platform
import re
import shutil
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

TOOLS = ("perftest", "ucx_perftest", "bare_loop", "rdmabench")
# The rows that docs/performance.md shows.
HEADLINES = re.compile(r"Write, posted singly, 1 in 64 signalled: |Read latency, statistics included: |"
                       r"Write, 32 to a doorbell: `--verbs|`io-read`.*initiator|A verified read|"
                       r"`--verify` fills.* on 1 thread|23 sizes|Peak memory for|Maximum with one stall|"
                       r"8-byte writes, each|Watching|A server that")


@dataclasses.dataclass
class Figure:
    name: str
    unit: str
    rdmabench: float
    perftest: float | None = None
    bare_loop: float | None = None
    goal: str = ""
    met: bool | None = None
    device: str = "simnic0"
    part: str = ""
    date: str = ""
    cpu: str = ""
    perftest_version: str = ""
    ucx_perftest: float | None = None


COLUMNS = ("part", "name", "unit", "device", *TOOLS, "goal", "met", "date", "cpu", "perftest_version")


def show(value: float | None) -> str:
    """Four significant digits."""
    if not value:
        return "" if value is None else "0"
    return f"{value:,.{max(3 - math.floor(math.log10(abs(value))), 0)}f}"


def cells(row: Figure) -> list[str]:
    goal = row.goal + (" (**missed**)" if row.met is False else "")
    return [row.name, row.device, row.unit, *(show(getattr(row, tool)) for tool in TOOLS), goal]


def line(texts: Iterable[str]) -> str:
    return f"| {' | '.join(texts)} |"


def collect(part: str, measured: Iterable[Figure]) -> list[Figure]:
    """Prints each as it comes, and adds what it was measured with."""
    version = ""
    if shutil.which("ib_write_bw"):
        version = subprocess.run(["ib_write_bw", "--version"], capture_output=True, text=True).stdout.split()[-1]
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    rows = []
    print(line([part, "device", "unit", *TOOLS, "goal"]), flush=True)
    for row in measured:
        print(line(cells(row)), flush=True)
        rows.append(dataclasses.replace(row, part=part, date=time.strftime("%F", time.gmtime()),
                                        cpu=model[1] if model else platform.machine(), perftest_version=version))
    return rows


def save(path: Path, rows: list[Figure]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for row in rows:
            numbers = {tool: f"{value:.6g}" for tool in TOOLS if (value := getattr(row, tool)) is not None}
            writer.writerow({**dataclasses.asdict(row), **numbers, "met": "" if row.met is None else int(row.met)})


def parse(texts: dict[str, str]) -> Figure:
    numbers = {tool: float(texts[tool]) if texts.get(tool) else None for tool in TOOLS}
    return Figure(**{**texts, **numbers, "met": texts["met"] == "1" if texts["met"] else None})


def load(path: Path) -> list[Figure]:
    return [parse(texts) for texts in csv.DictReader(path.read_text().splitlines())] if path.exists() else []


def rewrite_table(page: Path, rows: list[Figure]) -> None:
    rows = [row for row in rows if HEADLINES.match(row.name)]

    def every(field: str) -> str:
        return " and ".join(sorted({getattr(row, field) for row in rows}))

    table = "\n".join([
        f"Measured on {every('date')} on {every('cpu')}, beside the perftest that calls itself version "
        f"{every('perftest_version')}.\n",
        line(["Figure", "Device", "Unit", "perftest", "ucx_perftest", "Bare loop", "rdmabench", "Goal"]),
        "|---|---|---|--:|--:|--:|--:|---|",
        *(line(cells(row)) for row in rows),
    ])
    before, start, rest = page.read_text().partition("<!-- scripts/bench writes from here -->\n")
    _, end, after = rest.partition("<!-- to here -->")
    page.write_text(f"{before}{start}{table}\n{end}{after}")
