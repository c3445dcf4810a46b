"""How fast --verify fills and checks, in wall time, beside memset and memcmp."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from figures import Figure
from runs import build_with_library

MOST_OVER_LIBC = 1.3
BUFFERS = {"in cache": 64 << 10, "out of cache": 256 << 20}


def speed() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "pattern")
        build_with_library(program, str(Path(__file__).with_suffix(".c")))
        for where, size in BUFFERS.items():
            for threads in (count for count in (1, 2, 4, 8) if count <= len(os.sched_getaffinity(0))):
                bits, ours, libc = subprocess.check_output([program, str(size), str(threads)], text=True).split()
                name, device = f"`--verify` fills and checks {where}", f"{bits}-bit vectors"
                yield Figure(f"{name}, on {threads} thread{'s' * (threads > 1)}", "Gbit/s", float(ours), device=device)
                if threads == 1:
                    ratio = float(libc) / float(ours)
                    yield Figure(f"{name}, over the time of `memset` and `memcmp`", "times", ratio,
                                 goal=f"at most {MOST_OVER_LIBC}", met=ratio <= MOST_OVER_LIBC, device=device)
