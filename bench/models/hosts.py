"""Times ONNX files through GoMLX, on heed and on the stock backend, and in ONNX Runtime.

Needs Linux, Go and the peers of bench/native. It downloads Go 1.27 and the models. Each run of
bench/hosts is a process of its own, so that its peak memory can be told.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

MODELS = {
    "minilm-float32": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "whisper": ("Xenova/whisper-tiny", "onnx/encoder_model.onnx"),
}
TOOLCHAIN = "go1.27.3"
CALLS = 9


def inputs(model: str, batch: int = 8, length: int = 128) -> dict[str, Any]:
    """Returns what bench/hosts feeds."""
    if model == "whisper":
        return {"input_features": np.sin(np.arange(240_000) / 37).astype("f").reshape(1, 80, -1)}
    ids = (1000 + np.arange(batch * length) * 7919 % 20000).reshape(batch, length)
    return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}


def session(model: str, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(hf_hub_download(*MODELS[model]), options)


def with_ort(model: str, threads: int) -> float:
    engine, feed, times = session(model, threads), inputs(model), []
    for _ in range(1 + CALLS):
        start = time.perf_counter()
        engine.run(None, feed)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def with_gomlx(command: list[str], backend: str, threads: int) -> tuple[float, float]:
    """Returns the median milliseconds, and the peak megabytes."""
    settings = os.environ | {"GOMLX_BACKEND": backend, "GOMAXPROCS": str(threads)}
    milliseconds, kibibytes = subprocess.check_output(command, env=settings).split()[-2:]
    return float(milliseconds), int(kibibytes) * 1024 / 1e6


def race(binaries: dict[str, str], model: str, flags: list[str], threads: int, rounds: int) -> None:
    sides = {"heed": ("plain", "heed"), "heed-simd": ("simd", "heed"), "stock-simd": ("simd", "go")}
    results: dict[str, list[tuple[float, float]]] = {side: [] for side in sides}
    ort = []
    for _ in range(rounds):
        for side, (build, backend) in sides.items():
            command = [binaries[build], "-calls", str(CALLS), *flags, model]
            results[side].append(with_gomlx(command, backend, threads))
        ort.append(with_ort(model, threads))
    row = f"{' '.join([model, *flags])}\t{threads}"
    for side, own in results.items():
        times, peaks = zip(*own, strict=True)
        print(f"{row}\t{side}\t{min(times):.1f}\t{statistics.median(peaks):.0f}")
    print(f"{row}\tort\t{min(ort):.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--answers", action="store_true", help="print those of hosts_test.go")
    args = parser.parse_args()
    if args.answers:
        for length in range(3, 11):
            states = session("minilm-int8", 1).run(None, inputs("minilm-int8", 1, length))[0]
            print(f"{length}: {{{', '.join(f'{x:.6f}' for x in states.ravel()[-3:])}}},")
        return
    print("model\tthreads\tside\tms\tpeak_mb")
    with tempfile.TemporaryDirectory() as folder:
        binaries = {build: f"{folder}/{build}" for build in ("plain", "simd")}
        for build, experiment in ("plain", ""), ("simd", "simd"):
            subprocess.check_call(
                ["go", "build", "-o", binaries[build]],
                cwd=Path(__file__).parents[1] / "hosts",
                env=os.environ | {"GOTOOLCHAIN": TOOLCHAIN, "GOEXPERIMENT": experiment},
            )
        cases: list[tuple[str, list[str]]] = [(model, []) for model in MODELS]
        for model, flags in [*cases, ("minilm-float32", ["-dynamic"])]:
            for threads in args.threads:
                race(binaries, model, flags, threads, args.rounds)


if __name__ == "__main__":
    main()
