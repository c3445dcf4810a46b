"""What a run costs in instructions, time and memory, on a simulated device that completes at once."""

from collections.abc import Iterator
from dataclasses import dataclass

from callgrind import per_message
from figures import Figure
from runs import Commands, Output, floor, perftest, rdmabench, simulate

CONNECTX = "PART_ID=4123"  # the part for which perftest uses ibv_wr_*
SINGLY = "--batch 1 --signal-every 64"
MANY_QPS = 1024


@dataclass(frozen=True)
class Work:
    name: str
    ours: str
    theirs: str
    bare: str = ""
    goal: float | None = None
    counts: tuple[int, int] = (6400, 134400)
    longer: int = 1  # rdmabench's run, where sending its histogram would otherwise show
    extended: bool = False
    receiver: bool = False


WRITE = Work("Write, posted singly, 1 in 64 signalled", f"bw {SINGLY}", "ib_write_bw -N -Q 64", "write {} 128 1 64 8", 25)
WORKS = [
    WRITE,
    Work("The same through `ibv_wr_*`", WRITE.ours, WRITE.theirs, goal=50, extended=True),
    Work("Write, every one signalled and timed (perftest times none)", "bw --batch 1 --signal-every 1",
         "ib_write_bw -N -Q 1", "write {} 128 1 1 8", 55),
    Work("The same through `ibv_wr_*`", "bw --batch 1 --signal-every 1", "ib_write_bw -N -Q 1", extended=True),
    Work("Write, 32 to a doorbell", "bw --batch 32", "ib_write_bw -N -l 32", "write {} 128 32 32 8", 2, longer=12),
    Work("Send, posted singly", f"bw --op send {SINGLY}", "ib_send_bw -N -Q 64", goal=25),
    Work("Receiving those sends", f"bw --op send {SINGLY}", "ib_send_bw -N -Q 64", receiver=True),
    Work("Read latency, statistics included", "lat --op read", "ib_read_lat", "read {} 8", 70),
    Work("The same through `ibv_wr_*`", "lat --op read", "ib_read_lat", goal=70, extended=True),
    Work("Send ping-pong, the side that times it", "lat --op send", "ib_send_lat", counts=(1000, 9000)),
]


def our_instructions(work: Work, qps: int = 1) -> float:
    arguments = f"{work.ours} -s 8 -q {qps} --verbs {'extended' if work.extended else 'classic'} --warmup 0 --timeout 60"
    counts = work.counts[0], work.counts[1] * work.longer
    return per_message(lambda n: rdmabench(f"{arguments} -n {n}"), counts, receiver=work.receiver, short_runs=3)


def instructions() -> Iterator[Figure]:
    for work in WORKS:
        ours = our_instructions(work)
        theirs = per_message(lambda n: perftest(f"{work.theirs} -s 8 -n {n}"), work.counts,
                             CONNECTX if work.extended else "", work.receiver)
        bare = per_message(lambda n: floor(work.bare.format(n)), work.counts) if work.bare else None
        yield Figure(work.name, "instructions", ours, theirs, bare, f"at most {work.goal}" if work.goal else "",
                     ours <= work.goal if work.goal else None)


def quickest(commands: Commands, tries: int = 3) -> Output:
    return min((simulate(commands, "MODE=null") for _ in range(tries)), key=lambda output: output.seconds)


def nanoseconds_per_write(qps: int) -> Figure:
    ours = rdmabench(f"bw {SINGLY} -s 8 -q {qps} --verbs classic -D 0.3")
    theirs = perftest(f"ib_write_bw -N -Q 64 -s 8 -q {qps} -n {2**22 // qps}")
    return Figure(f"Write, posted singly, on {qps:,} QP{'s' * (qps > 1)}, device included", "ns",
                  1e9 / max(simulate(ours, "MODE=null").cell("msg_per_s") for _ in range(2)),
                  1e3 / max(simulate(theirs, "MODE=null").column(4) for _ in range(2)))


def growth_with_qps() -> Iterator[Figure]:
    """Per QP, from one QP up to each of two counts."""
    counts = (MANY_QPS, 4 * MANY_QPS)
    one, *many = (quickest(rdmabench(f"bw -s 8 -n 1 --warmup 0 -q {qps}")) for qps in (1, *counts))
    times = [(output.seconds - one.seconds) * 1e6 / qps for output, qps in zip(many, counts)]
    sizes = [(output.value("peak_kib") - one.value("peak_kib")) / qps for output, qps in zip(many, counts)]
    for name, unit, (fewer, more), slack in ("Set-up time", "µs", times, 50), ("Memory", "KiB", sizes, 5):
        yield Figure(f"{name} for each of {counts[0]:,} QPs", unit, fewer)
        yield Figure(f"{name} for each of {counts[1]:,} QPs", unit, more, goal=f"at most {slack}% more",
                     met=more <= fewer * (1 + slack / 100))


def scale() -> Iterator[Figure]:
    one = our_instructions(WRITE)
    many = our_instructions(Work("", WRITE.ours, "", counts=(128, 640)), MANY_QPS)
    yield Figure(f"Write, posted singly, on {MANY_QPS:,} QPs", "instructions", many, goal="within 5% of one QP",
                 met=many <= 1.05 * one)
    yield from map(nanoseconds_per_write, (1, MANY_QPS))
    yield from growth_with_qps()


def wall_time(name: str, ours: str, theirs: str, factor: int | None = None, bare: str = "") -> Figure:
    our_time, their_time = quickest(rdmabench(ours)).seconds, quickest(perftest(theirs), tries=1).seconds
    return Figure(name, "s", our_time, their_time, quickest(floor(bare)).seconds if bare else None,
                  f"{factor} times quicker" if factor else "", our_time * factor <= their_time if factor else None)


def memory_growth(command: str, samples: int) -> float:
    tool = perftest if command.startswith("ib_") else rdmabench
    few, many = (simulate(tool(f"{command} -n {n}"), "MODE=null").value("peak_kib") for n in (10**4, samples))
    return (many - few) * 1024 / 1e6


def start_and_memory() -> Iterator[Figure]:
    yield wall_time("A minimal bandwidth run, both over rdma_cm", "bw -n 5", "ib_write_bw -R -n 5", 20, "write 5 128 1 1 65536")
    yield wall_time("The same with perftest meeting over TCP", "bw -n 5", "ib_write_bw -n 5")
    yield wall_time("23 sizes of read latency, 1,000 samples each", "lat --op read -a -n 1000", "ib_read_lat -a -n 1000", 10)
    yield Figure("Peak memory for 10^7 latency samples, over that for 10^4", "MB",
                 memory_growth("lat --op read", 10**7), memory_growth("ib_read_lat", 10**7))
    growth = memory_growth("lat --op read", 10**8)
    yield Figure("The same for 10^8", "MB", growth, goal="at most 1", met=growth <= 1)
