"""Records what AutoTokenizer makes of varied texts, in a folder's tokenizations.json.

    tokenizer_cases.py FOLDER [--random N] [--lines FILE]

Besides a fixed list, it takes N seeded random texts and the lines of FILE.
"""

import argparse
import json
import random
from pathlib import Path
from typing import Any

import transformers

TEXTS = [
    "",
    " the cat",
    "The sea's  edge, isn't it? I'LL go.\r\n\r\n  x 12345 ",
    "Kantō で é語 a\u200bb\nİstanbul ΣΑΣ e\u0301 ﬁ ½ Ａ",
    "Море шумит. البحر هادئ समुद्र 바다 ทะเล",
    "☃☃ 👩‍🚀🇫🇷\x00\x04\ufffd\u00a0▁a\t$1.50",
    ">>fra<< the sea",
]

ALPHABETS = [
    "abcdefghijklmnopqrstuvwxyz",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "0123456789٣²½",
    "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~",
    "   \t\n\r\u00a0\u2003\u3000\u0085",
    "éèüñçßøİıſÅǅạệ",
    "—…«»“”’¿·€©™ﬁＡ①㈱▁Ġ",
    "ΣσςαβάМорейЁ",
    "海語日本のでがカｶﾞ바다한。、",
    "البحرَשלוםसमुद्रक़ทะเล้ำ",
    "😀👩🚀🏽🇫🇷\u200d\ufe0f",
    "\u0301\u0323\u0308\u200b\u00ad\ufeff\x00\x01\x7f\ufffd\ue000",
]

WORDS = [
    "the",
    " the",
    " sea",
    " cat",
    "ing",
    "'s",
    "'LL",
    " n't",
    " ' ",
    " .",
    " ",
    " ",
    "\r\n",
    "aaaaaaa",
    "##",
]


def random_text(rng: random.Random, added: list[str]) -> str:
    parts = []
    for _ in range(rng.randint(1, 12)):
        kind = rng.random()
        if kind < 0.06 and added:
            parts.append(rng.choice(added))
        elif kind < 0.45:
            parts.append(rng.choice(WORDS))
        else:
            parts.append("".join(rng.choices(rng.choice(ALPHABETS), k=rng.randint(1, 5))))
    return "".join(parts)


def record(
    tokenizer: Any, text: str, pair: str | None = None, max_tokens: int = 0
) -> dict[str, Any]:
    has_offsets = tokenizer.is_fast
    encoding = tokenizer(
        [text],
        None if pair is None else [pair],
        truncation=max_tokens > 0,
        max_length=max_tokens or None,
        return_offsets_mapping=has_offsets,
        return_special_tokens_mask=True,
    )
    ids = encoding["input_ids"][0]
    case: dict[str, Any] = {"text": text, "ids": ids, "decoded": tokenizer.decode(ids)}
    case["plain"] = tokenizer.decode(ids, skip_special_tokens=True)
    if pair is not None:
        case["text_pair"] = pair
        case["types"] = encoding.get("token_type_ids", [[0] * len(ids)])[0]
    if max_tokens:
        case["max_tokens"] = max_tokens
    if has_offsets:
        sources = [pair or "" if sequence == 1 else text for sequence in encoding.sequence_ids()]
        spans = zip(sources, encoding["offset_mapping"][0], strict=True)
        case["offsets"] = [[len(source[:at].encode()) for at in span] for source, span in spans]
        case["words"] = [-1 if word is None else word for word in encoding.word_ids()]
    else:
        case["target_ids"] = tokenizer(text_target=text)["input_ids"]
    return case


def write_cases(folder: Path, count: int, lines: list[str]) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    rng = random.Random(1)
    added = sorted(tokenizer.get_added_vocab())
    texts = [
        *TEXTS,
        f"a {' b '.join(added[-3:])}c",
        *lines,
        *(random_text(rng, added) for _ in range(count)),
    ]
    cases = [record(tokenizer, text) for text in texts]
    for _ in range(len(texts) // 4):
        cases.append(record(tokenizer, rng.choice(texts), None, rng.randint(5, 20)))
        if tokenizer.is_fast:
            cases.append(
                record(tokenizer, rng.choice(texts), rng.choice(texts), rng.randint(8, 24))
            )
    cases.append(record(tokenizer, "the sea", "a cat"))
    rows = ",\n".join(json.dumps(case, ensure_ascii=False, separators=(",", ":")) for case in cases)
    source = json.dumps(f"transformers {transformers.__version__}")
    (folder / "tokenizations.json").write_text(
        f'{{"source": {source}, "cases": [\n{rows}\n]}}\n', encoding="utf-8"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--random", type=int, default=0)
    parser.add_argument("--lines", type=Path)
    args = parser.parse_args()
    lines = args.lines.read_text(encoding="utf-8").splitlines() if args.lines else []
    for folder in args.folders:
        write_cases(folder, args.random, lines)


if __name__ == "__main__":
    main()
