"""Writes models/testdata/families: a small random checkpoint for each family and head, with its answers.

python scripts/golden/families.py [NAME...]
"""

import json
import shutil
import string
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import answers

OUT = Path(__file__).resolve().parents[2] / "models/testdata/families"
VOCABULARY = [
    "[CLS]",
    "[PAD]",
    "[SEP]",
    "[UNK]",
    "[MASK]",
    *["the", "cat", "sat", "on", "query", ":", ".", ","],
    *string.ascii_lowercase,
]
VOCABULARY += ["##" + letter for letter in string.ascii_lowercase]
POSITIONS = 160
TEXTS = ["The cat sat.", "é, on the quay", "cats " * 100]
PAIRS = [["the cat", "sat on the mat."], ["a " * 100, "the cat " * 50]]
ENCODER = {
    "vocab_size": len(VOCABULARY),
    "max_position_embeddings": POSITIONS + 2,
    "pad_token_id": 1,
    "num_hidden_layers": 2,
}
ENCODER |= {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 12}
DECODER: dict[str, Any] = {
    "vocab_size": 40,
    "hidden_size": 16,
    "intermediate_size": 12,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
DECODER |= {
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
# Generating crosses from the short factors to the long ones.
PHI3: dict[str, Any] = {
    "hidden_size": 32,
    "sliding_window": 7,
    "original_max_position_embeddings": 12,
    "rope_parameters": {
        "rope_type": "longrope",
        "rope_theta": 50.0,
        "partial_rotary_factor": 0.75,
        "short_factor": [1.0, 1.5, 2.0],
        "long_factor": [3.0, 5.0, 7.0],
    },
}
EXPERTS: dict[str, Any] = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 4}
GPT_OSS: dict[str, Any] = {
    "num_local_experts": 3,
    "num_experts_per_tok": 2,
    "head_dim": 8,
    "sliding_window": 5,
    "rope_parameters": {
        "rope_type": "yarn",
        "rope_theta": 50.0,
        "factor": 2.0,
        "truncate": False,
        "original_max_position_embeddings": 32,
    },
}
LFM2: dict[str, Any] = {
    "num_hidden_layers": 3,
    "full_attn_idxs": [1],
    "conv_L_cache": 4,
    "block_multiple_of": 5,
    "block_ffn_dim_multiplier": 1.5,
    "norm_eps": 0.01,
}
QWEN35: dict[str, Any] = {
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "head_dim": 8,
    "linear_conv_kernel_dim": 3,
    "rms_norm_eps": 0.01,  # or the norm of a head near zero magnifies rounding, in transformers too
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 50.0,
        "partial_rotary_factor": 0.5,
        "mrope_section": [1, 1, 0],
    },
}
QWEN35_MOE = QWEN35 | EXPERTS | {"shared_expert_intermediate_size": 10}
GEMMA4: dict[str, Any] = {
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "head_dim": 4,
    "global_head_dim": 8,
    "sliding_window": 5,
    "num_kv_shared_layers": 2,
    "use_double_wide_mlp": True,
    "hidden_size_per_layer_input": 4,
    "vocab_size_per_layer_input": 40,
    "final_logit_softcapping": 4.0,
    "rope_parameters": {
        "full_attention": {
            "rope_type": "proportional",
            "partial_rotary_factor": 0.5,
            "rope_theta": 90.0,
        },
        "sliding_attention": {"rope_type": "default", "rope_theta": 20.0},
    },
}
GEMMA4_MOE = GEMMA4 | {
    "num_hidden_layers": 2,
    "layer_types": ["sliding_attention", "full_attention"],
    "num_kv_shared_layers": 0,
    "use_double_wide_mlp": False,
    "hidden_size_per_layer_input": 0,
    "attention_k_eq_v": True,
    "num_global_key_value_heads": 1,
    "enable_moe_block": True,
    "num_experts": 4,
    "top_k_experts": 2,
    "moe_intermediate_size": 4,
}
BEAMS: list[dict[str, Any]] = [
    {"num_beams": 4, "length_penalty": 0.6},
    {"num_beams": 3, "length_penalty": 2.0},
    {"num_beams": 2, "length_penalty": 0.0},
]


