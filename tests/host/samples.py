"""Made-up result files, and the means to run rdmabench on them."""

import csv
import math
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

HEADER = """schema time run_id point repeat kind rail label status error version kernel firmware client server
device server_device link mtu_bytes test op transport direction size_bytes depth rx_depth read_depth qps threads
batch signal_every inline_bytes verbs srq events verify hugepages working_set_bytes tos sl qp_timeout rnr_timer_us
rnr_retry recv_delay_us offered_per_s arrivals background_bytes seconds messages gbit_per_s msg_per_s lat_samples
lat_min_ns lat_mean_ns lat_stdev_ns lat_p50_ns lat_p90_ns lat_p99_ns lat_p999_ns lat_p9999_ns lat_max_ns lost
rnr_naks retransmits client_cpu_pct server_cpu_pct client_cpus server_cpus numa_node knee iters duration_s warmup_s
numa server_numa_node congestion link_errors out_of_buffer line_gbit_per_s sweep gpu server_gpu notes""".split()
HISTOGRAM_HEADER = "run_id point repeat low_ns high_ns count".split()

SETUP = dict(
    schema=1, time="2026-03-14T09:30:00Z", run_id="run-a", point=1, repeat=1, kind="point", status="ok",
    version="0.1.0", kernel="6.1.0-28-amd64", client="node1", server="node2", device="mlx5_0",
    server_device="mlx5_0", link="roce", test="bw", op="write", transport="rc", direction="forward",
    size_bytes=65536, depth=128, qps=1, threads=1, srq=0, events=0, verify=0, hugepages=0,
    duration_s="1.000000000")
CHOSEN = dict(
    mtu_bytes=4096, batch=32, signal_every=32, inline_bytes=0, verbs="extended", working_set_bytes=65536, sl=0,
    qp_timeout=14, rnr_timer_us="640.000", rnr_retry=7, warmup_s="0.100000000")


def row(gbit=90.0, p50=2000.0, p99=None, rate=None, **cells):
    size = cells.get("size_bytes", SETUP["size_bytes"])
    rate = rate or gbit * 1e9 / 8 / size
    p99 = p99 or 1.5 * p50
    figures = dict(
        seconds="1.000000000", messages=round(rate), gbit_per_s=f"{rate * size * 8 / 1e9:.9f}",
        msg_per_s=f"{rate:.6f}", lat_samples=1000, lat_p50_ns=f"{p50:.1f}", lat_p90_ns=f"{(p50 + p99) / 2:.1f}",
        lat_p99_ns=f"{p99:.1f}", lat_p999_ns=f"{2 * p99:.1f}", lat_p9999_ns=f"{4 * p99:.1f}",
        lat_max_ns=f"{6 * p99:.1f}")
    return {**SETUP, **CHOSEN, **figures, **cells}


def failed(error="connection reset", status="failed", **cells):
    """A point that ended before the tool chose anything."""
    return {**SETUP, "status": status, "error": error, **cells}


def repeats(gbits, **cells):
    return [row(gbit, repeat=i + 1, **cells) for i, gbit in enumerate(gbits)]


def noisy(seed, spread):
    generator = random.Random(seed)
    return lambda value: value * (1 + generator.uniform(-spread, spread))


def size_sweep(ops=("write", "read"), line=97.0, spread=0.0, **cells):
    jitter, rows = noisy(1, spread), []
    for o, op in enumerate(ops):
        for power in range(1, 24):
            size = 1 << power
            batch = 32 if size < 4096 else 1
            rows += repeats(
                [jitter(line * size / (size + 512 * 4**o)) for _ in range(3)], p50=3000 + 10.0 * size, op=op,
                point=23 * o + power, size_bytes=size, batch=batch, signal_every=batch,
                working_set_bytes=max(size, 4096), inline_bytes=220 if size <= 220 and op != "read" else 0,
                read_depth=16 if op == "read" else "", **cells)
    return rows


