"""Writes models/testdata/gguf: small random decoders through llama.cpp's own converter, with transformers' answers.

python scripts/golden/ggufs.py LLAMA_CPP_CHECKOUT [NAME...]
"""

import importlib
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

import answers
import families

OUT = Path(__file__).resolve().parents[2] / "models/testdata/gguf"
SHORT = {"original_max_position_embeddings": 32}
THIN = {"hidden_size": 8, "num_attention_heads": 2, "num_key_value_heads": 1}
GEMMA_ROPE = {
    "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 90.0},
    "sliding_attention": {"rope_theta": 10000.0},
}

# The model type, its settings as far as the format holds them, and how it is written.
CASES: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "llama": (
        "llama",
        {"attention_bias": True, "mlp_bias": True, "rms_norm_eps": 0.01},
        {"split_max_tensors": 20},
    ),
    "llama-llama3": (
        "llama",
        families.rope("llama3", factor=4.0, low_freq_factor=1.0, high_freq_factor=4.0, **SHORT),
        {"alignment": 16},
    ),
    "llama-q8_0": (
        "llama",
        {
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_attention_heads": 8,
            "num_hidden_layers": 1,
        },
        {"type": "Q8_0"},
    ),
    "mistral": (
        "mistral",
        {"sliding_window": None} | families.rope("linear", factor=2.0),
        {"alignment": 64},
    ),
    "qwen2": ("qwen2", {}, {"type": "BF16"}),
    "qwen3": (
        "qwen3",
        families.rope("yarn", factor=2.0, **SHORT) | {"tie_word_embeddings": True},
        {},
    ),
    "smollm3": ("smollm3", THIN | {"num_hidden_layers": 4}, {}),
    "gemma3": (
        "gemma3_text",
        THIN
        | {
            "num_hidden_layers": 6,
            "head_dim": 8,
            "query_pre_attn_scalar": 8,
            "sliding_window": 5,
            "rope_parameters": GEMMA_ROPE,
        },
        {},
    ),
    "cohere": ("cohere", {"use_qk_norm": True, "logit_scale": 0.7}, {}),
    "cohere2": (
        "cohere2",
        THIN | {"num_hidden_layers": 4, "sliding_window": 5, "logit_scale": 0.5, "rotary_pct": 1.0},
        {},
    ),
    "phi3": ("phi3", families.PHI3, {}),
    "gpt2": ("gpt2", {"n_inner": 64, "n_ctx": 64, "num_hidden_layers": 1}, {}),
}


def save(folder: Path, model_type: str, settings: dict[str, Any]) -> None:
    """Saves weights that every float type holds exactly."""
    families.save(folder, "AutoModelForCausalLM", model_type, families.DECODER | settings)
    file = folder / "model.safetensors"
    save_file(
        {name: (x * 64).round().clamp(-255, 255) / 64 for name, x in load_file(file).items()},
        file,
        {"format": "pt"},
    )


def convert(folder: Path, out: Path, how: dict[str, Any]) -> None:
    conversion, gguf = importlib.import_module("conversion"), importlib.import_module("gguf")

    def set_vocab(model: Any) -> None:
        model.gguf_writer.add_tokenizer_model("none")
        model.gguf_writer.add_eos_token_id(model.hparams["eos_token_id"])
        if "alignment" in how:
            model.gguf_writer.add_custom_alignment(how["alignment"])

    words = {"model": {"vocab": {str(i): i for i in range(40)}}, "added_tokens": []}
    (folder / "tokenizer.json").write_text(json.dumps(words))  # Gemma's converter counts them
    converter = conversion.get_model_class(
        json.loads((folder / "config.json").read_text())["architectures"][0]
    )
    converter.set_vocab = set_vocab
    file_type = gguf.LlamaFileType["MOSTLY_" + how.get("type", "F16")]
    converter(
        folder,
        file_type,
        out,
        eager=True,
        model_name=out.stem,
        split_max_tensors=how.get("split_max_tensors", 0),
    ).write()


def main(checkout: str, *names: str) -> None:
    sys.path[:0] = [checkout, f"{checkout}/gguf-py"]
    OUT.mkdir(exist_ok=True)
    torch.set_grad_enabled(False)
    for name in names or CASES:
        model_type, settings, how = CASES[name]
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            save(Path(folder), model_type, settings)
            answers.write(
                OUT / f"{name}.json",
                answers.continuation(folder, torch.randint(3, 40, (48,)).tolist(), 9, 8, []),
            )
            convert(Path(folder), OUT / f"{name}.gguf", how)


if __name__ == "__main__":
    main(*sys.argv[1:])