def save(folder: Path, auto: str, model_type: str, settings: dict[str, Any]) -> None:
    """Saves a model in which every parameter matters, the norms' and the biases too."""
    model = getattr(transformers, auto).from_config(
        transformers.AutoConfig.for_model(model_type, **settings)
    )
    for name, parameter in model.named_parameters():
        gain = (
            parameter.dim() == 1
            and name.endswith("weight")
            and model_type != "gemma3_text"
            or "_norm.weight" in name
        )
        has_one_added = model_type.startswith("qwen3_5") and "linear_attn" not in name
        parameter.normal_(
            1 if gain and not has_one_added else 0,
            0.3 if gain or parameter.dim() == 1 else 1.5 * min(parameter.shape) ** -0.5,
        )
    for name, buffer in model.named_buffers():
        if name.endswith("layer_scalar"):
            buffer.uniform_(0.5, 1.5)
    model.save_pretrained(folder)


def pack_experts(folder: Path) -> None:
    """Replaces gpt-oss's experts with random ones in MXFP4, laid out as they are published."""
    tensors = load_file(folder / "model.safetensors")
    for name in [name for name in tensors if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, inputs, outputs = tensors.pop(name).shape
        shape = (experts, outputs, inputs // 32)
        tensors[name + "_blocks"] = torch.randint(256, (*shape, 16), dtype=torch.uint8)
        tensors[name + "_scales"] = torch.randint(121, 124, shape, dtype=torch.uint8)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    amend(folder / "config.json", {"quantization_config": {"quant_method": "mxfp4"}})


def amend(file: Path, changes: dict[str, Any], *removed: str) -> None:
    settings = json.loads(file.read_text()) | changes
    file.write_text(
        json.dumps({key: value for key, value in settings.items() if key not in removed}, indent=1)
        + "\n"
    )


def save_encoder(
    folder: Path, auto: str, model_type: str, settings: dict[str, Any]
) -> answers.Answers:
    save(folder, auto, model_type, ENCODER | settings)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    typed = ["token_type_ids"] * (model_type in ("bert", "roberta", "xlm-roberta"))
    tokenizer = {
        "tokenizer_class": "BertTokenizer",
        "model_max_length": POSITIONS,
        "model_input_names": ["input_ids", *typed, "attention_mask"],
    }
    if model_type == "modernbert":  # for which AutoTokenizer reads only tokenizer.json
        built = transformers.BertTokenizer(vocab={token: i for i, token in enumerate(VOCABULARY)})
        (folder / "tokenizer.json").write_text(built.backend_tokenizer.to_str() + "\n")
        (folder / "vocab.txt").unlink()
        tokenizer |= built.special_tokens_map | {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer) + "\n")
    return answers.token_ids(str(folder), TEXTS)


def masked(folder: Path, model_type: str, settings: dict[str, Any]) -> answers.Answers:
    found = save_encoder(folder, "AutoModelForMaskedLM", model_type, settings)
    return (
        found
        | answers.embeddings(str(folder), TEXTS)
        | answers.masks(str(folder), ["the {} sat [PAD] on {}."])
    )


def classifier(folder: Path, model_type: str, settings: dict[str, Any]) -> answers.Answers:
    found = save_encoder(folder, "AutoModelForSequenceClassification", model_type, settings)
    return found | answers.classes(str(folder), TEXTS, PAIRS)


def entailment(folder: Path, settings: dict[str, Any]) -> answers.Answers:
    names = dict(enumerate(["contradiction", "neutral", "entailment"]))
    labels = {"id2label": names, "label2id": {name: i for i, name in names.items()}}
    sizes = {"vocab_size": len(VOCABULARY), "max_position_embeddings": POSITIONS}
    found = classifier(folder, "bart", settings | labels | sizes)
    return found | answers.zero_shot(str(folder), TEXTS[0], ["cat", "on the quay", "x"])


def t5_encoder(folder: Path, settings: dict[str, Any]) -> answers.Answers:
    found = save_encoder(folder, "AutoModelForTextEncoding", "t5", settings)
    return found | answers.embeddings(str(folder), TEXTS)


def tagger(folder: Path, model_type: str, settings: dict[str, Any]) -> answers.Answers:
    labels = dict(enumerate(["O", "B-X", "I-X", "I-Y"]))
    save_encoder(
        folder, "AutoModelForTokenClassification", model_type, settings | {"id2label": labels}
    )
    texts = ["The cat sat on the quay, é a b c d e f.", "Dogs on logs"]
    return answers.token_ids(str(folder), texts) | answers.tags(str(folder), texts)


def recipe(
    folder: Path,
    steps: Callable[[], list[Any]],
    settings: dict[str, Any],
    older: dict[str, dict[str, Any]],
) -> answers.Answers:
    """Saves modules around a BERT, and then replaces some files with those of an older version."""
    save_encoder(folder, "AutoModel", "bert", {})
    model = SentenceTransformer(
        modules=[modules.Transformer(str(folder)), *steps()], device="cpu", **settings
    )
    for module in list(model)[1:]:
        for parameter in module.parameters():
            parameter.normal_(0, 0.5)
    kept = (folder / "tokenizer_config.json").read_text()
    model.save(str(folder), create_model_card=False)
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text(kept)
    for name, content in older.items():
        (folder / name).write_text(json.dumps(content) + "\n")
    if "sentence_bert_config.json" in older:
        amend(folder / "tokenizer_config.json", {"do_lower_case": False})
    texts = [*TEXTS, "THE [SEP] Cat"]
    return answers.token_ids(str(folder), texts) | answers.embeddings(str(folder), texts)


def decoder(
    folder: Path, model_type: str, settings: dict[str, Any], older: dict[str, Any] | None = None
) -> answers.Answers:
    """The settings of older replace those that newer files have in their place."""
    translates = model_type in ("marian", "bart", "t5")
    save(
        folder,
        "AutoModelForSeq2SeqLM" if translates else "AutoModelForCausalLM",
        model_type,
        ({} if translates else DECODER) | settings,
    )
    if older:
        amend(
            folder / "config.json",
            older,
            *({"rope_parameters", "layer_types", "no_rope_layers"} - set(older)),
        )
    amend(
        folder / "generation_config.json",
        {"eos_token_id": [2, 7, 11], "_from_model_config": False} | GENERATION.get(folder.name, {}),
    )
    return answers.continuation(str(folder), torch.randint(3, 40, (48,)).tolist(), 9, 16, BEAMS)


def with_towers(
    folder: Path, model_type: str, text: dict[str, Any], vision: dict[str, Any]
) -> answers.Answers:
    settings = {"text_config": DECODER | text, "vision_config": vision}
    save(folder, "AutoModelForImageTextToText", model_type, settings)
    return answers.continuation(str(folder), torch.randint(3, 40, (48,)).tolist(), 9, 16, [])


def rope(rope_type: str, **parameters: Any) -> dict[str, Any]:
    return {
        "rope_parameters": {"rope_type": rope_type, "rope_theta": 50.0, **parameters},
        "head_dim": 16,
        "num_hidden_layers": 1,
    }


def cases() -> dict[str, Callable[[Path], answers.Answers]]:
    found: dict[str, Callable[[Path], answers.Answers]] = {}

    def add(name: str, make: Callable[..., answers.Answers], *arguments: Any) -> None:
        found[name] = lambda folder: make(folder, *arguments)

    encoders: dict[str, dict[str, Any]] = {
        "bert": {"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 0.01},
        "roberta": {"hidden_act": "relu"},
        "xlm-roberta": {"tie_word_embeddings": False},
        "distilbert": {"hidden_dim": 12, "activation": "silu"},
        "mpnet": {},
        "modernbert": {
            "num_hidden_layers": 3,
            "local_attention": 6,
            "global_attn_every_n_layers": 2,
            "norm_eps": 0.01,
        },
    }
    heads: dict[str, dict[str, Any]] = {
        "bert": {"num_labels": 1},
        "roberta": {"id2label": {0: "no", 1: "maybe", 2: "yes"}},
        "xlm-roberta": {"num_labels": 3, "problem_type": "multi_label_classification"},
        "mpnet": {
            "num_labels": 1,
            "problem_type": "regression",
            "sentence_transformers": {"activation_fn": "torch.nn.modules.linear.Identity"},
        },
        "modernbert": {
            "classifier_pooling": "mean",
            "classifier_activation": "silu",
            "classifier_bias": True,
            "norm_bias": True,
        },
    }
    biased = {"attention_bias": True, "mlp_bias": True}
    for family, settings in encoders.items():
        add(f"{family}-mask", masked, family, settings)
        add(f"{family}-classify", classifier, family, settings | heads.get(family, {}))
        add(
            f"{family}-tag",
            tagger,
            family,
            settings | biased if family == "modernbert" else settings,
        )

    def every_module() -> list[Any]:
        pooling = modules.Pooling(
            8,
            ("weightedmean", "cls", "lasttoken", "max", "mean_sqrt_len_tokens", "mean"),
            include_prompt=False,
        )
        dense = [
            modules.Dense(48, 6, use_residual=True),
            modules.Dense(6, 6, False, torch.nn.GELU(), use_residual=True),
        ]
        return [pooling, modules.Dropout(), *dense, modules.LayerNorm(6), modules.Normalize()]

    prompts = {
        "prompts": {"query": "query: ", "title": "the "},
        "default_prompt_name": "title",
        "truncate_dim": 5,
    }
    add("recipe", recipe, every_module, prompts, {})
    older = {
        "1_Pooling/config.json": {
            "word_embedding_dimension": 8,
            "pooling_mode_mean_tokens": True,
            "pooling_mode_cls_token": True,
        },
        "sentence_bert_config.json": {"max_seq_length": 12, "do_lower_case": True},
    }
    add(
        "recipe-older",
        recipe,
        lambda: [modules.Pooling(8)],
        {"prompts": {"query": "Query: "}},
        older,
    )

    short = {"original_max_position_embeddings": 32}
    yarn = rope("yarn", factor=2.0, beta_fast=4, beta_slow=0.5, **short)
    add("llama", decoder, "llama", biased | {"rms_norm_eps": 0.01})
    add(
        "llama-llama3",
        decoder,
        "llama",
        rope("llama3", factor=4.0, low_freq_factor=1.0, high_freq_factor=4.0, **short),
    )
    add(
        "llama-dynamic",
        decoder,
        "llama",
        rope("dynamic", factor=4.0) | {"max_position_embeddings": 16},
    )
    add(
        "llama-longrope",
        decoder,
        "llama",
        rope("longrope", short_factor=[1.5] * 8, long_factor=[1.0 + i for i in range(8)], **short),
    )
    add("llama-yarn", decoder, "llama", yarn)
    add(
        "llama-yarn-null",
        decoder,
        "llama",
        yarn,
        {"rope_scaling": yarn["rope_parameters"] | {"truncate": None}},
    )
    add("mistral", decoder, "mistral", {"sliding_window": 5} | rope("linear", factor=2.0))
    add(
        "qwen2",
        decoder,
        "qwen2",
        {},
        {
            "use_sliding_window": True,
            "sliding_window": 5,
            "max_window_layers": 1,
            "rope_theta": 30.0,
        },
    )
    add(
        "qwen3",
        decoder,
        "qwen3",
        yarn
        | {
            "tie_word_embeddings": True,
            "use_sliding_window": True,
            "sliding_window": 7,
            "max_window_layers": 0,
        },
    )
    windows = {"use_sliding_window": True, "sliding_window": 6, "no_rope_layer_interval": 2}
    add("smollm3", decoder, "smollm3", {"num_hidden_layers": 4} | biased)
    add(
        "smollm3-older",
        decoder,
        "smollm3",
        {},
        windows | {"rope_theta": 40.0, "rope_scaling": {"type": "linear", "factor": 3.0}},
    )
    add(
        "cohere",
        decoder,
        "cohere",
        {"use_qk_norm": True, "logit_scale": 0.7} | rope("linear", factor=2.0),
    )
    add(
        "cohere2",
        decoder,
        "cohere2",
        {
            "sliding_window": 5,
            "sliding_window_pattern": 2,
            "logit_scale": 0.5,
            "attention_bias": True,
        },
    )
    gemma = {
        "head_dim": 8,
        "sliding_window": 5,
        "query_pre_attn_scalar": 30,
        "final_logit_softcapping": 4.0,
        "attn_logit_softcapping": 1.0,
    }
    nested = {
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 90.0},
        "sliding_attention": {"rope_theta": 20.0},
    }
    add(
        "gemma3",
        decoder,
        "gemma3_text",
        gemma | {"sliding_window_pattern": 2, "rope_parameters": nested},
    )
    scaled = {
        "rope_theta": 70.0,
        "rope_local_base_freq": 9.0,
        "rope_scaling": {"rope_type": "linear", "factor": 4.0},
    }
    add("gemma3-older", decoder, "gemma3_text", gemma, scaled | {"sliding_window_pattern": 2})
    add("phi3", decoder, "phi3", PHI3)
    sparse = {"num_hidden_layers": 4, "decoder_sparse_step": 2, "mlp_only_layers": [1]}
    sparse |= {"use_sliding_window": True, "sliding_window": 6, "attention_bias": True}
    add("qwen3-moe", decoder, "qwen3_moe", EXPERTS | sparse)
    add("gpt-oss", decoder, "gpt_oss", GPT_OSS | {"swiglu_limit": 1.5})
    add("gpt-oss-older", decoder, "gpt_oss", GPT_OSS, {"rope_theta": 70.0})
    add("lfm2", decoder, "lfm2", LFM2 | {"conv_bias": True, "tie_word_embeddings": False})
    unusual = {"attention_bias": True, "hidden_act": "tanh", "linear_value_head_dim": 6}
    add("qwen35", decoder, "qwen3_5_text", QWEN35 | unusual)
    add("qwen35-moe", decoder, "qwen3_5_moe_text", QWEN35_MOE)
    add("gemma4", decoder, "gemma4_text", GEMMA4 | {"attention_bias": True})
    add("gemma4-moe", decoder, "gemma4_text", GEMMA4_MOE)
    tower = {"hidden_size": 8, "intermediate_size": 4, "num_hidden_layers": 1}
    tower |= {"num_attention_heads": 2, "patch_size": 2}
    qwen_tower = tower | {"depth": 1, "num_heads": 2, "out_hidden_size": 16}
    qwen_tower |= {"num_position_embeddings": 4}
    gemma_tower = tower | {"num_key_value_heads": 2, "head_dim": 4, "position_embedding_size": 4}
    add("gemma3-towers", with_towers, "gemma3", gemma, tower | {"image_size": 32})
    add("gemma4-towers", with_towers, "gemma4", GEMMA4, gemma_tower)
    add("qwen35-towers", with_towers, "qwen3_5", QWEN35, qwen_tower)
    add("qwen35-moe-towers", with_towers, "qwen3_5_moe", QWEN35_MOE, qwen_tower)
    add("gpt2", decoder, "gpt2", {"scale_attn_by_inverse_layer_idx": True, "n_inner": 12})
    marian = {
        "vocab_size": 40,
        "d_model": 8,
        "max_position_embeddings": 64,
        "scale_embedding": True,
        "activation_function": "swish",
    }
    marian |= {
        f"{side}_{key}": n
        for side in ("encoder", "decoder")
        for key, n in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 12))
    }
    add(
        "marian",
        decoder,
        "marian",
        marian
        | {
            "pad_token_id": 39,
            "decoder_start_token_id": 39,
            "eos_token_id": 2,
            "forced_eos_token_id": 2,
        },
    )
    bart = marian | {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
    add("bart", decoder, "bart", bart)
    add("bart-classify", entailment, bart)
    t5: dict[str, Any] = {"d_model": 8, "d_kv": 3, "d_ff": 12, "num_heads": 2, "num_layers": 2}
    t5 |= {"vocab_size": 40, "decoder_start_token_id": 0}
    add("t5", decoder, "t5", t5)
    near = {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 7}
    gated = {
        "feed_forward_proj": "gated-gelu",
        "num_decoder_layers": 1,
        "tie_word_embeddings": False,
    }
    add("t5-gated", decoder, "t5", t5 | near | gated, {"tie_word_embeddings": False})
    add("t5-encoder", t5_encoder, t5 | {"vocab_size": len(VOCABULARY)})
    return found


GENERATION: dict[str, dict[str, Any]] = {
    "qwen2": {"early_stopping": True, "eos_token_id": list(range(2, 14))},
    "llama-llama3": {"early_stopping": "never", "eos_token_id": list(range(2, 14))},
    "smollm3": {"renormalize_logits": True, "suppress_tokens": list(range(12, 30))},
    "llama": {"no_repeat_ngram_size": 2, "min_new_tokens": 6},
    "qwen3": {
        "suppress_tokens": list(range(12, 30)),
        "begin_suppress_tokens": list(range(30, 39)),
        "min_length": 14,
    },
    "gemma3": {"bad_words_ids": [[2], *([i, i] for i in range(40))]},
    "smollm3-older": {
        "repetition_penalty": 1.7,
        "sequence_bias": [
            [[5], 1.5],
            [[2], -float("inf")],
            *([[i, i + 1], 1.0] for i in range(1, 39, 3)),
        ],
    },
    "llama-yarn": {"min_length": 40, "min_new_tokens": 1, "eos_token_id": list(range(2, 14))},
    "marian": {
        "bad_words_ids": [[39], *([i, i] for i in range(40))],
        "forced_bos_token_id": 5,
        "begin_suppress_tokens": [5, 13],
    },
}


def main() -> None:
    torch.set_grad_enabled(False)
    for name, make in cases().items():
        if name in sys.argv[1:] or len(sys.argv) == 1:
            torch.manual_seed(sum(name.encode()))
            shutil.rmtree(OUT / name, ignore_errors=True)
            answers.write(OUT / name / "answers.json", make(OUT / name))


if __name__ == "__main__":
    main()
