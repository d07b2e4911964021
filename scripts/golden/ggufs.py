"""Writes models/testdata/gguf: small random decoders through llama.cpp's own converter, with transformers' answers.

python scripts/golden/ggufs.py LLAMA_CPP_CHECKOUT [NAME...]
"""

import importlib
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

import answers
import families

OUT = Path(__file__).resolve().parents[2] / "models/testdata/gguf"
SHORT = {"original_max_position_embeddings": 32}
TRUNCATED = {"rope_parameters": families.GPT_OSS["rope_parameters"] | {"truncate": True}}
USUAL_EPSILON = {"rms_norm_eps": 1e-6}  # llama.cpp also uses it for the delta rule's q and k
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
    "qwen3moe": ("qwen3_moe", families.EXPERTS | {"norm_topk_prob": True}, {}),
    # llama.cpp always truncates YaRN's range.
    "gpt-oss": ("gpt_oss", families.GPT_OSS | TRUNCATED, {}),
    "lfm2": ("lfm2", families.LFM2, {}),
    "qwen35": ("qwen3_5_text", families.QWEN35 | USUAL_EPSILON, {"draft": True}),
    "qwen35moe": ("qwen3_5_moe_text", families.QWEN35_MOE | USUAL_EPSILON, {}),
    "gemma4": ("gemma4_text", families.GEMMA4, {}),
    "gemma4-moe": ("gemma4_text", families.GEMMA4_MOE, {}),
    "gpt2": ("gpt2", {"n_inner": 64, "n_ctx": 64, "num_hidden_layers": 1}, {}),
}
BESIDE_LLAMA_CPP = ["qwen3moe", "gpt-oss", "lfm2", "qwen35", "qwen35moe", "gemma4", "gemma4-moe"]


def save(folder: Path, model_type: str, settings: dict[str, Any]) -> None:
    """Saves weights that every float type holds exactly."""
    families.save(folder, "AutoModelForCausalLM", model_type, families.DECODER | settings)
    file = folder / "model.safetensors"
    save_file(
        {name: (x * 64).round().clamp(-255, 255) / 64 for name, x in load_file(file).items()},
        file,
        {"format": "pt"},
    )


def add_draft_layer(folder: Path) -> None:
    """Adds what published Qwen3.5 has for guessing further tokens, which transformers leaves unread."""
    tensors = load_file(folder / "model.safetensors")
    for name, x in list(tensors.items()):
        if ".layers.1." in name:
            tensors["mtp.layers.0." + name.split(".layers.1.")[1]] = x.clone()
    width = families.DECODER["hidden_size"]
    tensors["mtp.fc.weight"] = torch.ones(width, 2 * width)
    for name in "norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden":
        tensors[f"mtp.{name}.weight"] = torch.ones(width)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def convert(folder: Path, out: Path, how: dict[str, Any]) -> None:
    conversion, gguf = importlib.import_module("conversion"), importlib.import_module("gguf")

    def set_vocab(model: Any) -> None:
        model.gguf_writer.add_tokenizer_model("none")
        model.gguf_writer.add_eos_token_id(model.hparams["eos_token_id"])
        model.gguf_writer.add_vocab_size(model.hparams["vocab_size"])
        if "alignment" in how:
            model.gguf_writer.add_custom_alignment(how["alignment"])

    words = {"model": {"vocab": {str(i): i for i in range(40)}}, "added_tokens": []}
    (folder / "tokenizer.json").write_text(json.dumps(words))  # Gemma's converter counts them
    converter = conversion.get_model_class(
        json.loads((folder / "config.json").read_text())["architectures"][0]
    )
    converter.set_vocab, converter.no_mtp = set_vocab, "draft" not in how
    if "draft" in how:
        add_draft_layer(folder)
    file_type = gguf.LlamaFileType["MOSTLY_" + how.get("type", "F16")]
    converter(
        folder,
        file_type,
        out,
        eager=True,
        model_name=out.stem,
        split_max_tensors=how.get("split_max_tensors", 0),
    ).write()


def compare_llama_cpp(name: str) -> None:
    """Holds llama.cpp to the same answers, as closely as its 16-bit activations allow."""
    want = json.loads((OUT / f"{name}.json").read_text())["decoding"]
    ids = want["text"]
    model = importlib.import_module("llama_cpp").Llama(
        str(OUT / f"{name}.gguf"), n_ctx=64, n_threads=1, logits_all=True, verbose=False
    )
    model.eval(ids)
    scores = torch.tensor(model.scores[: len(ids) - 1]).log_softmax(1)[range(len(ids) - 1), ids[1:]]
    errors = (scores - torch.tensor(want["scores"])).abs()
    print(f"{name}: llama.cpp's log-probabilities differ by at most {errors.max():.2g}")
    if errors.max() > 0.05:
        sys.exit(f"llama.cpp reads {name} as another model")


def write_mxfp4() -> None:
    """Writes gpt-oss as published, as a folder and as a file, with the answers of its unpacked weights."""
    torch.manual_seed(0)
    folder = OUT / "gpt-oss-mxfp4"
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    save(folder, "gpt_oss", families.GPT_OSS | sizes)
    families.pack_experts(folder)
    with tempfile.TemporaryDirectory() as unpacked:
        shutil.copytree(folder, unpacked, dirs_exist_ok=True)
        families.amend(Path(unpacked, "config.json"), {}, "quantization_config")
        tensors = load_file(folder / "model.safetensors")
        for name in [name.removesuffix("_blocks") for name in tensors if name.endswith("_blocks")]:
            packed = tensors.pop(name + "_blocks"), tensors.pop(name + "_scales")
            tensors[name] = convert_moe_packed_tensors(*packed).float().contiguous()
        save_file(tensors, Path(unpacked, "model.safetensors"), {"format": "pt"})
        found = answers.continuation(unpacked, torch.randint(3, 40, (48,)).tolist(), 9, 8, [])
    answers.write(OUT / "gpt-oss-mxfp4.json", found)
    convert(folder, OUT / "gpt-oss-mxfp4.gguf", {})
    (folder / "tokenizer.json").unlink()


def main(checkout: str, *names: str) -> None:
    sys.path[:0] = [checkout, f"{checkout}/gguf-py"]
    OUT.mkdir(exist_ok=True)
    torch.set_grad_enabled(False)
    for name in names or [*CASES, "gpt-oss-mxfp4"]:
        if name == "gpt-oss-mxfp4":
            write_mxfp4()
            continue
        model_type, settings, how = CASES[name]
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            save(Path(folder), model_type, settings)
            answers.write(
                OUT / f"{name}.json",
                answers.continuation(folder, torch.randint(3, 40, (48,)).tolist(), 9, 8, []),
            )
            convert(Path(folder), OUT / f"{name}.gguf", how)
        if name in BESIDE_LLAMA_CPP:
            compare_llama_cpp(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
