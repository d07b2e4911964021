"""Times all-MiniLM-L6-v2 from text to vectors, in heed, ONNX Runtime and OpenVINO.

The sentences are those of Newton's Opticks, which comes with Go. Needs Linux, Go and the peers of
bench/native, and downloads the model in two forms.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import openvino
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL, ONNX_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
FLOATS, QUANTIZED = "onnx/model.onnx", "onnx/model_quantized.onnx"
QUERY = "What makes the colours of a rainbow?"
BATCH_SIZES = (8, 32)
SETTLE_SECONDS = 0.2  # lets the other side's idle threads stop spinning
LEAST_COSINE = {"float32": 0.99999, "bf16": 0.9999, "int8": 0.995}

# Embeds texts so many times, and returns the median time and the vectors.
Embedder = Callable[[list[str], int], tuple[float, Any]]


def sentences() -> list[str]:
    root = subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()
    text = " ".join(Path(root, "src/testdata/Isaac.Newton-Opticks.txt").read_text().split())
    return [s for s in re.split(r"(?<=[.;?]) ", text) if 4 <= len(s.split()) <= 40][:1000]


def with_heed(
    process: subprocess.Popen[str], threads: int, texts: list[str], repeats: int
) -> tuple[float, Any]:
    assert process.stdout
    print(
        json.dumps({"Texts": texts, "Threads": threads, "Repeats": repeats}),
        file=process.stdin,
        flush=True,
    )
    reply = json.loads(process.stdout.readline())
    return statistics.median(reply["Seconds"]), np.reshape(reply["Vectors"], (len(texts), -1))


# Returns the last layer's vectors for a batch.
Engine = Callable[[dict[str, Any]], Any]


def ort(file: str, threads: int) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(hf_hub_download(ONNX_MODEL, file), options)
    return lambda inputs: session.run(None, inputs)[0]


def open_vino(precision: str, threads: int) -> Engine:
    settings = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": threads}
    model = openvino.Core().compile_model(hf_hub_download(ONNX_MODEL, FLOATS), "CPU", settings)
    request = model.create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


PEERS: dict[str, dict[str, Callable[[int], Engine]]] = {
    "float32": {"ort": partial(ort, FLOATS), "openvino": partial(open_vino, "f32")},
    "bf16": {"openvino": partial(open_vino, "bf16")},
    "int8": {"ort": partial(ort, QUANTIZED)},
}


def with_peer(engine: Engine, batch_size: int) -> Embedder:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def once(texts: list[str]) -> Any:
        tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        order = sorted(range(len(texts)), key=lambda i: -len(tokens[i]))
        vectors = np.empty((len(texts), 384), np.float32)
        for first in range(0, len(order), batch_size):
            batch = order[first : first + batch_size]
            ids = np.zeros((len(batch), len(tokens[batch[0]])), np.int64)
            for row, i in zip(ids, batch, strict=True):
                row[: len(tokens[i])] = tokens[i]
            inputs = {
                "input_ids": ids,
                "attention_mask": np.sign(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            sums = np.einsum("btw,bt->bw", engine(inputs), np.sign(ids).astype(np.float32))
            vectors[batch] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return vectors

    def embed(texts: list[str], repeats: int) -> tuple[float, Any]:
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            vectors = once(texts)
            times.append(time.perf_counter() - start)
        return statistics.median(times), vectors

    return embed


@cache
def float_vectors(*texts: str) -> Any:
    return with_peer(ort(FLOATS, 0), BATCH_SIZES[0])(list(texts), 1)[1]


def race(sides: list[Embedder], texts: list[str], rounds: int) -> list[tuple[float, Any]]:
    """Returns each side's best median, and its vectors."""
    results: list[list[tuple[float, Any]]] = [[] for _ in sides]
    for _ in range(rounds):
        for side, own in zip(sides, results, strict=True):
            time.sleep(SETTLE_SECONDS)
            own.append(side(texts, 100 if len(texts) == 1 else 1))
    return [min(own, key=lambda result: result[0]) for own in results]


def compare(process: subprocess.Popen[str], precision: str, args: argparse.Namespace) -> None:
    for name, texts in ("sentences", sentences()), ("query", [QUERY]):
        exact = float_vectors(*texts)
        for threads in args.threads:
            names, sides = ["heed"], list[Embedder]([partial(with_heed, process, threads)])
            for peer, start in PEERS[precision].items():
                engine = start(threads)
                for size in BATCH_SIZES[: len(texts)]:
                    names.append(peer)
                    sides.append(with_peer(engine, size))
            rows = []
            for peer, (seconds, vectors) in zip(
                names, race(sides, texts, args.rounds), strict=True
            ):
                row = f"minilm-{precision}/{name}\t{peer}\t{threads}\t{1000 * seconds:.3f}"
                cosine = (vectors * exact).sum(1).min()
                print(row, f"{cosine:.5f}", sep="\t", flush=True)
                rows.append(f"{row}\t{1000 * seconds:.3f}\n")
                if peer == "heed" and not cosine >= LEAST_COSINE[precision]:
                    sys.exit(f"heed's lowest cosine is under {LEAST_COSINE[precision]}")
            if args.out:
                (args.out / f"minilm-{precision}-{name}.{threads}.tsv").write_text("".join(rows))
    peak = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[0]
    print(f"# heed's peak memory: {int(peak) * 1024 / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--weights", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, help="a folder of times, as make compare keeps them")
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    print("workload\tpeer\tthreads\tms\tlowest_cosine")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call(["go", "build", "-o", folder, "./embed"], cwd=Path(__file__).parent)
        for precision in args.weights:
            command, pipe = [f"{folder}/embed", f"hf:{MODEL}", precision], subprocess.PIPE
            # The collector's setting is the one that the command heed uses.
            with subprocess.Popen(
                command, stdin=pipe, stdout=pipe, text=True, env=os.environ | {"GOGC": "10"}
            ) as process:
                compare(process, precision, args)


if __name__ == "__main__":
    main()
