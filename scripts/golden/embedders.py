"""Writes the cases of models/testdata/families for embedders, rerankers and finders of answers, and their GGUF files.

python scripts/golden/embedders.py LLAMA_CPP_CHECKOUT [NAME...]
"""

import importlib
import json
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.cross_encoder.modules import LogitScore
from sentence_transformers.sentence_transformer import modules

import answers
import families

GGUFS = families.OUT.parent / "embedders"
TEXTS, PAIRS = families.TEXTS, families.PAIRS
PROMPTS = {"query": "query: "}
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }} [SEP] {% endfor %}"
    "{% if add_generation_prompt %}[MASK] on{% endif %}"
)
DECODER = families.DECODER | {
    "vocab_size": len(families.VOCABULARY),
    "max_position_embeddings": families.POSITIONS,
    "head_dim": 8,
    "hidden_size": 8,
}
GEMMA = {"use_bidirectional_attention": True, "sliding_window": 6, "query_pre_attn_scalar": 8}
DEBERTA = {
    "relative_attention": True,
    "position_buckets": 8,
    "max_relative_positions": 40,
    "pos_att_type": "p2c|c2p",
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
}
# What Nomic's own files say, and llama.cpp's converter asks for.
NOMIC = {
    "n_positions": 8192,
    "n_inner": 12,
    "activation_function": "swiglu",
    "rotary_emb_base": 1000,
    "rotary_emb_fraction": 1.0,
    "rotary_emb_scale_base": None,
} | dict.fromkeys(
    [
        "causal",
        "prenorm",
        "qkv_proj_bias",
        "mlp_fc1_bias",
        "mlp_fc2_bias",
        "rotary_emb_interleaved",
    ],
    False,
)


def save_tokenizer(folder: Path, template: str | None = None) -> None:
    vocabulary = {token: i for i, token in enumerate(families.VOCABULARY)}
    if template:  # sentence-transformers finds its ending by filling in digits
        vocabulary |= {str(i): vocabulary.pop("##" + c) for i, c in enumerate("jqwxz")}
    built = transformers.BertTokenizer(vocab=vocabulary)
    (folder / "tokenizer.json").write_text(built.backend_tokenizer.to_str() + "\n")
    settings = built.special_tokens_map | {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_max_length": families.POSITIONS,
        "chat_template": template,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings) + "\n")


def save_recipe(folder: Path, steps: list[Any]) -> None:
    for step in steps[1:]:
        for parameter in step.parameters():
            parameter.normal_(0, 0.5)
    model = SentenceTransformer(modules=steps, device="cpu", prompts=PROMPTS)
    model.save(str(folder), create_model_card=False)


def embedder(
    folder: Path,
    model_type: str,
    settings: dict[str, Any],
    pooling: str,
    template: str | None = None,
) -> answers.Answers:
    if model_type in ("bert", "nomic_bert"):
        families.save_encoder(folder, "AutoModel", model_type, settings)
    else:
        families.save(folder, "AutoModel", model_type, DECODER | settings)
        save_tokenizer(folder, template)
    steps = [modules.Transformer(str(folder)), modules.Pooling(8, pooling)]
    if model_type == "gemma3_text":
        steps += [modules.Dense(*size, False, torch.nn.Identity()) for size in ((8, 12), (12, 6))]
    save_recipe(folder, [*steps, modules.Normalize()])
    return answers.token_ids(str(folder), TEXTS) | answers.embeddings(str(folder), TEXTS)


def language_model(folder: Path) -> answers.Answers:
    families.save(folder, "AutoModelForCausalLM", "llama", DECODER)
    save_tokenizer(folder)
    return answers.token_ids(str(folder), TEXTS) | answers.embeddings(str(folder), TEXTS)


def decoder_classifier(folder: Path) -> answers.Answers:
    settings = DECODER | {"num_labels": 1, "pad_token_id": 2}  # the last token of every text
    families.save(folder, "AutoModelForSequenceClassification", "qwen3", settings)
    save_tokenizer(folder)
    families.amend(folder / "tokenizer_config.json", {"pad_token": "[SEP]"})
    return answers.token_ids(str(folder), TEXTS) | answers.classes(str(folder), TEXTS, PAIRS)


def verdict(folder: Path) -> answers.Answers:
    families.save(folder, "AutoModelForCausalLM", "qwen3", DECODER)
    save_tokenizer(folder, TEMPLATE)
    reader = modules.Transformer(
        str(folder),
        transformer_task="text-generation",
        processing_kwargs={"chat_template": {"add_generation_prompt": True}},
    )
    model = CrossEncoder(
        modules=[reader, LogitScore(6, 7)], prompts=PROMPTS, default_prompt_name="query"
    )
    model.save(str(folder), create_model_card=False)
    found = answers.token_ids(str(folder), TEXTS) | {"pairs": PAIRS}
    return found | answers.ranks(str(folder), PAIRS[0][0], TEXTS)


def routed(folder: Path, whole: bool) -> answers.Answers:
    """A Router between two encoders, or between two layers after one."""

    def encoder() -> list[Any]:
        families.save_encoder(folder, "AutoModel", "bert", {"num_hidden_layers": 1})
        steps = [modules.Transformer(str(folder)), modules.Pooling(8)]
        shutil.rmtree(folder)
        return steps

    if whole:
        steps = [modules.Router.for_query_document(encoder(), encoder()), modules.Normalize()]
    else:
        routes = {"long": [modules.Dense(8, 6)], "short": [modules.Dense(8, 4)]}
        mappings = {("query", None): "short", ("document", None): "long"}
        steps = [*encoder(), modules.Router(routes, route_mappings=mappings)]
    save_recipe(folder, steps)
    model = SentenceTransformer(str(folder), device="cpu")
    found = {"": model.encode, "query": model.encode_query, "document": model.encode_document}
    return {
        "texts": TEXTS,
        "ids": [model.tokenizer(text)["input_ids"] for text in TEXTS],
        "embeddings": {name: answers.numbers(encode(TEXTS)) for name, encode in found.items()},
    }


