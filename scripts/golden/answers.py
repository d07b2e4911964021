"""What transformers and sentence-transformers answer, in the form that the tests of package models read."""

import json
from pathlib import Path
from typing import Any

import sentence_transformers
import torch
import transformers

Answers = dict[str, Any]


def numbers(values: Any) -> Any:
    """Returns a tensor as nested lists, with as many digits as the tests can use."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    return [numbers(v) for v in values] if isinstance(values, list) else float(f"{values:.6g}")


def load(auto: str, source: str) -> Any:
    return getattr(transformers, auto).from_pretrained(source, dtype=torch.float32).eval()


def run(model: Any, tokenizer: Any, *texts: str) -> Any:
    inputs = tokenizer(*texts, truncation=True, return_tensors="pt")
    if model.config.model_type in ("distilbert", "modernbert", "mpnet", "bart"):
        inputs.pop("token_type_ids", None)
    return model(**inputs).logits[0]


def tokenizer_of(source: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(source)


def byte_offset(text: str, characters: int) -> int:
    return len(text[:characters].encode())


def token_ids(source: str, texts: list[str]) -> Answers:
    tokenizer = tokenizer_of(source)
    return {"texts": texts, "ids": [tokenizer(text)["input_ids"] for text in texts]}


def embeddings(source: str, texts: list[str]) -> Answers:
    model = sentence_transformers.SentenceTransformer(source, device="cpu")
    names = [None, *(name for name, prompt in model.prompts.items() if prompt)]
    return {
        "embeddings": {name or "": numbers(model.encode(texts, prompt_name=name)) for name in names}
    }


def classes(source: str, texts: list[str], pairs: list[list[str]]) -> Answers:
    model, tokenizer = load("AutoModelForSequenceClassification", source), tokenizer_of(source)
    pipeline = transformers.pipeline("text-classification", model=model, tokenizer=tokenizer)
    answers = {
        "pairs": pairs,
        "logits": [
            numbers(run(model, tokenizer, *case)) for case in [*([text] for text in texts), *pairs]
        ],
        "classes": [
            {"label": c["label"], "score": numbers(c["score"])}
            for c in pipeline(texts, truncation=True)
        ],
    }
    if model.config.num_labels == 1:
        answers |= ranks(source, pairs[0][0], texts)
    return answers


def ranks(source: str, query: str, texts: list[str]) -> Answers:
    found = sentence_transformers.CrossEncoder(source, device="cpu").rank(query, texts)
    return {"ranks": [{"index": r["corpus_id"], "score": numbers(r["score"])} for r in found]}


def spans(source: str, question: str, texts: list[str]) -> Answers:
    """Tries every span of up to 30 tokens in every window, and widens the best to whole words."""
    model, tokenizer = load("AutoModelForQuestionAnswering", source), tokenizer_of(source)
    limit, best = min(384, tokenizer.model_max_length), []
    room = limit - len(tokenizer(question, "a")["input_ids"]) + 1
    for text in texts:
        whole = tokenizer(question, text, return_offsets_mapping=True)
        own = [i for i, side in enumerate(whole.sequence_ids()) if side == 1]
        start, stop, found = own[0], own[-1] + 1, []
        overlap = min(128, room // 2)
        for first in range(start, max(stop - overlap, start + 1), room - overlap):
            end = min(first + room, stop)
            inputs = {
                key: torch.tensor([whole[key][:start] + whole[key][first:end] + whole[key][stop:]])
                for key in ("input_ids", "token_type_ids")
                if key in whole
            }
            out, rows = model(**inputs), [0, *range(start, start + end - first)]
            starts, ends = (x[0, rows].softmax(0)[1:] for x in (out.start_logits, out.end_logits))
            scores = starts.outer(ends).triu().tril(29)
            i, j = divmod(int(scores.argmax()), len(scores))
            left, right = (
                whole.word_to_chars(whole.token_to_word(first + k), sequence_index=1)
                for k in (i, j)
            )
            found.append((float(scores.max()), left.start, right.end))
        score, left, right = max(found)
        place = {"start": byte_offset(text, left), "end": byte_offset(text, right)}
        best.append(place | {"text": text[left:right], "score": numbers(score)})
    return {"question": question, "spans": best} | token_ids(source, texts)


def zero_shot(source: str, text: str, labels: list[str]) -> Answers:
    model, tokenizer = load("AutoModelForSequenceClassification", source), tokenizer_of(source)
    pipeline = transformers.pipeline("zero-shot-classification", model=model, tokenizer=tokenizer)
    found: Answers = {"text": text, "labels": labels}
    for key, multi_label in ("together", False), ("each", True):
        result: Any = pipeline(text, labels, multi_label=multi_label)
        found[key] = [numbers(result["scores"][result["labels"].index(name)]) for name in labels]
    return {"zeroShot": found}


def tags(source: str, texts: list[str]) -> Answers:
    model, tokenizer = load("AutoModelForTokenClassification", source), tokenizer_of(source)
    pipeline = transformers.pipeline("token-classification", model=model, tokenizer=tokenizer)
    tagged, entities = [], []
    for text in texts:
        offsets = tokenizer(text, truncation=True, return_offsets_mapping=True)["offset_mapping"]
        tagged.append(
            [
                {
                    "start": byte_offset(text, start),
                    "end": byte_offset(text, end),
                    "logits": numbers(logits),
                }
                for (start, end), logits in list(
                    zip(offsets, run(model, tokenizer, text), strict=True)
                )[1:-1]
            ]
        )
        entities.append(
            [
                {
                    "label": entity["entity_group"],
                    "score": numbers(entity["score"]),
                    "start": byte_offset(text, entity["start"]),
                    "end": byte_offset(text, entity["end"]),
                }
                for entity in pipeline(text, aggregation_strategy="first")
            ]
        )
    return {"tags": tagged, "entities": entities}


def masks(source: str, texts: list[str]) -> Answers:
    """Each {} in a text stands for a mask."""
    model, tokenizer = load("AutoModelForMaskedLM", source), tokenizer_of(source)
    filled = []
    for text in (text.replace("{}", tokenizer.mask_token) for text in texts):
        rows = run(model, tokenizer, text)[
            torch.tensor(tokenizer(text)["input_ids"]) == tokenizer.mask_token_id
        ]
        candidates = [
            [
                {"id": i, "logit": numbers(row[i]), "probability": numbers(row.softmax(0)[i])}
                for i in row.topk(3).indices.tolist()
            ]
            for row in rows
        ]
        filled.append({"text": text, "candidates": candidates})
    return {"masks": filled}


def continuation(
    source: str, ids: list[int], prompt: int, new: int, beams: list[dict[str, Any]]
) -> Answers:
    """Scores ids, and continues the first few of them. A translator's source is those few."""
    translates = transformers.AutoConfig.from_pretrained(source).is_encoder_decoder
    auto, start = ("AutoModelForSeq2SeqLM", 1) if translates else ("AutoModelForCausalLM", prompt)

    def generate(**settings: Any) -> Any:
        model = load(auto, source)  # anew, since dynamic RoPE remembers the longest text
        given = torch.tensor([ids[:prompt]])
        return model.generate(
            given,
            attention_mask=torch.ones_like(given),
            max_new_tokens=new,
            do_sample=False,
            return_dict_in_generate=True,
            **settings,
        )

    answers: Answers = {"text": ids, "prompt": prompt, "new": new, "beams": []}
    answers["greedy"] = generate().sequences[0, start:].tolist()
    for settings in beams:
        found = generate(output_scores=True, **settings)
        answers["beams"].append(
            {
                **settings,
                "ids": found.sequences[0, start:].tolist(),
                "score": numbers(found.sequences_scores[0]),
            }
        )
    if not translates:
        logits = load(auto, source)(torch.tensor([ids])).logits[0, :-1]
        answers["scores"] = numbers(logits.log_softmax(1)[range(len(ids) - 1), ids[1:]])
    else:
        target = torch.tensor([ids[prompt:]])
        logits = load(auto, source)(torch.tensor([ids[:prompt]]), labels=target).logits[0]
        answers["targetScores"] = numbers(logits.log_softmax(1).gather(1, target.T)[:, 0])
    return {"decoding": answers}


def write(path: Path, answers: Answers) -> None:
    lines = (
        f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False, separators=(',', ':'))}"
        for key, value in answers.items()
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
