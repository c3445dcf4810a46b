"""What a watch costs its host, its ports and its servers, on the simulated device."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from figures import Figure
from runs import BUILD, Failure, Output, free_port, run

PEERS, RAILS = 64, 8
SETTLING_S, MEASURED_S = 20, 60
PROBES_A_SECOND = 8
HOUR, WEEK = 3600, 7 * 24 * 3600
# Preamble, Ethernet, IPv4, UDP, BTH, DETH, ICRC, FCS and the gap between frames.
FRAMING = 8 + 14 + 20 + 8 + 12 + 8 + 4 + 4 + 12
SIMNIC = f"{BUILD}/tests/sim/libsimnic.so"
PROGRAM = str(BUILD / "rdmabench")


class Process:
    """rdmabench on the simulated device. It is ended when the stack closes."""

    def __init__(self, stack: contextlib.ExitStack, arguments: str, **variables: str) -> None:
        self.log = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
        environment = {**os.environ, "LD_PRELOAD": SIMNIC, "SIMNIC_NET": f"watch{os.getpid()}", **variables}
        with self.log.open("w") as log:
            self.child = subprocess.Popen([PROGRAM, *arguments.split()], env=environment, cwd=self.log.parent,
                                          stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        stack.callback(self.end)

    def until_it_says(self, text: str, times: int = 1) -> None:
        deadline = time.monotonic() + 100
        while self.log.read_text().count(text) < times:
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{self.child.args!r} did not say '{text}':\n{self.log.read_text()[-2000:]}")
            time.sleep(0.1)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(") ")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def end(self) -> Output:
        self.child.terminate()
        self.child.wait()
        return Output("", self.log.read_text())


def cpu_percent(process: Process) -> float:
    time.sleep(SETTLING_S)
    before = process.cpu_seconds()
    time.sleep(MEASURED_S)
    return 100 * (process.cpu_seconds() - before) / MEASURED_S


def passed(output: Output) -> Output:
    if "PASS" not in output.err:
        raise Failure(f"a watch did not pass:\n{output.err[-2000:]}")
    return output


def many_peers() -> Iterator[Figure]:
    """The device has one port, so each rail of each peer is another address of one server."""
    port = free_port()
    with contextlib.ExitStack() as stack:
        Process(stack, f"server --tcp -p {port}").until_it_says("listening")
        start = time.monotonic()
        watch = Process(stack, f"watch 127.0.[1-{RAILS}].[1-{PEERS}] --tcp -p {port} -d simnic0 --prom watch.prom")
        watch.until_it_says("watching", PEERS * RAILS)
        percent = cpu_percent(watch)
        output = passed(watch.end())
        bits = 8 * (output.value("bytes") + FRAMING * output.value("wrs"))
        mbit = bits / (time.monotonic() - start) / RAILS / 1e6
    name = f"Watching {PEERS} peers on {RAILS} rails"
    yield Figure(f"{name}: CPU, device included", "% of a core", percent, goal="under 2", met=percent < 2)
    yield Figure(f"{name}: sent on each port", "Mbit/s", mbit, goal="under 1", met=mbit < 1)


def many_watchers() -> Iterator[Figure]:
    port = free_port()
    with contextlib.ExitStack() as stack:
        server = Process(stack, f"server -p {port} --max-clients 1", SIMNIC_MODE="timed")
        server.until_it_says("listening")
        test = ["env", f"LD_PRELOAD={SIMNIC}", f"SIMNIC_NET=watch{os.getpid()}", "SIMNIC_MODE=timed", PROGRAM,
                *f"bw 127.0.0.1 -p {port} --exclusive -D 2 --csv -".split()]
        alone = run(test).cell("gbit_per_s")
        for watch in [Process(stack, f"watch 127.0.0.1 -p {port}") for _ in range(PEERS)]:
            watch.until_it_says("watching")
        percent = cpu_percent(server)
        share = 100 * run(test).cell("gbit_per_s") / alone
    name = f"A server that {PEERS} hosts watch"
    yield Figure(f"{name}: CPU for each port", "% of a core", percent)
    yield Figure(f"{name}: a test's rate, against that without them", "%", share, goal="at least 99", met=share >= 99)


def peak_kib_after(watch: Process, seconds: int) -> int:
    """The metrics tell the simulated time, by the number of probes."""
    metrics = watch.log.with_name("watch.prom")
    while True:
        probes = re.search(r"probes_total{.*} (\d+)", metrics.read_text()) if metrics.exists() else None
        if probes and int(probes[1]) >= PROBES_A_SECOND * seconds:
            return int(Path(f"/proc/{watch.child.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
        if watch.child.poll() is not None:
            raise Failure(f"the watch has ended:\n{watch.log.read_text()}")
        time.sleep(0.2)


def cost() -> Iterator[Figure]:
    yield from many_peers()
    yield from many_watchers()


def memory() -> Iterator[Figure]:
    """On the simulated clock. libevent must use the calls that this clock stands behind."""
    port = free_port()
    with contextlib.ExitStack() as stack:
        clock = {"LD_PRELOAD": f"{BUILD}/tests/sim/libsimclock.so {SIMNIC}", "SIMCLOCK_PROCESSES": "2",
                 "SIMCLOCK_FILE": stack.enter_context(tempfile.NamedTemporaryFile()).name,
                 "EVENT_NOEPOLL": "1", "EVENT_PRECISE_TIMER": "1"}
        Process(stack, f"server -p {port}", **clock).until_it_says("listening")
        watch = Process(stack, f"watch 127.0.0.1 -p {port} --prom watch.prom --csv watch.csv", **clock)
        hour, week = (peak_kib_after(watch, seconds) for seconds in (HOUR, WEEK))
        passed(watch.end())
    growth = (week - hour) * 1024 / 1e6
    yield Figure("Watching one path: growth of peak memory from an hour to a simulated week", "MB", growth,
                 goal="at most 1", met=growth <= 1)
