"""Writes models/train/testdata/tuning: rows of data, and the losses of sentence-transformers,
transformers and peft over 20 steps on them. Each step takes all the rows.

python scripts/golden/tuning.py
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import peft
import sentence_transformers as st
import torch
import transformers
from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss
from sentence_transformers.sentence_transformer import losses

TRAIN = Path(__file__).resolve().parents[2] / "models/train"
OUT, FAMILIES, CHAT = TRAIN / "testdata/tuning", "../testdata/families/", "testdata/tuning/chat"
STEPS, RATE, RANK, IGNORED = 20, 0.002, 2, -100
TEXTS = ["the cat", "a cat sat", "on the cat .", "b c d", "sat , sat", "e f", "query g", "h . i j"]
TEXTS += ["the the a", "k on", "m cat", "n , o p"]
TEMPLATE = (
    "{% for m in messages %}[CLS] {{ m.role[0] }} : {% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }} [SEP] {% endgeneration %}{% else %}{{ m.content }} [SEP] "
    "{% endif %}{% endfor %}{% if add_generation_prompt %}[CLS] a : {% endif %}"
)
Rows = list[dict[str, Any]]
Loss = Callable[[], Any]


def column(rows: Rows, key: str) -> list[Any]:
    return [row[key] for row in rows]


def adapt(model: Any, task: str, **settings: Any) -> Any:
    """Starts each A from numbers that the Go test can make too."""
    settings = {"r": RANK, "lora_alpha": 2 * RANK, "target_modules": "all-linear"} | settings
    model = peft.get_peft_model(model, peft.LoraConfig(task_type=task, **settings)).eval()
    for name, p in model.named_parameters():
        if "lora_A" in name:
            p.data = (torch.arange(p.numel()) * 7 % 11 - 5).reshape(p.shape) / 16
    return model


def embedder(folder: str, rows: Rows) -> tuple[Any, Loss]:
    model: Any = st.SentenceTransformer(str(TRAIN / folder), device="cpu").eval()

    def vectors(key: str, prompt: str) -> Any:
        text = model.prompts.get(prompt) or model.prompts.get(model.default_prompt_name)
        out = model(model.preprocess(column(rows, key), prompt=text))
        return out["sentence_embedding"][:, : model.truncate_dim]

    def loss() -> Any:
        if "score" in rows[0]:
            both = [vectors("sentence1", ""), vectors("sentence2", "")]
            scores = torch.tensor(column(rows, "score"))
            return losses.CosineSimilarityLoss(model).compute_loss_from_embeddings(both, scores)
        each = [vectors(key, "query" if key == "anchor" else "document") for key in rows[0]]
        ranking: Any = losses.MultipleNegativesRankingLoss(model)
        return ranking.compute_loss_from_embeddings(each, None)

    return model, loss


def reranker(folder: str, rows: Rows) -> tuple[Any, Loss]:
    model: Any = st.CrossEncoder(str(TRAIN / folder), device="cpu").eval()
    texts = [column(rows, "query"), column(rows, "passage")]
    return model, lambda: BinaryCrossEntropyLoss(model)(texts, torch.tensor(column(rows, "label")))


def tagger(folder: str, rows: Rows) -> tuple[Any, Loss]:
    model = transformers.AutoModelForTokenClassification.from_pretrained(TRAIN / folder).eval()
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(TRAIN / folder)
    words = column(rows, "tokens")
    inputs = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
    labels = torch.full_like(inputs.input_ids, IGNORED)
    index = {tag: i for i, tag in (model.config.id2label or {}).items()}
    for i, tags in enumerate(column(rows, "ner_tags")):
        for word, tag in enumerate(tags):
            labels[i, inputs.word_to_tokens(i, word).start] = index[tag]
    return model, lambda: model(**inputs, labels=labels).loss


def chatter(folder: str, rows: Rows, lora: bool = False) -> tuple[Any, Loss]:
    model = transformers.AutoModelForCausalLM.from_pretrained(TRAIN / folder).eval()
    model = adapt(model, "CAUSAL_LM") if lora else model
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(TRAIN / folder)
    inputs = tokenizer.apply_chat_template(
        column(rows, "messages"),
        padding=True,
        return_tensors="pt",
        return_assistant_tokens_mask=True,
    )
    labels = inputs.input_ids.masked_fill(inputs.assistant_masks == 0, IGNORED)
    return model, lambda: model(inputs.input_ids, labels=labels).loss


def translator(folder: str, rows: Rows, lora: bool = False) -> tuple[Any, Loss]:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(TRAIN / folder).eval()
    model = adapt(model, "SEQ_2_SEQ_LM") if lora else model
    ids, labels = (torch.tensor(column(rows, key)) for key in ("source", "target"))
    return model, lambda: model(input_ids=ids, labels=labels).loss


def case(objective: str, make: Any, folder: str, rows: Rows, **more: bool) -> dict[str, Any]:
    model, loss_of = make(folder, rows, **more)
    trained = [p for p in model.parameters() if p.requires_grad]
    optimiser, history = torch.optim.AdamW(trained, RATE, weight_decay=0), []
    for done in range(STEPS):
        share = (done + 1) ** -0.5 if make is translator else (STEPS - done) / STEPS
        optimiser.param_groups[0]["lr"] = RATE * share
        loss = loss_of()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimiser.step()
        optimiser.zero_grad()
        history.append(round(loss.item(), 6))
    plan = {"Steps": STEPS, "Batch": len(rows), "Accumulate": 1, "Rate": RATE, "Clip": 1}
    plan |= {"NoDropout": True, "IDs": make is translator}
    found = {"Objective": objective, "Folder": folder, "Rows": rows, "Losses": history}
    return found | {"Plan": plan | {"LoRA": {"Rank": RANK * len(more)}}}


def write_chat_model() -> None:
    """Gives the small Gemma a tokenizer and a template."""
    shutil.copytree(TRAIN / FAMILIES / "gemma3", TRAIN / CHAT)
    (TRAIN / CHAT / "answers.json").unlink()
    words = (TRAIN / FAMILIES / "bert-tag/vocab.txt").read_text().split()[:39]
    words[:2] = words[1::-1]  # padding has the id 0
    tokenizer = transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)})
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(TRAIN / CHAT)


def write_adapter(folder: str, task: str, **settings: Any) -> None:
    """Saves a random adapter as peft does, and its logits for the ids 5 to 9."""
    kind = "CausalLM" if task == "CAUSAL_LM" else "SequenceClassification"
    labels = {} if task == "CAUSAL_LM" else {"num_labels": 3, "ignore_mismatched_sizes": True}
    auto = getattr(transformers, "AutoModelFor" + kind)
    model = auto.from_pretrained(TRAIN / FAMILIES / folder, **labels)
    model = adapt(model, task, init_lora_weights=False, **settings)
    model.peft_config["default"].base_model_name_or_path = FAMILIES + folder
    out = OUT / f"adapter-{folder}"
    model.save_pretrained(out, save_embedding_layers=False)
    (out / "README.md").unlink()
    logits = model(input_ids=torch.arange(5, 10)[None]).logits[0]
    if task == "CAUSAL_LM":
        logits = logits.log_softmax(-1)[range(4), range(6, 10)]
    (out / "answers.json").write_text(json.dumps([round(x, 6) for x in logits.tolist()]) + "\n")


def main() -> None:
    transformers.set_seed(0)
    shutil.rmtree(OUT, ignore_errors=True)
    write_chat_model()
    write_adapter("llama", "CAUSAL_LM", use_rslora=True, rank_pattern={"v_proj": 3})
    write_adapter("gpt2", "CAUSAL_LM", alpha_pattern={"mlp.c_proj": 1})
    write_adapter("qwen35", "CAUSAL_LM")
    write_adapter("bert-classify", "SEQ_CLS")
    threes = [TEXTS[i : i + 3] for i in range(0, len(TEXTS), 3)]
    triplets = [{"anchor": a, "positive": b, "negative": c} for a, b, c in threes]
    alike = [{"sentence1": a, "sentence2": b, "score": len(c) % 4 / 4} for a, b, c in threes]
    ranked = [{"query": a, "passage": b, "label": len(c) % 2} for a, b, c in threes]
    tagged = [
        {"tokens": ["the", "dog", "sat"], "ner_tags": ["O", "B-X", "I-X"]},
        {"tokens": ["on", "a.b", "mat", "."], "ner_tags": ["I-Y", "B-X", "O", "O"]},
    ]
    roles = ["user", "assistant"] * 2
    chats = [
        {"messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)]}
        for texts in (TEXTS[:4], TEXTS[4:6], TEXTS[8:])
    ]
    ids = [{"source": [5 + i, 9, 4, 1], "target": [7, 12 - i, 1]} for i in range(3)]
    cases = [
        case("pairs", embedder, FAMILIES + "recipe", triplets),
        case("similarity", embedder, FAMILIES + "recipe-older", alike),
        case("rerank", reranker, FAMILIES + "bert-classify", ranked),
        case("tags", tagger, FAMILIES + "bert-tag", tagged),
        case("chat", chatter, CHAT, chats),
        case("chat", chatter, CHAT, chats, lora=True),
        case("translate", translator, FAMILIES + "t5-gated", ids),
        case("translate", translator, FAMILIES + "bart", ids, lora=True),
    ]
    lines = [json.dumps(c, separators=(",", ":")) for c in cases]
    (OUT / "losses.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
