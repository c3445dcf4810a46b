"""Counts the instructions that a program spends on a message, outside the simulated device."""

import collections
import re
import tempfile
from collections.abc import Callable, Iterable

from runs import BY_THE_CLOCK, Commands, simulate

Function = tuple[str, str]  # its object and its name

CALLGRIND = "valgrind -q --tool=callgrind --fair-sched=yes --compress-strings=no --compress-pos=no".split()


def read_profile(lines: Iterable[str]) -> tuple[collections.Counter[Function],
                                                collections.Counter[tuple[Function, Function]]]:
    """Each function's own cost, and the inclusive cost from each caller to each callee."""
    own: collections.Counter[Function] = collections.Counter()
    calls: collections.Counter[tuple[Function, Function]] = collections.Counter()
    state: dict[str, str] = {}
    for line in lines:
        if not line[0].isdigit():
            key, _, state[key] = line.strip().partition("=")
            continue
        function, cost = (state["ob"], state["fn"]), sum(map(int, line.split()[1:]))
        if state.pop("calls", None):
            calls[function, (state.pop("cob", state["ob"]), state["cfn"])] += cost
        else:
            own[function] += cost
    return own, calls


def outside_the_device(lines: Iterable[str]) -> int:
    """Also leaves out the loops in which perftest times the CPU: they last a fixed time, not a fixed count."""
    own, calls = read_profile(lines)
    device = sum(cost for (caller, callee), cost in calls.items()
                 if "libsimnic" in callee[0] and "libsimnic" not in caller[0])
    timing = sum(cost + own[caller] for (caller, callee), cost in calls.items() if "gettimeofday" in callee[1])
    by_the_clock = sum(cost for function, cost in own.items() if re.search(BY_THE_CLOCK, function[1]))
    return own.total() - device - timing - by_the_clock


def profile(commands: Commands, settings: str, receiver: bool) -> tuple[int, float]:
    """Instructions and messages."""
    # Its other threads send heartbeats, and a histogram whose size follows the machine's noise.
    only_workers = ["--toggle-collect=worker_run"] * commands.client[0].endswith("rdmabench")
    with tempfile.NamedTemporaryFile() as file:
        output = simulate(commands, f"MODE=null NAP=1 NAP_AFTER=0 {settings}",
                          [*CALLGRIND, *only_workers, f"--callgrind-out-file={file.name}"], of_server=receiver)
        with open(file.name, errors="replace") as lines:
            return outside_the_device(lines), output.value("recvs" if receiver else "wrs")


def per_message(commands: Callable[[int], Commands], counts: tuple[int, int], settings: str = "",
                receiver: bool = False, short_runs: int = 1) -> float:
    """The difference between two runs, so that start-up cancels and a final sort does not.

    Waiting for the peer in the short run would lower the result, so the cheapest of several counts.
    """
    short = min(profile(commands(counts[0]), settings, receiver) for _ in range(short_runs))
    long = profile(commands(counts[1]), settings, receiver)
    return (long[0] - short[0]) / (long[1] - short[1])
