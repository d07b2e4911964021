"""Times whisper-base and flan-t5-base from input to text, in heed and CTranslate2.

Both decode greedily, and Whisper writes timestamps for English. Needs Go, espeak-ng, sox and the
peers of bench/native. The models are downloaded, and converted for CTranslate2 once.
"""

import argparse
import base64
import difflib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import torch
import transformers

MODELS = {"whisper-base": "openai/whisper-base", "flan-t5-base": "google/flan-t5-base"}
TEXT = (
    "The train left the station early in the morning, and most of the people were still asleep. "
    "After an hour we could see the mountains, which were covered with snow. "
    "My brother opened the window and asked for a cup of coffee. "
    "We arrived in the city before noon, and walked to the hotel."
)
PROMPT, MAX_NEW = "translate English to German: " + TEXT, 64
SETTLE_SECONDS = 0.2  # lets the other side's idle threads stop spinning
LEAST_AGREEMENT = 0.9  # of the two texts in float32

# Does the work once, and returns its time and its text.
Side = Callable[[], tuple[float, str]]


@cache
def recording() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        spoken, resampled = Path(folder, "spoken.wav"), Path(folder, "resampled.wav")
        subprocess.check_call(["espeak-ng", "-v", "en-us", "-s", "150", "-w", spoken, TEXT])
        subprocess.check_call(["sox", "-D", "-v", "0.8", spoken, "-r", "16000", resampled])
        return resampled.read_bytes()


def converted(name: str, folder: Path) -> str:
    """Returns a float32 model, which CTranslate2 quantises as it loads."""
    done, unfinished = folder / name, folder / f"{name}.part"
    if not done.exists():
        converter = ctranslate2.converters.TransformersConverter(MODELS[name])
        converter.convert(str(unfinished), quantization="float32", force=True)
        unfinished.rename(done)
    return str(done)


def with_heed(process: subprocess.Popen[str], name: str, threads: int) -> tuple[float, str]:
    assert process.stdout
    request: dict[str, Any] = {"Prompt": PROMPT, "MaxNew": MAX_NEW, "Threads": threads}
    if name == "whisper-base":
        request["WAV"] = base64.b64encode(recording()).decode()
    print(json.dumps(request), file=process.stdin, flush=True)
    reply = json.loads(process.stdout.readline())
    return reply["Seconds"], reply["Text"]


def with_peer(name: str, folder: str, precision: str, threads: int) -> Side:
    torch.set_num_threads(threads)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(MODELS[name])
    front: Any = transformers.WhisperFeatureExtractor()
    hears = name == "whisper-base"
    kind = ctranslate2.models.Whisper if hears else ctranslate2.Translator
    model = kind(folder, compute_type=precision, intra_threads=threads)

    def transcribe() -> Any:
        with wave.open(io.BytesIO(recording())) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        features = front(samples, sampling_rate=16000, return_tensors="np").input_features
        view = ctranslate2.StorageView.from_array(np.ascontiguousarray(features))
        prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>"]
        ids = model.generate(view, [prompt], beam_size=1)[0].sequences_ids[0]
        return [i for i in ids if i < tokenizer.eos_token_id]

    def translate() -> Any:
        tokens = tokenizer.convert_ids_to_tokens(tokenizer.encode(PROMPT))
        result = model.translate_batch([tokens], beam_size=1, max_decoding_length=MAX_NEW)[0]
        return tokenizer.convert_tokens_to_ids(result.hypotheses[0])

    def run() -> tuple[float, str]:
        start = time.perf_counter()
        text = tokenizer.decode(transcribe() if hears else translate(), skip_special_tokens=True)
        return time.perf_counter() - start, text

    return run


def compare(
    process: subprocess.Popen[str], name: str, precision: str, args: argparse.Namespace
) -> None:
    for threads in args.threads:
        peer = with_peer(name, converted(name, args.converted), precision, threads)
        sides: dict[str, Side] = {"heed": partial(with_heed, process, name, threads)}
        sides["ctranslate2"] = peer
        ours, theirs = (side()[1].split() for side in sides.values())  # this also warms up
        agreement = difflib.SequenceMatcher(None, ours, theirs).ratio()
        if precision == "float32" and agreement < LEAST_AGREEMENT:
            sys.exit(f"heed writes {ours}, but CTranslate2 {theirs}")
        best = dict.fromkeys(sides, float("inf"))
        for _ in range(args.rounds):
            for who, side in sides.items():
                time.sleep(SETTLE_SECONDS)
                best[who] = min(best[who], 1000 * side()[0])
        rows = []
        for (who, ms), words in zip(best.items(), (ours, theirs), strict=True):
            row = f"{name}-{precision}/greedy\t{who}\t{threads}\t{ms:.3f}"
            print(row, len(words), f"{agreement:.2f}", sep="\t", flush=True)
            rows.append(f"{row}\t{ms:.3f}\n")
        if args.out:
            (args.out / f"{name}-{precision}.{threads}.tsv").write_text("".join(rows))


def main() -> None:
    here, precisions = Path(__file__).resolve().parent, ["float32", "int8"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--weights", nargs="+", choices=precisions, default=precisions)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--converted", type=Path, default=here.parents[1] / ".cache/ctranslate2")
    parser.add_argument("--out", type=Path, help="a folder of times, as make compare keeps them")
    args = parser.parse_args()
    print("workload\tpeer\tthreads\tms\twords\tagreement")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call(["go", "build", "-o", folder, "./write"], cwd=here)
        for name in args.models:
            for precision in args.weights:
                command, pipe = (
                    [f"{folder}/write", f"hf:{MODELS[name]}", precision],
                    subprocess.PIPE,
                )
                # The collector's setting is the one that the command heed uses.
                settings = os.environ | {"GOGC": "10"}
                with subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, text=True, env=settings
                ) as heed:
                    compare(heed, name, precision, args)


if __name__ == "__main__":
    main()
