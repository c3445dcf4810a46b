"""The two tools side by side on a device of the kernel's: a real NIC, or Soft-RoCE in the guest."""

import functools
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
from provider import WORKS
from runs import BUILD, LIMIT, ROOT, Commands, Failure, Output, free_port, perftest, run_pair

RXE_ADDRESS = "192.0.2.1"
REPEATS = 3
RUN_S = 0.7
EQUAL = "-s 8 -t 128 -l 1 -Q 64 -I 0"
EVERY_WAY = "--transport rc,uc,ud,xrc,dc,srd --verbs classic,extended,direct --verify --warmup 0"
# On a card, a tenth of a second takes small messages round the 16-bit counter of a send queue.
VERIFIED = ["bw --op all -s 8,200,1k -D 0.1", "bw --op io-read,io-write -D 0.1", "lat --op all -s 8,200 -n 200",
            "bw --op write,send --transfer 256k -s 4k -q 2 -n 10"]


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
    Contest(f"{work.name}: `--verbs direct`", f"{work.ours} -s 8 -I 0 --verbs direct", f"{work.perftest} -s 8", True,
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


@dataclass(frozen=True)
class Pair:
    """`via` runs a command line on the other machine, and is empty if that is this one."""

    host: str
    via: tuple[str, ...]
    program: str
    login: Path

    def ours(self, arguments: str) -> Output:
        """The rows tell of a failure. --ssh starts the server, and copies the program there if it must."""
        login = [] if self.via == ("ssh", self.host) else ["--ssh-command", str(self.login)]
        done = subprocess.run([self.program, *arguments.split(), self.host, "--ssh", *login, "--csv", "-"],
                              stdin=subprocess.DEVNULL, capture_output=True, text=True)
        output = Output(done.stdout, done.stderr)
        if not any(row["device"] for row in output.rows):
            raise Failure(f"rdmabench {arguments} ended with {done.returncode}:\n{done.stderr}")
        return output

    def theirs(self, commands: Commands) -> Output:
        server = [*LIMIT, *commands.server]
        return run_pair([*self.via, shlex.join(server)] if self.via else server, [*LIMIT, *commands.client])[1]

    @functools.cache
    def both_have(self, tool: str) -> bool:
        """Not if the name is only one of rdmabench's."""
        ask = f'path=$(command -v {tool}) && ! readlink -f "$path" | grep -q rdmabench'
        return not any(subprocess.run([*(via or ["sh", "-c"]), ask], stdin=subprocess.DEVNULL).returncode
                       for via in ([], self.via))


def run_ucx(contest: Contest, row: dict[str, str], count: int, pair: Pair) -> dict[str, str]:
    words = ["env", *contest.ucx.split(), "-n", str(count), "-f", "-v", "-p", str(free_port())]
    return pair.theirs(Commands([*words, "-d", f"{row['server_device']}:1"],
                                [*words, "-d", f"{row['device']}:1", pair.host])).rows[-1]


def hold(contest: Contest, pair: Pair) -> Figure:
    """The tools take turns at one count, which a first run sizes."""
    trial = pair.ours(f"{contest.ours} -D 0.2").rows[-1]
    if trial["status"] != "ok":
        return Figure(contest.name, "", 0, goal=trial["error"], met=False, device=trial["device"])
    count = max(round(float(trial["msg_per_s"]) * RUN_S / 128), 2) * 128
    latency = contest.ours.startswith("lat")
    tools = {"rdmabench": lambda: pair.ours(f"{contest.ours} -n {count}").cell("lat_p50_ns" if latency else "msg_per_s")
             / (1000 if latency else 1)}
    if pair.both_have("ib_write_bw"):
        tools["perftest"] = lambda: pair.theirs(perftest(f"{contest.theirs} -R -n {count}", pair.host)).column(4) \
            * (1 if latency else 1e6)
    if contest.ucx and pair.both_have("ucx_perftest"):
        tools["ucx_perftest"] = lambda: float(run_ucx(contest, trial, count, pair)["50.0_percentile_lat" if latency
                                                                                   else "overall_mr"])
    runs: dict[str, list[float]] = {tool: [] for tool in tools}
    for tool in [*tools] * REPEATS:
        try:
            runs[tool].append(tools[tool]())
        except (Failure, ValueError, IndexError) as failure:
            print(f"No figure from {tool}: {failure}", flush=True)
    medians = {tool: statistics.median(values) for tool, values in runs.items() if values}
    ours, theirs = medians.get("rdmabench", 0), medians.get("perftest")
    is_judged = contest.must_win and theirs is not None
    return Figure(contest.name, "µs" if latency else "msg/s", ours, theirs, device=trial["device"],
                  goal=f"at {'most' if latency else 'least'} perftest's" if is_judged else "",
                  met=(ours <= theirs if latency else ours >= theirs) if is_judged else None,
                  ucx_perftest=medians.get("ucx_perftest"))


def verified(pair: Pair) -> Iterator[Figure]:
    """A row for each interface and transport that the devices have, with the first error if a point failed."""
    rows = [row for test in VERIFIED for row in pair.ours(f"{test} {EVERY_WAY}").rows
            if row["kind"] == "point" and row["status"] != "unsupported"]
    for verbs, transport in dict.fromkeys((row["verbs"], row["transport"]) for row in rows):
        own = [row for row in rows if (row["verbs"], row["transport"]) == (verbs, transport)]
        failed = [row for row in own if row["status"] != "ok"]
        first = own[0]
        goal = f"all {len(own)}"
        if failed:
            goal += "; {test} --op {op} -s {size_bytes}: {error}".format(**failed[0])
        yield Figure(f"`--verify` finds no fault: {transport.upper()}, `--verbs {verbs}`", "points",
                     len(own) - len(failed), goal=goal, met=not failed,
                     device=f"{first['device']} ({first['link']}, firmware {first['firmware'] or 'unknown'}, "
                            f"Linux {first['kernel']}, rdmabench {first['version']})")


def compare(host: str, via: list[str], program: str) -> Iterator[Figure]:
    """The rates of --verbs direct would mean nothing if its data were wrong."""
    with tempfile.TemporaryDirectory() as folder:
        pair = Pair(host, tuple(via), program, Path(folder, "login"))
        pair.login.write_text(f'#!/bin/sh\nshift\nexec {shlex.join(via or ["sh", "-c"])} "$*"\n')
        pair.login.chmod(0o700)
        direct = []
        for figure in verified(pair):
            direct += [figure.met] * ("direct" in figure.name)
            yield figure
        for contest in CONTESTS + (DIRECT_CONTESTS if direct and all(direct) else []):
            yield hold(contest, pair)


def in_guest() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        path = Path(folder, "rxe.csv")
        subprocess.run([ROOT / "scripts/guest", "--share", folder, ROOT / "scripts/bench", RXE_ADDRESS, "--csv", path,
                        "--program", BUILD / "rdmabench"], check=True)
        yield from figures.load(path)
