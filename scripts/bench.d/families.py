"""What each family of specialised loops saves, against a program that has only the plainest rows of loops.def."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from figures import Figure
from provider import DEVICE, SINGLY, Work, count_of, each_that_counts
from runs import ROOT, build_with_library

SPECIALISED = re.compile(r"^LOOP\(.*(EXTENDED\(|BLOCK|\.blocks|\.depth1|\.all_signalled|\.paced|\.commands|_timed).*\n",
                         re.MULTILINE)
TIMED = "--batch 1 --signal-every 1"
FAMILIES = {
    "one operation through `ibv_wr_*`, posted singly": f"bw -s 8 -I 0 {SINGLY}",
    "one operation through `ibv_wr_*`, every WR timed": f"bw -s 8 -I 0 {TIMED}",
    "one operation through `ibv_wr_*`, in batches and inline": "bw -s 8",
    "one read in flight": "lat --op read --verbs direct",
    "a CQE for each batch": f"bw -s 8 -I 0 {TIMED} --verbs classic",
    "WQEs of one block": f"bw -s 8 -I 0 {SINGLY} --verbs direct",
    "WQEs of two blocks": f"bw -c dc -s 8 -I 0 {SINGLY} --verbs direct",
    "a random working set, every WR timed": f"bw -s 8 -I 0 {TIMED} --access random --working-set 1M --verbs direct",
    "paced streams": "bw -s 8 -I 0 --rate 1000M --verbs direct",
    "storage commands": "bw --op io-read --verbs direct --cpus 0 --server-cpus 0",
}
SHORT = Work("", 0, "", "", counts=(1280, 6400))


def saving(name: str, arguments: str, plain: Path) -> Iterator[Figure]:
    yield Figure(f"Saved by the loops for {name}", "instructions",
                 count_of(SHORT, arguments, plain) - count_of(SHORT, arguments), device=DEVICE)


def savings() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        rows, plain = Path(folder, "datapath/loops.def"), Path(folder, "rdmabench")
        rows.parent.mkdir()
        rows.write_text(SPECIALISED.sub("", (ROOT / "src/datapath/loops.def").read_text()))
        build_with_library(plain, f"-iquote {folder} {ROOT}/src/main.c {ROOT}/src/datapath/loops.c")
        yield from each_that_counts(saving(name, arguments, plain) for name, arguments in FAMILIES.items())