def depth_sweep(spread=0.0):
    jitter, rows = noisy(2, spread), []
    for size, knee in ((4096, 32), (65536, 4)):
        for depth in (1 << power for power in range(10)):
            point = repeats(
                [jitter(96 * min(1, depth / knee)) for _ in range(3)], p50=8000 * max(1, depth / knee),
                test="depth", size_bytes=size, depth=depth, signal_every=min(depth, 32), point=len(rows) // 3 + 1)
            point[1]["knee"] = int(depth == knee)
            rows += point
    return rows


def rnr_sweep():
    rows = []
    for timer in (10, 80, 640, 5120):
        for rx_depth in (1, 4, 16, 64, 256):
            cells = dict(test="rnr", op="send", size_bytes=8, rx_depth=rx_depth, rnr_timer_us=f"{timer}.000",
                         qp_timeout=14 + timer // 5000, point=len(rows) + 1)
            rate = min(1e6, rx_depth * 1e6 / timer)
            rows.append(row(rate=rate, p50=2000, p99=3000 + 1000 * timer * (rate < 1e6),
                            rnr_naks=round(1e6 / timer) * (rate < 1e6), **cells))
    rows[0] = failed("the receiver stayed not ready", "rnr-exceeded", test="rnr", op="send", size_bytes=8,
                     rx_depth=1, rnr_timer_us="10.000")
    return rows


def load_sweep():
    rows = []
    for size, peak in ((64, 1000000), (4096, 610000)):
        cells = dict(test="load", op="send", size_bytes=size)
        rows.append(row(rate=peak, p50=90000, point=len(rows) + 1, **cells))
        rows += [row(rate=peak * share, p50=2000 / (1 - share), offered_per_s=f"{peak * share:.3f}",
                     arrivals="even", point=len(rows) + i + 1, **cells)
                 for i, share in enumerate((0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95))]
    return rows


def mesh(ranks, slow, paths=None):
    """Every path runs at about 95 Gbit/s, but those from the slow rank at 20."""
    jitter = noisy(3, 0.01)
    for a, b in paths or ((a, b) for a in range(ranks) for b in range(ranks) if a != b):
        yield row(20 if a == slow else jitter(95), rail=f"node{a}/{a}>node{b}/{b}", client=f"node{a}",
                  server=f"node{b}")


def history(days, **cells):
    """Day n runs at 80 + n Gbit/s."""
    return [row(80 + day, time=f"2026-03-{day:02}T02:00:00Z", run_id=f"day-{day}", **cells) for day in days]


def histogram(median, seed=4, **cells):
    generator, counts = random.Random(seed), {}
    for _ in range(20000):
        tail = 1 + generator.expovariate(0.5) * (generator.random() < 0.01)
        step = math.floor(64 * math.log2(generator.lognormvariate(0, 0.12) * median * tail))
        counts[step] = counts.get(step, 0) + 1
    return [{"run_id": "run-a", "point": 1, "repeat": 1, "low_ns": f"{2 ** (step / 64):.3f}",
             "high_ns": f"{2 ** ((step + 1) / 64):.3f}", "count": count, **cells}
            for step, count in sorted(counts.items())]


def write(path, rows, header=HEADER, encoding="utf-8", **dialect):
    rows = list(rows)
    header = [*header, *(name for name in ("mmap", "server_mmap") if rows and name in rows[0] and name not in header)]
    with open(path, "w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, header, extrasaction="ignore", **{"lineterminator": "\n", **dialect})
        writer.writeheader()
        writer.writerows(rows)
    return Path(path)


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def file(self, name, rows, **options):
        """Rows are written as CSV; a path is taken as it is."""
        return rows if isinstance(rows, Path) else write(self.folder / name, rows, **options)

    def rdmabench(self, *arguments, status=0, **options):
        done = subprocess.run([os.environ["RDMABENCH"], *map(str, arguments)], encoding="utf-8", timeout=300,
                              **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options})
        if status is not None:
            self.assertEqual(done.returncode, status, f"{(done.stdout or '')[:2000]}\n{done.stderr}")
        return done
