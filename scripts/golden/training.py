"""Writes models/train/testdata/pytorch.json: some batches, and PyTorch's losses over 20 steps on them.

python scripts/golden/training.py
"""

import json
import random
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

ROOT = Path(__file__).resolve().parents[2]
PLAN: dict[str, Any] = {"Steps": 20, "Batch": 2, "Accumulate": 2, "Warmup": 4, "Rate": 0.003}
PLAN |= {"WeightDecay": 0.3, "Clip": 0.5, "Smoothing": 0.1, "NoDropout": True}
BATCHES, IGNORED = 5, -100
CASES = {
    "MaskedLM": "testdata/models/roberta",
    "CausalLM": "testdata/models/cohere2_8layers",
    "Seq2SeqLM": "testdata/models/marian",
    "SequenceClassification": "models/testdata/families/roberta-classify",
}
Example = dict[str, Any]


def draw(task: str, config: Any) -> Example:
    def ids(count: int) -> list[int]:
        return [random.randrange(3, config.vocab_size - 1) for _ in range(count)]

    text = ids(random.randint(4, 24))
    if task == "MaskedLM":
        return {"IDs": text, "Labels": [IGNORED if i % 3 else n for i, n in enumerate(text[::-1])]}
    if task == "CausalLM":
        return {"IDs": text[:-1], "Labels": text[1:]}
    if task == "Seq2SeqLM":
        labels = ids(random.randint(2, 12))
        start = config.decoder_start_token_id
        return {"IDs": text, "Target": [start, *labels[:-1]], "Labels": labels}
    return {"IDs": text, "Class": random.randrange(config.num_labels)}


def loss_of(model: Any, batch: list[Example]) -> torch.Tensor:
    def padded(key: str, padding: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(e[key]) for e in batch], True, padding)

    pad, translates = model.config.pad_token_id or 0, "Target" in batch[0]
    inputs = {"input_ids": padded("IDs", pad), "attention_mask": padded("IDs", -1) >= 0}
    if translates:
        inputs["decoder_input_ids"] = padded("Target", pad)
    classes = [e["Class"] for e in batch if "Class" in e]
    return torch.nn.functional.cross_entropy(
        model(**inputs).logits.flatten(0, -2),
        torch.tensor(classes) if classes else padded("Labels", IGNORED).flatten(),
        label_smoothing=PLAN["Smoothing"] * translates,
    )


def case(task: str, folder: str) -> dict[str, Any]:
    auto = getattr(transformers, "AutoModelFor" + task)
    model = auto.from_pretrained(ROOT / folder, dtype=torch.float32).eval()
    size = PLAN["Batch"] * PLAN["Accumulate"]
    batches = [[draw(task, model.config) for _ in range(size)] for _ in range(BATCHES)]
    trained = [p for name, p in model.named_parameters() if "embed_positions" not in name]
    optimiser = torch.optim.AdamW(
        [
            {"params": [p for p in trained if p.dim() > 1], "weight_decay": PLAN["WeightDecay"]},
            {"params": [p for p in trained if p.dim() == 1], "weight_decay": 0},
        ],
        PLAN["Rate"],
    )
    kind = "inverse_sqrt" if task == "Seq2SeqLM" else "linear"
    schedule: Any = transformers.get_scheduler(kind, optimiser, PLAN["Warmup"], PLAN["Steps"])
    losses, norms = [], []
    for done in range(PLAN["Steps"]):
        # Trainer's first rate is zero. heed leaves that step out, and only the linear fall is not moved up.
        place = done + (done < PLAN["Warmup"] or kind != "linear")
        for group in optimiser.param_groups:
            group["lr"] = PLAN["Rate"] * schedule.lr_lambdas[0](place)
        loss = loss_of(model, batches[done % BATCHES])
        torch.autograd.backward(loss)
        norms.append(round(torch.nn.utils.clip_grad_norm_(trained, PLAN["Clip"]).item(), 6))
        losses.append(round(loss.item(), 6))
        optimiser.step()
        model.zero_grad()
    labels = list(model.config.id2label.values()) if "Class" in batches[0][0] else None
    examples = [e for batch in batches for e in batch]
    found = {"Folder": folder, "Labels": labels, "Plan": PLAN, "Examples": examples}
    return found | {"Losses": losses, "Norms": norms}


if __name__ == "__main__":
    random.seed(0)
    lines = [json.dumps(case(*item), separators=(",", ":")) for item in CASES.items()]
    (ROOT / "models/train/testdata/pytorch.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
