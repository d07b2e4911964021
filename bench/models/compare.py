"""Compare heed with transformers on a random checkpoint of roberta-base's size.

Fails unless the outputs agree and heed's memory is within bounds, and prints the
time that each takes to encode one sequence. Needs Linux, Go, transformers and PyTorch.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import torch
from transformers import RobertaConfig, RobertaForMaskedLM

VOCABULARY = 50265
LENGTHS = (128, 512)
ATOL, RTOL = 2e-4, 1e-4
MEMORY_LIMIT = 1.3  # times the weights' size
SETTLE_SECONDS = 0.2  # lets the other side's idle threads stop spinning


class Heed:
    """The command in encode/, with a model loaded."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.status: str = self.read()["Status"]

    def read(self) -> dict[str, Any]:
        assert self.process.stdout
        return dict(json.loads(self.process.stdout.readline() or sys.exit(1)))

    def ask(self, **request: object) -> dict[str, Any]:
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.read()

    def bytes_once_loaded(self, field: str) -> int:
        return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", self.status)[0])


def save_checkpoint(folder: Path) -> None:
    torch.manual_seed(0)
    sizes: dict[str, Any] = {
        "vocab_size": VOCABULARY,
        "max_position_embeddings": 514,
        "type_vocab_size": 1,
        "layer_norm_eps": 1e-5,
    }
    model = RobertaForMaskedLM(RobertaConfig(**sizes))
    for name, values in model.named_parameters():
        # As initialised, biases and norms do nothing, and attention is nearly even.
        if values.dim() == 1:
            values.add_(0.1 * torch.randn_like(values))
        elif "query" in name or "key" in name:
            values.mul_(2)
    model.save_pretrained(folder)


def random_ids(tokens: int) -> list[int]:
    seeded = torch.Generator().manual_seed(tokens)
    return [
        0,
        *torch.randint(4, VOCABULARY, (tokens - 2,), generator=seeded).tolist(),
        2,
    ]


def check_memory(heed: Heed, model: RobertaForMaskedLM) -> None:
    weights = sum(values.nbytes for values in model.parameters())
    for label, field in ("resident", "VmRSS"), ("peak", "VmHWM"):
        ratio = heed.bytes_once_loaded(field) / weights
        print(f"{label} memory: {ratio:.3f} times the weights' {weights / 2**20:.0f} MiB")
        if ratio >= MEMORY_LIMIT:
            sys.exit(f"that is not under {MEMORY_LIMIT}")


def check_outputs(heed: Heed, model: RobertaForMaskedLM, ids: list[int]) -> None:
    positions = list(range(0, len(ids), 17))
    reply = heed.ask(IDs=ids, LogitsAt=positions)
    states = model.roberta(torch.tensor([ids])).last_hidden_state[0]
    for name, want in ("States", states), ("Logits", model.lm_head(states[positions])):
        got = torch.tensor(reply[name]).reshape(want.shape)
        print(f"{len(ids)} tokens: {name.lower()} differ by at most {(got - want).abs().max():.1e}")
        torch.testing.assert_close(got, want, atol=ATOL, rtol=RTOL)


def race(heed: Heed, model: RobertaForMaskedLM, ids: list[int], threads: int, rounds: int) -> None:
    torch.set_num_threads(threads)
    batch = torch.tensor([ids])

    def time_heed() -> float:
        return float(heed.ask(IDs=ids, Threads=threads)["Seconds"])

    def time_torch() -> float:
        start = time.perf_counter()
        model.roberta(batch)
        return time.perf_counter() - start

    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(rounds):
        for run, times in (time_heed, ours), (time_torch, theirs):
            time.sleep(SETTLE_SECONDS)
            run()  # to warm up
            times.append(1000 * run())
    figures = [f(times) for times in (ours, theirs) for f in (statistics.median, min)]
    cells = [f"{ms:.1f}" for ms in figures]
    print(
        len(ids),
        threads,
        *cells,
        f"{figures[2] / figures[0]:.2f}",
        sep="\t",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the checkpoint, which is made if absent")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    torch.set_grad_enabled(False)
    if not args.folder.exists():
        save_checkpoint(args.folder)
    model = RobertaForMaskedLM.from_pretrained(args.folder, local_files_only=True)
    command = ["go", "run", "./encode", str(args.folder.resolve())]
    here, pipe = Path(__file__).parent, subprocess.PIPE
    with (
        subprocess.Popen(command, cwd=here, stdin=pipe, stdout=pipe, text=True) as process,
        torch.inference_mode(),
    ):
        heed = Heed(process)
        check_memory(heed, model)
        for tokens in LENGTHS:
            check_outputs(heed, model, random_ids(tokens))
        print("tokens\tthreads\theed_ms\theed_min\ttorch_ms\ttorch_min\tspeedup")
        for tokens in LENGTHS:
            for threads in args.threads:
                race(heed, model, random_ids(tokens), threads, args.rounds)


if __name__ == "__main__":
    main()