def finder(folder: Path, model_type: str, settings: dict[str, Any]) -> answers.Answers:
    families.save_encoder(folder, "AutoModelForQuestionAnswering", model_type, settings)
    long = " ".join(f"é{n * n % 7 * 'x'} {'abcdefghijk'[n % 11]}, cat" for n in range(70))
    return answers.spans(str(folder), "the cat", [TEXTS[0], long])


def pieces(folder: Path, model_type: str, tokenizer: str, **settings: Any) -> answers.Answers:
    """An encoder with a tokenizer of SentencePiece's kind."""
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if model_type == "deberta-v2":
        special = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"]
    words = ["▁", "▁the", "▁The", "▁cat", "▁sat", "at", "é", ",", ".", *"abcdehnoqstuy"]
    vocabulary = [(token, 0.0) for token in special]
    vocabulary += [(word, -1 - i / 8) for i, word in enumerate(words)]
    families.save(folder, "AutoModel", model_type, families.ENCODER)
    tokenizers.Tokenizer(tokenizers.models.Unigram(vocabulary, 3)).save(
        str(folder / "tokenizer.json"), pretty=False
    )
    settings |= {"tokenizer_class": tokenizer, "model_max_length": families.POSITIONS}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings) + "\n")
    texts = [*TEXTS, f"  The\tcat,  {special[4]} sat.e\u0301 ☃ \n"]
    return answers.token_ids(str(folder), texts) | answers.embeddings(str(folder), texts)


def case(
    make: Callable[..., answers.Answers], *arguments: Any
) -> Callable[[Path], answers.Answers]:
    return lambda folder: make(folder, *arguments)


WINDOW = {"is_causal": False, "sliding_window": 3}
OLDER_DEBERTA = {
    "relative_attention": True,
    "max_relative_positions": 5,
    "pos_att_type": ["c2p", "p2c"],
    "conv_kernel_size": 3,
}
CASES: dict[str, Callable[[Path], answers.Answers]] = {
    "electra-mask": case(families.masked, "electra", {"embedding_size": 6}),
    "electra-classify": case(families.classifier, "electra", {"embedding_size": 8}),
    "nomic-mask": case(families.masked, "nomic_bert", {}),
    "nomic-classify": case(families.classifier, "nomic_bert", {"head_dim": 6}),
    "deberta-classify": case(families.classifier, "deberta-v2", DEBERTA | {"num_labels": 1}),
    "deberta-tag": case(families.tagger, "deberta-v2", DEBERTA | {"pos_att_type": "p2c"}),
    "deberta-mask": case(families.masked, "deberta-v2", OLDER_DEBERTA),
    "deberta-pieces": partial(pieces, model_type="deberta-v2", tokenizer="DebertaV2Tokenizer"),
    "deberta-pieces-lower": partial(
        pieces,
        model_type="deberta-v2",
        tokenizer="DebertaV2Tokenizer",
        do_lower_case=True,
        split_by_punct=True,
    ),
    "camembert": partial(pieces, model_type="camembert", tokenizer="CamembertTokenizer"),
    "bert-answer": case(finder, "bert", {}),
    "bert-embed": case(embedder, "bert", {}, "cls"),
    "nomic-embed": case(embedder, "nomic_bert", NOMIC, "mean"),
    "qwen3-embed": case(embedder, "qwen3", {}, "lasttoken"),
    "qwen3-messages": case(embedder, "qwen3", {}, "lasttoken", TEMPLATE),
    "gemma3-embed": case(embedder, "gemma3_text", GEMMA | {"num_hidden_layers": 6}, "mean"),
    "mistral-embed": case(embedder, "mistral", WINDOW, "mean"),
    "llama-embed": language_model,
    "qwen3-classify": decoder_classifier,
    "qwen3-verdict": verdict,
    "router": case(routed, True),
    "router-dense": case(routed, False),
}
CONVERTED = {
    "bert-embed": "BertModel",
    "nomic-embed": "NomicBertModel",
    "qwen3-embed": "Qwen3ForCausalLM",
    "gemma3-embed": "Gemma3TextModel",
}


def convert(name: str) -> None:
    """Writes the file without a vocabulary, so the test gives it ids."""
    conversion, gguf = importlib.import_module("conversion"), importlib.import_module("gguf")
    converter = conversion.get_model_class(CONVERTED[name])
    converter.set_vocab = lambda model: model.gguf_writer.add_tokenizer_model("none")
    converter._is_tokenizer_xlmroberta = lambda _: False
    converter(
        families.OUT / name,
        gguf.LlamaFileType.ALL_F32,
        GGUFS / f"{name}.gguf",
        eager=True,
        model_name=name,
        sentence_transformers_dense_modules=True,
    ).write()


def main(checkout: str, *names: str) -> None:
    sys.path[:0] = [checkout, f"{checkout}/gguf-py"]
    torch.set_grad_enabled(False)
    GGUFS.mkdir(exist_ok=True)
    for name in names or CASES:
        torch.manual_seed(sum(name.encode()))
        folder = families.OUT / name
        shutil.rmtree(folder, ignore_errors=True)
        answers.write(folder / "answers.json", CASES[name](folder))
        if name in CONVERTED:
            convert(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
