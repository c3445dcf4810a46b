"""The two tools side by side on a device of the kernel's: a real NIC, or Soft-RoCE in the guest."""

import os
import shlex
import shutil
import socket
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import figures
from figures import Figure
from provider import WORKS
from runs import BUILD, LIMIT, ROOT, Commands, Failure, Output, free_port, perftest, rdmabench, run_pair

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
    ucx: str = ""


CONTESTS = [
    Contest("8-byte writes, equal settings", f"bw {EQUAL} --verbs classic", f"ib_write_bw -N {EQUAL} --use_old_post_send", True),
    Contest("8-byte sends, equal settings", f"bw --op send {EQUAL} --verbs classic",
            f"ib_send_bw -N {EQUAL} --use_old_post_send", True),
    Contest("8-byte writes, each tool's defaults", "bw -s 8", "ib_write_bw -s 8"),
    Contest("64 KiB writes, each tool's defaults", "bw", "ib_write_bw"),
    Contest("Median read latency, each tool's defaults", "lat --op read -s 8", "ib_read_lat -s 8"),
]


DIRECT_CONTESTS = [
    Contest(f"{work.name}: `--verbs direct`", f"{work.ours} -s 8 -I 0 --verbs direct", f"{work.perftest} -s 8 -I 0", True,
            work.ucx and f"UCX_RC_TX_CQ_MODERATION={work.ucx_signals_every} ucx_perftest -x rc_mlx5 -s 8 -t {work.ucx}")
    for work in WORKS if work.side == "client"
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


def run_ucx(contest: Contest, row: dict[str, str], count: int, host: str, via: list[str]) -> dict[str, str]:
    words = ["env", *contest.ucx.split(), "-n", str(count), "-f", "-v", "-p", str(free_port())]
    return run_across(Commands([*words, "-d", f"{row['server_device']}:1"], [*words, "-d", f"{row['device']}:1", host]),
                      via).rows[-1]


def hold(contest: Contest, host: str, via: list[str]) -> Figure:
    """The tools take turns at one count, which a first run sizes."""
    trial = run_across(rdmabench(f"{contest.ours} -D 0.2", host, "rdmabench"), via)
    count = max(round(trial.cell("msg_per_s") * RUN_S / 128), 2) * 128
    latency = contest.ours.startswith("lat")
    our_figures, their_figures, ucx_figures = [], [], []
    for _ in range(REPEATS):
        ours = run_across(rdmabench(f"{contest.ours} -n {count}", host, "rdmabench"), via)
        theirs = run_across(perftest(f"{contest.theirs} -R -n {count}", host), via)
        our_figures.append(ours.cell("lat_p50_ns") / 1000 if latency else ours.cell("msg_per_s"))
        their_figures.append(theirs.column(4) * (1 if latency else 1e6))
        if contest.ucx and shutil.which("ucx_perftest"):
            ucx = run_ucx(contest, trial.rows[0], count, host, via)
            ucx_figures.append(float(ucx["50.0_percentile_lat" if latency else "overall_mr"]))
    our_median, their_median = statistics.median(our_figures), statistics.median(their_figures)
    return Figure(contest.name, "µs" if latency else "msg/s", our_median, their_median, device=trial.rows[0]["device"],
                  goal=f"at {'most' if latency else 'least'} perftest's" if contest.must_win else "",
                  met=(our_median <= their_median if latency else our_median >= their_median) if contest.must_win else None,
                  ucx_perftest=statistics.median(ucx_figures) if ucx_figures else None)


def direct_path_works(host: str, via: list[str]) -> bool:
    """False on another device than mlx5. Wrong data ends the comparison, since its rates would mean nothing."""
    check = "bw --op all --transport all -s 8,200,1k --verbs extended,direct --verify -n 70000"
    if run_across(rdmabench("bw --verbs classic,direct -n 1", host, "rdmabench"), via).rows[-1]["status"] != "ok":
        return False
    rows = run_across(rdmabench(check, host, "rdmabench"), via).rows
    ran = {verbs: sum(row["status"] == "ok" for row in rows if row["verbs"] == verbs) for verbs in ("extended", "direct")}
    if ran["direct"] != ran["extended"]:
        raise Failure(f"the direct path ran {ran['direct']} of {ran['extended']} points of 'rdmabench {check}'")
    print(f"The direct path's data is right in all {ran['direct']} points.", flush=True)
    return True


def compare(host: str, via: list[str]) -> Iterator[Figure]:
    contests = CONTESTS + (DIRECT_CONTESTS if direct_path_works(host, via) else [])
    return (hold(contest, host, via) for contest in contests)


def in_guest() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        path = Path(folder, "rxe.csv")
        subprocess.run([ROOT / "scripts/guest", "--share", folder, ROOT / "scripts/bench", RXE_ADDRESS, "--csv", path],
                       env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}, check=True)
        yield from figures.load(path)
