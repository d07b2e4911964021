"""Writes Whisper's answers: those of a small random checkpoint, and of whisper-tiny. Needs espeak-ng and sox.

python scripts/golden/speech.py
"""

import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import answers
import families

DATA = Path(__file__).resolve().parents[2] / "models/testdata"
SPOKEN = {"en": "The weather is fine today.", "de": "Guten Morgen. Das Wetter ist heute gut."}
RATE, HOP = 16000, 160


def record(language: str) -> None:
    speech = subprocess.check_output(["espeak-ng", "-v", language, "--stdout", SPOKEN[language]])
    file = str(DATA / f"speech/{language}.wav")
    subprocess.run(["sox", "-D", "-v", "0.8", "-", "-r", str(RATE), file], input=speech, check=True)


def spectrum(recording: str, bands: int, seconds: int) -> Any:
    raw = subprocess.check_output(["sox", str(DATA / f"speech/{recording}.wav"), "-t", "f32", "-"])
    front: Any = transformers.WhisperFeatureExtractor(bands, chunk_length=seconds)
    samples = np.frombuffer(raw, np.float32)
    return front(samples, sampling_rate=RATE, return_tensors="pt").input_features


def transcript(source: str, recording: str, language: str | None, task: str) -> answers.Answers:
    """Returns the segments of the first window."""
    model = answers.load("WhisperForConditionalGeneration", source)
    config, rules = model.config, model.generation_config
    window = 2 * HOP * config.max_source_positions
    features = spectrum(recording, config.num_mel_bins, window // RATE)
    found = model.generate(
        features,
        language=language,
        task=task,
        return_timestamps=True,
        return_segments=True,
    )["segments"][0]
    segments = [
        {
            "start": answers.numbers(s["start"]),
            "end": answers.numbers(s["end"]),
            "ids": [i for i in s["tokens"].tolist() if i < rules.eos_token_id],
        }
        for s in found
        if s["result"] is found[0]["result"]
    ]
    given = {"language": language or "", "translate": task == "translate"}
    return {"file": f"{recording}.wav", **given, "segments": segments}


def transcripts(source: str) -> answers.Answers:
    cases = ("en", None, "transcribe"), ("de", None, "transcribe"), ("de", "de", "translate")
    return {"transcripts": [transcript(source, *case) for case in cases]}


def save_random(folder: Path) -> None:
    settings: dict[str, Any] = {"vocab_size": 100, "d_model": 8, "num_mel_bins": 12}
    settings |= {"max_source_positions": 50, "max_target_positions": 32}
    for side in "encoder", "decoder":
        settings |= {f"{side}_layers": 2, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 12}
    settings |= dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 40)
    settings |= {"decoder_start_token_id": 41, "begin_suppress_tokens": [40]}
    shutil.rmtree(folder, ignore_errors=True)
    families.save(folder, "AutoModelForSpeechSeq2Seq", "whisper", settings)
    rules = {
        "_from_model_config": False,
        "is_multilingual": True,
        "lang_to_id": {"<|en|>": 42, "<|de|>": 43, "<|fr|>": 44},
        "task_to_id": {"translate": 45, "transcribe": 46},
        "no_timestamps_token_id": 48,
        "max_initial_timestamp_index": 5,
        "max_length": 24,
        "suppress_tokens": [3, *range(41, 48)],
    }
    families.amend(folder / "generation_config.json", rules)


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    (DATA / "speech").mkdir(exist_ok=True)
    for language in SPOKEN:
        record(language)
    frames = spectrum("en", 128, 30)[0].T
    some = {str(i): answers.numbers(frames[i]) for i in (0, 1, 40, 100, 2999)}
    answers.write(DATA / "speech/spectrum.json", some)
    folder, tiny = families.OUT / "whisper", "openai/whisper-tiny"
    save_random(folder)
    answers.write(folder / "answers.json", transcripts(str(folder)))
    answers.write(DATA / "published/whisper-tiny.json", {"model": "hf:" + tiny} | transcripts(tiny))


if __name__ == "__main__":
    main()
