"""Writes models/testdata/published: the answers of published models, which it downloads.

python scripts/golden/published.py [NAME...]
"""

import sys
from pathlib import Path

import torch

import answers

OUT = Path(__file__).resolve().parents[2] / "models/testdata/published"
TEXTS = [
    "Ada Lovelace wrote the first program for Charles Babbage's engine in London, in 1843.",
    "Die Straßenbahn nach Zürich fährt um 7:45 Uhr — très tôt, ¿verdad?",
    "Москва стоит на реке. Η Αθήνα είναι παλιά. القاهرة مدينة كبيرة. दिल्ली भारत में है।",
    "東京で寿司を食べました。北京很大。서울은 춥다. กรุงเทพร้อน 🍣👍🏽",
    "  what a DULL,\tjoyless  film... x=f(y)+1_000; https://example.org/a?b=c ",
]
LONG = " ".join(f"On day {day}, the river rose by {day * 7 % 31} centimetres." for day in range(50))
PAIRS = [["Who wrote the first program?", TEXTS[0]], ["Wie hoch stieg der Fluss?", LONG]]
MASKED = ["Paris is the {} of France.", "Москва — столица {}. 東京は日本の{}です。"]
PROMPT = "The kettle began to sing, and so, after a long day in Kyōto (京都), we"


def answer(task: str, repository: str) -> answers.Answers:
    if task == "generate":
        ids = answers.tokenizer_of(repository)(PROMPT + " sat down to tea. " + TEXTS[0])[
            "input_ids"
        ]
        return answers.token_ids(repository, TEXTS) | answers.continuation(
            repository, ids, 12, 24, [{"num_beams": 3, "length_penalty": 1.0}]
        )
    if task == "translate":
        tokenizer = answers.tokenizer_of(repository)
        source = tokenizer("translate English to German: " + TEXTS[0])["input_ids"]
        ids = source + tokenizer("Ada Lovelace schrieb das erste Programm.")["input_ids"]
        return answers.token_ids(repository, TEXTS) | answers.continuation(
            repository, ids, len(source), 16, [{"num_beams": 3, "length_penalty": 1.0}]
        )
    if task == "entail":
        return answers.zero_shot(repository, TEXTS[0], ["history", "cooking"])
    if task == "answer":
        return answers.spans(repository, PAIRS[0][0], [TEXTS[0], f"{LONG} {TEXTS[0]} {LONG}"])
    if task == "tag":
        return answers.token_ids(repository, TEXTS) | answers.tags(repository, TEXTS)
    texts = [*TEXTS, LONG]
    found = answers.token_ids(repository, texts)
    if task == "embed":
        return found | answers.embeddings(repository, texts)
    return found | (
        answers.masks(repository, MASKED)
        if task == "mask"
        else answers.classes(repository, texts, PAIRS)
    )


TASKS = {
    "sentence-transformers/all-MiniLM-L6-v2": "embed",
    "sentence-transformers/all-mpnet-base-v2": "embed",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "embed",
    "intfloat/e5-small-v2": "embed",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "classify",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": "classify",
    "FacebookAI/roberta-base": "mask",
    "FacebookAI/xlm-roberta-base": "mask",
    "distilbert/distilbert-base-cased-distilled-squad": "answer",
    "answerdotai/ModernBERT-base": "mask",
    "dslim/bert-base-NER": "tag",
    "google-t5/t5-small": "translate",
    "google/flan-t5-small": "translate",
    "facebook/bart-large-mnli": "entail",
    "openai-community/gpt2": "generate",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "generate",
}


def main() -> None:
    torch.set_grad_enabled(False)
    OUT.mkdir(parents=True, exist_ok=True)
    for repository, task in TASKS.items():
        name = repository.split("/")[1]
        if name in sys.argv[1:] or len(sys.argv) == 1:
            answers.write(
                OUT / f"{name}.json", {"model": "hf:" + repository} | answer(task, repository)
            )


if __name__ == "__main__":
    main()
