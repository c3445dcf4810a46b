"""What a message costs in the tool and the real mlx5 provider together, counted on tests/mlx5rig."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from figures import Figure
from runs import BUILD, BY_THE_CLOCK, ROOT, Failure

DEVICE = "mlx5rig"
RIG = BUILD / "tests/mlx5rig"
SINGLY = "--batch 1 --signal-every 64"
MANY_QPS = 1024
UCX_ON_THE_RIG = {"UCX_IB_MLX5_DEVX": "n", "UCX_MEM_EVENTS": "n", "UCX_HANDLE_ERRORS": "", "UCX_ERROR_SIGNALS": ""}


@dataclass(frozen=True)
class Work:
    name: str
    goal: int
    ours: str
    perftest: str
    ucx: str = ""
    bare: str = ""
    ucx_signals_every: int = 64
    counts: tuple[int, int] = (6400, 32000)
    side: str = "client"


WRITE = Work("Write, posted singly, 1 in 64 signalled", 45, f"bw {SINGLY}", "ib_write_bw -I 0 -N -Q 64",
             "put_bw -D short",
             "write {N} 1 64")
WORKS = [
    WRITE,
    Work("Write, every one signalled (rdmabench also times it)", 85, "bw --batch 1 --signal-every 1",
         "ib_write_bw -I 0 -N -Q 1", "put_bw -D short", "write {N} 1 1", ucx_signals_every=1),
    Work("Write, 32 to a doorbell", 15, "bw --batch 32", "ib_write_bw -I 0 -N -l 32", bare="write {N} 32 32",
         counts=(25600, 128000)),
    Work("Send, posted singly", 45, f"bw --op send {SINGLY}", "ib_send_bw -I 0 -N -Q 64", "am_bw -D short -W 127"),
    # This count repeats only on an idle machine, since it depends on how many messages each poll finds.
    Work("Receiving those sends", 45, f"bw --op send {SINGLY} --cpus 0 --server-cpus 0", "ib_send_bw -I 0 -N -Q 64",
         counts=(6400, 19200), side="server"),
    Work("Read latency, statistics included", 105, "lat --op read", "ib_read_lat", "get -D zcopy", "read {N}"),
]


def count(work: Work, commands: list[str], *flags: str) -> float:
    done = subprocess.run([ROOT / "tests/mlx5rig/overhead", "--tolerance", "10", "-t", "600", "--side", work.side,
                           "--counts", *map(str, work.counts), *flags, *commands],
                          env={**os.environ, **UCX_ON_THE_RIG, "MLX5RIG_LIB": str(RIG / "libmlx5rig.so"),
                               "UCX_RC_TX_CQ_MODERATION": str(work.ucx_signals_every)},
                          stdin=subprocess.DEVNULL, capture_output=True, text=True)
    total = re.match(r"total=([\d.]+)", done.stdout)
    if not total:
        raise Failure(f"{commands[-1]} could not be counted:\n{done.stdout}{done.stderr}")
    return float(total[1])


def count_of(work: Work, arguments: str, program: Path = BUILD / "rdmabench") -> float:
    """A transfer runs the functions of BY_THE_CLOCK too, so there they count."""
    meeting = "--tcp -p {PORT}"
    return count(work, [f"{program} server --once --bind 127.0.0.1 {meeting}",
                        f"{program} {arguments} 127.0.0.1 {meeting} --warmup 0 --timeout 60 -n {{N}}"],
                 *["--trap"] * ("--verbs direct" in arguments),
                 *["--by-the-clock", BY_THE_CLOCK] * ("--transfer" not in arguments))


def our_count(work: Work, verbs: str, qps: int = 1) -> float:
    return count_of(work, f"{work.ours} -s 8 -I 0 -q {qps} --verbs {verbs}")


def perftest_count(work: Work) -> float:
    server = f"{work.perftest} -F -s 8 -n {{N}} -p {{PORT}}"
    return count(work, [server, f"{server} 127.0.0.1"], "--skip-callers-of", "gettimeofday")


def ucx_count(work: Work) -> float | None:
    if not work.ucx or not shutil.which("ucx_perftest"):
        return None
    test = f"-d mlx5_0:1 -x rc_mlx5 -t {work.ucx} -s 8 -w 0 -n {{N}} -f -p {{PORT}}"
    try:
        return count(work, [f"ucx_perftest {test}", f"ucx_perftest 127.0.0.1 {test}"], "--trap", "-n", "640", "3200")
    except Failure as failure:
        # Its sends spin while they wait for the receiver, which makes the count vary.
        print(f"No figure: {failure}", flush=True)
        return None


def bare_count(work: Work, verbs: str) -> float | None:
    return count(work, [f"{RIG}/floor {verbs} {work.bare}"], *["--trap"] * (verbs == "direct")) if work.bare else None


def both_interfaces(work: Work) -> Iterator[Figure]:
    direct = our_count(work, "direct")
    yield Figure(f"{work.name}: `--verbs direct`", "instructions", direct, perftest_count(work),
                 bare_count(work, "direct"), f"at most {work.goal}", direct <= work.goal, DEVICE,
                 ucx_perftest=ucx_count(work))
    extended, bare = our_count(work, "extended"), bare_count(work, "extended")
    yield Figure(f"{work.name}: `ibv_wr_*`, the default", "instructions", extended, None, bare,
                 "within 10% of the bare loop" if bare else "", extended <= 1.1 * bare if bare else None, DEVICE)


def many_qps(verbs: str) -> Iterator[Figure]:
    one = our_count(WRITE, verbs)
    many = our_count(Work("", 0, WRITE.ours, "", counts=(128, 256)), verbs, MANY_QPS)
    yield Figure(f"Write, posted singly, on {MANY_QPS:,} QPs: `--verbs {verbs}`", "instructions", many,
                 goal="within 5% of one QP", met=many <= 1.05 * one, device=DEVICE)


def each_that_counts(groups: Iterable[Iterator[Figure]]) -> Iterator[Figure]:
    """A count that cannot be taken costs only its own rows."""
    for figures in groups:
        try:
            yield from figures
        except Failure as failure:
            print(f"No figure: {failure}", flush=True)


def instructions() -> Iterator[Figure]:
    return each_that_counts([*map(both_interfaces, WORKS), *map(many_qps, ("direct", "extended"))])
