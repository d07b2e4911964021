"""Time a step of training in heed and in PyTorch, in turns, and print each one's peak memory.

A step is the forward and backward passes, clipping and AdamW, in float32. Each side has a process of
its own. Needs Linux, Go, transformers and PyTorch, and downloads all-MiniLM-L6-v2.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers

MINILM, LABELS = "sentence-transformers/all-MiniLM-L6-v2", ["no", "yes"]
RNOPE: dict[str, Any] = {"vocab_size": 4096, "hidden_size": 256, "intermediate_size": 768}
RNOPE |= {"num_hidden_layers": 4, "num_attention_heads": 4, "sliding_window": 512}
RNOPE |= {"bos_token_id": 1, "eos_token_id": 2}
WORKLOADS = ["minilm", "minilm-no-dropout", "rnope"]
SETTLE_SECONDS = 0.2  # lets the other side's idle threads stop spinning
TOLERANCE = 1e-3  # of the losses, without dropout


def serve(folder: str) -> None:
    """PyTorch's side, which answers as the command in step/ does."""
    auto = getattr(transformers, transformers.AutoConfig.from_pretrained(folder).architectures[0])
    print(json.dumps({"MiB": mebibytes(os.getpid(), "VmRSS")}), flush=True)
    model = auto.from_pretrained(folder).train()
    groups = [
        {"params": [p for p in model.parameters() if p.dim() == rank], "weight_decay": decay}
        for rank, decay in ((1, 0), (2, 0.01))
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    for line in sys.stdin:
        request = json.loads(line)
        torch.set_num_threads(request["Threads"])
        ids = torch.tensor([e["IDs"] for e in request["Examples"]])
        labels = torch.tensor([e.get("Labels", e.get("Class")) for e in request["Examples"]])
        for group in optimiser.param_groups:
            group["lr"] = request["Rate"]
        began = time.perf_counter()
        loss = torch.nn.functional.cross_entropy(model(ids).logits.flatten(0, -2), labels.flatten())
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
        print(json.dumps({"Loss": loss.item(), "Seconds": time.perf_counter() - began}), flush=True)


def mebibytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) / 1024


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def read(side: subprocess.Popen[str]) -> Any:
    assert side.stdout
    return json.loads(side.stdout.readline() or sys.exit(1))


def prepare(workload: str, folder: Path) -> list[dict[str, Any]]:
    """Saves the model that both sides start from, and returns a batch."""
    if workload == "rnope":
        config = transformers.AutoConfig.for_model("cohere2", **RNOPE, use_cache=False)
        transformers.Cohere2ForCausalLM(config).save_pretrained(folder)
        ids = random.choices(range(3, config.vocab_size), k=4097)
        return [{"IDs": ids[:-1], "Labels": ids[1:]}]
    settings: dict[str, Any] = {"id2label": dict(enumerate(LABELS))}
    if workload != "minilm":
        settings |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    model = transformers.BertForSequenceClassification.from_pretrained(MINILM, **settings)
    model.save_pretrained(folder)
    return [{"IDs": random.choices(range(1000, 30000), k=128), "Class": i % 2} for i in range(16)]


def race(workload: str, work: Path, args: argparse.Namespace) -> None:
    folder, pipe = work / workload, subprocess.PIPE
    request = {"Examples": prepare(workload, folder), "Rate": 2e-5}
    profile = ["-profile", f"{args.profile}/{workload}.prof"] if args.profile else []
    ours = [str(work / "step"), *profile, str(folder), *LABELS * (workload != "rnope")]
    theirs = [sys.executable, __file__, "--serve", str(folder)]
    with (
        subprocess.Popen(ours, stdin=pipe, stdout=pipe, text=True) as heed,
        subprocess.Popen(theirs, stdin=pipe, stdout=pipe, text=True) as peer,
    ):
        imports = read(peer)["MiB"]

        def step(side: subprocess.Popen[str], threads: int) -> tuple[float, float]:
            time.sleep(SETTLE_SECONDS)
            before = cpu_seconds(side.pid)
            print(json.dumps(request | {"Threads": threads}), file=side.stdin, flush=True)
            reply = read(side)
            seconds = cpu_seconds(side.pid) - before if args.cpu else reply["Seconds"]
            return 1000 * seconds, reply["Loss"]

        for threads in args.threads:
            rounds = [(*step(heed, threads), *step(peer, threads)) for _ in range(1 + args.rounds)]
            if workload != "minilm" and not all(abs(r[1] - r[3]) < TOLERANCE for r in rounds):
                sys.exit(f"the losses differ: {[r[1::2] for r in rounds]}")
            ms = [statistics.median(r[column] for r in rounds[1:]) for column in (0, 2)]
            peaks = [mebibytes(side.pid, "VmHWM") for side in (heed, peer)]
            cells = [f"{figure:.0f}" for figure in (*ms, *peaks, imports)]
            print(workload, threads, f"{ms[1] / ms[0]:.2f}", *cells, sep="\t", flush=True)
            if args.out:
                sides = zip(("heed", "torch"), ms, strict=True)
                rows = [f"{workload}/train\t{side}\t{threads}\t{t}\t{t}\n" for side, t in sides]
                (args.out / f"{workload}-train.{threads}.tsv").write_text("".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5, help="after one to warm up")
    parser.add_argument(
        "--cpu", action="store_true", help="count processor time, on a busy machine"
    )
    parser.add_argument("--profile", metavar="DIR", help="write heed's CPU profiles there")
    parser.add_argument("--out", type=Path, help="a folder of times, as make compare keeps them")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    logging: Any = transformers.logging
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if args.serve:
        serve(args.serve)
        return
    transformers.set_seed(0)
    with tempfile.TemporaryDirectory() as work:
        subprocess.run(["go", "build", "-o", work, "./step"], cwd=Path(__file__).parent, check=True)
        print("workload\tthreads\tspeedup\theed_ms\ttorch_ms\theed_mib\ttorch_mib\tof_it_imports")
        for workload in args.workloads:
            race(workload, Path(work), args)


if __name__ == "__main__":
    main()
