"""What each tool reports of a simulated link whose delay, rate and stalls are known.

A busy machine only ever adds delay, so most figures are the best of a few runs.
"""

import math
from collections.abc import Iterator
from statistics import median

from figures import Figure
from runs import Commands, Output, floor, perftest, rdmabench, simulate

DELAY_US, GBPS, STALL_US, SAMPLES = 5, 100, 50_000, 100_000
THEIR_RATE, THEIR_MAXIMUM, THEIR_MEDIAN, THEIR_DEVIATION = 3, 3, 4, 6


def timed(commands: Commands, settings: str = "", tries: int = 3) -> list[Output]:
    return [simulate(commands, f"MODE=timed DELAY_US={DELAY_US} GBPS={GBPS} {settings}") for _ in range(tries)]


def least_us(outputs: list[Output], figure: str) -> float:
    return min(output.cell(f"lat_{figure}_ns") for output in outputs) / 1000


def least(outputs: list[Output], column: int) -> float:
    return min(output.column(column) for output in outputs)


def near(name: str, unit: str, ours: float, truth: float, percent: float, theirs: float | None = None,
         bare: float | None = None, of: str = "") -> Figure:
    return Figure(name, unit, ours, theirs, bare, f"within {percent}% of {of or format(truth, ',g')}",
                  abs(ours - truth) <= truth * percent / 100)


def medians() -> Iterator[Figure]:
    """The device's own cost wanders by nearly 1%, so the tools take turns, and the middle run counts."""
    tools = floor("read 20000 8"), rdmabench("lat --op read -n 20000 --verbs classic"), perftest("ib_read_lat -s 8 -n 20000")
    turns = [[timed(tool, tries=1)[0] for tool in tools] for _ in range(7)]
    bare = median(turn[0].value("median_ns") for turn in turns) / 1000
    yield near(f"Median read latency at a delay of {DELAY_US} µs", "µs",
               median(turn[1].cell("lat_p50_ns") for turn in turns) / 1000, bare, 1,
               median(turn[2].column(THEIR_MEDIAN) for turn in turns), bare, "the bare loop")
    yield Figure("Median send round trip (perftest's half, doubled)", "µs",
                 least_us(timed(rdmabench("lat --op send -n 20000")), "p50"),
                 2 * least(timed(perftest("ib_send_lat -s 8 -n 20000"), tries=2), THEIR_MEDIAN))


def bandwidth() -> Iterator[Figure]:
    alone = max(output.cell("gbit_per_s") for output in timed(rdmabench("bw -s 64k -n 40000"), tries=6))
    theirs = timed(perftest("ib_write_bw -N -s 65536 -n 40000 --report_gbits"), tries=2)
    yield near("Bandwidth of 64 KiB writes", "Gbit/s", alone, GBPS, 0.5, max(each.column(THEIR_RATE) for each in theirs),
               max(output.value("gbps") for output in timed(floor("write 40000 128 1 1 65536"))))
    swept = max(output.cell("gbit_per_s") for output in timed(rdmabench("bw -s 1k..64k -n 40000"), tries=6))
    yield near("The same at the end of a sweep", "Gbit/s", swept, alone, 0.5, of="the row above")


def stalls() -> Iterator[Figure]:
    once = f"STALL_EVERY={SAMPLES * 7 // 10} STALL_US={STALL_US}"
    ours = timed(rdmabench(f"lat --op read -n {SAMPLES}"), once)
    theirs = timed(perftest(f"ib_read_lat -s 8 -n {SAMPLES}"), once, tries=2)
    yield near(f"Maximum with one stall of {STALL_US // 1000} ms in {SAMPLES:,}", "µs", least_us(ours, "max"),
               STALL_US + DELAY_US, 1, least(theirs, THEIR_MAXIMUM))
    yield near("Standard deviation of that run", "µs", least_us(ours, "stdev"), round(STALL_US / math.sqrt(SAMPLES), 1), 1,
               least(theirs, THEIR_DEVIATION))
    jitter = "STALL_EVERY=2 STALL_US=0.8"
    yield near("Standard deviation when every other read takes 0.8 µs longer", "µs",
               least_us(timed(rdmabench("lat --op read -n 200"), jitter, tries=9), "stdev"), 0.4, 5,
               least(timed(perftest("ib_read_lat -s 8 -n 200"), jitter), THEIR_DEVIATION))


def knee() -> Figure:
    delay_us, size = 35, 65536
    product = 1 + delay_us * 1000 * GBPS / (8 * size)
    rows = timed(rdmabench(f"depth -s {size} -t 1..64 -D 0.1"), f"DELAY_US={delay_us}", tries=1)[0].rows
    depth = next(int(row["depth"]) for row in rows if row["knee"] == "1")
    return Figure(f"Knee of a depth sweep where {product:.1f} messages fill the link", "requests", depth,
                  goal="the next power of two", met=product <= depth < 2 * product)


def pause() -> Figure:
    rows = timed(rdmabench("bw -s 64k -D 1 --interval 0.1"), "STALL_EVERY=100000 STALL_US=300000", tries=1)[0].rows
    empty = sum(row["kind"] == "interval" and row["messages"] == "0" for row in rows)
    return Figure("Empty rows of `--interval 0.1` when the link pauses for 0.3 s", "rows", empty, goal="2 or 3",
                  met=empty in (2, 3))


def truth() -> Iterator[Figure]:
    yield from medians()
    yield from bandwidth()
    yield from stalls()
    yield knee()
    for arrivals in "even", "poisson":
        outputs = timed(rdmabench(f"lat --op read --rate 100000 --arrivals {arrivals} -D 0.3"), tries=2)
        yield near(f"Achieved rate with {arrivals} arrivals", "msg/s", max(each.cell("msg_per_s") for each in outputs),
                   100_000, 1)
    yield pause()
