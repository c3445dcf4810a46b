"""What a mix and a random working set add to a message, in rdmabench's own instructions."""

from collections.abc import Iterator

from callgrind import per_message
from figures import Figure
from runs import rdmabench

MOST_ADDED = 15
SIGNALLED = "bw --batch 1 --signal-every 1"
WORKLOADS = {
    "a random working set of 64 MiB in 16 MRs": "-s 8 -I 0 --access random --working-set 64M --mrs 16",
    "a mix of reads and writes": "--mix read:8:70+write:8:30",
}


def count(arguments: str, verbs: str) -> float:
    command = f"{SIGNALLED} {arguments} --verbs {verbs} --warmup 0 --timeout 60"
    return float(per_message(lambda n: rdmabench(f"{command} -n {n}"), (6400, 262400), short_runs=2))


def added_instructions() -> Iterator[Figure]:
    for verbs in "classic", "extended":
        plain = count("-s 8 -I 0", verbs)
        for name, arguments in WORKLOADS.items():
            added = count(arguments, verbs) - plain
            yield Figure(f"Added to a signalled write by {name}, `--verbs {verbs}`", "instructions", added,
                         goal=f"at most {MOST_ADDED}", met=added <= MOST_ADDED)
