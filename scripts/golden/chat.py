"""Records what transformers makes of chat templates.

Usage, from the repository's root: python scripts/golden/chat.py TEMPLATES

The small templates in models/internal/jinja/testdata get their whole output. Those in the folder TEMPLATES
are other people's, so only a digest of each prompt is kept, in models/chat/testdata.
"""

import copy
import datetime
import hashlib
import json
import pathlib
import sys
from typing import Any
from unittest import mock

from transformers import AutoTokenizer
from transformers.utils import chat_template_utils

Json = dict[str, Any]

ENGINE = pathlib.Path("models/internal/jinja/testdata")
CHAT = pathlib.Path("models/chat/testdata")
NOW = datetime.datetime(2026, 3, 4, 5, 6, tzinfo=datetime.UTC)
TOKENIZER: Any = AutoTokenizer.from_pretrained(
    "testdata/tokenizers/llama3", bos_token="<|begin_of_text|>", eos_token="<|eot_id|>"
)


def render(template: str, messages: list[Json], **variables: Any) -> str | None:
    """Returns the prompt, or None if transformers fails."""
    with mock.patch.object(chat_template_utils, "datetime", mock.Mock(now=lambda: NOW)):
        try:
            return str(
                TOKENIZER.apply_chat_template(
                    messages,
                    chat_template=template,
                    tokenize=False,
                    add_generation_prompt=True,
                    **variables,
                )
            )
        except Exception:  # noqa: BLE001
            return None


def with_content(messages: list[Json], as_part: bool) -> list[Json]:
    """Joins each list of parts into a string, or into one part."""
    messages = copy.deepcopy(messages)
    for message in messages:
        if isinstance(parts := message.get("content"), list) and parts and "text" in parts[0]:
            text = "".join(part["text"] for part in parts)
            message["content"] = [{"type": "text", "text": text}] if as_part else text
    return messages


def prompt(template: str, request: Json) -> str | None:
    """Renders a request in OpenAI's form, by the rules in docs/generation.md."""
    messages = copy.deepcopy(request["messages"])
    variables = {key: request.get(key) for key in ("tools", "documents")} | request.get(
        "chat_template_kwargs", {}
    )
    for message in messages:
        for call in message.get("tool_calls") or []:
            if isinstance(arguments := call["function"]["arguments"], str):
                call["function"]["arguments"] = json.loads(arguments or "{}")
    if render(template, with_content(messages, False), **variables) is None:
        messages = [
            {key: value for key, value in m.items() if value not in (None, [])} for m in messages
        ]
        messages = [m | {"content": m.get("content", "")} for m in messages]
    text = render(template, with_content(messages, False), **variables)
    if text is not None and text == render(template, with_content(messages, True), **variables):
        return render(template, messages, **variables)
    return text


def digest(text: str | None) -> str:
    return "error" if text is None else hashlib.sha256(text.encode()).hexdigest()[:8]


def main() -> None:
    variables = json.loads((ENGINE / "variables.json").read_text())
    templates = (ENGINE / "templates.txt").read_text().splitlines()
    outputs = [render(template.replace("⏎", "\n"), **variables) for template in templates]
    (ENGINE / "outputs.json").write_text(json.dumps(outputs, ensure_ascii=False, indent=0) + "\n")

    requests = [
        json.loads(line) for line in (CHAT / "requests.jsonl").read_text().rstrip("\n").split("\n")
    ]
    digests = {
        path.name: " ".join(digest(prompt(path.read_text(), request)) for request in requests)
        for path in sorted(pathlib.Path(sys.argv[1]).glob("*.jinja"))
    }
    (CHAT / "published.json").write_text(json.dumps(digests, indent=0) + "\n")


if __name__ == "__main__":
    main()
