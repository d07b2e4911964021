"""Trains a small tokenizer in the shape of each published one, and records its cases.

small_tokenizers.py testdata/tokenizers
"""

import io
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as pre
from transformers.utils import sentencepiece_model_pb2_new as sentencepiece_model_pb2

from tokenizer_cases import write_cases

ENGLISH = [
    "The sea's edge is where the cat sits, isn't it? I'll go there in the morning.",
    "The cat counts 12345 waves, then 123 more, and 45 boats are sailing by.\r\n\r\n",
    "Kantō is by the sea: 海 and 語, で and て.    It is a long way, aaaaaaa.",
]
FRENCH = [
    "Le chat est assis près de la mer, n'est-ce pas ?",
    "Il compte les vagues et les bateaux du matin.",
]

LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
GENERIC = "PreTrainedTokenizerFast"

# A few of the rules of nmt_nfkc, whose whole table takes 230 kB.
RULES = {
    "\r": " ",
    "\n": " ",
    "\t": " ",
    "\u00a0": " ",
    "\u200b": " ",
    "▁": " ",
    "\x04": "",
}
RULES |= {"ﬁ": "fi", "Ａ": "A", "½": "1⁄2", "e\u0301": "é", "ｶ": "カ", "ｶﾞ": "ガ"}


def train_sentencepiece(lines: list[str], size: int) -> bytes:
    def code_points(text: str) -> str:
        return " ".join(f"{ord(c):X}" for c in text)

    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.writelines(f"{code_points(a)}\t{code_points(b)}\n" for a, b in RULES.items())
        rules.flush()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            normalization_rule_tsv=rules.name,
            minloglevel=2,
        )
    proto = sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())
    proto.normalizer_spec.ClearField("normalization_rule_tsv")
    return bytes(proto.SerializeToString())


