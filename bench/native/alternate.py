"""Times heed and the peers in turns, and saves a file of times for each workload and thread count."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from peers import HERE, PEERS

USAGE_ERROR = 2  # heed's status for a workload that it lacks
CONTENDER = 1.5  # a peer this many times slower than the fastest sits out the later rounds


def rows(command: list[str]) -> tuple[int, list[str]]:
    """Returns a command's status, and the lines that it prints after its header."""
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    return done.returncode, done.stdout.splitlines()[1:]


def contenders(times: list[str]) -> list[str]:
    """Returns the peers that have come close to the fastest of them."""
    fields = [line.split("\t") for line in times]
    medians = [(peer, float(median)) for _, peer, _, median, _ in fields if peer != "heed"]
    best = min((median for _, median in medians), default=0)
    return sorted({peer for peer, median in medians if median <= CONTENDER * best})


def take_turns(heed: Path, name: str, threads: int, times: list[str]) -> int:
    """Adds one round to times, and returns the first status that is not 0."""
    peers = ",".join(contenders(times) or PEERS)
    status, ours = rows([str(heed), "bench", "-tsv", "-threads", str(threads), name])
    if status:
        return status
    command = [str(HERE / "run"), "kernels", "--threads", str(threads), "--peers", peers, name]
    status, theirs = rows(command)
    print(*ours, *theirs, sep="\n", flush=True)
    times += ours + theirs
    return min(abs(status), 1)


def main() -> int:
    known = json.loads((HERE / "workloads.json").read_text())
    parser = argparse.ArgumentParser(prog="run alternate", description=__doc__)
    parser.add_argument("--heed", type=Path, required=True, metavar="PROGRAM")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    parser.add_argument("--threads", type=int, action="append", metavar="N", help="repeatable")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    args = parser.parse_intermixed_args()
    counts, cores = args.threads or [1], len(os.sched_getaffinity(0))
    if unknown := set(args.workloads) - set(known):
        parser.error(f"no workload {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if args.rounds < 1 or not 1 <= min(counts) <= max(counts) <= cores:
        parser.error(f"--rounds must be at least 1, and --threads from 1 to the {cores} cores here")
    if not args.heed.is_file():
        parser.error(f"{args.heed} is not a file")

    args.out.mkdir(parents=True, exist_ok=True)
    times: dict[tuple[str, int], list[str]] = {
        (name, threads): [] for name in args.workloads or known for threads in counts
    }
    failed = set()
    for _ in range(args.rounds):  # outermost, so that a slow spell spoils one round of a workload
        for (name, threads), lines in list(times.items()):
            status = take_turns(args.heed.resolve(), name, threads, lines)
            if status == USAGE_ERROR and not lines:
                print(f"{name} is left out: heed does not have it", file=sys.stderr)
                del times[name, threads]
                continue
            if status:
                failed.add(name)
            (args.out / f"{name}.{threads}.tsv").write_text("".join(f"{x}\n" for x in lines))
    if failed:
        print("heed or a peer failed on", *sorted(failed), file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
