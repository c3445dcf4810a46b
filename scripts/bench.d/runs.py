"""Runs a server and its client, and reads what they report."""

import contextlib
import csv
import itertools
import os
import re
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/plain"
LIMIT = ("timeout", "-k", "2", "100")
NOT_LISTENING = re.compile("no rdmabench server listens|Unable to init the socket connection|Connection refused|RDMA_CM_EVENT_REJECTED")
SERVER_START_S = 20
# A worker leaves its loop for these at most once a millisecond. Under callgrind that is every few messages, and more
# often on a busy machine, so counting them would count the wall time.
BY_THE_CLOCK = (r"^(worker_(progress|await|check_stall|completed|completed_at|received)|run_until_complete|"
                r"round_completed|peak_observe|end_interval_if_asked|clock_ticks)\b")

_serial = itertools.count()


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Output:
    out: str
    err: str
    seconds: float = 0

    @property
    def rows(self) -> list[dict[str, str]]:
        return list(csv.DictReader(self.out.splitlines()))

    def cell(self, column: str) -> float:
        """From rdmabench's last row."""
        return float(self.rows[-1][column])

    def column(self, index: int) -> float:
        """From perftest's last row."""
        return float(re.findall(r"^ *\d+\s+\d+\s.*", self.out, re.MULTILINE)[-1].split()[index])

    def value(self, key: str) -> float:
        """From the bare loop's line or the simulated device's."""
        return float(re.findall(rf"\b{key}=([\d.]+)", self.err + self.out)[-1])


@dataclass(frozen=True)
class Commands:
    server: Sequence[str]
    client: Sequence[str]


def rdmabench(arguments: str, host: str = "127.0.0.1", program: str = str(BUILD / "rdmabench")) -> Commands:
    return Commands([program, "server", "--once", "--bind", host], [program, *arguments.split(), host, "--csv", "-"])


def build_with_library(program: Path, sources: str) -> None:
    """With the flags of the plain build. The sources may start with flags of their own."""
    rule = f"bench-program: ; $(CC) {sources} $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) " \
           f"-o {program} $(LDADD) $(LIBS)"
    subprocess.run(["make", "-s", "-C", BUILD, "--eval", rule, "bench-program"], check=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def perftest(command: str, host: str = "127.0.0.1") -> Commands:
    words = [*command.split(), "-F"]
    if "-R" not in words:
        words += ["-p", str(free_port())]
    return Commands(words, [*words, host])


def floor(arguments: str) -> Commands:
    return Commands([], [str(BUILD / "tests/sim/floor"), *arguments.split()])


def run(command: Sequence[str], server: subprocess.Popen[bytes] | None = None) -> Output:
    """A probe would use up a server's one connection, so the client itself tries until it is let in."""
    deadline = time.monotonic() + SERVER_START_S
    while True:
        start = time.monotonic()
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if not done.returncode:
            return Output(done.stdout, done.stderr, time.monotonic() - start)
        if not (server and server.poll() is None and start < deadline and NOT_LISTENING.search(done.stderr)):
            raise Failure(f"{shlex.join(command)} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
        time.sleep(0.1)


def text_of(log: IO[str]) -> str:
    log.seek(0)
    return log.read()


@contextlib.contextmanager
def serving(command: Sequence[str], log: IO[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as server:
        try:
            time.sleep(0.03)
            yield server
            server.wait()
        except Failure as failure:
            raise Failure(f"{failure}The server said:\n{text_of(log)}") from None
        finally:
            server.terminate()


def run_pair(server_command: Sequence[str], client_command: Sequence[str]) -> tuple[Output, Output]:
    with tempfile.TemporaryFile("a+") as log:
        with serving(server_command, log) as server:
            client = run(client_command, server)
        return Output("", text_of(log)), client


def simulate(commands: Commands, settings: str, under: Sequence[str] = (), of_server: bool = False) -> Output:
    """On the simulated device. The output is that of the client or the server, which runs under the wrapper."""
    variables = [f"NET=bench{os.getpid()}.{next(_serial)}", *settings.split()]
    prefix = [*LIMIT, "env", f"LD_PRELOAD={BUILD}/tests/sim/libsimnic.so", *(f"SIMNIC_{each}" for each in variables)]
    if not commands.server:
        return run([*prefix, *under, *commands.client])
    server, client = run_pair([*prefix, *(under if of_server else ()), *commands.server],
                              [*prefix, *(() if of_server else under), *commands.client])
    if client.value("violations") or server.value("violations"):
        raise Failure(f"{shlex.join(commands.client)} broke the rules of verbs:\n{client.err}{server.err}")
    return server if of_server else client
