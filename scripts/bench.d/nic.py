"""The two tools side by side on a device of the kernel's: a real NIC, or Soft-RoCE in the guest."""

import os
import shlex
import socket
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import figures
from figures import Figure
from runs import BUILD, LIMIT, ROOT, Commands, Output, perftest, rdmabench, run_pair

RXE_ADDRESS = "192.0.2.1"
REPEATS = 3
RUN_S = 0.7
EQUAL = "-s 8 -t 128 -l 1 -Q 64 -I 0"


@dataclass(frozen=True)
class Contest:
    name: str
    ours: str
    theirs: str
    must_win: bool = False


CONTESTS = [
    Contest("8-byte writes, equal settings", f"bw {EQUAL} --verbs classic", f"ib_write_bw -N {EQUAL} --use_old_post_send", True),
    Contest("8-byte sends, equal settings", f"bw --op send {EQUAL} --verbs classic",
            f"ib_send_bw -N {EQUAL} --use_old_post_send", True),
    Contest("8-byte writes, each tool's defaults", "bw -s 8", "ib_write_bw -s 8"),
    Contest("64 KiB writes, each tool's defaults", "bw", "ib_write_bw"),
    Contest("Median read latency, each tool's defaults", "lat --op read -s 8", "ib_read_lat -s 8"),
]


def way_to(host: str) -> list[str]:
    """Only an address of this machine can be bound."""
    family, kind, _, _, address = socket.getaddrinfo(host, 0, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        try:
            probe.bind(address)
        except OSError:
            return ["ssh", host]
    return []


def run_across(commands: Commands, via: list[str]) -> Output:
    server = [*LIMIT, *commands.server]
    return run_pair([*via, shlex.join(server)] if via else server, [*LIMIT, *commands.client])[1]


def hold(contest: Contest, host: str, via: list[str]) -> Figure:
    """The tools take turns at one count, which a first run sizes."""
    trial = run_across(rdmabench(f"{contest.ours} -D 0.2", host, "rdmabench"), via)
    count = max(round(trial.cell("msg_per_s") * RUN_S / 128), 2) * 128
    latency = contest.ours.startswith("lat")
    our_figures, their_figures = [], []
    for _ in range(REPEATS):
        ours = run_across(rdmabench(f"{contest.ours} -n {count}", host, "rdmabench"), via)
        theirs = run_across(perftest(f"{contest.theirs} -R -n {count}", host), via)
        our_figures.append(ours.cell("lat_p50_ns") / 1000 if latency else ours.cell("msg_per_s"))
        their_figures.append(theirs.column(4) * (1 if latency else 1e6))
    our_median, their_median = statistics.median(our_figures), statistics.median(their_figures)
    return Figure(contest.name, "µs" if latency else "msg/s", our_median, their_median, device=trial.rows[0]["device"],
                  goal="at least perftest's" if contest.must_win else "",
                  met=our_median >= their_median if contest.must_win else None)


def compare(host: str, via: list[str]) -> Iterator[Figure]:
    return (hold(contest, host, via) for contest in CONTESTS)


def in_guest() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        path = Path(folder, "rxe.csv")
        subprocess.run([ROOT / "scripts/guest", "--share", folder, ROOT / "scripts/bench", RXE_ADDRESS, "--csv", path],
                       env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}, check=True)
        yield from figures.load(path)
