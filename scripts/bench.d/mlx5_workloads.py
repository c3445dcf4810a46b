"""What the workloads beyond plain writes cost on tests/mlx5rig, and what the defaults ask of the card."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import replace

from figures import Figure
from provider import DEVICE, RIG, SINGLY, Work, count_of, each_that_counts, perftest_count
from runs import BUILD, ROOT, Failure

DIRECT = "-s 8 -I 0 --verbs direct"
FEW = (200, 600)
# On one CPU the ends take turns, so a poll finds a full batch, and no time is counted as empty polls.
ONE_CPU = "--cpus 0 --server-cpus 0"
WORKS = [
    Work("A verified read of 64 KiB", 16384, "bw --op read --verify -t 16", "", counts=FEW),
    Work("A verified arrival of 64 KiB (`write-imm`, the server)", 16384, "bw --op write-imm --verify -t 16 -r 32", "",
         counts=FEW, side="server"),
    Work("`io-read` with `--verbs direct`, initiator", 180, f"bw --op io-read --verbs direct {ONE_CPU}", ""),
    Work("`io-read` with `--verbs direct`, target", 180, f"bw --op io-read --verbs direct {ONE_CPU}", "",
         side="server"),
    # The rate is above what the counted program reaches, so that it never waits.
    Work("A paced write with `--verbs direct`", 130, f"bw --rate 1000M {DIRECT}", ""),
    Work("A DC write, posted singly: `--verbs direct`", 60, f"bw -c dc {SINGLY} {DIRECT}",
         "ib_write_bw -c DC -I 0 -N -Q 64"),
    Work("An XRC write, posted singly: `--verbs direct`", 55, f"bw -c xrc {SINGLY} {DIRECT}",
         "ib_write_bw -c XRC -I 0 -N -Q 64"),
    Work("`bw -s 8` with no options", 150, "bw -s 8", "ib_write_bw -N"),
]
TRANSFER = Work("", 5, "bw -s 4k", "")
SHAPES = ["-s 8", "-s 8 --batch 1", "-s 28", "-s 29", "-s 29 --inline 29", "-s 64", "-s 64 --inline 64"]


def cost(work: Work) -> Iterator[Figure]:
    ours = count_of(work, work.ours)
    yield Figure(work.name, "instructions", ours, perftest_count(work) if work.perftest else None,
                 goal=f"at most {work.goal:,}", met=ours <= work.goal, device=DEVICE)


def transfer(verbs: str) -> Iterator[Figure]:
    stream = f"{TRANSFER.ours} --verbs {verbs}"
    added = count_of(replace(TRANSFER, counts=(25, 125)), f"{stream} --transfer 1M") - count_of(TRANSFER, stream)
    yield Figure(f"Added to a write of 4 KiB by `--transfer 1M`, `--verbs {verbs}`", "instructions", added,
                 goal=f"at most {TRANSFER.goal}", met=added <= TRANSFER.goal, device=DEVICE)


def blocks_and_doorbells(shape: str) -> Iterator[Figure]:
    """From the card's own tally. Control goes over TCP, so every WQE is a message."""
    program, meeting = BUILD / "rdmabench", "--tcp -p {PORT}"
    done = subprocess.run([ROOT / "tests/mlx5rig/pair", f"{program} server --once --bind 127.0.0.1 {meeting}",
                           f"{program} bw {shape} 127.0.0.1 {meeting} --warmup 0 -n 6400"],
                          env={**os.environ, "MLX5RIG_LIB": str(RIG / "libmlx5rig.so")},
                          stdin=subprocess.DEVNULL, capture_output=True, text=True)
    tallies = [dict(word.split("=") for word in line.split())
               for line in re.findall(r"pid=.*", done.stdout + done.stderr)]
    if done.returncode or not tallies:
        raise Failure(f"bw {shape} could not be counted:\n{done.stdout}{done.stderr}")
    client = max(tallies, key=lambda tally: int(tally["wqes"]))
    for key, unit in ("blocks", "64-byte blocks"), ("doorbells", "doorbells"):
        yield Figure(f"A write of `bw {shape}`", unit, int(client[key]) / int(client["wqes"]), device=DEVICE)


def figures() -> Iterator[Figure]:
    return each_that_counts([*map(cost, WORKS), *map(transfer, ("direct", "extended")),
                             *map(blocks_and_doorbells, SHAPES)])