def byte_level(special: list[str], *steps: Any, use_regex: bool = True, **settings: Any) -> Any:
    tokenizer = Tokenizer(models.BPE(**settings))
    tokenizer.pre_tokenizer = pre.Sequence(
        [*steps, pre.ByteLevel(add_prefix_space=False, use_regex=use_regex)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=330,
        special_tokens=special,
        initial_alphabet=alphabet,
        show_progress=False,
    )
    tokenizer.train_from_iterator(ENGLISH, trainer)
    return tokenizer


def byte_fallback(special: list[str]) -> Any:
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre.Metaspace()
    first = special + [f"<0x{b:02X}>" for b in range(256)]
    trained.train_from_iterator(
        ENGLISH,
        trainers.BpeTrainer(vocab_size=350, special_tokens=first, show_progress=False),
    )
    model = json.loads(trained.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    tokenizer = Tokenizer(
        models.BPE(model["vocab"], merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    tokenizer.add_special_tokens(special)
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    )
    return tokenizer


def word_piece(special: list[str]) -> Any:
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    trainer = trainers.WordPieceTrainer(vocab_size=120, special_tokens=special, show_progress=False)
    tokenizer.train_from_iterator(ENGLISH, trainer)
    return tokenizer


def unigram() -> Any:
    proto = sentencepiece_model_pb2.ModelProto.FromString(train_sentencepiece(ENGLISH, 80))
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = [(token, 0.0) for token in special] + [(p.piece, p.score) for p in proto.pieces[3:]]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=3))
    tokenizer.normalizer = normalizers.Precompiled(proto.normalizer_spec.precompiled_charsmap)
    tokenizer.pre_tokenizer = pre.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens([*special, AddedToken("<mask>", lstrip=True, special=True)])
    return tokenizer


def framed(tokenizer: Any, single: str, pair: str) -> Any:
    names = {word.split(":")[0] for word in pair.split() if not word.startswith("$")}
    tokens = [(name, tokenizer.token_to_id(name)) for name in sorted(names)]
    tokenizer.post_processor = processors.TemplateProcessing(
        single=single, pair=pair, special_tokens=tokens
    )
    return tokenizer


def with_bos(tokenizer: Any, bos: str) -> Any:
    return framed(tokenizer, f"{bos} $A", f"{bos} $A {bos}:1 $B:1")


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n", encoding="utf-8")


def save(folder: Path, tokenizer: Any, tokenizer_class: str, **config: Any) -> None:
    folder.mkdir(exist_ok=True)
    if tokenizer is not None:
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": tokenizer_class, **config})
    write_cases(folder, 0, [])


def save_encoders(root: Path) -> None:
    bert = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    (root / "bert").mkdir(exist_ok=True)
    word_piece(bert).model.save(str(root / "bert"))
    save(
        root / "bert",
        None,
        "BertTokenizer",
        clean_up_tokenization_spaces=True,
        model_max_length=512,
    )

    mpnet = word_piece(["<s>", "<pad>", "</s>", "[UNK]", "<mask>"])
    mpnet.enable_truncation(8, direction="left")
    mpnet.enable_padding(pad_token="<pad>", pad_id=1)
    save(root / "mpnet", mpnet, "MPNetTokenizer", do_lower_case=False)

    save(root / "xlm_roberta", unigram(), "XLMRobertaTokenizer")

    roberta = byte_level(["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    roberta.post_processor = processors.ByteLevel()
    save(
        root / "roberta",
        roberta,
        "RobertaTokenizer",
        do_lower_case=False,
        add_prefix_space=True,
    )

    modern = byte_level(bert[:4])
    modern.normalizer = normalizers.NFC()
    modern.add_tokens([AddedToken(" " * n, normalized=True) for n in (2, 3, 4)])
    modern.add_special_tokens([AddedToken("[MASK]", lstrip=True, special=True)])
    save(
        root / "modernbert",
        framed(modern, "[CLS] $A [SEP]", "[CLS] $A [SEP] $B [SEP]"),
        GENERIC,
    )


def save_decoders(root: Path) -> None:
    split = pre.Split(Regex(LLAMA3), "isolated")
    llama3 = byte_level(
        ["<|begin_of_text|>", "<|eot_id|>"], split, use_regex=False, ignore_merges=True
    )
    template = with_bos(llama3, "<|begin_of_text|>").post_processor
    llama3.post_processor = processors.Sequence(
        [processors.ByteLevel(trim_offsets=False), template]
    )
    save(
        root / "llama3",
        llama3,
        GENERIC,
        clean_up_tokenization_spaces=True,
        add_prefix_space=True,
    )

    qwen = byte_level(["<|endoftext|>", "<|im_end|>"], split, use_regex=False)
    qwen.add_tokens([AddedToken("<think>", normalized=False)])
    save(root / "qwen", qwen, "Qwen2Tokenizer")

    special = [
        "<PAD>",
        "<UNK>",
        "<CLS>",
        "<SEP>",
        "<MASK_TOKEN>",
        "<BOS_TOKEN>",
        "<|END_OF_TURN_TOKEN|>",
    ]
    cohere = byte_level(special, pre.Digits(individual_digits=True))
    save(root / "command_r", with_bos(cohere, "<BOS_TOKEN>"), "CohereTokenizer")

    gemma = byte_fallback(["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"])
    gemma.add_tokens([AddedToken("\n\n", normalized=False)])
    save(root / "gemma", with_bos(gemma, "<bos>"), "GemmaTokenizer")

    llama2 = byte_fallback(["<unk>", "<s>", "</s>"])
    llama2.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    save(
        root / "llama2",
        with_bos(llama2, "<s>"),
        "LlamaTokenizer",
        legacy=False,
        add_bos_token=False,
    )


def save_other_steps(root: Path) -> None:
    """Saves the steps that no class builds, in files that run as written."""
    words = word_piece(["[UNK]", "[CLS]", "[SEP]"])
    words.normalizer = normalizers.Sequence(
        [
            normalizers.NFKD(),
            normalizers.StripAccents(),
            normalizers.Lowercase(),
            normalizers.Strip(),
        ]
    )
    words.pre_tokenizer = pre.Sequence(
        [pre.Whitespace(), pre.Digits(), pre.Punctuation("merged_with_previous")]
    )
    words.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    words.add_tokens(
        [
            AddedToken("Sea", single_word=True),
            AddedToken("ing", rstrip=True, normalized=False),
        ]
    )
    save(
        root / "steps_word_piece",
        words,
        GENERIC,
        model_input_names=["input_ids", "token_type_ids"],
    )

    pieces = unigram()
    squeeze = normalizers.Replace(Regex(" {2,}"), " ")
    pieces.normalizer = normalizers.Sequence([normalizers.NFKC(), squeeze])
    pieces.pre_tokenizer = pre.Sequence(
        [pre.CharDelimiterSplit(","), pre.Metaspace(prepend_scheme="first")]
    )
    save(
        root / "steps_unigram",
        framed(pieces, "$A </s>", "$B </s> $A </s>"),
        GENERIC,
        add_prefix_space=False,
    )


def save_marian(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    pieces = set()
    for name, lines in {"source.spm": ENGLISH, "target.spm": FRENCH}.items():
        (folder / name).write_bytes(train_sentencepiece(lines, 70))
        proto = sentencepiece_model_pb2.ModelProto.FromString((folder / name).read_bytes())
        pieces |= {p.piece for p in proto.pieces[3:]}
    tokens = ["</s>", "<unk>", ">>fra<<", *sorted(pieces - {"w"}), "<pad>"]
    write_json(folder / "vocab.json", {token: i for i, token in enumerate(tokens)})
    save(folder, None, "MarianTokenizer")


if __name__ == "__main__":
    save_encoders(Path(sys.argv[1]))
    save_decoders(Path(sys.argv[1]))
    save_other_steps(Path(sys.argv[1]))
    save_marian(Path(sys.argv[1]) / "marian")
