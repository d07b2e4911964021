"""Time a step of training in heed and in PyTorch, in turns, and print each one's peak memory.

A step is the forward and backward passes, clipping and AdamW, in float32. Each side has a process of
its own. Needs Linux, Go, PyTorch, transformers, sentence-transformers and peft, and downloads
all-MiniLM-L6-v2 and SmolLM2-135M-Instruct.
"""

import argparse
import importlib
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
SMOLLM2, RANK = "HuggingFaceTB/SmolLM2-135M-Instruct", 16
# The arguments of heed's side, before the model's folder and after it.
WORKLOADS: dict[str, tuple[list[str], list[str]]] = {
    "minilm": ([], LABELS),
    "minilm-no-dropout": ([], LABELS),
    "rnope": ([], []),
    "minilm-pairs": (["-objective", "pairs"], []),
    "smollm2-lora": (["-lora", str(RANK)], []),
}
# Dropout, or an adapter's first weights, are drawn otherwise on each side.
RANDOM = ["minilm", "minilm-pairs", "smollm2-lora"]
SETTLE_SECONDS = 0.2  # lets the other side's idle threads stop spinning
TOLERANCE = 1e-3  # of the losses, without dropout


def load(workload: str, folder: str) -> Any:
    """Prints the memory that the imports take, and then loads the model."""
    pairs, lora = workload == "minilm-pairs", workload == "smollm2-lora"
    library: Any = importlib.import_module(
        "sentence_transformers" if pairs else "peft" if lora else "transformers"
    )
    auto = getattr(transformers, transformers.AutoConfig.from_pretrained(folder).architectures[0])
    print(json.dumps({"MiB": mebibytes(os.getpid(), "VmRSS")}), flush=True)
    if pairs:
        return library.SentenceTransformer(folder, device="cpu")
    model = auto.from_pretrained(folder, dtype=torch.float32)
    if lora:
        settings = library.LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear")
        return library.get_peft_model(model, settings)
    return model


def loss_of(model: Any, examples: list[dict[str, Any]]) -> Any:
    if "Texts" in examples[0]:
        losses = importlib.import_module("sentence_transformers.sentence_transformer.losses")
        sides = [torch.tensor([e["Texts"][i]["IDs"] for e in examples]) for i in (0, 1)]
        features = [{"input_ids": ids, "attention_mask": torch.ones_like(ids)} for ids in sides]
        return losses.MultipleNegativesRankingLoss(model)(features, None)
    ids = torch.tensor([e["IDs"] for e in examples])
    labels = torch.tensor([e.get("Labels", e.get("Class")) for e in examples])
    return torch.nn.functional.cross_entropy(model(ids).logits.flatten(0, -2), labels.flatten())


def serve(workload: str, folder: str) -> None:
    """PyTorch's side, which answers as the command in step/ does."""
    model = load(workload, folder).train()
    trained = [p for p in model.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in trained if p.dim() == rank], "weight_decay": decay}
        for rank, decay in ((1, 0), (2, 0.01))
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    for line in sys.stdin:
        request = json.loads(line)
        torch.set_num_threads(request["Threads"])
        for group in optimiser.param_groups:
            group["lr"] = request["Rate"]
        began = time.perf_counter()
        loss = loss_of(model, request["Examples"])
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(trained, 1)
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

    def text(length: int) -> list[int]:
        return random.choices(range(1000, 30000), k=length)

    if workload == "minilm-pairs":
        embedder = importlib.import_module("sentence_transformers").SentenceTransformer(MINILM)
        embedder.save(str(folder), create_model_card=False)
        return [{"Texts": [{"IDs": text(16)}, {"IDs": text(64)}]} for _ in range(32)]
    if workload == "smollm2-lora":
        transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2).save_pretrained(folder)
        return [{"IDs": ids[:-1], "Labels": ids[1:]} for ids in map(text, [257] * 4)]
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
    return [{"IDs": text(128), "Class": i % 2} for i in range(16)]


def race(workload: str, work: Path, args: argparse.Namespace) -> None:
    folder, pipe = work / workload, subprocess.PIPE
    request = {"Examples": prepare(workload, folder), "Rate": 2e-5}
    profile = ["-profile", f"{args.profile}/{workload}.prof"] if args.profile else []
    flags, labels = WORKLOADS[workload]
    ours = [str(work / "step"), *profile, *flags, str(folder), *labels]
    theirs = [sys.executable, __file__, "--serve", workload, str(folder)]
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
            if workload not in RANDOM and not all(abs(r[1] - r[3]) < TOLERANCE for r in rounds):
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
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    logging: Any = transformers.logging
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if args.serve:
        serve(*args.serve)
        return
    transformers.set_seed(0)
    with tempfile.TemporaryDirectory() as work:
        subprocess.run(["go", "build", "-o", work, "./step"], cwd=Path(__file__).parent, check=True)
        print("workload\tthreads\tspeedup\theed_ms\ttorch_ms\theed_mib\ttorch_mib\tof_it_imports")
        for workload in args.workloads:
            race(workload, Path(work), args)


if __name__ == "__main__":
    main()
