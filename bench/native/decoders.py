"""Times heed and llama.cpp in turns on random decoders, and saves the times of a token."""

import argparse
import subprocess
from pathlib import Path

from peers import HERE

FORMATS = [
    "q4_k_m",
    "q4_0",
    "q8_0",
    "qwen3moe-q4_k_m",
    "qwen35-q4_k_m",
]  # a format alone is a Llama


def rates(*command: object) -> list[tuple[float, float]]:
    """Returns the last two columns of what a command prints under its header."""
    lines = subprocess.check_output(list(map(str, command)), text=True).splitlines()[1:]
    return [(float(line.split()[-2]), float(line.split()[-1])) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(prog="run decoders", description=__doc__)
    parser.add_argument("--heed", type=Path, required=True, metavar="PROGRAM")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--models", type=Path, required=True, help="a folder; they are made if absent"
    )
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    parser.add_argument("--threads", type=int, action="append", metavar="N", help="repeatable")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    args = parser.parse_args()
    heed = args.heed.resolve()
    for folder in args.out, args.models:
        folder.mkdir(parents=True, exist_ok=True)
    for name in args.formats:
        model = args.models / f"{name}.gguf"
        label = name if "-" in name else f"llama-{name}"
        if not model.exists():
            arguments = ["model", "--architecture", *label.split("-"), str(model)]
            subprocess.check_call([str(HERE / "run"), *arguments])
        for threads in args.threads or [1]:
            lines = []
            for _ in range(args.rounds):
                ours = rates(heed, "bench", "-tsv", "-model", model, "-threads", threads)
                theirs = rates(HERE / "run", "generate", "--rounds=1", "--threads", threads, model)
                sides = [("heed", ours[0]), *(("llama.cpp", pair) for pair in theirs)]
                for peer, pair in sides:
                    print(
                        name, peer, threads, *(f"{rate:.1f}" for rate in pair), sep="\t", flush=True
                    )
                    for part, rate in zip(("prompt", "generate"), pair, strict=True):
                        lines.append(f"{label}/{part}\t{peer}\t{threads}" + 2 * f"\t{1000 / rate}")
            (args.out / f"{label}.{threads}.tsv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
